-- What a bundle knows of kinds without asking the server: their order, and their scope.
local identity = require "klua.object.identity"
local values = require "klua.base.values"

local kinds = {}

local DEFINITIONS, CONFIGURATION, BINDINGS, REST, HOOKS = 1, 2, 3, 4, 5
kinds.CONFIGURATION = CONFIGURATION

local STAGES = {
  [identity.NAMESPACE] = DEFINITIONS,
  [identity.CRD] = DEFINITIONS,

  ConfigMap = CONFIGURATION,
  LimitRange = CONFIGURATION,
  PersistentVolume = CONFIGURATION,
  ResourceQuota = CONFIGURATION,
  ServiceAccount = CONFIGURATION,
  ["ClusterRole.rbac.authorization.k8s.io"] = CONFIGURATION,
  ["IngressClass.networking.k8s.io"] = CONFIGURATION,
  ["NetworkPolicy.networking.k8s.io"] = CONFIGURATION,
  ["PriorityClass.scheduling.k8s.io"] = CONFIGURATION,
  ["Role.rbac.authorization.k8s.io"] = CONFIGURATION,
  ["RuntimeClass.node.k8s.io"] = CONFIGURATION,
  ["StorageClass.storage.k8s.io"] = CONFIGURATION,

  -- Only an administrator may bind a role that does not exist, and a token Secret is deleted
  -- unless its account does.
  Secret = BINDINGS,
  ["ClusterRoleBinding.rbac.authorization.k8s.io"] = BINDINGS,
  ["RoleBinding.rbac.authorization.k8s.io"] = BINDINGS,

  ["APIService.apiregistration.k8s.io"] = HOOKS,
  ["MutatingAdmissionPolicyBinding.admissionregistration.k8s.io"] = HOOKS,
  ["MutatingWebhookConfiguration.admissionregistration.k8s.io"] = HOOKS,
  ["ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io"] = HOOKS,
  ["ValidatingWebhookConfiguration.admissionregistration.k8s.io"] = HOOKS,
}

-- For writing a bundle out. A write asks the server, which also ignores a namespace too many.
local CLUSTER_WIDE = {
  [""] = "Namespace Node PersistentVolume",
  ["admissionregistration.k8s.io"] = true,
  ["apiextensions.k8s.io"] = true,
  ["apiregistration.k8s.io"] = true,
  ["certificates.k8s.io"] = "CertificateSigningRequest ClusterTrustBundle",
  ["flowcontrol.apiserver.k8s.io"] = true,
  ["networking.k8s.io"] = "IPAddress IngressClass ServiceCIDR",
  ["node.k8s.io"] = true,
  ["rbac.authorization.k8s.io"] = "ClusterRole ClusterRoleBinding",
  ["resource.k8s.io"] = "DeviceClass ResourceSlice",
  ["scheduling.k8s.io"] = "PriorityClass",
  ["storage.k8s.io"] = "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}

---@param obj table
---@return integer
function kinds.stage(obj)
  return STAGES[identity.group_kind(obj)] or REST
end

---The group and kind that `obj` defines, if it is a CRD.
---@param obj table
---@return string?
function kinds.defined_by(obj)
  if identity.group_kind(obj) == identity.CRD then
    local kind, group = values.dig(obj, "spec", "names", "kind"), values.dig(obj, "spec", "group")
    return ("%s.%s"):format(kind, group)
  end
end

---@param crd table
---@param obj table Of the CRD's group and kind.
---@return boolean
function kinds.serves(crd, obj)
  local _, wanted = identity.split_api_version(obj.apiVersion)
  local versions = values.dig(crd, "spec", "versions")
  for _, version in ipairs(type(versions) == "table" and versions or {}) do
    if values.dig(version, "name") == wanted then
      return version.served == true
    end
  end
  return false
end

---@param obj table
---@param crd? table The definition of its kind, if that is at hand.
---@return boolean
function kinds.is_cluster_wide(obj, crd)
  if crd then
    return crd.spec.scope == "Cluster"
  end
  local listed = CLUSTER_WIDE[identity.split_api_version(obj.apiVersion)] or ""
  return listed == true or (" " .. listed .. " "):find(" " .. obj.kind .. " ", 1, true) ~= nil
end

return kinds
