-- Objects for the specs of bundles.
local helpers = require "spec.helpers"

local M = {}

---@param gvk string
---@param name string "name" or "namespace/name".
---@param rest? table
function M.object(gvk, name, rest)
  local obj = helpers.private("klua.base.options").merge(rest or {})
  obj.apiVersion, obj.kind = gvk:match "^(.*)/(.*)$"
  obj.metadata = obj.metadata or {}
  obj.metadata.namespace, obj.metadata.name = name:match "^(.*)/", name:match "[^/]*$"
  return obj
end

function M.config_map(name, data)
  return M.object("v1/ConfigMap", name, { data = data })
end

---The bundle "shop", with a ConfigMap of each name.
function M.shop(...)
  local objects = {}
  for i, name in ipairs { ... } do
    objects[i] = M.config_map(name, { a = "1" })
  end
  return require("klua").bundle { name = "shop", objects = objects }
end

local function pod_spec()
  return { containers = { { name = "main", image = "app:1" } } }
end

function M.pod(name)
  return M.object("v1/Pod", name, { spec = pod_spec() })
end

---It is never healthy by itself: no controller runs.
function M.deployment(name)
  local labels = { app = "web" }
  local template = { metadata = { labels = labels }, spec = pod_spec() }
  local spec = { selector = { matchLabels = labels }, template = template }
  return M.object("apps/v1/Deployment", name, { spec = spec })
end

---The CRD of a new group's Widget, which goes when the spec ends, and "group/v1/Widget".
---@param kube klua.Client
function M.widget_crd(kube)
  local group, properties = helpers.unique() .. ".example.com", { size = { type = "integer" } }
  local schema = {
    type = "object",
    properties = {
      spec = { type = "object", properties = properties },
      status = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true },
    },
  }
  local crd = M.object("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets." .. group, {
    spec = {
      group = group,
      scope = "Namespaced",
      names = { kind = "Widget", plural = "widgets" },
      versions = {
        { name = "v1", served = true, storage = true, schema = { openAPIV3Schema = schema } },
      },
    },
  })
  helpers.defer(function()
    kube:delete(crd)
  end)
  return crd, group .. "/v1/Widget"
end

---The notices and warnings from now until the spec ends, which are then not printed.
---@return string[]
function M.capture_log()
  local core, log = helpers.private "klua.native.core", {}
  for _, name in ipairs { "notice", "warn" } do
    local original = core[name]
    core[name] = function(line)
      log[#log + 1] = line
    end
    helpers.defer(function()
      core[name] = original
    end)
  end
  return log
end

---"action Kind name" for each result.
---@param results klua.BundleResult[]
function M.actions(results)
  local list = {}
  for i, result in ipairs(results) do
    list[i] = ("%s %s %s"):format(result.action, result.object.kind, result.object.metadata.name)
  end
  return list
end

---The names of a type's objects in the client's namespace.
function M.names(kube, gvk, opts)
  local list = {}
  for i, obj in ipairs(kube:resource(gvk):list(opts)) do
    list[i] = obj.metadata.name
  end
  return list
end

return M
