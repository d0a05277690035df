-- A named bundle's record of its members: an ApplySet (KEP-3659) whose parent is a ConfigMap.
local address = require "klua.resource.address"
local base64 = require "klua.base.base64"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local map = require("klua.base.map").map
local native_resource = require "klua.native.resource"
local owners = require "klua.object.owners"
local send = require "klua.resource.send"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local M = {}

local ID = identity.APPLYSET_ID
local PART_OF = identity.APPLYSET_PART_OF
local LABEL_PATH = { "f:metadata", "f:labels", "f:" .. PART_OF }
local TOOLING = "applyset.kubernetes.io/tooling"
local GROUP_KINDS = "applyset.kubernetes.io/contains-group-kinds"
local NAMESPACES = "applyset.kubernetes.io/additional-namespaces"
-- Not of the standard: the kinds whose objects outlast their being served, with no CRD to show it.
local AGGREGATED = "klua/aggregated-kinds"
-- The version is that of the record, so that a new klua does not rewrite every parent.
local TOOL = "klua/v1"
-- How many run at once. Several kinds are listed at once too.
local LISTS_OF_A_KIND = 4

M.ID, M.LABEL_PATH = ID, LABEL_PATH

---@class klua.ApplySet
---@field run klua.BundleRun
---@field id string
---@field target klua.Address For the parent.
---@field parent? klua.Object As last read or written.
---@field was_missing boolean The run found no parent, and has not warned of that.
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
    if not step.is_no_member then
      local metadata = step.object.metadata
      metadata.labels = values.shallow_copy(metadata.labels or {})
      metadata.labels[PART_OF] = self.id
    end
  end
  self:read()
  run.set, self.was_missing = self, not self.parent
  return self
end

---Whether a manifest is the export of some bundle's record.
---@param obj table
---@return boolean
function M.is_record(obj)
  return values.dig(obj.metadata.annotations, TOOLING) == TOOL
end

---@param parent? klua.Object
---@param annotation string
---@return string[]
local function listed_in(parent, annotation)
  return values.matches(values.dig(parent, "metadata", "annotations", annotation) or "", "[^,]+")
end

---Nil for another tool's ApplySet, and for a copy of a record.
---@param parent klua.Object
---@return klua.InstalledBundle?
function M.describe(parent)
  local metadata = parent.metadata
  if M.is_record(parent) and metadata.labels[ID] == id_of(metadata.name, metadata.namespace) then
    return {
      name = metadata.name,
      namespace = metadata.namespace,
      created = metadata.creationTimestamp,
      kinds = values.array(listed_in(parent, GROUP_KINDS)),
      other_namespaces = values.array(listed_in(parent, NAMESPACES)),
    }
  end
end

---@param annotation string
---@return string[]
function ApplySet:recorded(annotation)
  return listed_in(self.parent, annotation)
end

---Where members may be: each of these kinds, in the record's namespace and in each of these.
---@class klua.RecordScope
---@field group_kinds table<string, true>
---@field namespaces table<string, true>

---@param group_kinds string[]
---@param namespaces string[]
---@param steps { object: table, is_no_member?: true }[]
---@return klua.RecordScope
function ApplySet:scope_of(group_kinds, namespaces, steps)
  local scope = { group_kinds = values.set(group_kinds), namespaces = values.set(namespaces) }
  for _, step in ipairs(steps) do
    if not step.is_no_member then
      scope.group_kinds[identity.group_kind(step.object)] = true
    end
    scope.namespaces[step.object.metadata.namespace or self.run.namespace] = true
  end
  scope.namespaces[self.run.namespace] = nil
  return scope
end

---What the record covers, together with `steps`.
---@param steps? { object: table }[]
---@return klua.RecordScope
function ApplySet:scope(steps)
  return self:scope_of(self:recorded(GROUP_KINDS), self:recorded(NAMESPACES), steps or {})
end

---@param set table<string, true>
---@return string
local function joined(set)
  return table.concat(values.sorted_keys(set), ",")
end

---@param scope klua.RecordScope
---@return boolean
function ApplySet:says(scope)
  local own = self:scope()
  return self.parent ~= nil
    and joined(own.group_kinds) == joined(scope.group_kinds)
    and joined(own.namespaces) == joined(scope.namespaces)
end

