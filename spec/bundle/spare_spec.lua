local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local actions, config_map, names, object =
  bundles.actions, bundles.config_map, bundles.names, bundles.object

-- No controller finishes the deletion of a Namespace here.
local PRUNE = { prune = true, wait = false }
local CASCADE = { prune = true, wait = false, cascade = true }

describe("what a bundle deletes", function()
  local kube, ConfigMap, log

  local function app(...)
    return klua.bundle { name = "app", objects = { ... }, skip_await = true }
  end

  local function logged()
    return table.concat(log, "\n")
  end

  local function owned_by(obj, owner)
    local reference = { apiVersion = owner.apiVersion, kind = owner.kind, controller = true }
    reference.name, reference.uid = owner.metadata.name, owner.metadata.uid
    obj.metadata.ownerReferences = { reference }
    return obj
  end

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  it("is not what a bundle of the same name has in another namespace", function()
    local crd, widget = bundles.widget_crd(kube)
    local staging = helpers.client()
    app(crd, object(widget, "w")):apply(kube)
    for _, verb in ipairs { "diff", "apply" } do
      local err = helpers.raises("Conflict", function()
        app()[verb](app(crd), staging)
      end, "belongs to a bundle 'app'")
      assert.equal(409, err.code)
    end
    assert.same({ "created ConfigMap a" }, actions(app(config_map "a"):apply(staging, PRUNE)))

    app(crd):apply(staging, { force = true })
    app(config_map "a"):apply(staging, PRUNE)
    assert.same({ "w" }, names(kube, widget))
  end)

  it("is no CRD that has other objects, unless it cascades", function()
    local crd, widget = bundles.widget_crd(kube)
    app(config_map "a", crd, object(widget, "own")):apply(kube)
    kube:create(object(widget, "x"))
    helpers.client():create(object(widget, "y"))
    local smaller = app(config_map "a")
    local expected = { "unchanged ConfigMap a", "deleted Widget own" }
    assert.same(expected, actions(smaller:diff(kube, PRUNE)))
    assert.matches("stays: deleting it would delete 2 objects .*cascade = true", logged())
    assert.same(expected, actions(smaller:apply(kube, PRUNE)))

    local deleted = "deleted CustomResourceDefinition " .. crd.metadata.name
    assert.equal(deleted, actions(smaller:diff(kube, CASCADE))[2])
    assert.matches("also deletes 2 objects", log[#log])
    assert.equal(deleted, actions(smaller:apply(kube, CASCADE))[2])
  end)

  it("is a Namespace with only what comes by itself, or goes with a member", function()
    local name = helpers.unique()
    local inside = kube:with { namespace = name }
    local service = object("v1/Service", name .. "/web", { spec = { ports = { { port = 80 } } } })
    local results = app(object("v1/Namespace", name), service):apply(kube)
    local child = inside:create(owned_by(config_map "child", results[2].object))
    inside:create(owned_by(config_map "grandchild", child))
    inside:create(object("v1/Endpoints", "web"))
    inside:create(object("v1/ServiceAccount", "default"))
    inside:create(config_map "kube-root-ca.crt")
    inside:create(object("v1/Event", "e", { involvedObject = { namespace = name } }))
    local stranger = inside:create(object("v1/Secret", "precious"))

    local smaller = app(config_map "a")
    assert.same(
      { "created ConfigMap a", "deleted Service web" },
      actions(smaller:diff(kube, PRUNE))
    )
    assert.matches(
      ("1 object that is not a member (Secret %s/precious)"):format(name),
      logged(),
      1,
      true
    )
    kube:delete(stranger)
    assert.equal("deleted Namespace " .. name, actions(smaller:apply(kube, PRUNE))[3])
  end)

  it("is found without a warning from the server", function()
    local script = [[
      local namespace = { apiVersion = "v1", kind = "Namespace", metadata = { name = %q } }
      klua.bundle({ objects = namespace }):delete(klua.connect(), { wait = false })
    ]]
    local kubeconfig = helpers.cluster().kubeconfig
    local run = helpers.klua { "--kubeconfig", kubeconfig, "-e", script:format(kube.namespace) }
    assert.same({ 0, "" }, { run.status, run.stderr })
  end)

  it("is its own Namespace with all in it when the whole bundle goes, and it says so", function()
    local name = kube.namespace
    local objects = { object("v1/Namespace", name), config_map "a" }
    local bundle = app(table.unpack(objects))
    bundle:apply(kube)
    kube:create(config_map "stranger")
    local moved = klua.bundle { objects = objects, into = name }
    assert.equal("unchanged Namespace " .. name, actions(moved:delete(kube, { dry_run = true }))[2])
    local results = actions(bundle:delete(kube, { wait = false, cascade = false }))
    assert.same({ "deleted ConfigMap a", "unchanged Namespace " .. name }, results)
    assert.same({ "app", "stranger" }, names(kube, "v1/ConfigMap"))
    assert.equal("deleted Namespace " .. name, actions(bundle:delete(kube, { wait = false }))[2])
    assert.matches("also deletes 1 object .*/stranger", log[#log])
  end)

  it("is nothing that is marked to be kept, or has a new controller", function()
    local function marked(name, field, key, value)
      return object("v1/ConfigMap", name, { metadata = { [field] = { [key] = value } } })
    end
    local owner = kube:create(object("v1/Secret", "owner"))
    local all = app(
      marked(
        "argo",
        "annotations",
        "argocd.argoproj.io/sync-options",
        "Validate=false, Prune=false"
      ),
      marked("flux", "annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
      marked("flux-label", "labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
      marked("helm", "annotations", "helm.sh/resource-policy", "keep"),
      owned_by(config_map "born-owned", owner),
      config_map "taken"
    )
    all:apply(kube)
    ConfigMap:patch("taken", owned_by(config_map "taken", owner), { field_manager = "operator" })
    local results = app(object("v1/Secret", "s")):apply(kube, PRUNE)
    assert.same({ "created Secret s", "deleted ConfigMap born-owned" }, actions(results))
    assert.equal(5, #log)
    assert.matches("/taken stays: Secret owner controls it now", logged())

    all:delete(kube, PRUNE)
    assert.same({ "app", "flux", "flux-label", "helm", "taken" }, names(kube, "v1/ConfigMap"))
  end)

  it("is not the owner that a kept member would be collected with", function()
    local owner = app(config_map "owner"):apply(kube)[1].object
    local kept = owned_by(config_map "kept", owner)
    kept.metadata.annotations = { ["helm.sh/resource-policy"] = "keep" }
    app(config_map "owner", kept):apply(kube)
    assert.same({ "created ConfigMap a" }, actions(app(config_map "a"):apply(kube, PRUNE)))
    assert.matches("/owner stays: deleting it would delete ConfigMap %S+/kept", logged())
  end)

  describe("from files", function()
    local root

    local function from(files)
      return klua.bundle { name = "app", files = root .. files }
    end

    before_each(function()
      root = helpers.temp_dir {
        ["app/a.yaml"] = klua.yaml.encode(config_map "a"),
        ["app/db/b.yaml"] = klua.yaml.encode(config_map "b"),
      }
      from("/app"):apply(kube)
    end)

    it("is not what a link leads to, or led to", function()
      assert(os.rename(root .. "/app/db", root .. "/db"))
      helpers.output { "ln", "-s", "../db", root .. "/app/db" }
      helpers.output { "ln", "-s", "../app", root .. "/db/back" }
      local patterns = { "/app", "/app/**/*.yaml" }
      for _, files in ipairs(patterns) do
        local expected = { "unchanged ConfigMap a", "unchanged ConfigMap b" }
        assert.same(expected, actions(from(files):apply(kube, PRUNE)))
      end
      assert(os.rename(root .. "/db", root .. "/gone"))
      for _, files in ipairs(patterns) do
        helpers.raises("Invalid", function()
          from(files):apply(kube, PRUNE)
        end, "app/db is a link to nothing")
      end
    end)

    it("is not what an empty file had, unless that is allowed", function()
      helpers.write_file(root .. "/app/new.yaml", "")
      assert.equal(2, #from("/app"):apply(kube, PRUNE))
      helpers.write_file(root .. "/app/new.yaml", klua.yaml.encode(config_map "new"))
      local no_items = "apiVersion: v1\nkind: List\nitems: []"
      for _, text in ipairs { "", "\n", helpers.utf16 "\r\n", "null", "# export\n" .. no_items } do
        helpers.write_file(root .. "/app/db/b.yaml", text)
        for _, verb in ipairs { "diff", "apply" } do
          local err = helpers.raises("Invalid", function()
            app()[verb](from "/app", kube, PRUNE)
          end, "b.yaml is empty")
          assert.is_nil(err.written)
        end
      end
      assert.same({ "a", "app", "b" }, names(kube, "v1/ConfigMap"))
      local results = from("/app"):apply(kube, { prune = true, allow_empty = true })
      assert.equal("deleted ConfigMap b", actions(results)[3])
    end)
  end)
end)
