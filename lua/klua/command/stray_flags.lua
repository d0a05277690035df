-- `-n` and `--as` after SCRIPT are the script's own words. If they were meant for klua, a write
-- would go to the wrong namespace, or be made as the wrong user; this refuses it.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local options = require "klua.base.options"

local M = {}

---@class klua.StrayFlag
---@field name "-n"|"--namespace"|"--as"
---@field value string
---@field exists table<string, boolean> By server, once it has been asked about the namespace.
---@field has_warned? true

---@param write klua.Write
---@param namespace? string Nil for all.
---@return boolean
local function is_allowed_in(write, namespace)
  local target = write.target
  return target.client:can(write.action.verb, target.resource, {
    subresource = target.subresource,
    namespace = namespace,
    all_namespaces = not namespace,
  })
end

---@param write klua.Write
---@param flag klua.StrayFlag
---@return boolean
local function names_namespace(write, flag)
  if not flag.value:find "^[a-z0-9-]+$" then
    return false
  end
  local client, path = write.target.client, "/api/v1/namespaces/" .. flag.value
  local opts = { timeout = options.time_left(write.target.deadline) }
  local _, err = errors.catch(errors.any, client.request, client, "GET", path, opts)
  if not err then
    return true
  elseif err.reason == "NotFound" then
    return false
  elseif err.reason ~= "Forbidden" then
    error(err, 0)
  elseif not is_allowed_in(write, nil) then
    -- Many roles may not read Namespaces. But only one that exists can hold a RoleBinding.
    return is_allowed_in(write, flag.value)
  elseif not tonumber(flag.value) then
    local format = "%s %s went to the script; if it names a namespace, put it before the script"
    core.warn(format:format(flag.name, flag.value))
  end
  return false
end

---@param write klua.Write
---@param flag klua.StrayFlag
local function check_namespace(write, flag)
  local target, client = write.target, write.target.client
  local is_by_default, of_same_kind = address.is_by_default(target)
  if
    gate.given(client, "namespace")
    or not is_by_default
    or target.namespace == flag.value
    -- The script has read the flag, and chooses its namespaces.
    or (target.names_namespace and address.visited[flag.value])
  then
    return
  end
  if flag.exists[client.server] == nil then
    flag.exists[client.server] = names_namespace(write, flag)
  end
  if not flag.exists[client.server] then
    return
  end
  local format = "'%s %s' went to the script, so the namespace is still '%s'; "
    .. "put it before the script, or after -- if it is the script's own"
  local advice = format:format(flag.name, flag.value, target.namespace)
  if of_same_kind or not target.names_namespace then
    address.refuse(target, "refused: %s", advice)
  elseif not flag.has_warned then
    flag.has_warned = true
    address.warn(target, advice)
  end
end

---@param write klua.Write
---@param flag klua.StrayFlag
local function check_user(write, flag)
  if not gate.given(write.target.client, "as") then
    local format = "refused: '--as %s' went to the script, so that user is not impersonated; "
      .. "put it before the script, or after -- if it is the script's own"
    address.refuse(write.target, format, flag.value)
  end
end

local is_released = false

---klua.args has applied the flags.
function M.release()
  is_released = true
end

---Checks every later write of this host against one such flag.
---@param name "-n"|"--namespace"|"--as"
---@param value string
function M.guard(name, value)
  local flag = { name = name, value = value, exists = {} }
  address.visited[value] = false
  local check = name == "--as" and check_user or check_namespace
  gate.observe_all(function(write, proceed)
    if not is_released then
      check(write, flag)
    end
    return proceed(write)
  end)
end

return M
