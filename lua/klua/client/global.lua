-- The script's global `kube`.
local inspect = require "klua.native.inspect"

local M = {}

-- LUA_RIDX_GLOBALS. In a sandbox, the script's globals are not the library's `_G`.
local GLOBALS = 2

---Asking does not make it connect.
---@param kube any
---@return boolean
function M.has_connected(kube)
  local is_client = type(kube) == "userdata" and inspect.meta_field(kube, "__name") == "klua.Client"
  return is_client and not tostring(kube):find "not yet connected"
end

---Nil until it has connected.
---@return klua.Client?
function M.in_use()
  local kube = rawget(debug.getregistry()[GLOBALS], "kube")
  return M.has_connected(kube) and kube or nil
end

return M
