-- The cluster as a plan has left it: the server's objects, with the planned ones laid over them.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local define = require "klua.crd.define"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local lifecycle = require "klua.object.lifecycle"
local lookup = require "klua.native.lookup"
local native_crd = require "klua.native.crd"
local options = require "klua.base.options"
local pruning = require "klua.change.pruning"
local review = require "klua.change.review"
local selector = require "klua.object.selector"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local NAMESPACES = { group = "", plural = "namespaces" }
local CRDS = { group = "apiextensions.k8s.io", plural = "customresourcedefinitions" }

---An object at one moment. JSON takes a tenth of the memory, and gives each reader a copy.
---@class klua.PlanSnapshot
---@field text string
---@field version? string The resourceVersion, in place of the text's.

---One object that the plan has written. An entry is replaced, never changed. Snapshots that have no
---change between them are the same table.
---@class klua.PlanEntry
---@field position integer Of its first write.
---@field live? klua.PlanSnapshot On the server.
---@field start? klua.PlanSnapshot When this plan began: the same, unless it is inside another.
---@field now? klua.PlanSnapshot
---@field is_new? boolean `now` is not the server's object, even if that has the name.
---@field is_inherited? boolean Only the plan around this one has written it.
---@field unchecked? string
---@field along? klua.TakenAlong
---@field cluster string
---@field writes integer Those that had an effect.

---@class klua.World
---@field private _entries table<string, table<string, klua.PlanEntry>> By type, then by key.
---@field private _crds table<klua.PlanEntry, klua.CrdState|false>
---@field private _count integer
---@field private _name_of_cluster fun(client: klua.Client): string
local World = {}
World.__index = World

---@param snapshot? klua.PlanSnapshot
---@return klua.Object?
function World.decode(snapshot)
  local obj = snapshot and json.decode(snapshot.text)
  if snapshot and snapshot.version then
    obj.metadata.resourceVersion = snapshot.version
  end
  return obj
end

---@param client klua.Client
---@param R { group: string, plural: string }
---@return table<string, klua.PlanEntry>
function World:of_type(client, R)
  local key = ("%s %s %s"):format(client.server, R.group, R.plural)
  self._entries[key] = self._entries[key] or {}
  return self._entries[key]
end

---@param target klua.Address
---@return klua.PlanEntry?
function World:entry(target)
  return target.name and self:of_type(target.client, target.resource)[address.key(target)]
end

---For an object that has not been written yet.
---@param client klua.Client
---@param live? klua.Object
---@param text? string Its JSON, if that is at hand.
---@return klua.PlanEntry
function World:new_entry(client, live, text)
  local snapshot = live and { text = text or json.encode(live) }
  self._count = self._count + 1
  return {
    position = self._count,
    cluster = self._name_of_cluster(client),
    writes = 0,
    live = snapshot,
    start = snapshot,
    now = snapshot,
  }
end

---@return klua.PlanEntry[] In the order of their first writes.
function World:all()
  local all = {}
  for _, entries in pairs(self._entries) do
    for _, entry in pairs(entries) do
      table.insert(all, entry)
    end
  end
  table.sort(all, function(a, b)
    return a.position < b.position
  end)
  return all
end

---@param client klua.Client
---@param namespace? string
---@return klua.PlanEntry?
function World:namespace_entry(client, namespace)
  return namespace and self:of_type(client, NAMESPACES)["/" .. namespace]
end

---@param client klua.Client
---@return table<string, klua.PlanEntry> By "/name".
function World:crd_entries(client)
  return self:of_type(client, CRDS)
end

---@param R klua.Resource
---@return klua.PlanEntry?
function World:crd_entry(R)
  return self:crd_entries(R.client)[("/%s.%s"):format(R.plural, R.group)]
end

---The CRD as it is planned, if the server would now judge its objects otherwise.
---@param entry? klua.PlanEntry
---@return klua.CrdState?
function World:planned_crd(entry)
  if entry and entry.now and self._crds[entry] == nil then
    local now, live = assert(World.decode(entry.now)), World.decode(entry.live)
    local is_same = live and not entry.is_new and values.equal(live.spec, now.spec)
    local crd = not is_same and define.try(now)
    self._crds[entry] = crd and native_crd.state(crd) or false
  end
  return self._crds[entry] or nil
end

---Whether what the server has in or of this holder is no part of the planned state.
---@param holder? klua.PlanEntry
---@return boolean
local function is_swept(holder)
  return holder ~= nil and (holder.is_new or not holder.now)
end

---Ends the planned objects that a deleted Namespace or CRD holds.
---@param client klua.Client
---@param holder klua.Object
function World:sweep(client, holder)
  local name = holder.metadata.name
  local is_crd = identity.group_kind(holder) == identity.CRD
  local own_type = is_crd
    and self:of_type(client, { group = holder.spec.group, plural = holder.spec.names.plural })
  for type_key, entries in pairs(self._entries) do
    for key, entry in pairs(entries) do
      local is_inside = not is_crd
        and type_key:match "%S*" == client.server
        and key:match "[^/]*" == name
      if is_inside or entries == own_type then
        entries[key] = options.merge(entry, { is_inherited = false })
        entries[key].now = nil
      end
    end
  end
end

