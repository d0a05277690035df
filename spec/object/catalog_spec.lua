local helpers = require "spec.helpers"
local klua = require "klua"

local catalog = klua.catalog

---A catalog entry that lasts for one spec.
local function entry(definition)
  local name = helpers.unique "ENTRY"
  catalog[name] = definition
  helpers.defer(function()
    catalog[name] = nil
  end)
  return catalog[name], name
end

describe("klua.catalog", function()
  it("gives the parts of a type by name", function()
    assert.same(
      { group = "kubevirt.io", version = "v1", type = "virtualmachines", kind = "VirtualMachine" },
      catalog.VIRTUAL_MACHINE
    )
    assert.same(
      { group = "cert-manager.io", type = "certificates", kind = "Certificate" },
      catalog.CERTIFICATE
    )
    assert.same({ group = "", type = "pods/exec" }, catalog.PODS_EXEC)
    assert.same({ group = "product.alauda.io", type = "*" }, catalog.PORTAL)
    assert.equal("VerticalPodAutoscaler", catalog.VERTICAL_POD_AUTOSCALER.kind)
  end)

  it("has an entry for every row of its data", function()
    local _, rows = helpers.private("klua.object.catalog.rows"):gsub("\n%u", "")
    for _ in pairs(catalog) do
      rows = rows - 1
    end
    assert.equal(0, rows)
  end)

  it("lists the workloads", function()
    local pairs_of = {}
    for i, workload in ipairs(catalog.workloads) do
      pairs_of[i] = klua.api_version(workload) .. " " .. workload.kind
    end
    assert.same(
      { "apps/v1 Deployment", "apps/v1 DaemonSet", "apps/v1 StatefulSet", "batch/v1 CronJob" },
      pairs_of
    )
  end)

  it("suggests the nearest name for an unknown one", function()
    for _, name in ipairs { "HTTPROUTE", "http_route" } do
      helpers.raises("UnknownResource", function()
        return catalog[name]
      end, "did you mean 'HTTP_ROUTE'?")
    end
  end)

  it("takes, replaces and removes a script's own names", function()
    local added, name = entry { group = "example.com", plural = "widgets", kind = "Widget" }
    assert.same({ group = "example.com", type = "widgets", kind = "Widget" }, added)
    catalog[name] = catalog.POD
    assert.same(catalog.POD, catalog[name])
    catalog[name] = nil
    helpers.raises("UnknownResource", function()
      return catalog[name]
    end)
  end)

  it("refuses what is not a definition", function()
    helpers.raises("Invalid", function()
      catalog.BAD = { group = "example.com", knid = "Widget" }
    end, "did you mean 'kind'?")
    for _, bad in ipairs { "pods", { group = "example.com" }, { type = "a/b/c" } } do
      helpers.raises("Invalid", function()
        catalog.BAD = bad
      end)
    end
    helpers.raises("Invalid", function()
      catalog.workloads = catalog.POD
    end)
  end)
end)

describe("klua.api_version", function()
  it("answers offline, with v1 where no version is pinned", function()
    assert.equal("gateway.networking.k8s.io/v1beta1", klua.api_version "HTTP_ROUTE")
    assert.equal("cert-manager.io/v1", klua.api_version(catalog.CERTIFICATE))
    assert.equal("v1", klua.api_version "POD")
    assert.equal("v1", klua.api_version { group = "", version = "", type = "pods" })
    assert.equal("example.com/v2", klua.api_version { group = "example.com", version = "v2" })
  end)

  it("raises for an unknown name, and for nil", function()
    helpers.raises("UnknownResource", function()
      klua.api_version "CERTIFICAT"
    end, "did you mean 'CERTIFICATE'?")
    helpers.raises("Invalid", klua.api_version)
  end)
end)

describe("a catalog entry on a cluster", function()
  local kube

  setup(function()
    kube = helpers.client()
  end)

  it("resolves to the kind that it states, for every built-in type", function()
    local groups, checked = {}, 0
    for _, R in ipairs(kube:resources()) do
      groups[R.group] = helpers.private("klua.native.resource").is_builtin_group(R.group)
    end
    for name, known in pairs(catalog) do
      local removed = name == "POD_SECURITY_POLICY" or known.version == "v1beta1"
      if groups[known.group] and known.kind and not removed then
        local R = kube:resource(known)
        assert.same({ known.kind, klua.api_version(known) }, { R.kind, R.api_version }, name)
        checked = checked + 1
      end
    end
    assert.is_true(checked > 25)
  end)

  it("may have a plural, a Kind or a subresource as its type", function()
    local Deployment = kube:resource "apps/v1/Deployment"
    for _, name in ipairs { "deployments", "Deployment", "deployments/scale" } do
      assert.equal(Deployment, kube:resource((entry { group = "apps", type = name })))
    end
    assert.equal(Deployment, kube:resource((entry(Deployment))))
    helpers.raises("Invalid", function()
      kube:resource(catalog.PORTAL)
    end, "only kube:can")
  end)

  it("falls back to the preferred version, and warns once", function()
    local script = [[
      local klua = require "klua"
      for _ = 1, 2 do
        print(klua.connect():resource(klua.catalog.INGRESS_V1BEAT1).api_version)
      end
    ]]
    local env = { KUBECONFIG = helpers.cluster().kubeconfig }
    local result = helpers.lua({ "-e", script }, { env = env })
    assert.equal(("networking.k8s.io/v1\n"):rep(2), result.stdout)
    assert.matches("^[^\n]*v1beta1 of Ingress is not served; using [^\n]*\n$", result.stderr)
  end)

  it("is the only definition that falls back", function()
    helpers.raises("UnknownResource", function()
      kube:resource(klua.copy(catalog.INGRESS_V1BEAT1))
    end, "it is served as networking.k8s.io/v1/Ingress")
  end)

  it("raises when no version is served", function()
    helpers.raises("UnknownResource", function()
      kube:resource(catalog.VIRTUAL_MACHINE)
    end, "kubevirt.io")
  end)

  it("is what kube:can asks about", function()
    local user, rbac = helpers.unique "user", "rbac.authorization.k8s.io"
    local function allow(group, resource)
      return { apiGroups = { group }, resources = { resource }, verbs = { "create" } }
    end
    kube:resource(rbac .. "/v1/Role"):create {
      metadata = { name = user },
      rules = {
        allow("", "pods/exec"),
        allow("apps", "deployments"),
        allow("networking.k8s.io", "ingresses"),
        allow("product.alauda.io", "*"),
        allow("kubevirt.io", "virtualmachines"),
      },
    }
    kube:resource(rbac .. "/v1/RoleBinding"):create {
      metadata = { name = user },
      roleRef = { apiGroup = rbac, kind = "Role", name = user },
      subjects = { { kind = "User", name = user } },
    }
    local limited = kube:with { as = user }
    helpers.eventually(function()
      return limited:can("create", catalog.PODS_EXEC)
    end)
    assert.is_true(limited:can("create", (entry { group = "apps", type = "Deployment" })))
    assert.is_true(limited:can("create", catalog.INGRESS_V1BEAT1))
    assert.is_true(limited:can("create", catalog.PORTAL))
    assert.is_true(limited:can("create", catalog.VIRTUAL_MACHINE))
    assert.is_false(limited:can("create", catalog.POD))
    assert.is_false(limited:can("delete", catalog.PORTAL))
    assert.is_false(limited:can("create", { group = "apps", type = "*" }))
  end)
end)
