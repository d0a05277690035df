-- What particular kinds do when they are made, changed and deleted, as far as a plan or an undo has
-- to know.
local fields = require "klua.object.fields"
local identity = require "klua.object.identity"
local options = require "klua.base.options"
local values = require "klua.base.values"

local lifecycle = {}

local SELECTOR, ROLE = { { "f:spec", "f:selector" } }, { { "f:roleRef" } }
local FROZEN = { { "f:data" }, { "f:binaryData" }, { "f:immutable" } }

---The kinds whose only rule for an update, beyond those for a create, is that these fields stay.
local IMMUTABLE = {
  ConfigMap = {},
  LimitRange = {},
  Namespace = {},
  Secret = { { "f:type" } },
  ServiceAccount = {},
  ["ClusterRole.rbac.authorization.k8s.io"] = {},
  ["ClusterRoleBinding.rbac.authorization.k8s.io"] = ROLE,
  ["CronJob.batch"] = {},
  ["DaemonSet.apps"] = SELECTOR,
  ["Deployment.apps"] = SELECTOR,
  ["Lease.coordination.k8s.io"] = {},
  ["NetworkPolicy.networking.k8s.io"] = {},
  ["ReplicaSet.apps"] = SELECTOR,
  ["Role.rbac.authorization.k8s.io"] = {},
  ["RoleBinding.rbac.authorization.k8s.io"] = ROLE,
}

local ADMISSION_GROUP = "admissionregistration.k8s.io"
local NAMESPACE_RULES = { LimitRange = true, ResourceQuota = true }

---What the server picks anew at each create, unless the object names it.
local ALLOCATED = {
  Pod = "the name of its token's volume",
  Service = "its addresses and ports",
  ["Job.batch"] = "its selector",
}

---Their controllers make them from something else, and would not take a copy for their own.
local DERIVED = {
  Pod = true,
  ["ControllerRevision.apps"] = true,
  ["EndpointSlice.discovery.k8s.io"] = true,
  ["Job.batch"] = true,
  ["ReplicaSet.apps"] = true,
}

---A pod's would claim an address and running containers until its node has caught up.
local OWN_STATUS = { Pod = true, ResourceQuota = true }

---Admission looks for the first. The last would judge objects that were there before them.
local RANKS = { ServiceAccount = 1, Role = 1, Pod = 3, LimitRange = 4, ResourceQuota = 4 }
local USUAL_RANK, LAST_RANK = 2, 4

---The words of a refusal that a change to an object of this kind may lift.
local REFUSALS = {
  LimitRange = "usage per",
  Namespace = "violates PodSecurity",
  ResourceQuota = "quota",
  Service = "already allocated",
}

lifecycle.EVENT_KINDS = { Event = true, ["Event.events.k8s.io"] = true }
---These mostly describe other objects. The server would warn of a list of Endpoints, too.
lifecycle.DESCRIBING_KINDS = options.merge(lifecycle.EVENT_KINDS, { Endpoints = true })

local TOKEN_OF = "kubernetes.io/service-account.name"
local JOB_LABELS = { "controller-uid", "batch.kubernetes.io/controller-uid" }

---The field that an update may not change, and does.
---@param before klua.Object
---@param after klua.Object
---@return klua.FieldPath?
function lifecycle.immutable_change(before, after)
  local paths = IMMUTABLE[identity.group_kind(before)] or {}
  if before.immutable == true and before.apiVersion == "v1" then
    paths = values.append(values.append({}, paths), FROZEN)
  end
  for _, path in ipairs(paths) do
    if not values.equal(fields.get(before, path), fields.get(after, path)) then
      return path
    end
  end
end

---Whether `immutable_change` knows all of this built-in kind's rules for an update.
---@param obj klua.Object
---@return boolean
function lifecycle.knows_updates(obj)
  return IMMUTABLE[identity.group_kind(obj)] ~= nil
end

---@param obj? klua.Object
---@return table
local function pod_security_of(obj)
  local levels = {}
  for key, value in pairs(values.dig(obj, "metadata", "labels") or {}) do
    levels[key] = key:find "^pod%-security%.kubernetes%.io/" and value or nil
  end
  return levels