---Where the server has the objects of an address: nowhere, if their type or namespace is only
---planned; and under another version, if only this one is.
---@param target klua.Address
---@return klua.Address?
function World:on_server(target)
  local R = target.resource
  local home = R.namespaced and self:namespace_entry(target.client, target.namespace) or nil
  local crd = self:crd_entry(R)
  if is_swept(crd) or is_swept(home) then
    return nil
  elseif not self:planned_crd(crd) then
    return target
  end
  local name = { group = R.group, version = R.version, name = R.plural }
  local served = errors.catch("UnknownResource", lookup.resolve, target.client, name)
  name.version = nil
  return address.with(target, { resource = served or lookup.resolve(target.client, name) })
end

---The object as a read through `R` would give it: the server prunes and defaults on reading too.
---@param R klua.Resource
---@param obj? klua.Object
---@return klua.Object?
function World:as_read(R, obj)
  if not obj then
    return nil
  end
  obj.apiVersion = R.api_version
  local crd = self:planned_crd(self:crd_entry(R))
  return crd and pruning.as_kept(crd, R.version, obj) or obj
end

---The server's own object, with its managedFields.
---@param target klua.Address Of the object itself.
---@return klua.Object?
function World:read_live(target)
  local where = self:on_server(address.with(target, { managed_fields = true }))
  return where and (errors.catch(send.is_absent, call.send, where, {}))
end

---@param target klua.Address Of the object itself.
---@return klua.Object?
function World:find(target)
  local entry = self:entry(target)
  if entry then
    return self:as_read(target.resource, World.decode(entry.now))
  end
  return self:as_read(target.resource, self:read_live(target))
end

---Ends an object that is being deleted, as a wait for that would. Waits.
---@param target klua.Address Of the object itself.
function World:finish_deletion(target)
  local obj = errors.catch("Forbidden", self.find, self, target)
  if not (obj and obj.metadata.deletionTimestamp) then
    return
  end
  local earlier = self:entry(target)
  local entry = options.merge(earlier or self:new_entry(target.client, obj))
  -- A deletion that had begun before is none of the plan's changes.
  entry.now, entry.start = nil, earlier and earlier.start
  self:of_type(target.client, target.resource)[address.key(target)] = entry
  if lifecycle.is_holder(obj) then
    self:sweep(target.client, obj)
  end
end

---Whether a read may have another answer than the server's.
---@param client klua.Client
---@param R { group: string, plural: string }
---@return boolean
function World:affects(client, R)
  local has_holders = next(self:crd_entries(client)) or next(self:of_type(client, NAMESPACES))
  return has_holders ~= nil or next(self:of_type(client, R)) ~= nil
end

---The planned objects that an address selects, in order.
---@param target klua.Address
---@param entries table<string, klua.PlanEntry>
---@return fun(): klua.Object?
function World:planned_objects(target, entries)
  local R, keys, position = target.resource, values.sorted_keys(entries), 0
  local has_labels = target.labels and selector.label_matcher(target.labels)
  local has_fields = target.fields and selector.field_matcher(target.fields)
  local function is_selected(obj)
    return (not has_labels or has_labels(obj.metadata.labels or {}))
      and (not has_fields or has_fields(obj))
  end
  return function()
    while position < #keys do
      position = position + 1
      local key = keys[position]
      local is_here = not (R.namespaced and target.namespace)
        or key:match "[^/]*" == target.namespace
      local obj = is_here and self:as_read(R, World.decode(entries[key].now))
      if obj and is_selected(obj) then
        return obj
      end
    end
  end
end

---A Pager over the planned state as it is now, in the server's order.
---@param target klua.Address Of a collection.
---@param settings klua.PagerSettings
---@param open fun(target: klua.Address, settings: klua.PagerSettings): klua.Pager
---@return klua.Pager
function World:pages(target, settings, open)
  local R, client = target.resource, target.client
  local entries, where = options.merge(self:of_type(client, R)), self:on_server(target)
  local pages = where and open(where, options.merge(settings, { limit = 0 }))
  local next_planned = self:planned_objects(target, entries)
  local function next_served()
    local obj = pages and pages:next()
    while
      obj
      and (
        entries[identity.key(obj)] or is_swept(self:namespace_entry(client, obj.metadata.namespace))
      )
    do
      obj = pages and pages:next()
    end
    return settings.metadata_only and obj or self:as_read(R, obj)
  end

  local asked = { target = target, message = settings }
  local planned, served, is_closed
  local function close()
    is_closed = true
    if pages then
      pages:close()
    end
  end
  local function next_object()
    if is_closed then
      return nil
    end
    planned, served = planned or next_planned(), served or next_served()
    local obj
    if planned and not (served and identity.key(served) < identity.key(planned)) then
      obj, planned = intents.as_asked(asked, planned), nil
    else
      obj, served = served, nil
    end
    return obj
  end
  return setmetatable({ next = next_object, close = close }, { __close = close })
end

---@param outer? klua.World The plan that this one starts from.
---@return klua.World
function World.new(outer)
  local self = {
    _entries = {},
    _crds = setmetatable({}, { __mode = "k" }),
    _count = outer and outer._count or 0,
    _name_of_cluster = outer and outer._name_of_cluster or review.cluster_namer(),
  }
  for type_key, entries in pairs(outer and outer._entries or {}) do
    self._entries[type_key] = {}
    for key, entry in pairs(entries) do
      local inherited = options.merge(entry, { is_inherited = true, writes = 0 })
      inherited.start = entry.now
      self._entries[type_key][key] = inherited
    end
  end
  return setmetatable(self, World)
end

return World
