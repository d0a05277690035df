-- The one way out for a script's writes, and what a dry run means above the guard in C.
local call = require "klua.native.call"
local core = require "klua.native.core"
local native_client = require "klua.native.client"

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
---@field observers? klua.Observer[] The last one sees a write first.

---@type table<klua.Client, klua.ClientTraits?>
local traits = setmetatable({}, { __mode = "k" })

---@param client klua.Client
---@param opts table Checked options.
---@param more? { asker?: "klua", observer?: klua.Observer }
---@return klua.Client
function gate.derive(client, opts, more)
  local derived, base = native_client.derive(client, opts), traits[client] or {}
  local observers = { table.unpack(base.observers or {}) }
  table.insert(observers, more and more.observer)
  traits[derived] = { asker = more and more.asker or base.asker, observers = observers }
  return derived
end

---@param observers klua.Observer[]
---@param position integer
---@param write klua.Write
---@return any reply
---@return integer code
local function pass(observers, position, write)
  if position == 0 then
    return call.send(write.target, write.message)
  end
  return observers[position](write, function(onward)
    return pass(observers, position - 1, onward)
  end)
end

---Sends any single request. One that writes goes through the client's observers.
---@param target klua.Address
---@param message klua.Message
---@return any reply
---@return integer code
function gate.send(target, message)
  local own = traits[target.client] or {}
  local observers = own.observers or {}
  if #observers > 0 then
    local action, is_write = call.action(target, message)
    if is_write then
      local asker = own.asker or "script"
      local write = { target = target, message = message, action = action, asker = asker }
      return pass(observers, #observers, write)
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
