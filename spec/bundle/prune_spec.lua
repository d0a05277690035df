local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local actions, config_map, names, object =
  bundles.actions, bundles.config_map, bundles.names, bundles.object

local PART_OF = "applyset.kubernetes.io/part-of"
local PRUNE = { prune = true }

describe("a named bundle", function()
  local kube, ConfigMap, log

  local function app(...)
    return klua.bundle { name = "app", objects = { ... } }
  end

  local function recorded()
    local annotations = ConfigMap:get("app").metadata.annotations
    return {
      annotations["applyset.kubernetes.io/contains-group-kinds"],
      annotations["applyset.kubernetes.io/additional-namespaces"],
    }
  end

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  it("has the id that kubectl gives the same parent, and a manager of its own", function()
    local args = { "-n", kube.namespace, "apply", "--prune", "--applyset=configmap/app", "-f", "-" }
    helpers.kubectl(
      args,
      { stdin = klua.json.encode(config_map "a"), env = { KUBECTL_APPLYSET = "true" } }
    )
    local id = ConfigMap:get("app").metadata.labels["applyset.kubernetes.io/id"]
    helpers.raises("Conflict", function()
      app(config_map "b"):apply(kube)
    end, "belongs to the tool 'kubectl/")
    ConfigMap:delete "app"

    app(config_map "b"):apply(kube)
    assert.equal(id, ConfigMap:get("app").metadata.labels["applyset.kubernetes.io/id"])
    local member = ConfigMap:get("b", { managed_fields = true }).metadata
    assert.same({ id, "klua/app" }, { member.labels[PART_OF], member.managedFields[1].manager })
  end)

  it("does not take over a ConfigMap that is something else", function()
    ConfigMap:create(config_map "app")
    helpers.raises("Conflict", function()
      app(config_map "a"):apply(kube)
    end, "not a bundle's record")
    assert.same({ "app" }, names(kube, "v1/ConfigMap"))
  end)

  it("warns once when its record has been deleted", function()
    local bundle = app(config_map "a", config_map "b")
    bundle:apply(kube)
    ConfigMap:delete "app"
    bundle:apply(kube, PRUNE)
    assert.equal(1, #log)
    assert.matches("record, .* was missing", log[1])
  end)

  it("does not call deleted what has not gone in time", function()
    local held = object("v1/Secret", "held", { metadata = { finalizers = { "example.com/hold" } } })
    app(config_map "a", held):apply(kube)
    local waiter = helpers.private "klua.resource.waiter"
    local is_gone = waiter.is_gone
    helpers.defer(function()
      waiter.is_gone = is_gone
    end)
    waiter.is_gone = function()
      return "failed", "it is still there"
    end
    local _, err = pcall(app().apply, app(config_map "a"), kube, PRUNE)
    assert.same({ "unchanged ConfigMap a" }, actions(err.applied))
    assert.equal("held", err.failed[1].object.metadata.name)
  end)

  describe("prunes", function()
    it("its members only, also the last of a kind and of a namespace", function()
      local other = helpers.client().namespace
      local role = object("rbac.authorization.k8s.io/v1/ClusterRole", helpers.unique())
      app(config_map "kept", config_map(other .. "/far"), role, object("v1/Secret", "s")):apply(
        kube
      )
      klua.bundle({ name = "neighbour", objects = config_map "theirs" }):apply(kube)
      local copy = ConfigMap:get "kept"
      copy.metadata.name = "copy"
      ConfigMap:create(copy)

      local smaller = app(config_map "kept")
      assert.same({ "unchanged ConfigMap kept" }, actions(smaller:apply(kube)))
      assert.same({ "ClusterRole.rbac.authorization.k8s.io,ConfigMap,Secret", other }, recorded())
      local expected = {
        "unchanged ConfigMap kept",
        "deleted Secret s",
        "deleted ClusterRole " .. role.metadata.name,
        "deleted ConfigMap far",
      }
      local preview = smaller:diff(kube, PRUNE)
      assert.same(expected, actions(preview))
      assert.matches("\n%-  name: far\n", preview[4].diff)
      assert.same(expected, actions(smaller:apply(kube, PRUNE)))
      assert.same({ "app", "copy", "kept", "neighbour", "theirs" }, names(kube, "v1/ConfigMap"))
      assert.same({}, names(kube, "v1/ConfigMap", { namespace = other }))
      assert.same({ "ConfigMap", "" }, recorded())
      assert.matches("/copy stays: ", log[#log])
    end)

    it("nothing after a failure or bad input", function()
      app(config_map "old"):apply(kube)
      helpers.raises("Invalid", function()
        app(config_map("new", { ["bad key"] = "" })):apply(kube, PRUNE)
      end)
      local root =
        helpers.temp_dir { ["a.yaml"] = klua.yaml.encode(config_map "new"), ["b.yaml"] = "a: b: c" }
      for _, files in ipairs { { root }, { root .. "/a.yaml", root .. "/*.yml" } } do
        helpers.raises("Invalid", function()
          klua.bundle({ name = "app", files = files }):apply(kube, PRUNE)
        end)
      end
      assert.same({ "app", "old" }, names(kube, "v1/ConfigMap"))
    end)

    it("nothing, and says what it applied, when it may not list a recorded kind", function()
      local user, rbac = helpers.unique(), "rbac.authorization.k8s.io"
      local rules = { { apiGroups = { "" }, resources = { "configmaps" }, verbs = { "*" } } }
      local binding = {
        roleRef = { apiGroup = rbac, kind = "Role", name = "r" },
        subjects = { { kind = "User", name = user } },
      }
      app(
        config_map "old",
        object(rbac .. "/v1/Role", "r", { rules = rules }),
        object(rbac .. "/v1/RoleBinding", "b", binding)
      ):apply(kube)
      local limited = kube:with { as = user }
      helpers.eventually(function()
        return limited:can("patch", "configmaps")
      end)
      local err = helpers.raises("Forbidden", function()
        app(config_map "new"):apply(limited, PRUNE)
      end, "failed: pruning: ")
      assert.same({ "created ConfigMap new" }, actions(err.applied))
      assert.is_table(ConfigMap:find "old")
    end)

    it("everything only when told so, and nothing without a name", function()
      app(config_map "a"):apply(kube)
      helpers.raises("Invalid", function()
        app():apply(kube, PRUNE)
      end, "allow_empty")
      helpers.raises("Invalid", function()
        klua.bundle({ objects = config_map "a" }):apply(kube, PRUNE)
      end, "with a name")
      assert.same(
        { "deleted ConfigMap a" },
        actions(app():apply(kube, { prune = true, allow_empty = true }))
      )
    end)

    it("no Namespace or CRD that would take a member along", function()
      local crd, widget = bundles.widget_crd(kube)
      local kept = object(widget, "w")
      app(crd, kept, object("v1/Namespace", kube.namespace)):apply(kube)
      assert.same({ "unchanged Widget w" }, actions(app(kept):apply(kube, PRUNE)))
      assert.same({
        "created ConfigMap a",
        "deleted Widget w",
        "deleted CustomResourceDefinition " .. crd.metadata.name,
      }, actions(app(config_map "a"):apply(kube, PRUNE)))
    end)

    it("past a recorded kind that has gone", function()
      local crd, widget = bundles.widget_crd(kube)
      app(crd, object(widget, "w")):apply(kube)
      kube:delete(crd, { wait = true })
      assert.same({ "created ConfigMap a" }, actions(app(config_map "a"):apply(kube, PRUNE)))
    end)

    it("what a killed apply left behind", function()
      local objects =
        { config_map "kept", bundles.deployment "never-ready", config_map "held-back" }
      for i = 1, 60 do
        objects[#objects + 1] = object("v1/Secret", "s" .. i)
      end
      local script = [[
        klua.bundle { name = "app", files = "-", transforms = function(obj, opts)
          opts.depends_on = obj.metadata.name == "held-back" and "Deployment/never-ready" or nil
        end }:apply(kube)
      ]]
      local args =
        { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace, "-e", script }
      local job = helpers.start_klua(args, { stdin = klua.yaml.encode_all(objects) })
      kube:resource("v1/Secret"):wait "s1"
      job:signal "KILL"
      assert.equal(137, job:wait().status)

      -- Writes that were on their way may still arrive; the record already covers them.
      local count
      repeat
        local before = count
        klua.sleep(0.5)
        count = #names(kube, "v1/Secret") + #names(kube, "apps/v1/Deployment")
      until count == before
      app(config_map "kept"):apply(kube, PRUNE)
      local left = helpers.kubectl { "-n", kube.namespace, "get", "cm,secret,deploy", "-o", "name" }
      assert.equal("configmap/app\nconfigmap/kept\n", left)
    end)
  end)

  describe("delete", function()
    it("waits for finalizers before it goes on, and removes the record last", function()
      local held = bundles.deployment "held"
      held.metadata.finalizers = { "example.com/hold" }
      local bundle, Deployment = app(config_map "a", held), kube:resource(held)
      bundle:apply(kube, { wait = false })
      local err = helpers.raises("Timeout", function()
        bundle:delete(kube, { timeout = 2 })
      end, "example.com/hold")
      assert.equal("a", err.not_tried[1].object.metadata.name)

      local deleting = klua.spawn(bundle.delete, bundle, kube)
      klua.sleep(0.2)
      Deployment:patch("held", { metadata = { finalizers = klua.null } })
      assert.equal("deleted ConfigMap a", actions(deleting:join())[2])
      assert.same({}, names(kube, "v1/ConfigMap"))
      assert.is_nil(bundle:get("v1/ConfigMap", "a").metadata.uid)
    end)

    it("finds nothing to do the second time, though the CRD has gone", function()
      local crd, widget = bundles.widget_crd(kube)
      local bundle = app(crd, object(widget, "w"))
      bundle:apply(kube)
      assert.equal("deleted Widget w", actions(bundle:delete(kube, { dry_run = true }))[1])
      assert.equal("deleted Widget w", actions(bundle:delete(kube))[1])
      assert.equal("unchanged Widget w", actions(bundle:delete(kube))[1])
    end)

    it("keeps earlier members, and their record, unless told to prune", function()
      app(config_map "a", config_map "earlier"):apply(kube)
      app(config_map "a"):delete(kube)
      assert.same({ "app", "earlier" }, names(kube, "v1/ConfigMap"))
      app(config_map "a"):delete(kube, PRUNE)
      assert.same({}, names(kube, "v1/ConfigMap"))
    end)

    it("leaves an object that another bundle has taken", function()
      app(config_map "a"):apply(kube)
      klua.bundle({ name = "next", objects = config_map "a" }):apply(kube, { force = true })
      assert.same({ "unchanged ConfigMap a" }, actions(app(config_map "a"):delete(kube)))
      assert.same({ "a", "next" }, names(kube, "v1/ConfigMap"))
    end)
  end)
end)