---Whether another server stores the type's objects, as far as the user may see.
---@param run klua.BundleRun
---@param R klua.Resource
---@return boolean
local function is_aggregated(run, R)
  if native_resource.is_builtin_group(R.group) then
    return false
  end
  local name = { group = "apiregistration.k8s.io", kind = "APIService" }
  local API = discovery.find(run.client, name, run.deadline)
  local api = API
    and errors.catch("Forbidden", API.find, API, R.version .. "." .. R.group, run:options())
  return values.dig(api, "spec", "service") ~= nil
end

---The aggregated kinds of `scope`, as they were recorded or are served now.
---@param scope klua.RecordScope
---@return string?
function ApplySet:aggregated_in(scope)
  local verdicts = values.set(self:recorded(AGGREGATED))
  for _, step in ipairs(self.run.steps) do
    local group_kind = identity.group_kind(step.object)
    if step.resource and not step.crd and verdicts[group_kind] == nil then
      verdicts[group_kind] = is_aggregated(self.run, step.resource)
    end
  end
  local found = values.filter(values.sorted_keys(scope.group_kinds), function(group_kind)
    return verdicts[group_kind]
  end)
  return found[1] and table.concat(found, ",")
end

---Raises Conflict if the parent has changed since it was read.
---@param scope klua.RecordScope
---@return klua.Object
function ApplySet:store(scope)
  local run, parent = self.run, self.parent
  local metadata = {
    name = self.target.name,
    namespace = run.namespace,
    -- No object has this version, and a create ignores it: two first runs cannot both win.
    resourceVersion = parent and parent.metadata.resourceVersion or "1",
    labels = { [ID] = self.id },
    annotations = {
      [TOOLING] = TOOL,
      [GROUP_KINDS] = joined(scope.group_kinds),
      [NAMESPACES] = joined(scope.namespaces),
      [AGGREGATED] = self:aggregated_in(scope),
    },
  }
  local how = run:options { field_manager = run.field_manager, force = true }
  self.parent = self.target.resource:apply({ metadata = metadata }, how)
  run:note_write()
  return self.parent
end

---Adds the kinds and namespaces of `steps` to the record.
---@param steps { object: table }[]
function ApplySet:extend(steps)
  local is_fresh = true
  send.until_fresh(self.target, function(unless_stale)
    if not is_fresh then
      self:read()
    end
    is_fresh = false
    local scope = self:scope(steps)
    return self:says(scope) or unless_stale(self.store, self, scope)
  end)
end

---@param obj klua.Object
---@return boolean
function ApplySet:is_of_another(obj)
  return (values.dig(obj.metadata.labels, PART_OF) or self.id) ~= self.id
end

---Controllers and people copy labels, so it counts who set this one.
---@param obj klua.Object Read with its managedFields.
---@return boolean
function ApplySet:has_labelled(obj)
  local manager = self.run.field_manager
  return owners.has(obj, { manager = manager, operation = "Apply", path = LABEL_PATH })
end

---Bundles of one name share a field manager, so the server sees no conflict between them.
---@param obj klua.Object Read with its managedFields.
---@return boolean
function ApplySet:is_of_namesake(obj)
  return self:is_of_another(obj) and self:has_labelled(obj)
end

---The manager of the other bundle that has the object, if one has.
---@param obj klua.Object Read with its managedFields.
---@return string?
function ApplySet:other_manager(obj)
  local labeller = owners.claims(obj, LABEL_PATH)[1]
  return labeller and self:is_of_another(obj) and labeller.manager:match "^klua/.*" or nil
end

---A member that is older than the record shows that an earlier record has been deleted.
---@param obj klua.Object As it was before the run.
function ApplySet:warn_if_lost(obj)
  if self.was_missing and values.dig(obj.metadata.labels, PART_OF) == self.id then
    self.was_missing = false
    local format = "the bundle's record, %s, was missing; earlier members of other kinds or "
      .. "namespaces are not pruned. They have the label %s=%s"
    core.warn(format:format(self.target.object, PART_OF, self.id))
  end
end

