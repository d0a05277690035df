-- The caches of a controller, and which of its objects each of their events concerns.
local address = require "klua.resource.address"
local cache = require "klua.resource.cache"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local native_resource = require "klua.native.resource"
local values = require "klua.base.values"

local sources = {}

---@class klua.Source: klua.SourceSettings
---@field resource klua.Resource
---@field cache? klua.Cache

---@class klua.Sources
---@field synced boolean
---@field private _all klua.Source[] The controller's own type comes first.
---@field private _schedule klua.Schedule
local Sources = {}
Sources.__index = Sources

---@param R klua.Resource
---@param ref klua.Ref
---@param namespace? string For a ref that names none.
---@return string
function sources.key_of_ref(R, ref, namespace)
  return address.key(address.of_ref(R, "enqueue", ref, {}, namespace))
end

---@param client klua.Client
---@param name klua.ResourceName
---@return klua.Resource
local function resolve(client, name)
  -- A Resource may be of another cluster.
  return native_resource.is(name) and name --[[@as klua.Resource]] or client:resource(name)
end

---@private
---@param obj klua.Object
function Sources:_wake_owner(obj)
  local R, owner = self._all[1].resource, identity.controller_of(obj)
  if owner and owner.kind == R.kind and identity.split_api_version(owner.apiVersion) == R.group then
    local namespace = R.namespaced and obj.metadata.namespace or ""
    self._schedule:wake(namespace .. "/" .. owner.name, false)
  end
end

---@private
---@param source klua.Source
---@param obj klua.Object
function Sources:_wake_mapped(source, obj)
  local own = self._all[1]
  local refs = source.map(values.copy(obj), own.cache) or {}
  for _, ref in ipairs(values.is_sequence(refs) and refs or { refs }) do
    local namespace = obj.metadata.namespace or own.selection.namespace
    self._schedule:wake(sources.key_of_ref(own.resource, ref, namespace), false)
  end
end

---@private
---@param source klua.Source
---@param obj klua.Object
function Sources:_wake_concerned(source, obj)
  if not source.map then
    return self:_wake_owner(obj)
  end
  local ok, err = errors.pcall(self._wake_mapped, self, source, obj)
  if not ok then
    core.warn(("map %s %s: %s"):format(source.resource.kind, obj.metadata.name, err))
  end
end

---Waits until every cache is filled.
---@param on_error fun(err: any) A watch has ended for good.
function Sources:start(on_error)
  for i, source in ipairs(self._all) do
    local function on_event(event, obj, old)
      if i == 1 then
        self._schedule:record(identity.key(obj), event ~= "DELETED" and obj or nil)
      elseif self.synced then -- Until then, every object is still waiting for its first run.
        self:_wake_concerned(source, obj)
        if old and old ~= obj then
          self:_wake_concerned(source, old)
        end
      end
    end
    source.cache =
      cache.start(source.resource, source.selection, { on_event = on_event, on_error = on_error })
  end
  self.synced = true
end

---@param name klua.ResourceName
---@return klua.Cache?
---@return klua.Resource
function Sources:cache_of(name)
  local R = resolve(self._all[1].resource.client, name)
  for _, source in ipairs(self._all) do
    local known = source.resource
    if tostring(known) == tostring(R) and known.client.server == R.client.server then
      return source.cache, R
    end
  end
  return nil, R
end

function Sources:close()
  for _, source in ipairs(self._all) do
    if source.cache then
      source.cache:close()
    end
  end
end

---Waits for discovery of the types that were given by name.
---@param own klua.ControllerSettings
---@param schedule klua.Schedule
---@return klua.Sources
function sources.new(own, schedule)
  local all = { { resource = own.resource, selection = own.selection } }
  for i, source in ipairs(own.sources) do
    local R = resolve(own.resource.client, source.resource)
    all[i + 1] = { resource = R, selection = source.selection, map = source.map }
  end
  return setmetatable({ synced = false, _all = all, _schedule = schedule }, Sources)
end

return sources
