-- The script's global `kube`.
local inspect = require "klua.native.inspect"

local M = {}

-- LUA_RIDX_GLOBALS. In a sandbox, the script's globals are not the library's `_G`.
local GLOBALS = 2

---@param value any
---@return boolean
local function is_client(value)
  return type(value) == "userdata" and inspect.meta_field(value, "__name") == "klua.Client"
end

---Nil in stock Lua, unless the script has set it.
---@return klua.Client?
function M.client()
  local kube = rawget(debug.getregistry()[GLOBALS], "kube")
  return is_client(kube) and kube or nil
end

---Asking does not make it connect.
---@param kube any
---@return boolean
function M.has_connected(kube)
  return is_client(kube) and not tostring(kube):find "not yet connected"
end

---Nil until it has connected.
---@return klua.Client?
function M.in_use()
  local kube = M.client()
  return M.has_connected(kube) and kube or nil
end

return M
