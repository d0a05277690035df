---@meta

---@class klua
---@field yaml klua.yaml YAML as kubectl reads it.

---@class klua.yaml
local yaml = {}

---Reads one YAML or JSON document; nil when there is none. Scalars are typed as kubectl types them,
---so `yes` is true and `0644` is 420. A repeated key warns, and the last wins. Raises `Invalid`, with
---line and column, for a mistake and for a second document.
---@param text string
---@param opts? klua.DecodeOpts
---@return any
function yaml.decode(text, opts) end

---Reads every document that is not empty or null. Raises as `decode` does.
---@param text string
---@param opts? klua.DecodeOpts
---@return any[]
function yaml.decode_all(text, opts) end

---Writes a value in block style, with sorted keys. A string that any YAML reader would take for
---another type is quoted. Raises as `klua.json.encode` does.
---@param value any
---@return string
function yaml.encode(value) end

---Writes an array of values as documents, with `---` between them.
---@param documents any[]
---@return string
function yaml.encode_all(documents) end
