---@meta klua.native.base64
-- Private: what klua.base64 is made of (bindings/base64.c).

---@type klua.base64
local base64

return base64
