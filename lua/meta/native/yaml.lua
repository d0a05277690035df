---@meta klua.native.yaml
-- Private: YAML, and documents that know their lines (bindings/value/yaml.c, bindings/value/document.c).

---A parsed document. Each method takes the keys, or positions from 0, that lead to a node. Close it
---when done: the collector does not know its size.
---@class klua.Document
local Document = {}

---The node as a Lua value; nil when absent.
---@param ... string
---@return any
function Document:value(...) end

---The line where the node starts; 0 when absent.
---@param ... string
---@return integer
function Document:line(...) end

---@param ... string
---@return "absent"|"null"|"boolean"|"integer"|"number"|"string"|"array"|"object"
function Document:type(...) end

---The items of an array, as documents that are valid until this one is closed.
---@param ... string
---@return klua.Document[]
function Document:parts(...) end

function Document:close() end

local yaml = {}

---For a generic `for` over the documents that are not empty. Each step parses one, and
---also gives the warnings that it logged, each ended by a NUL.
---@param text string
---@param name? string
---@return fun(): klua.Document?, string
function yaml.documents(text, name) end

---@param value any
---@return string
function yaml.encode(value) end

return yaml
