-- Webhooks for specs, and a type whose versions differ.
local helpers = require "spec.helpers"
local klua = require "klua"

local webhooks = {}

---It is closed when the spec ends.
function webhooks.start(opts, ...)
  local webhook = klua.webhook(opts)
  helpers.defer(function()
    webhook:close()
  end)
  return webhook:start(...)
end

---The configuration of that name, if there is one.
---@param kind "Validating"|"Mutating"
function webhooks.configuration(kube, kind, name)
  return kube
    :resource("admissionregistration.k8s.io/v1/" .. kind .. "WebhookConfiguration")
    :find(name)
end

---v1 has moved `size`, and added fields: also to the status, and to the items of a list.
function webhooks.database_crd()
  local field = klua.crd
  local text, number = field.string(), field.integer()
  return klua.crd {
    group = helpers.unique() .. ".example.com",
    kind = "Database",
    versions = {
      {
        name = "v1alpha1",
        spec = { size = number, legacy = text, users = field.array { name = text, role = text } },
        status = { phase = text },
      },
      {
        name = "v1",
        storage = true,
        spec = {
          storage = { size = number, class = text },
          tier = field.string { default = "standard" },
          users = field.array { name = text, role = text, quota = number },
        },
        status = { phase = text, endpoint = text },
      },
    },
  }
end

---The source of its `convert`.
webhooks.CONVERT = [[function(obj, api_version)
  if obj.metadata.name == "odd" then
    return false, "this one is odd"
  elseif api_version:find "/v1$" then
    obj.spec.storage = { size = obj.spec.size }
  else
    obj.spec.size = obj.spec.storage and obj.spec.storage.size
  end
end]]

---Options for a subprocess that uses the shared cluster.
function webhooks.on_cluster()
  return { env = { KUBECONFIG = helpers.cluster().kubeconfig }, timeout = 300 }
end

---The Resources of v1 and of v1alpha1.
function webhooks.install_database(kube, crd)
  crd = crd or webhooks.database_crd()
  local V1 = kube:install(crd, { expect_webhook = true })
  return V1, kube:resource(V1.group .. "/v1alpha1/Database")
end

return webhooks
