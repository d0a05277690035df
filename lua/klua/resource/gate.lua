-- The one way out for a script's writes, and what a dry run means above the guard in C.
local call = require "klua.native.call"
local core = require "klua.native.core"
local native_client = require "klua.native.client"
local options = require "klua.base.options"

local gate = {}

---@class klua.Write
---@field target klua.Address
---@field message klua.Message With the body.
---@field action klua.Action
---@field asker "script"|"klua" klua itself asks for a controller's Lease and Events.

---@alias klua.Proceed fun(write: klua.Write): any, integer

---Stands between a write and the server. It may wait, raise, or answer in the server's place.
---@alias klua.Observer fun(write: klua.Write, proceed: klua.Proceed): any, integer

---What a client passes on to those derived from it.
---@class klua.ClientTraits
---@field asker? "klua"
---@field route? klua.Proceed Through its observers, the newest first.
---@field namespace? string As the script gave it, if it did.
---@field as? string Likewise.

---@type table<klua.Client, klua.ClientTraits?>
local traits = setmetatable({}, { __mode = "k" })

---@type klua.Proceed
local function to_server(write)
  return call.send(write.target, write.message)
end

---@type klua.Proceed
local function through_client(write)
  local own = traits[write.target.client]
  return (own and own.route or to_server)(write)
end

---Through the observers of all clients, the newest first, and then those of the write's own.
local host_route = through_client

---@param observer klua.Observer
function gate.observe_all(observer)
  local rest = host_route
  host_route = function(write)
    return observer(write, rest)
  end
end

---@param client klua.Client
---@param opts table The checked options that it was made with.
function gate.note_given(client, opts)
  traits[client] = options.merge(traits[client] or {}, { namespace = opts.namespace, as = opts.as })
end

---Whether the script gave the client this option, rather than leaving it to the host's defaults.
---@param client klua.Client
---@param option "namespace"|"as"
---@return boolean
function gate.was_given(client, option)
  return (traits[client] or {})[option] ~= nil
end

---@param client klua.Client
---@param opts table Checked options.
---@param more? { asker?: "klua", observer?: klua.Observer }
---@return klua.Client
function gate.derive(client, opts, more)
  local derived, base = native_client.derive(client, opts), traits[client] or {}
  local observer, own = more and more.observer, options.merge(base, { asker = more and more.asker })
  if observer then
    own.route = function(write)
      return observer(write, base.route or to_server)
    end
  end
  traits[derived] = own
  gate.note_given(derived, opts)
  return derived
end

---Sends any single request. One that writes goes through the client's observers.
---@param target klua.Address
---@param message klua.Message
---@return any reply
---@return integer code
function gate.send(target, message)
  local own = traits[target.client]
  if host_route ~= through_client or (own and own.route) then
    local action, is_write = call.action(target, message)
    if is_write then
      return host_route {
        target = target,
        message = message,
        action = action,
        asker = own and own.asker or "script",
      }
    end
  end
  return call.send(target, message)
end

---@param scope { client: klua.Client, dry_run?: boolean } An address, or a bundle's run.
---@return boolean
function gate.is_dry_run(scope)
  return scope.dry_run or scope.client.dry_run
end

---Whether a step that needs the writes to have been made is left out. If so, a notice says it.
---@param scope { client: klua.Client, dry_run?: boolean }
---@param instead string Such as "not waiting for the bundle".
---@return boolean
function gate.skips(scope, instead)
  local is_dry_run = gate.is_dry_run(scope)
  if is_dry_run then
    core.notice("dry run: " .. instead)
  end
  return is_dry_run
end

return gate