end

---The namespace in which this change has a say in whether other objects are admitted, or in what
---they become; "" for all.
---@param before? klua.Object
---@param after? klua.Object One of the two is there.
---@return string?
function lifecycle.governed_by(before, after)
  local obj = assert(after or before)
  local group_kind = identity.group_kind(obj)
  if identity.split_api_version(obj.apiVersion) == ADMISSION_GROUP then
    return ""
  elseif NAMESPACE_RULES[group_kind] then
    return obj.metadata.namespace
  elseif group_kind == identity.NAMESPACE and before and after then
    return not values.equal(pod_security_of(before), pod_security_of(after)) and obj.metadata.name
      or nil
  end
end

---Whether a refusal may be due to this object, as it was before a change.
---@param obj klua.Object
---@param message string
---@return boolean
function lifecycle.may_explain(obj, message)
  local is_policy = identity.split_api_version(obj.apiVersion) == ADMISSION_GROUP
  local words = is_policy and "denied" or REFUSALS[identity.group_kind(obj)]
  return words ~= nil and message:find(words, 1, true) ~= nil
end

---@param service klua.Object
---@return string
local function allocations_of(service)
  local given = { service.spec.clusterIP or "", service.spec.healthCheckNodePort or "" }
  for _, port in ipairs(service.spec.ports or {}) do
    given[#given + 1] = port.nodePort
  end
  return table.concat(given, " ")
end

---What the server may have picked in this write, and would pick otherwise another time.
---@param before? klua.Object
---@param after klua.Object
---@return string?
function lifecycle.picked(before, after)
  local what = ALLOCATED[identity.group_kind(after)]
  if before and what then
    return after.kind == "Service" and allocations_of(before) ~= allocations_of(after) and what
      or nil
  end
  return what
end

---Whether deleting the object deletes all that is in it, or of it.
---@param obj klua.Object
---@return boolean
function lifecycle.is_holder(obj)
  local group_kind = identity.group_kind(obj)
  return group_kind == identity.NAMESPACE or group_kind == identity.CRD
end

---Whether the object is a claim that has been given a volume.
---@param obj klua.Object
---@return boolean
function lifecycle.has_volume(obj)
  return identity.group_kind(obj) == "PersistentVolumeClaim"
    and values.dig(obj, "spec", "volumeName") ~= nil
end

---Whether every namespace has such an object without anybody's doing.
---@param obj klua.Object
---@return boolean
function lifecycle.comes_with_namespace(obj)
  local group_kind, name = identity.group_kind(obj), obj.metadata.name
  return (group_kind == "ServiceAccount" and name == "default")
    or (group_kind == "ConfigMap" and name == "kube-root-ca.crt")
end

---The `identity.of` the object that this one goes with, although no reference says so.
---@param obj klua.Object
---@return string?
function lifecycle.silent_owner(obj)
  local account = values.dig(obj.metadata.annotations, TOKEN_OF)
  if account and identity.group_kind(obj) == "Secret" then
    return ("ServiceAccount/%s/%s"):format(obj.metadata.namespace, account)
  end
end

---What names the object that the server deletes with this one, although no reference says so, and
---that nothing would make again.
---@param obj klua.Object
---@return klua.Object?
function lifecycle.silent_dependent(obj)
  if identity.group_kind(obj) == "Service" and next(obj.spec.selector or {}) == nil then
    local metadata = { name = obj.metadata.name, namespace = obj.metadata.namespace }
    return { apiVersion = "v1", kind = "Endpoints", metadata = metadata }
  end
end

---@param manager string
---@return boolean
function lifecycle.is_cluster_manager(manager)
  return manager:find "^kube%-" ~= nil
    or manager == "kubelet"
    or manager == "k3s"
    or manager == "clusterrole-aggregation-controller"
end

---Whether the status is the cluster's own account, which a new object must not inherit.
---@param obj klua.Object
---@return boolean
function lifecycle.has_own_status(obj)
  return lifecycle.is_holder(obj) or OWN_STATUS[identity.group_kind(obj)] == true
end

---Those of the objects that would outlast the deletion of `doomed`, if their holder stayed.
---@param objects klua.Object[]
---@param doomed table<string, any> By uid.
---@return klua.Object[]
function lifecycle.survivors(objects, doomed)
  local by_uid, uid_of, verdicts = {}, {}, {}
  for _, obj in ipairs(objects) do
    by_uid[obj.metadata.uid or obj], uid_of[identity.of(obj)] = obj, obj.metadata.uid
  end
  local goes
  local function uid_goes(uid)
    return doomed[uid] or (by_uid[uid] ~= nil and goes(by_uid[uid]))
  end
  local function owners_go(obj)
    local references = obj.metadata.ownerReferences or {}
    for _, owner in ipairs(references) do
      if not uid_goes(owner.uid) then
        return false
      end
    end
    return #references > 0 or uid_goes(uid_of[lifecycle.silent_owner(obj)])
  end
  function goes(obj)
    if verdicts[obj] == nil then
      verdicts[obj] = false -- Owners may form a circle.
      verdicts[obj] = doomed[obj.metadata.uid]
        or obj.metadata.deletionTimestamp ~= nil
        or lifecycle.comes_with_namespace(obj)
        or owners_go(obj)
    end
    return verdicts[obj]
  end
  return values.filter(objects, function(obj)
    return not goes(obj)
  end)
end

---Whether the cluster makes the object by itself, so that it holds nobody's data.
---@param obj klua.Object
---@return boolean
function lifecycle.is_derived(obj)
  if DERIVED[identity.group_kind(obj)] then
    return identity.controller_of(obj) ~= nil
  elseif identity.group_kind(obj) == "Endpoints" then
    return lifecycle.is_cluster_manager(values.dig(obj.metadata.managedFields, 1, "manager") or "")
  end
  return lifecycle.comes_with_namespace(obj) and obj.kind ~= "ServiceAccount"
end

---Each after its owners, and after the kinds that admission looks for.
---@param objects klua.Object[]
---@return klua.Object[]
function lifecycle.in_order_of_creation(objects)
  local ordered, waiting = {}, {}
  for _, obj in ipairs(objects) do
    waiting[obj.metadata.uid] = obj
  end
  local function add(obj)
    if obj and waiting[obj.metadata.uid] then
      waiting[obj.metadata.uid] = nil
      for _, owner in ipairs(obj.metadata.ownerReferences or {}) do
        add(waiting[owner.uid])
      end
      table.insert(ordered, obj)
    end
  end
  for rank = 1, LAST_RANK do
    for _, obj in ipairs(objects) do
      add((RANKS[obj.kind] or USUAL_RANK) == rank and obj)
    end
  end
  return ordered
end

---What a deleted object takes along that is no object.
---@param obj klua.Object
---@return string?
function lifecycle.lost_with(obj)
  local group_kind = identity.group_kind(obj)
  if group_kind == "PersistentVolumeClaim" or group_kind == "PersistentVolume" then
    return "its data is gone unless the volume was retained; to bind that again, clear its claimRef"
  elseif group_kind == "Job.batch" or group_kind == "Pod" then
    return "it runs again"
  end
end

---Edits a copy of a deleted object, which must not name its old uid.
---@param obj klua.Object
function lifecycle.forget_uid(obj)
  if identity.group_kind(obj) == "Job.batch" and not obj.spec.manualSelector then
    obj.spec.selector = nil
    for _, label in ipairs(JOB_LABELS) do
      fields.set(obj, { "f:metadata", "f:labels", "f:" .. label }, nil)
      fields.set(obj, { "f:spec", "f:template", "f:metadata", "f:labels", "f:" .. label }, nil)
    end
  end
end

---Edits a Service so that the server allocates anew. False for any other kind.
---@param obj klua.Object
---@return boolean
function lifecycle.release_allocations(obj)
  if identity.group_kind(obj) ~= "Service" or obj.spec.clusterIP == "None" then
    return false
  end
  obj.spec.clusterIP, obj.spec.clusterIPs, obj.spec.healthCheckNodePort = nil, nil, nil
  for _, port in ipairs(obj.spec.ports or {}) do
    port.nodePort = nil
  end
  return true
end

return lifecycle
