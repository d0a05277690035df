-- Leader election on a Lease, by client-go's rules, so that the two can share one.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local options = require "klua.base.options"
local sys = require "klua.native.sys"
local task = require "klua.native.task"
local time = require "klua.base.time"

local lease = {}

---@class klua.Lease
---@field held_until number When work has to stop unless the Lease is renewed; 0 if it is not ours.
---@field fence klua.Fence Follows `held_until`.
---@field private _settings klua.LeaderElectionOpts
---@field private _resource klua.Resource
---@field private _ref string
---@field private _identity string
---@field private _holder? string As last seen.
---@field private _record? string The spec as last seen, encoded.
---@field private _expires_at number By our own clock: the holder's may be set differently.
---@field private _claimed? boolean A write of ours may have been stored.
---@field private _trouble? any Why the last attempt failed.
local Lease = {}
Lease.__index = Lease

---The server takes exactly six digits of a second.
---@return string
local function micro_time()
  return time.format(time.now(), { digits = 6 })
end

---@private
---@param obj? klua.Object
function Lease:_observe(obj)
  local spec = obj and obj.spec or {}
  local record = json.encode(spec)
  if record ~= self._record then
    self._record, self._holder = record, spec.holderIdentity ~= "" and spec.holderIdentity or nil
    self._expires_at = self._holder and core.now() + (spec.leaseDurationSeconds or 0) or 0
  end
end

---@private
---@param limit number
function Lease:_hold_until(limit)
  self.held_until = limit
  self.fence:move(limit)
end

---Takes or renews the Lease, unless another holds it.
---@private
---@param deadline number
function Lease:_claim(deadline)
  local R, started_at = self._resource, core.now()
  local found = R:find(self._ref, { timeout = options.time_left(deadline) })
  self:_observe(found)
  local is_ours = self._holder == self._identity
  if not is_ours and core.now() < self._expires_at then
    self:_hold_until(0)
    return
  end
  local obj = found or { metadata = { name = self._settings.name } }
  local spec = obj.spec or {}
  obj.spec, spec.renewTime = spec, micro_time()
  spec.holderIdentity, spec.leaseDurationSeconds = self._identity, self._settings.lease_duration
  if not is_ours then
    spec.acquireTime = spec.renewTime
    spec.leaseTransitions = found and (spec.leaseTransitions or 0) + 1 or 0
  end
  self._claimed = true
  local write = found and R.replace or R.create
  self:_observe(write(R, obj, { timeout = options.time_left(deadline) }))
  self:_hold_until(started_at + self._settings.renew_deadline)
end

---@private
---@param deadline number
---@return any trouble Nil also when a rival was quicker.
function Lease:_try(deadline)
  local _, err = errors.pcall(self._claim, self, deadline)
  local reason = errors.reason(err)
  self._trouble = reason ~= "Conflict" and reason ~= "AlreadyExists" and err or nil
  return self._trouble
end

---Sees each renewal as it happens, so that the wait for a dead leader is no longer than its Lease.
---Polling alone is as safe, so a refusal to watch is ignored.
---@private
---@param changed klua.Signal
function Lease:_follow(changed)
  pcall(function()
    local fields = { ["metadata.name"] = self._settings.name }
    for event, obj in self._resource:watch { fields = fields } do
      self:_observe(event ~= "DELETED" and obj or nil)
      if not self._holder then
        changed:notify()
      end
    end
  end)
end

---Waits until the Lease is ours. A failure of the first attempt is likely a mistake, and raises.
---@param on_standby fun() Called if it has to wait.
function Lease:acquire(on_standby)
  local settings, freed = self._settings, task.signal()
  if self:_try(core.now() + settings.renew_deadline) then
    error(self._trouble, 0)
  end
  local _ <close> = task.spawn_background(self._follow, self, freed)
  local announced, warned
  while not self:is_held() do
    on_standby()
    if self._holder and self._holder ~= announced then
      announced = self._holder
      core.notice(("waiting for the Lease %s, which %s holds"):format(self._ref, announced))
    end
    local poll_at = core.now() + settings.retry_period * (1 + 1.2 * sys.random(1):byte() / 255)
    freed:wait(self._expires_at > core.now() and math.min(poll_at, self._expires_at) or poll_at)
    if self:_try(core.now() + settings.renew_deadline) and not warned then
      core.warn(("%s; still trying"):format(self._trouble))
    end
    warned = self._trouble ~= nil
  end
  core.notice(("leading as %s, with the Lease %s"):format(self._identity, self._ref))
end

---@return boolean
function Lease:is_held()
  return core.now() < self.held_until
end

---Renews the Lease, and returns once it is lost.
function Lease:keep()
  while self:is_held() do
    task.sleep(self._settings.retry_period)
    if self:is_held() then
      -- Half the time at most, so that a silent connection leaves room for a new one.
      self:_try(math.min(self.held_until, core.now() + self._settings.renew_deadline / 2))
    end
  end
end

---@return klua.Error
function Lease:loss()
  local cause = self._holder ~= self._identity and self._holder and self._holder .. " holds it now"
    or ("it was not renewed for %g s"):format(self._settings.renew_deadline)
  local detail = self._trouble and ": " .. self._trouble or ""
  return core.failure("Failed", ("lost the Lease %s: %s%s"):format(self._ref, cause, detail))
end

---Lets another replica lead at once. If this fails, the Lease expires by itself.
---@param timeout number
function Lease:release(timeout)
  if not self._claimed then
    return
  end
  local was_held = self:is_held()
  self:_hold_until(0)
  local ok, err = pcall(self._resource.update, self._resource, self._ref, function(obj)
    local spec = obj.spec or {}
    if spec.holderIdentity == self._identity then
      spec.holderIdentity, spec.leaseDurationSeconds = "", 1
      spec.renewTime = micro_time()
      spec.acquireTime = spec.renewTime
    end
  end, { timeout = timeout })
  if not ok and was_held then
    core.warn("the Lease was not released: " .. err)
  end
end

---A sandbox hides the host's name.
---@return string
local function new_identity()
  local known, _, hostname = pcall(sys.machine)
  return ("%s_%016x"):format(known and hostname or "klua", (string.unpack("i8", sys.random(8))))
end

---Waits for discovery.
---@param client klua.Client
---@param settings klua.LeaderElectionOpts
---@return klua.Lease
function lease.new(client, settings)
  local namespace = settings.namespace or client.namespace
  local own_client = gate.derive(client, { namespace = namespace }, { asker = "klua" })
  return setmetatable({
    held_until = 0,
    fence = task.fence(),
    _settings = settings,
    _resource = own_client:resource "coordination.k8s.io/v1/Lease",
    _ref = namespace .. "/" .. settings.name,
    _identity = settings.identity or new_identity(),
    _expires_at = 0,
  }, Lease)
end

return lease
