---@meta

---The type of `klua.null`, which may stand in a field of any type.
---@class klua.Null: any

---@class klua.JsonEncodeOpts
---@field indent? integer Spaces for each level. Without it the text is compact.

---@class klua.DecodeOpts
---@field name? string The file name to give in errors and warnings.

---@class klua.json
local json = {}

---Writes a value as JSON, with sorted keys. Raises `Invalid`, with the path, for invalid UTF-8, NaN,
---a cycle, and a sparse or mixed table.
---@param value any
---@param opts? klua.JsonEncodeOpts
---@return string
function json.encode(value, opts) end

---Reads one JSON document. Raises `Invalid` with the line and column of a mistake.
---@param text string
---@param opts? klua.DecodeOpts
---@return any
function json.decode(text, opts) end

---Reads JSON values that follow one another, as `jq` and `jq -c` write them. An empty text has none.
---@param text string
---@param opts? klua.DecodeOpts
---@return any[]
function json.decode_all(text, opts) end
