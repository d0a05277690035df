-- Whether the user may make a write that no dry run has put to the server under its own verb.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local errors = require "klua.base.errors"
local intents = require "klua.change.intent"

---For each client: whether it may make a kind of write to all objects of a type and namespace.
---@alias klua.KnownRights table<klua.Client, table<string, boolean>?>

---A server that does not say counts as allowing it.
---@param target klua.Address
---@param action klua.Action
---@param name? string
---@return boolean
local function may(target, action, name)
  local client = target.client
  local opts = { namespace = action.namespace, subresource = action.subresource, name = name }
  return errors.catch(errors.any, client.can, client, action.verb, target.resource, opts) ~= false
end

---Raises Forbidden if the real write would. Waits.
---@param intent klua.Intent
---@param granted klua.KnownRights It adds to them.
return function(intent, granted)
  local target, action = intent.target, call.action(intents.request(intent))
  local plural = action.plural .. (action.subresource and "/" .. action.subresource or "")
  local key = ("%s %s %s %s"):format(action.verb, action.group, plural, action.namespace)
  local known = granted[target.client] or {}
  granted[target.client] = known
  if known[key] == nil then
    known[key] = may(target, action)
  end
  if not (known[key] or (action.name and may(target, action, action.name))) then
    local message = ("the user cannot %s resource %q"):format(action.verb, plural)
    error(address.failure(target, "Forbidden", message, 403))
  end
end
