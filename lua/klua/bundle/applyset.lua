-- A named bundle's record of its members: an ApplySet (KEP-3659) whose parent is a ConfigMap.
local address = require "klua.resource.address"
local base64 = require "klua.base.base64"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local map = require("klua.base.map").map
local owners = require "klua.object.owners"
local send = require "klua.resource.send"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local M = {}

local ID = "applyset.kubernetes.io/id"
local PART_OF = "applyset.kubernetes.io/part-of"
local TOOLING = "applyset.kubernetes.io/tooling"
local GROUP_KINDS = "applyset.kubernetes.io/contains-group-kinds"
local NAMESPACES = "applyset.kubernetes.io/additional-namespaces"
-- The version is that of the record, so that a new klua does not rewrite every parent.
local TOOL = "klua/v1"

---@class klua.ApplySet
---@field run klua.BundleRun
---@field id string
---@field target klua.Address For the parent.
---@field parent? klua.Object As last read or written.
local ApplySet = {}
ApplySet.__index = ApplySet

---@param name string
---@param namespace string
---@return string
local function id_of(name, namespace)
  local digest = sys.hash("sha256", ("%s.%s.ConfigMap."):format(name, namespace))
  local bytes = digest:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)
  local encoded = base64.encode(bytes):gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" })
  return ("applyset-%s-v1"):format(encoded)
end

---Reads the parent, and refuses a ConfigMap that is something else.
function ApplySet:read()
  local target = self.target
  local parent =
    target.resource:find(target.name, self.run:options { namespace = target.namespace })
  local tool = values.dig(parent, "metadata", "annotations", TOOLING) or ""
  if parent and values.dig(parent.metadata.labels, ID) ~= self.id then
    local message = "this ConfigMap is not a bundle's record; give the bundle another name"
    error(address.failure(target, "Conflict", message))
  elseif parent and not tool:find "^klua/" then
    error(
      address.failure(target, "Conflict", ("this ApplySet belongs to the tool '%s'"):format(tool))
    )
  end
  self.parent = parent
end

---Nil for a bundle without a name. Labels the run's objects as members.
---@param run klua.BundleRun
---@return klua.ApplySet?
function M.open(run)
  local name = run.bundle.name
  if not name then
    return nil
  end
  local ConfigMap = run.client:resource("v1/ConfigMap", run:options())
  local where = run:options { namespace = run.namespace }
  local target = address.of_ref(ConfigMap, "keep the bundle's record in", name, where)
  local self =
    setmetatable({ run = run, id = id_of(name, run.namespace), target = target }, ApplySet)
  local parent_identity = ("ConfigMap/%s/%s"):format(run.namespace, name)
  for _, step in ipairs(run.steps) do
    if identity.of(step.object) == parent_identity then
      local format = "%s: %s would be the bundle's own record; give the bundle another name"
      errors.invalid(format, step.origin, step.name)
    end
    local metadata = step.object.metadata
    metadata.labels = values.shallow_copy(metadata.labels or {})
    metadata.labels[PART_OF] = self.id
  end
  self:read()
  return self
end

---@param annotation string
---@return string[]
function ApplySet:recorded(annotation)
  return values.matches(
    values.dig(self.parent, "metadata", "annotations", annotation) or "",
    "[^,]+"
  )
end

---@param words string[]
---@return string
local function join_distinct(words)
  return table.concat(values.sorted_keys(values.set(words)), ",")
end

