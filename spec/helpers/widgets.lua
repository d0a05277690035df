-- A custom resource type of our own, on the shared cluster or another.
local helpers = require "spec.helpers"

local widgets = {}

local FREE_FORM = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true }
local STRINGS = { type = "array", items = { type = "string" } }
local SPEC = {
  replicas = { type = "integer", minimum = 0 },
  count = { type = "integer" },
  ratio = { type = "number" },
  text = { type = "string" },
  maybe = { type = "string", nullable = true },
  tags = STRINGS,
  settings = { type = "object", additionalProperties = { type = "string" } },
  parts = { type = "array", items = { type = "object", properties = { tags = STRINGS } } },
  free = FREE_FORM,
}

---@param opts? { group?: string, kind?: string, scope?: string }
function widgets.crd(opts)
  opts = opts or {}
  local group, kind = opts.group or helpers.unique() .. ".example.com", opts.kind or "Widget"
  local plural = kind:lower() .. "s"
  local properties = { spec = { type = "object", properties = SPEC }, status = FREE_FORM }
  local scale = { specReplicasPath = ".spec.replicas", statusReplicasPath = ".status.replicas" }
  return {
    apiVersion = "apiextensions.k8s.io/v1",
    kind = "CustomResourceDefinition",
    metadata = { name = plural .. "." .. group },
    spec = {
      group = group,
      scope = opts.scope or "Namespaced",
      names = { kind = kind, plural = plural },
      versions = {
        {
          name = "v1",
          served = true,
          storage = true,
          subresources = { status = require("klua").object(), scale = scale },
          schema = { openAPIV3Schema = { type = "object", properties = properties } },
        },
      },
    },
  }
end

---Applies a new CRD, and returns its Resource and its manifest.
function widgets.install(kube, opts)
  local crd = widgets.crd(opts)
  kube:apply(crd)
  return kube:resource(crd.spec.group .. "/v1/" .. crd.spec.names.kind), crd
end

local shared_name

---The type that specs share, on a client with a new namespace.
function widgets.shared()
  shared_name = shared_name or tostring((widgets.install(helpers.client())))
  return helpers.client():resource(shared_name)
end

---Waits until the server has that many watches open on the type. Its own controllers, which watch
---every namespace, do not count.
function widgets.await_watches(Widget, count)
  helpers.eventually(function()
    local metrics, open = helpers.kubectl { "get", "--raw", "/metrics" }, 0
    for labels, number in metrics:gmatch "\napiserver_longrunning_requests(%b{}) (%d+)" do
      local is_ours = labels:find(('group="%s"'):format(Widget.group), 1, true)
      if is_ours and not labels:find 'scope="cluster"' then
        open = open + tonumber(number)
      end
    end
    return open >= count
  end)
end

return widgets
