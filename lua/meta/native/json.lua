---@meta klua.native.json
-- Private: JSON and the marks that keep shapes (bindings/value/json.c, bindings/value/value.h).

---@class klua.native.json
---@field null klua.Null
---@field array_shape table The shared metatable of arrays.
---@field object_shape table The shared metatable of objects that hold no null.
local json = {}

---@param value any
---@param indent? integer
---@return string
function json.encode(value, indent) end

---@param text string
---@param name? string
---@param drop_managed_fields? boolean
---@return any
function json.decode(text, name, drop_managed_fields) end

---The value that starts after `offset` bytes, and the offset past it and the space that follows.
---@param text string
---@param offset integer
---@param name? string
---@return any
---@return integer offset
function json.decode_next(text, offset, name) end

---@param bytes string
---@return string
function json.encode_base64(bytes) end

---@param text string
---@return string
function json.decode_base64(text) end

return json
