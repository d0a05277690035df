-- The script's global `kube`.
local errors = require "klua.base.errors"
local inspect = require "klua.native.inspect"
local native_client = require "klua.native.client"
local native_resource = require "klua.native.resource"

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

---The Resource that the options `resource` and `client` name. Waits for discovery.
---@param name klua.ResourceName
---@param client? klua.Client
---@return klua.Resource
function M.resource(name, client)
  if client then
    native_client.check(client)
  elseif native_resource.is(name) then
    return name --[[@as klua.Resource]]
  end
  client = client
    or M.client()
    or errors.invalid "with no global kube, 'resource' must be a Resource, or come with 'client'"
  return assert(client):resource(name)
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
