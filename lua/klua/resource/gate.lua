-- The one way out for a script's writes, and what a dry run or a plan means above the guard in C.
local call = require "klua.native.call"
local core = require "klua.native.core"
local native_client = require "klua.native.client"
local options = require "klua.base.options"

local gate = {}

---@class klua.Write
---@field target klua.Address
---@field message klua.Message With the body.
---@field action klua.Action
---@field asker "script"|"undo"|"klua" klua itself asks for a controller's Lease and Events.

---@alias klua.Proceed fun(write: klua.Write): any, integer

---Stands between a write and the server. It may wait, raise, or answer in the server's place.
---@alias klua.Observer fun(write: klua.Write, proceed: klua.Proceed): any, integer

---Answers in the server's place. change/plan/ is the one there is.
---@class klua.Planner
---@field write fun(self, write: klua.Write): any, integer
---@field read fun(self, target: klua.Address, message: table, action: klua.Action): any, integer
---@field pages fun(self, target: klua.Address, settings: table, open: function): klua.Pager
---@field resolve fun(self, client: klua.Client, wanted: klua.TypeName): klua.Resource?
---@field refresh fun(self, R: klua.Resource): klua.Resource?
---@field schema_of fun(self, R: klua.Resource): klua.Schema?
---@field schema_source_of fun(self, R: klua.Resource): table?
---@field skip_wait fun(self, target: klua.Address, is_deletion: boolean)
---@field add_request fun(self, name: string)
---@field notice fun(self, text: string)

---What a client passes on to those derived from it.
---@class klua.ClientTraits
---@field asker? "undo"|"klua"
---@field route? klua.Proceed Through its observers, the newest first.
---@field plan? klua.Planner
---@field namespace? string As the script gave it, if it did. So are the next three.
---@field as? string
---@field kubeconfig? string
---@field dry_run? true

---@type table<klua.Client, klua.ClientTraits?>
local traits = setmetatable({}, { __mode = "k" })

---@type klua.Planner?
local host_plan

---@type klua.Proceed?
local host_sender

---@param client? klua.Client Without one: the host's.
---@return klua.Planner?
function gate.plan_of(client)
  local own = traits[client]
  return own and own.plan or host_plan
end

---@type klua.Proceed
local function to_server(write)
  local plan = gate.plan_of(write.target.client)
  if plan then
    return plan:write(write)
  elseif host_sender then
    return host_sender(write)
  end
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

---The host has to be in a dry run too, so that the guard below stores nothing either.
---@param plan? klua.Planner
function gate.plan_all(plan)
  host_plan = plan
end

---Has `sender` send each write that no plan takes. No observer comes after it.
---@param sender? klua.Proceed
function gate.send_all_by(sender)
  host_sender = sender
end

---@param client klua.Client
---@param opts table The checked options that it was made with.
function gate.note_given(client, opts)
  traits[client] = options.merge(traits[client] or {}, {
    namespace = opts.namespace,
    as = opts.as,
    kubeconfig = opts.kubeconfig,
    dry_run = opts.dry_run or nil,
  })
end

---Whether the script holds a client that it has made itself.
---@return boolean
function gate.has_clients()
  return next(traits) ~= nil
end

---What the script gave the client as this option; nil if it left that to the host's defaults.
---@param client klua.Client
---@param option "namespace"|"as"|"kubeconfig"|"dry_run"
---@return any
function gate.given(client, option)
  return (traits[client] or {})[option]
end

---@param client klua.Client
---@param opts table Checked options.
---@param more? { asker?: "undo"|"klua", observer?: klua.Observer }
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

---@param client klua.Client
---@param plan klua.Planner
---@return klua.Client
function gate.with_plan(client, plan)
  local planning = gate.derive(client, { dry_run = true })
  traits[planning].plan, traits[planning].dry_run = plan, nil
  return planning
end

---Sends any single request. One that writes goes through the client's observers.
---@param target klua.Address
---@param message klua.Message
---@return any reply
---@return integer code
function gate.send(target, message)
  local own, plan = traits[target.client], gate.plan_of(target.client)
  if plan or host_sender or host_route ~= through_client or (own and own.route) then
    local action, is_write = call.action(target, message)
    if is_write then
      return host_route {
        target = target,
        message = message,
        action = action,
        asker = own and own.asker or "script",
      }
    elseif plan then
      return plan:read(target, message, action)
    end
  end
  return call.send(target, message)
end

---Whether later calls will not see a write. Under a plan they do, unless the script says otherwise.
---@param scope { client: klua.Client, dry_run?: boolean } An address, or a bundle's run.
---@return boolean
function gate.is_dry_run(scope)
  if gate.plan_of(scope.client) then
    return scope.dry_run or gate.given(scope.client, "dry_run") == true
  end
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
