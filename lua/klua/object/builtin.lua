-- What the server does with built-in kinds, and their published schemas do not say.
local identity = require "klua.object.identity"
local values = require "klua.base.values"

local builtin = {}

---By group, or by group and kind, for the names that are not DNS subdomains.
local NAME_RULES = {
  ["/Namespace"] = "label",
  ["/Service"] = "label",
  ["/Event"] = "segment",
  ["authentication.k8s.io"] = "none",
  ["authorization.k8s.io"] = "none",
  ["apiregistration.k8s.io"] = "segment",
  ["certificates.k8s.io"] = "segment",
  ["coordination.k8s.io/LeaseCandidate"] = "segment",
  ["networking.k8s.io/IPAddress"] = "segment",
  ["policy"] = "segment",
  ["rbac.authorization.k8s.io"] = "segment",
}

---Published as required, though the server fills them in or takes Go's zero value. By package and
---type, at any version. spec/schema/builtin_spec.lua asks the server for each required field.
local OPTIONAL = {
  ["apiextensions.CustomResourceDefinitionVersion"] = { "served", "storage" },
  ["apps.ControllerRevision"] = { "revision" },
  ["batch.PodFailurePolicy"] = { "rules" },
  ["batch.PodFailurePolicyOnPodConditionsPattern"] = { "status" },
  ["core.ConfigMapNodeConfigSource"] = { "kubeletConfigKey", "name", "namespace" },
  ["core.Event"] = { "involvedObject" },
  ["core.HTTPHeader"] = { "value" },
  ["core.ISCSIPersistentVolumeSource"] = { "lun" },
  ["core.ISCSIVolumeSource"] = { "lun" },
  ["core.LimitRangeSpec"] = { "limits" },
  ["core.ModifyVolumeStatus"] = { "status" },
  ["core.PersistentVolumeClaimCondition"] = { "status", "type" },
  ["core.PreferredSchedulingTerm"] = { "preference" },
  ["core.ScaleIOPersistentVolumeSource"] = { "secretRef" },
  ["core.ScaleIOVolumeSource"] = { "secretRef" },
  ["core.SleepAction"] = { "seconds" },
  ["core.Sysctl"] = { "value" },
  ["discovery.EndpointSlice"] = { "endpoints" },
  ["discovery.ForZone"] = { "name" },
  ["meta.FieldSelectorRequirement"] = { "operator" },
  ["rbac.RoleRef"] = { "apiGroup" },
  ["resource.Counter"] = { "value" },
  ["resource.DeviceCapacity"] = { "value" },
  ["resource.DeviceClass"] = { "spec" },
  ["resource.ResourceClaim"] = { "spec" },
  ["resource.ResourceClaimTemplate"] = { "spec" },
  ["resource.ResourceClaimTemplateSpec"] = { "spec" },
  ["resource.ResourcePool"] = { "generation" },
  ["scheduling.PriorityClass"] = { "value" },
  ["storage.CSIDriver"] = { "spec" },
  ["storage.CSINode"] = { "spec" },
  ["storage.CSINodeSpec"] = { "drivers" },
  ["storage.TokenRequest"] = { "audience" },
}

---The types whose `spec` is published as optional, though the server refuses an empty one.
local NEED_SPEC = values.set(values.matches [[
  APIService CronJob DaemonSet Deployment FlowSchema HorizontalPodAutoscaler IPAddress Ingress
  IngressClass Job JobTemplateSpec PersistentVolume PersistentVolumeClaim Pod PodTemplateSpec
  PriorityLevelConfiguration ReplicaSet ReplicationController Service ServiceCIDR StatefulSet
  ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding]])

---The keyed lists of metadata. A CRD's schema says nothing of them.
builtin.METADATA_LISTS = {
  finalizers = { ["x-kubernetes-list-type"] = "set", ["x-kubernetes-patch-strategy"] = "merge" },
  ownerReferences = {
    ["x-kubernetes-list-type"] = "map",
    ["x-kubernetes-list-map-keys"] = { "uid" },
    ["x-kubernetes-patch-strategy"] = "merge",
    ["x-kubernetes-patch-merge-key"] = "uid",
    items = { ["x-kubernetes-map-type"] = "atomic" },
  },
}

---Groups that Kubernetes once served, and that nothing else will.
builtin.REMOVED_GROUPS = {
  ["auditregistration.k8s.io"] = true,
  extensions = true,
  ["settings.k8s.io"] = true,
}

---What to say of a kind that no later version replaces.
builtin.REMOVED_KINDS = {
  AuditSink = "removed in 1.19",
  PodPreset = "removed in 1.20",
  PodSecurityPolicy = "removed in 1.25; label namespaces for Pod Security admission instead",
}

---@param api_version string
---@param kind string
---@return ("label"|"segment"|"none")? rule Nil for a DNS subdomain.
function builtin.name_rule(api_version, kind)
  local group = identity.split_api_version(api_version)
  return NAME_RULES[group] or NAME_RULES[group .. "/" .. kind]
end

---The fields that a type's schema requires and the server does not.
---@param go_type string The name of its component, such as "io.k8s.api.rbac.v1.RoleRef".
---@return string[]?
function builtin.optional_fields(go_type)
  local package, name = go_type:match "^io%.k8s%.api.*%.(%l+)%.v%d%w*%.(%w+)$"
  return package and OPTIONAL[package .. "." .. name]
end

---@param go_type string
---@return boolean
function builtin.needs_spec(go_type)
  return NEED_SPEC[go_type:match "^io%.k8s%..*%.(%w+)$"] ~= nil
end

return builtin
