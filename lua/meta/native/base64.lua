---@meta klua.native.base64
-- Private: what klua.base64 is made of (bindings/value/base64.c).

local base64 = {}

---@param bytes string
---@return string
function base64.encode(bytes) end

---@param text string
---@return string
function base64.decode(text) end

return base64
