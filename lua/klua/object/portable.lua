-- What of a live object somebody wrote, so that it can be applied somewhere else.
local clean = require("klua.object.clean").clean
local identity = require "klua.object.identity"
local lifecycle = require "klua.object.lifecycle"
local owners = require "klua.object.owners"
local values = require "klua.base.values"

local portable = {}

---Where the cluster notes what it has done with an object.
local NOTES = {
  "autoscaling.alpha.kubernetes.io/conditions",
  "autoscaling.alpha.kubernetes.io/current-metrics",
  "batch.kubernetes.io/job-tracking",
  "cni.projectcalico.org/containerID",
  "cni.projectcalico.org/podIP",
  "cni.projectcalico.org/podIPs",
  "deployment.kubernetes.io/revision",
  "deprecated.daemonset.template.generation",
  "k8s.v1.cni.cncf.io/network-status",
  "kubernetes.io/limit-ranger",
  "kubernetes.io/service-account.uid",
  "pv.kubernetes.io/bind-completed",
  "pv.kubernetes.io/bound-by-controller",
  "volume.beta.kubernetes.io/storage-provisioner",
  "volume.kubernetes.io/selected-node",
  "volume.kubernetes.io/storage-provisioner",
  "volume.kubernetes.io/storage-resizer",
}
local LABELS = { identity.APPLYSET_PART_OF, "kubernetes.io/metadata.name" }

---@param list? any[]
---@param test fun(item: any): any
---@return any[]? kept Nil for none.
local function keep(list, test)
  local kept = values.filter(list or {}, test)
  return kept[1] and kept or nil
end

---@param metadata table
---@param member string
---@param keys string[]
local function drop_keys(metadata, member, keys)
  local map = metadata[member] or {}
  for _, key in ipairs(keys) do
    map[key] = nil
  end
  metadata[member] = next(map) and map or nil
end

---What the server allocates or admits has no manager at all.
---@param live klua.Object
---@param ... string A field's path.
---@return boolean
local function was_chosen(live, ...)
  for _, claim in ipairs(owners.claims(live, { ... })) do
    if not owners.is_controller(live, claim.manager) then
      return true
    end
  end
  return false
end

---@param copy klua.Object
---@param live klua.Object
---@param members string[]
local function drop_unless_chosen(copy, live, members)
  for _, member in ipairs(members) do
    if not was_chosen(live, "f:spec", "f:" .. member) then
      copy.spec[member] = nil
    end
  end
end

---@param named table A volume, or a mount of one.
---@return boolean
local function is_not_token(named)
  return not named.name:find "^kube%-api%-access%-"
end

---By "Kind.group": edits the copy.
---@type table<string, fun(copy: klua.Object, live: klua.Object)?>
local EDITS = { ["Job.batch"] = lifecycle.forget_uid }

function EDITS.Namespace(copy)
  copy.spec = nil
end

function EDITS.Service(copy, live)
  local spec = copy.spec
  drop_unless_chosen(copy, live, { "healthCheckNodePort", "ipFamilies" })
  -- An address is of one cluster's range, whoever picked it.
  spec.clusterIP, spec.clusterIPs = spec.clusterIP == "None" and "None" or nil, nil
  for _, port in ipairs(spec.ports or {}) do
    local item = ('k:{"port":%d,"protocol":"%s"}'):format(port.port, port.protocol)
    if not was_chosen(live, "f:spec", "f:ports", item, "f:nodePort") then
      port.nodePort = nil
    end
  end
end

function EDITS.PersistentVolumeClaim(copy, live)
  drop_unless_chosen(copy, live, { "volumeName" })
end

function EDITS.Pod(copy, live)
  local spec = copy.spec
  drop_unless_chosen(copy, live, { "nodeName", "overhead", "preemptionPolicy", "priority" })
  spec.ephemeralContainers, spec.volumes = nil, keep(spec.volumes, is_not_token)
  for _, member in ipairs { "containers", "initContainers" } do
    for _, container in ipairs(spec[member] or {}) do
      container.volumeMounts = keep(container.volumeMounts, is_not_token)
    end
  end
end

function EDITS.Secret(copy)
  if copy.type == "kubernetes.io/service-account-token" then
    copy.data = nil
  end
end

function EDITS.ServiceAccount(copy, live)
  copy.secrets = was_chosen(live, "f:secrets") and copy.secrets or nil
end

---A copy without what the server allocated, and without what controllers noted.
---@param live klua.Object Read with its managedFields.
---@return klua.Object
function portable.copy(live)
  local copy, edit = clean(live), EDITS[identity.group_kind(live)]
  if edit then
    edit(copy, live)
  end
  drop_keys(copy.metadata, "annotations", NOTES)
  drop_keys(copy.metadata, "labels", LABELS)
  copy.metadata.finalizers = keep(copy.metadata.finalizers, function(name)
    return was_chosen(live, "f:metadata", "f:finalizers", ('v:"%s"'):format(name))
  end)
  return copy
end

---@param live klua.Object
---@return boolean
local function is_as_it_came(live)
  local rest = portable.copy(live)
  rest.apiVersion, rest.kind, rest.metadata.name, rest.metadata.namespace = nil, nil, nil, nil
  return next(rest.metadata) == nil and #values.sorted_keys(rest) == 1
end

---Network plugins and scanners tie what they make to a pod, without controlling it.
---@param live klua.Object
---@return boolean
local function describes_pod(live)
  local owner = values.dig(live.metadata.ownerReferences, 1)
  return owner ~= nil and identity.group_kind(owner) == "Pod"
end

---Why the object is not to be applied elsewhere; nil if it is.
---@param live klua.Object Read with its managedFields.
---@return string?
function portable.objection(live)
  local group_kind = identity.group_kind(live)
  if live.metadata.deletionTimestamp then
    return "being deleted"
  elseif
    identity.controller_of(live)
    or describes_pod(live)
    or lifecycle.is_derived(live)
    or lifecycle.EVENT_KINDS[group_kind]
    or group_kind == "Lease.coordination.k8s.io"
    or (lifecycle.comes_with_namespace(live) and is_as_it_came(live))
  then
    return "made by a controller"
  elseif
    -- With a copy of its record, Helm would upgrade or uninstall the original's objects.
    (group_kind == "Secret" and live.type == "helm.sh/release.v1")
    or (group_kind == "ConfigMap" and values.dig(live.metadata.labels, identity.APPLYSET_ID))
  then
    return "the record of a bundle or of a Helm release"
  end
end

return portable
