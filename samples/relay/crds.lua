-- The relay's two kinds, and small stand-ins for the three that it works with.
local crd = klua.crd
local text, needed = crd.string(), crd.string { required = true }

local crds = {}

local reference =
  crd.required { name = needed, namespace = needed, group = text, kind = text, version = text }
local identity =
  crd.required { apiVersion = needed, kind = needed, name = needed, namespace = text }
local addresses = crd.array { value = needed, type = text }
local conditions = crd.array({
  type = needed,
  status = crd.enum({ "True", "False", "Unknown" }, { required = true }),
  reason = needed,
  message = needed,
  lastTransitionTime = crd.string { required = true, format = "date-time" },
  observedGeneration = crd.integer { format = "int64", minimum = 0 },
}, { listMapKeys = { "type" } })
local ready =
  { name = "Ready", type = "string", path = '.status.conditions[?(@.type=="Ready")].status' }

crds.LoadBalancer = crd {
  group = "lb.kilic.dev",
  version = "v1alpha1",
  kind = "LoadBalancer",
  spec = { clusterRef = reference, gatewayRef = reference },
  status = { addresses = addresses, conditions = conditions },
  columns = {
    { name = "Cluster", path = ".spec.clusterRef.name" },
    { name = "Address", type = "string", path = ".status.addresses[0].value" },
    ready,
  },
}

crds.Upstream = crd {
  group = "lb.kilic.dev",
  version = "v1alpha1",
  kind = "Upstream",
  spec = { fqdn = needed, port = crd.integer { minimum = 1, maximum = 65535, default = 443 } },
  status = {
    relays = crd.array { cluster = identity, object = identity },
    conditions = conditions,
  },
  columns = { { name = "FQDN", path = ".spec.fqdn" }, ready },
}

local open = { preserveUnknownFields = true }

crds.ClusterProfile = crd {
  group = "multicluster.x-k8s.io",
  version = "v1alpha1",
  kind = "ClusterProfile",
  spec = crd.object({ displayName = text, clusterManager = { name = needed } }, open),
}

crds.Backend = crd {
  group = "gateway.envoyproxy.io",
  version = "v1alpha1",
  kind = "Backend",
  spec = {
    endpoints = crd.array { fqdn = { hostname = needed, port = crd.integer { required = true } } },
  },
}

local listener = crd.object({ name = needed, port = crd.integer(), protocol = needed }, open)

crds.Gateway = crd({
  group = "gateway.networking.k8s.io",
  kind = "Gateway",
  spec = crd.object({ gatewayClassName = needed, listeners = crd.array(listener) }, open),
  status = { addresses = addresses, conditions = conditions },
}):manifest()
-- The server wants this of every type under k8s.io.
crds.Gateway.metadata.annotations = { ["api-approved.kubernetes.io"] = "unapproved, a stand-in" }
crds.Gateway = crd(crds.Gateway)

---The type on that cluster. A stand-in is installed only where there is no CRD of its name.
function crds.ensure(client, stand_in)
  local ok, result = pcall(client.resource, client, stand_in.api_version .. "/" .. stand_in.kind)
  if ok then
    return result
  elseif result.reason ~= "UnknownResource" or client:resource("crds"):find(stand_in.name) then
    error(result)
  end
  return client:install(stand_in)
end

return crds
