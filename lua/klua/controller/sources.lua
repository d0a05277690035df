-- The caches of a controller, and which of its objects each of their events concerns.
local address = require "klua.resource.address"
local cache = require "klua.resource.cache"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local values = require "klua.base.values"

local sources = {}

---@class klua.Source: klua.SourceSettings
---@field resource klua.Resource
---@field cache? klua.Cache

---@class klua.Sources
---@field synced boolean
---@field all klua.Source[] The controller's own type comes first.
---@field private _schedule klua.Schedule
local Sources = {}
Sources.__index = Sources

---@param own klua.ControllerSettings|klua.Source The controller's own type.
---@param ref klua.Ref
---@param namespace? string For a ref that names none.
---@return string
function sources.key_of_ref(own, ref, namespace)
  local only = own.namespaces and #own.namespaces == 1 and own.namespaces[1] or nil
  return address.key(address.of_ref(own.resource, "enqueue", ref, {}, namespace or only))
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
  local R, owner = self.all[1].resource, identity.controller_of(obj)
  if owner and owner.kind == R.kind and identity.split_api_version(owner.apiVersion) == R.group then
    local namespace = R.namespaced and obj.metadata.namespace or ""
    self._schedule:wake(namespace .. "/" .. owner.name, false)
  end
end

---@private
---@param source klua.Source
---@param obj klua.Object
function Sources:_wake_mapped(source, obj)
  local own = self.all[1]
  local refs = source.map(values.copy(obj), own.cache) or {}
  for _, ref in ipairs(values.is_sequence(refs) and refs or { refs }) do
    self._schedule:wake(sources.key_of_ref(own, ref, obj.metadata.namespace), false)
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

---One odd object must not end the watch for all others.
---@param source klua.Source
---@return function?
local function guarded_where(source)
  local where = source.selection.where
  return where
    and function(obj)
      local ok, result = errors.pcall(where, obj)
      if not ok then
        local name = identity.key(obj):gsub("^/", "")
        core.warn(("where %s %s: %s; it is left out"):format(source.resource.kind, name, result))
      end
      return ok and result
    end
end

---@private
---@param source klua.Source
---@param namespace? string
---@param on_error fun(err: any)
---@return klua.Cache
function Sources:_start_cache(source, namespace, on_error)
  local is_filled = false
  local function on_event(event, obj, old)
    if source == self.all[1] then
      self._schedule:record(identity.key(obj), event ~= "DELETED" and obj or nil, not is_filled)
    elseif self.synced then -- Until then, every object is still waiting for its first run.
      self:_wake_concerned(source, obj)
      if old and old ~= obj then
        self:_wake_concerned(source, old)
      end
    end
  end
  local opts =
    options.merge(source.selection, { namespace = namespace, where = guarded_where(source) })
  local filled = cache.start(source.resource, opts, { on_event = on_event, on_error = on_error })
  is_filled = true
  return filled
end

---Waits until every cache is filled.
---@param on_error fun(err: any) A watch has ended for good.
function Sources:start(on_error)
  for _, source in ipairs(self.all) do
    local namespaces = source.namespaces or {}
    if #namespaces > 1 and source.resource.namespaced then
      local caches = {}
      source.cache = require("klua.controller.union").new(source.resource, caches)
      for _, namespace in ipairs(namespaces) do
        caches[namespace] = self:_start_cache(source, namespace, on_error)
      end
    else
      source.cache = self:_start_cache(source, namespaces[1], on_error)
    end
  end
  self.synced = true
end

---The types of `owns` that are in the controller's own cluster.
---@return klua.Source[]
function Sources:owned()
  local own = self.all[1]
  return values.filter(self.all, function(source)
    return source ~= own
      and not source.map
      and source.resource.client.server == own.resource.client.server
  end)
end

---@param name klua.ResourceName
---@return klua.Cache?
---@return klua.Resource
function Sources:cache_of(name)
  local R = resolve(self.all[1].resource.client, name)
  for _, source in ipairs(self.all) do
    local known = source.resource
    if tostring(known) == tostring(R) and known.client.server == R.client.server then
      return source.cache, R
    end
  end
  return nil, R
end

function Sources:close()
  for _, source in ipairs(self.all) do
    if source.cache then
      source.cache:close()
    end
  end
end

---Waits for discovery of the types that were given by name.
---@param own klua.ControllerSettings
---@param schedule? klua.Schedule Needed for `start`.
---@return klua.Sources
function sources.new(own, schedule)
  local all =
    { { resource = own.resource, selection = own.selection, namespaces = own.namespaces } }
  for i, source in ipairs(own.sources) do
    all[i + 1] = options.merge(source, {
      resource = resolve(own.resource.client, source.resource),
      namespaces = source.is_at_home and { own.resource.client.namespace } or nil,
    })
  end
  return setmetatable({ synced = false, all = all, _schedule = schedule }, Sources)
end

return sources