---Stores the kinds and namespaces of `steps` and those given. Raises Conflict if the parent has
---changed since it was read.
---@param steps klua.BundleStep[]
---@param group_kinds string[]
---@param namespaces string[]
---@return klua.Object
function ApplySet:store(steps, group_kinds, namespaces)
  local run, parent = self.run, self.parent
  for _, step in ipairs(steps) do
    local namespace = step.object.metadata.namespace
    group_kinds[#group_kinds + 1] = identity.group_kind(step.object)
    if namespace and namespace ~= run.namespace then
      table.insert(namespaces, namespace)
    end
  end
  local metadata = {
    name = self.target.name,
    namespace = run.namespace,
    -- No object has this version, and a create ignores it: two first runs cannot both win.
    resourceVersion = parent and parent.metadata.resourceVersion or "1",
    labels = { [ID] = self.id },
    annotations = {
      [TOOLING] = TOOL,
      [GROUP_KINDS] = join_distinct(group_kinds),
      [NAMESPACES] = join_distinct(namespaces),
    },
  }
  local how = run:options { field_manager = run.field_manager, force = true }
  self.parent = self.target.resource:apply({ metadata = metadata }, how)
  return self.parent
end

---Adds the kinds and namespaces of `steps` to the record.
---@param steps klua.BundleStep[]
function ApplySet:extend(steps)
  local is_fresh = true
  send.until_fresh(self.target, function(unless_stale)
    if not is_fresh then
      self:read()
    end
    is_fresh = false
    local group_kinds, namespaces = self:recorded(GROUP_KINDS), self:recorded(NAMESPACES)
    return unless_stale(self.store, self, steps, group_kinds, namespaces)
  end)
end

---Makes the record cover `steps` alone, unless another run has added to it meanwhile.
---@param steps klua.BundleStep[]
function ApplySet:shrink(steps)
  errors.catch("Conflict", self.store, self, steps, {}, {})
end

function ApplySet:delete()
  if self.parent then
    self.target.resource:delete(self.parent, self.run:options())
  end
end

---@param obj klua.Object
---@return boolean
function ApplySet:is_of_another(obj)
  return (values.dig(obj.metadata.labels, PART_OF) or self.id) ~= self.id
end

---Controllers and people copy labels, so it also counts who set this one.
---@param obj klua.Object Read with its managedFields, which this drops.
---@return boolean
function ApplySet:is_member(obj)
  local path = { "f:metadata", "f:labels", "f:" .. PART_OF }
  local owns =
    owners.has(obj, { manager = self.run.field_manager, operation = "Apply", path = path })
  obj.metadata.managedFields = nil
  return owns
end

---Each recorded type that the server still has, in each recorded namespace.
---@return { resource: klua.Resource, namespace?: string }[]
function ApplySet:places()
  local places, namespaces = {}, { self.run.namespace, table.unpack(self:recorded(NAMESPACES)) }
  for _, group_kind in ipairs(self:recorded(GROUP_KINDS)) do
    local kind, group = group_kind:match "^([^.]*)%.?(.*)$"
    local R = discovery.find(self.run.client, { group = group, kind = kind }, self.run.deadline)
    if R and not R.namespaced then
      table.insert(places, { resource = R })
    elseif R then
      for _, namespace in ipairs(namespaces) do
        table.insert(places, { resource = R, namespace = namespace })
      end
    end
  end
  return places
end

---The members that the bundle no longer has.
---@return klua.BundleStep[]
function ApplySet:leftovers()
  local run, wanted, leftovers = self.run, {}, {}
  for _, step in ipairs(run.steps) do
    -- By uid too, since two groups may serve one object.
    wanted[identity.of(step.object)] = true
    wanted[values.dig(step.result, "object", "metadata", "uid") or false] = true
  end
  local function is_unwanted(obj)
    return not (wanted[identity.of(obj)] or wanted[obj.metadata.uid])
  end
  local places = self:places()
  local lists = map(places, function(place)
    return place.resource:list(run:options {
      namespace = place.namespace,
      labels = { [PART_OF] = self.id },
      where = is_unwanted,
      managed_fields = true,
    })
  end)
  for position, list in ipairs(lists) do
    for _, obj in ipairs(list) do
      local name, R = run:name_of(obj), places[position].resource
      if self:is_member(obj) then
        leftovers[#leftovers + 1] =
          { object = obj, live = obj, name = name, resource = R, needs = {} }
      elseif not obj.metadata.ownerReferences then
        core.warn(
          ("%s stays: it has the bundle's label, but the bundle did not apply it"):format(name)
        )
      end
    end
  end
  return leftovers
end

return M
