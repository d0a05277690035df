local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local actions, config_map, names, object =
  bundles.actions, bundles.config_map, bundles.names, bundles.object

local PRUNE = { prune = true }

describe("a bundle's record", function()
  local kube, log

  local function app(...)
    return klua.bundle { name = "app", objects = { ... }, skip_await = true }
  end

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
  end)

  it("keeps what one run applies after another has pruned", function()
    local slow = klua.bundle {
      name = "app",
      objects = { bundles.pod "first", object("v1/Secret", "late") },
      transforms = function(obj, opts)
        opts.depends_on = obj.kind == "Secret" and "Pod/first" or nil
      end,
    }
    local Pod = kube:resource "v1/Pod"
    local applying = klua.spawn(slow.apply, slow, kube)
    Pod:wait("first", { phase = "Pending" })
    app(bundles.pod "first"):apply(kube, PRUNE)
    Pod:patch("first", { status = { phase = "Succeeded" } }, { subresource = "status" })
    applying:join()
    assert.equal("deleted Secret late", actions(app(bundles.pod "first"):apply(kube, PRUNE))[2])
  end)

  it("keeps what another run applies while one is pruning", function()
    local held = object("v1/Secret", "held", { metadata = { finalizers = { "example.com/hold" } } })
    local Secret, small = kube:resource "v1/Secret", app(config_map "a")
    app(config_map "a", held):apply(kube)
    local pruning = klua.spawn(small.apply, small, kube, PRUNE)
    Secret:wait("held", {
      test = function(obj)
        return obj.metadata.deletionTimestamp
      end,
    })
    app(config_map "a", object("v1/Secret", "late")):apply(kube)
    Secret:patch("held", { metadata = { finalizers = klua.null } })
    pruning:join()
    assert.equal("deleted Secret late", actions(small:apply(kube, PRUNE))[2])
  end)

  it("keeps a kind that is not served for a while, with its namespaces", function()
    local crd, widget = bundles.widget_crd(kube)
    local function serve(is_served)
      crd.spec.versions[1].served = is_served
      kube:apply(crd)
      helpers.eventually(function()
        return (#kube:resources { group = crd.spec.group } > 0) == is_served
      end)
    end
    serve(true)
    app(object(widget, helpers.client().namespace .. "/w")):apply(kube)
    serve(false)
    app(config_map "a"):apply(kube, PRUNE)
    app(config_map "a"):delete(kube, PRUNE)
    serve(true)
    assert.equal("deleted Widget w", actions(app(config_map "a"):apply(kube, PRUNE))[2])
    assert.matches("Widget%S+ stay, if there are any: it is not served", log[1])
  end)

  it("keeps an aggregated kind whose API service has been deleted", function()
    local group = helpers.unique() .. ".example.com"
    local server = helpers.server(function(request)
      if request.path == "/apis/" .. group .. "/v1" then
        local things =
          { name = "things", kind = "Thing", namespaced = true, verbs = { "get", "list", "patch" } }
        local list = { kind = "APIResourceList", apiVersion = "v1", resources = { things } }
        list.groupVersion = group .. "/v1"
        return 200, list
      elseif request.method == "PATCH" then
        return 201, request.body, { ["Content-Type"] = "application/json" }
      elseif request.path:find "/things/" then
        return 404, { kind = "Status", reason = "NotFound", code = 404, details = { name = "t" } }
      end
    end, { tls = true })
    local spec = { type = "ExternalName", externalName = "localhost" }
    kube:create(object("v1/Service", "things", { spec = spec }))
    local api = kube:create(object("apiregistration.k8s.io/v1/APIService", "v1." .. group, {
      spec = {
        group = group,
        version = "v1",
        groupPriorityMinimum = 100,
        versionPriority = 100,
        insecureSkipTLSVerify = true,
        service = { name = "things", namespace = kube.namespace, port = server.port },
      },
    }))
    helpers.defer(function()
      kube:delete(api)
    end)
    helpers.eventually(function()
      return app(object(group .. "/v1/Thing", "t")):apply(kube)
    end)
    kube:delete(api)
    helpers.eventually(function()
      return #kube:resources { group = group } == 0
    end)
    app(config_map "a"):apply(kube, PRUNE)
    local annotations = kube:resource("v1/ConfigMap"):get("app").metadata.annotations
    local recorded = annotations["applyset.kubernetes.io/contains-group-kinds"]
    assert.equal("ConfigMap,Thing." .. group, recorded)
    assert.matches("Thing%S+ stay, if there are any", log[#log])
  end)

  it("forgets a kind whose CRD has gone", function()
    local crd, widget = bundles.widget_crd(kube)
    app(crd, object(widget, "w")):apply(kube)
    app(config_map "a"):apply(kube, PRUNE)
    local annotations = kube:resource("v1/ConfigMap"):get("app").metadata.annotations
    assert.equal("ConfigMap", annotations["applyset.kubernetes.io/contains-group-kinds"])
  end)

  it("from 0.1.0 still serves to apply, prune and delete", function()
    kube = kube:with { namespace = "released" }
    kube:apply(object("v1/Namespace", "released"))
    kube:apply(object("v1/Namespace", "released-other"))
    local text = helpers.read_file(helpers.root .. "/spec/fixtures/bundle_0.1.0.yaml")
    for _, obj in ipairs(klua.yaml.decode_all(text)) do
      local path, R = "/metadata/managedFields", kube:resource(obj)
      local owners = { { op = "add", path = path, value = obj.metadata.managedFields } }
      R:patch(R:create(obj), owners, { type = "json" })
    end
    local role = object("rbac.authorization.k8s.io/v1/ClusterRole", "released-shop")
    local shop =
      klua.bundle { name = "shop", objects = { config_map("settings", { mode = "slow" }), role } }
    local results = shop:apply(kube, PRUNE)
    assert.same({
      "changed ConfigMap settings",
      "unchanged ClusterRole released-shop",
      "deleted ServiceAccount far",
    }, actions(results))
    assert.same({ mode = "slow" }, results[1].object.data)
    assert.same(
      { "deleted ConfigMap settings", "deleted ClusterRole released-shop" },
      actions(shop:delete(kube))
    )
    assert.same({ {}, {} }, { names(kube, "v1/ConfigMap"), log })
  end)
end)