---Whether a kind that is not served may still have objects. Only a CRD's are known to go with it.
---@param group_kind string
---@return boolean
function ApplySet:may_return(group_kind)
  local is_builtin = native_resource.is_builtin_group(group_kind:match "%.(.*)$" or "")
  if is_builtin or values.position(self:recorded(AGGREGATED), group_kind) then
    return true
  end
  local run = self.run
  local CRD = run.client:resource("apiextensions.k8s.io/v1/CustomResourceDefinition", run:options())
  local function defines_it(crd)
    return kinds.defined_by(crd) == group_kind
  end
  local found = errors.catch("Forbidden", CRD.list, CRD, run:options { where = defines_it })
  return not found or #found > 0
end

---@param err klua.Error
---@return boolean
local function is_unserved(err)
  return err.reason == "UnknownResource" or err.reason == "NotFound"
end

---The objects of one kind that have the bundle's label. Raises if the kind is not served.
---@param group_kind string
---@param scope klua.RecordScope
---@param where fun(obj: klua.Object): boolean
---@return klua.BundleStep[]
function ApplySet:labelled(group_kind, scope, where)
  local run, steps = self.run, {}
  local kind, group = group_kind:match "^([^.]*)%.?(.*)$"
  local R = discovery.resolve(run.client, { group = group, kind = kind }, run.deadline)
  local others = R.namespaced and values.sorted_keys(scope.namespaces) or {}
  local lists = map(values.append({ run.namespace }, others), function(namespace)
    return R:list(run:options {
      namespace = R.namespaced and namespace or nil,
      labels = { [PART_OF] = self.id },
      where = where,
      managed_fields = true,
    })
  end, { concurrency = LISTS_OF_A_KIND })
  for _, list in ipairs(lists) do
    for _, obj in ipairs(list) do
      local name = run:name_of(obj)
      table.insert(steps, { object = obj, live = obj, name = name, resource = R, needs = {} })
    end
  end
  return steps
end

---@class klua.Survey
---@field members klua.BundleStep[]
---@field copies klua.BundleStep[] They have the bundle's label, but the bundle did not apply them.
---@field unserved string[] Kinds that may have members which cannot be seen now.

---Finds what has the bundle's label, besides `known`.
---@param scope klua.RecordScope
---@param known klua.BundleStep[]
---@return klua.Survey
function ApplySet:survey(scope, known)
  local is_known = {}
  for _, step in ipairs(known) do
    -- By uid too, since two groups may serve one object.
    is_known[identity.of(step.object)] = true
    is_known[values.dig(step.result, "object", "metadata", "uid") or false] = true
  end
  local function is_other(obj)
    return not (is_known[identity.of(obj)] or is_known[obj.metadata.uid])
  end
  local group_kinds = values.sorted_keys(scope.group_kinds)
  local lists = map(group_kinds, function(group_kind)
    return errors.catch(is_unserved, self.labelled, self, group_kind, scope, is_other) or false
  end)
  local survey = { members = {}, copies = {}, unserved = {} }
  for position, group_kind in ipairs(group_kinds) do
    if not lists[position] and self:may_return(group_kind) then
      table.insert(survey.unserved, group_kind)
    end
    for _, step in ipairs(lists[position] or {}) do
      table.insert(self:has_labelled(step.object) and survey.members or survey.copies, step)
    end
  end
  return survey
end

---Makes the record cover only `steps` and the kinds that are not served, unless another run has
---changed it meanwhile.
---@param steps klua.BundleStep[]
---@param unserved string[]
function ApplySet:shrink(steps, unserved)
  local before = self:scope()
  local namespaces = unserved[1] and self:recorded(NAMESPACES) or {}
  local scope = self:scope_of(unserved, namespaces, steps)
  if not self:says(scope) and errors.catch("Conflict", self.store, self, scope) then
    -- Another run may have applied a member after this one looked, and found it covered.
    self:extend(self:survey(before, steps).members)
  end
end

---Deletes the record, and makes it again if another run has applied a member meanwhile.
---@param spared klua.BundleStep[] Members that are known to outlast it.
function ApplySet:delete(spared)
  local before, parent = self:scope(), self.parent
  if not parent then
    return
  end
  self.target.resource:delete(parent, self.run:options())
  self.run:note_write()
  if gate.is_dry_run(self.run) then
    return
  end
  local late = values.filter(self:survey(before, spared).members, function(step)
    return not step.object.metadata.deletionTimestamp
  end)
  if late[1] then
    self:read()
    self:extend(late)
  end
end

return M
