local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local actions, config_map, object = bundles.actions, bundles.config_map, bundles.object

local NO_WAIT = { wait = false }

describe("a bundle", function()
  local kube, ConfigMap, log

  local function bundle_of(...)
    return klua.bundle { objects = { ... } }
  end

  local function set_ready(gvk, name, status)
    local conditions =
      { { type = status == "Stalled" and status or "Ready", status = "True", message = status } }
    return kube:resource(gvk):patch(name, { status = { conditions = conditions } })
  end

  local function unready(gvk, name)
    return object(gvk, name, { status = { conditions = { { type = "Ready", status = "False" } } } })
  end

  before_each(function()
    kube, log = helpers.client(), bundles.capture_log()
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  describe("apply", function()
    it("tells created, changed and unchanged apart, for few objects and many", function()
      for _, count in ipairs { 3, 20 } do
        local objects, expected = {}, {}
        for i = 1, count do
          objects[i] = config_map(("c%d-%d"):format(count, i), { k = "1" })
          expected[i] = ({ "created", "changed" })[i] or "unchanged"
          expected[i] = expected[i] .. " ConfigMap " .. objects[i].metadata.name
        end
        bundle_of(table.unpack(objects, 2)):apply(kube)
        objects[2].data.k = "2"
        assert.same(expected, actions(klua.bundle({ objects = objects }):apply(kube)))
      end
    end)

    it("makes look-ups live, and leaves the manifests as they were", function()
      local service = object("v1/Service", "web", { spec = { ports = { { port = 80 } } } })
      local bundle = klua.bundle { objects = service, prefix = "foo" }
      local manifests = bundle:yaml()
      assert.equal(("Service %s/foo-web"):format(kube.namespace), bundle:apply(kube)[1].name)
      assert.matches("^10%.", bundle:property("v1/Service", "web", "spec").clusterIP)
      assert.is_string(bundle:get("v1/Service", kube.namespace, "web").metadata.uid)
      assert.equal(manifests, bundle:yaml())
    end)

    it("previews, then applies, an object that comes before its CRD and Namespace", function()
      local crd, widget = bundles.widget_crd(kube)
      local namespace = helpers.unique()
      local bundle = klua.bundle {
        name = "app",
        namespace = namespace,
        objects = { object(widget, "w"), crd, object("v1/Namespace", namespace) },
      }
      local expected = {
        "created CustomResourceDefinition " .. crd.metadata.name,
        "created Namespace " .. namespace,
        "created Widget w",
      }
      local preview = bundle:diff(kube:with { read_only = true }, { prune = true })
      assert.same(expected, actions(preview))
      assert.same({ [3] = "its CRD is not served yet" }, {
        preview[1].unchecked,
        preview[2].unchecked,
        preview[3].unchecked,
      })
      assert.same(expected, actions(bundle:apply(kube:with { dry_run = true })))
      assert.is_nil(kube:resource("v1/Namespace"):find(namespace))

      local results = bundle:apply(kube)
      assert.same(expected, actions(results))
      assert.equal("Unknown", results[3].health)
      assert.matches("health is unknown", results[3].unchecked)
      assert.equal("not checked by the server: " .. results[3].name, log[1])
      assert.equal("health not checked, being unknown: " .. results[3].name, log[#log])
    end)

    it("applies a CRD's new field together with an object that uses it", function()
      local crd, widget = bundles.widget_crd(kube)
      bundle_of(crd, object(widget, "w")):apply(kube)
      local spec = crd.spec.versions[1].schema.openAPIV3Schema.properties.spec
      spec.properties.weight = { type = "integer" }
      local bundle = bundle_of(crd, object(widget, "w", { spec = { weight = 1 } }))
      assert.matches("old version of its CRD", bundle:diff(kube)[2].unchecked)
      assert.equal(1, bundle:apply(kube)[2].object.spec.weight)
    end)

    it("goes stage by stage", function()
      local hook =
        object("admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration", helpers.unique())
      local roleRef = { apiGroup = "rbac.authorization.k8s.io", kind = "Role", name = "r" }
      local bundle = bundle_of(
        hook,
        bundles.pod "p",
        object("rbac.authorization.k8s.io/v1/RoleBinding", "b", { roleRef = roleRef }),
        object("rbac.authorization.k8s.io/v1/Role", "r")
      )
      local kinds, version = {}, 0
      for i, result in ipairs(bundle:apply(kube, NO_WAIT)) do
        assert.is_true(tonumber(result.object.metadata.resourceVersion) > version)
        kinds[i], version = result.object.kind, tonumber(result.object.metadata.resourceVersion)
      end
      assert.same({ "Role", "RoleBinding", "Pod", hook.kind }, kinds)
      assert.same({
        "deleted ValidatingWebhookConfiguration " .. hook.metadata.name,
        "deleted Pod p",
        "deleted RoleBinding b",
        "deleted Role r",
      }, actions(bundle:delete(kube)))
    end)

    it("transforms Services, and leaves a Pod out, as kubectl sees it", function()
      local function service(name)
        return object(
          "v1/Service",
          name,
          { spec = { type = "LoadBalancer", ports = { { port = 80 } } } }
        )
      end
      klua
        .bundle({
          objects = { service "a", service "b", bundles.pod "kept", bundles.pod "debug" },
          transforms = {
            function(obj)
              if obj.kind == "Service" and obj.spec.type == "LoadBalancer" then
                obj.spec.type = "ClusterIP"
              end
            end,
            function(obj)
              return not (obj.kind == "Pod" and obj.metadata.name == "debug")
            end,
          },
        })
        :apply(kube, NO_WAIT)
      local format = "jsonpath={range .items[*]}{.metadata.name}={.spec.type} {end}"
      local seen = helpers.kubectl { "-n", kube.namespace, "get", "services,pods", "-o", format }
      assert.equal("a=ClusterIP b=ClusterIP kept= ", seen)
    end)

    it("writes nothing when the cluster shows the input to be bad", function()
      local function refuses(reason, text, opts)
        opts.name, opts.objects = "app", { config_map "first", opts.objects }
        helpers.raises(reason, function()
          klua.bundle(opts):apply(kube)
        end, text)
        assert.same({}, bundles.names(kube, "v1/ConfigMap"))
      end
      refuses(
        "UnknownResource",
        "yaml:2: ",
        { yaml = "\napiVersion: no.example.com/v1\nkind: Odd\nmetadata: {name: x}" }
      )
      refuses("UnknownResource", "objects[2]: ", { objects = object("v1/configmap", "x") })
      refuses(
        "Invalid",
        "different content",
        { objects = config_map(kube.namespace .. "/first", { k = "v" }) }
      )
      refuses("Invalid", "the bundle's own record", { objects = config_map "app" })
      refuses("Invalid", "makes a cycle", {
        objects = config_map "second",
        transforms = function(obj, opts)
          opts.depends_on = obj.metadata.name == "first" and "ConfigMap/second"
            or config_map "first"
        end,
      })
    end)

    it("says what was applied, failed and not tried, and finishes when run again", function()
      ConfigMap:apply(config_map("taken", { k = "theirs" }), { field_manager = "other" })
      local bundle =
        bundle_of(bundles.pod "p", config_map "free", config_map("taken", { k = "ours" }))
      local err = helpers.raises("Conflict", function()
        bundle:apply(kube, NO_WAIT)
      end)
      assert.same({ "created ConfigMap free" }, actions(err.applied))
      assert.same(
        { "taken", "p" },
        { err.failed[1].object.metadata.name, err.not_tried[1].object.metadata.name }
      )
      assert.matches(
        'failed: ConfigMap %S+/taken %(objects%[3%]%): .*"other".*%.data%.k',
        tostring(err)
      )
      assert.matches(
        "applied %(1%): ConfigMap %S+/free\n  not tried %(1%): Pod %S+/p",
        tostring(err)
      )
      assert.same(
        { "unchanged ConfigMap free", "changed ConfigMap taken", "created Pod p" },
        actions(bundle:apply(kube, { wait = false, force = true }))
      )
    end)

    it("forces only the objects that a transform names", function()
      local objects = { config_map("a", { k = "theirs" }), config_map("b", { k = "theirs" }) }
      kube:apply(objects, { field_manager = "other" })
      local function transform(obj, opts)
        obj.data.k, opts.force = "ours", obj.metadata.name == "a"
      end
      local err = helpers.raises("Conflict", function()
        klua.bundle({ objects = objects, transforms = transform }):apply(kube)
      end)
      assert.same({ "changed ConfigMap a" }, actions(err.applied))
    end)

    it("removes a key that a Secret's stringData no longer has", function()
      bundle_of(object("v1/Secret", "s", { stringData = { a = "1", b = "2" } })):apply(kube)
      local results = bundle_of(object("v1/Secret", "s", { stringData = { a = "1" } })):apply(kube)
      assert.same({ a = "MQ==" }, results[1].object.data)
    end)

    it("works in a sandbox, and so does an overlay", function()
      local script = [[
        local obj = kube:resource("cm"):new { metadata = { name = "c" }, data = { k = "1" } }
        local bundle = klua.bundle { name = "app", yaml = klua.yaml.encode(obj) }
        print(bundle:apply(kube, { prune = true })[1].action)
        obj.data.k = "2"
        kube:resource(obj):overlay(obj, { force = true }):release()
        print((pcall(klua.bundle, "app.yaml")))
      ]]
      local cwd = helpers.temp_dir { ["app.yaml"] = klua.yaml.encode(config_map "c") }
      local kubeconfig = helpers.cluster().kubeconfig
      local args = { "--sandbox", "--kubeconfig", kubeconfig, "-n", kube.namespace, "-e", script }
      local result = helpers.klua(args, { cwd = cwd })
      assert.same({ "created\nfalse\n", "" }, { result.stdout, result.stderr })
    end)
  end)

  describe("waiting", function()
    local widget

    before_each(function()
      local crd
      crd, widget = bundles.widget_crd(kube)
      bundle_of(crd):apply(kube)
    end)

    it("lasts until all are healthy, and holds back what depends on them", function()
      local bundle = klua.bundle {
        objects = { config_map "after", unready(widget, "a"), unready(widget, "b") },
        transforms = function(obj, opts)
          opts.depends_on = obj.kind == "ConfigMap" and { "Widget/a" } or nil
        end,
      }
      local applying = klua.spawn(bundle.apply, bundle, kube)
      helpers.eventually(function()
        return #kube:resource(widget):list() == 2
      end)
      assert.is_nil(ConfigMap:find "after")
      set_ready(widget, "a")
      ConfigMap:wait "after"
      set_ready(widget, "b")
      for _, result in ipairs(applying:join()) do
        assert.equal("Healthy", result.health)
      end
      assert.equal("True", bundle:property(widget, "b", "status").conditions[1].status)
    end)

    it("ends as soon as one is Degraded", function()
      local bundle = bundle_of(bundles.deployment "slow", unready(widget, "a"))
      local applying = klua.spawn(pcall, bundle.apply, bundle, kube)
      helpers.eventually(function()
        return set_ready(widget, "a", "Stalled")
      end)
      local _, err = applying:join()
      assert.same({ "Failed", 1 }, { err.reason, #err.failed })
      assert.matches("Widget %S+/a .*Degraded.*Stalled", tostring(err))
    end)

    it("times out with what was last seen, and prunes nothing then", function()
      klua.bundle({ name = "app", objects = config_map "old" }):apply(kube)
      local bundle =
        klua.bundle { name = "app", objects = { bundles.deployment "a", bundles.deployment "b" } }
      bundle:apply(kube, NO_WAIT)
      local err = helpers.raises("Timeout", function()
        bundle:apply(kube, { timeout = 2, prune = true })
      end, "last seen: Progressing")
      assert.equal(2, #err.failed)
      assert.is_table(ConfigMap:find "old")
    end)

    it("shows on a terminal what it is waiting for", function()
      local command = '"$KLUA" -n "$NAMESPACE" -e "klua.bundle(os.getenv \'FILE\'):apply(kube)"'
      local job = helpers.start({ "script", "-qec", command, "/dev/null" }, {
        stdin = true,
        env = {
          KLUA = helpers.build .. "/klua",
          KUBECONFIG = helpers.cluster().kubeconfig,
          NAMESPACE = kube.namespace,
          FILE = helpers.temp_file(klua.yaml.encode(unready(widget, "a"))),
          TERM = "xterm",
        },
      })
      job:wait_for "waiting for health of 1: Widget %S+/a: Progressing"
      set_ready(widget, "a")
      assert.equal(0, job:wait().status)
    end)

    it("is skipped by skip_await, a transform or the annotation", function()
      local annotated = bundles.deployment "c"
      annotated.metadata.annotations = { ["pulumi.com/skipAwait"] = "true" }
      for _, opts in ipairs {
        { objects = bundles.deployment "a", skip_await = true },
        {
          objects = bundles.deployment "b",
          transforms = function(_, opts)
            opts.skip_await = true
          end,
        },
        { objects = annotated },
      } do
        assert.is_nil(klua.bundle(opts):apply(kube, { timeout = 30 })[1].health)
      end
    end)
  end)

  describe("diff", function()
    it("shows a change without the server's noise, and writes nothing", function()
      bundle_of(config_map("a", { k = "1" }), bundles.deployment "web"):apply(kube, NO_WAIT)
      local results = bundle_of(config_map("a", { k = "2" }), bundles.deployment "web"):diff(kube)
      assert.same({ "changed ConfigMap a", "unchanged Deployment web" }, actions(results))
      local expected = "--- NAME (live)\n+++ NAME (bundle)\n"
        .. "@@ -1,6 +1,6 @@\n apiVersion: v1\n data:\n"
        .. '-  k: "1"\n+  k: "2"\n kind: ConfigMap\n metadata:\n   name: a\n'
      assert.equal(expected:gsub("NAME", results[1].name), results[1].diff)
      assert.equal("", results[2].diff)
      assert.equal("1", ConfigMap:get("a").data.k)
    end)

    it("masks a Secret's values wherever they are", function()
      local function secret(name, data)
        return object("v1/Secret", name, { stringData = data })
      end
      local old = secret("s", { same = "hunter1", other = "hunter2" })
      helpers.kubectl(
        { "-n", kube.namespace, "apply", "-f", "-" },
        { stdin = klua.json.encode(old) }
      )
      klua.bundle({ name = "app", objects = secret("pruned", { k = "hunter3" }) }):apply(kube)
      local namespace = helpers.unique()
      local results = klua
        .bundle({
          name = "app",
          objects = {
            secret("s", { same = "hunter1", other = "hunter4" }),
            secret(namespace .. "/new", { k = "hunter5" }),
            object("v1/Namespace", namespace),
          },
        })
        :diff(kube, { prune = true, force = true })
      assert.matches(
        "%-  other: .%*%*%* %(before%).\n%+  other: .%*%*%* %(after%).\n   same: .%*%*%*.\n",
        results[2].diff
      )
      assert.equal("its Namespace does not exist yet", results[3].unchecked)
      assert.equal("deleted", results[4].action)
      local all = klua.json.encode(results)
      assert.is_nil(all:find "hunter" or all:find(klua.base64.encode "hunter"))
    end)

    it("does not blame a Pod for a class that the bundle will create", function()
      local class, pod = helpers.unique(), bundles.pod "p"
      pod.spec.priorityClassName = class
      local results = bundle_of(
        pod,
        object("scheduling.k8s.io/v1/PriorityClass", class, { value = 1 })
      ):diff(kube)
      assert.equal(("PriorityClass %s does not exist yet"):format(class), results[2].unchecked)
    end)

    it("names every object that the server refuses", function()
      local err = helpers.raises("Invalid", function()
        bundle_of(config_map("a", { ["bad key"] = "" }), object("v1/Service", "b")):diff(kube)
      end, "spec.ports")
      assert.equal(2, #err.failed)
    end)
  end)

  helpers.it_with_corpus(
    "applies the shuffled corpus in one go, and then changes nothing",
    function(corpus)
      local empty = klua.connect { kubeconfig = helpers.own_cluster().kubeconfig }
      local objects, seen = {}, {}
      local function add(obj)
        local key = ("%s %s"):format(obj.kind, obj.metadata.name)
        objects[#objects + 1], seen[key] = not seen[key] and obj or nil, true
      end
      for _, entry in ipairs(helpers.private("klua.manifest").read(corpus .. "/*/crds")) do
        add(entry.object)
      end
      for _, verdict in
        ipairs(klua.json.decode(helpers.read_file(corpus .. "/verdicts.json")).verdicts)
      do
        if verdict.accepted then
          local documents = klua.yaml.decode_all(helpers.read_file(corpus .. "/" .. verdict.file))
          local obj = documents[verdict.index + 1]
          add(obj)
          add(object("v1/Namespace", obj.metadata.namespace or "default"))
        end
      end
      local function scatter(obj)
        return helpers.private("klua.native.sys").hash("sha1", obj.kind .. obj.metadata.name)
      end
      table.sort(objects, function(a, b)
        return scatter(a) < scatter(b)
      end)

      local bundle = klua.bundle { objects = objects }
      assert.equal(#objects, #bundle:apply(empty, NO_WAIT))
      local others = {}
      for _, action in ipairs(actions(bundle:apply(empty, NO_WAIT))) do
        others[#others + 1] = not action:find "^unchanged" and action or nil
      end
      assert.same({}, others)
      assert.is_true(#objects > 100)
    end
  )
end)
