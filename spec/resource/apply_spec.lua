-- Where plain server-side apply would not make the object what the file says.
local helpers = require "spec.helpers"
local klua = require "klua"

local raises = helpers.raises

describe("a write gives what the object says:", function()
  local kube
  before_each(function()
    kube = helpers.client()
  end)

  local function kubectl(verb, text, ...)
    return helpers.kubectl({ verb, "-n", kube.namespace, "-f", "-", ... }, { stdin = text })
  end

  ---What the code logs, in the spec's namespace.
  local function stderr_of(code, ...)
    local kubeconfig = helpers.cluster().kubeconfig
    local ran = helpers.klua { "--kubeconfig", kubeconfig, "-n", kube.namespace, "-e", code, ... }
    assert.equal(0, ran.status, ran.stderr)
    return ran.stderr
  end

  it("a key with no value, in a map of strings, is as kubectl stores it", function()
    for _, rest in ipairs {
      "kind: ConfigMap\ndata: {PROXY: , a: b}\nbinaryData: {B: }\nimmutable:",
      "kind: Secret\ndata: {A: }\nstringData: {B: , C: c}",
      "kind: Service\nspec: {clusterIP: None, selector: {app: }, externalName: }",
    } do
      local text = "apiVersion: v1\nmetadata: {name: a, labels: {l: }, annotations: {k: }}\n"
      text = (text .. rest):gsub(": ([,}])", ": null%1")
      local theirs = kubectl("apply", text, "--server-side", "--dry-run=server", "-o", "json")
      local expected = klua.clean(klua.json.decode(theirs))
      assert.same({ l = "" }, expected.metadata.labels)
      assert.same(expected, klua.clean(kube:apply(klua.yaml.decode(text))))
      assert.equal("unchanged", klua.bundle({ yaml = text }):diff(kube)[1].action)
    end
  end)

  it("an object that is being deleted gets a warning", function()
    local obj = { metadata = { name = "going", finalizers = { "example.com/hold" } } }
    kube:delete(kube:resource("cm"):create(obj))
    local code = "kube:resource('cm'):apply { metadata = { name = 'going' } }"
    assert.matches("it is being deleted", stderr_of(code))
  end)

  describe("a Secret's stringData", function()
    local Secret
    before_each(function()
      Secret = kube:resource "secret"
    end)

    local function secret(texts)
      return Secret:new { metadata = { name = "s" }, stringData = texts }
    end

    ---Applies it unchanged, as klua 0.1.0 did.
    local function apply_plainly(texts, manager)
      kubectl("apply", klua.json.encode(secret(texts)), "--server-side", "--field-manager", manager)
    end

    it("loses the keys that it has lost, with one request", function()
      local given = secret { a = "1", old = "2", empty = klua.null }
      given.data = { b = "Mg==" }
      assert.same({ a = "MQ==", b = "Mg==", old = "Mg==", empty = "" }, Secret:apply(given).data)
      assert.same({ { b = "Mg==" }, "1" }, { given.data, given.stringData.a })
      Secret:apply(secret { a = "1", old = "2" })
      local log = stderr_of(
        "kube:resource('v1/Secret'):apply { metadata = { name = 's' }, stringData = { a = '1' } }",
        "-v"
      )
      assert.equal(1, select(2, log:gsub("/secrets", "")))
      assert.same({ a = "MQ==" }, Secret:get("s").data)
      assert.same(Secret:get "s", Secret:apply(secret { a = "1" }))
    end)

    it("overwrites another manager's key, which a bundle does not", function()
      Secret:create(secret { a = "1", theirs = "1" }, { field_manager = "kubectl-create" })
      for _, value in ipairs { "1", "2", "3" } do
        local stored = Secret:apply(secret { a = value, own = value })
        local encoded = klua.base64.encode(value)
        assert.same({ a = encoded, own = encoded, theirs = "MQ==" }, stored.data)
      end
      assert.same({ a = "NA==", theirs = "MQ==" }, Secret:apply(secret { a = "4" }).data)
      helpers.raises("Conflict", function()
        klua.bundle({ objects = secret { a = "5" } }):apply(kube)
      end)
      helpers.raises("Conflict", function()
        Secret:apply {
          metadata = { name = "s" },
          data = { theirs = "Mg==" },
          stringData = { a = "5" },
        }
      end, ".data.theirs")
    end)

    it("loses a key that 0.1.0 applied, and nobody else's", function()
      apply_plainly({ unknown = "1" }, "other")
      apply_plainly({ theirs = "1" }, "other")
      apply_plainly({ a = "1", old = "1" }, "klua")
      local expected = { a = "Mg==", theirs = "MQ==", unknown = "MQ==" }
      assert.same(expected, Secret:apply(secret { a = "2" }, { dry_run = true }).data)
      assert.truthy(Secret:get("s").data.old)
      assert.same(expected, Secret:apply(secret { a = "2" }).data)
      assert.same(expected, Secret:apply(secret { a = "2" }).data)
      assert.same(expected, Secret:get("s").data)
    end)

    it("names such a key if it may not look it up", function()
      apply_plainly({ old = "1" }, "klua")
      for _, args in ipairs {
        { "role", "r", "--verb=patch", "--resource=secrets" },
        { "rolebinding", "r", "--role=r", "--user=ann" },
      } do
        helpers.kubectl { "-n", kube.namespace, "create", table.unpack(args) }
      end
      helpers.eventually(function()
        return kube:with({ as = "ann" }):can("patch", "secrets")
      end)
      local code = "kube:resource('v1/Secret'):apply { metadata = { name = 's' } }"
      assert.matches("no manager owns the keys old;", stderr_of(code, "--as", "ann"))
    end)
  end)

  describe("a default", function()
    local function workload(kind, name, spec, volume)
      spec = klua.copy(spec)
      spec.selector = { matchLabels = { a = "b" } }
      spec.template = {
        metadata = { labels = { a = "b" } },
        spec = { containers = { { name = "c", image = "i" } }, volumes = volume and { volume } },
      }
      return { apiVersion = "apps/v1", kind = kind, metadata = { name = name }, spec = spec }
    end

    local RECREATE = { strategy = { type = "Recreate" }, replicas = 2 }
    local ON_DELETE = { updateStrategy = { type = "OnDelete" } }

    for _, verb in ipairs { "apply", "create" } do
      it("that came with " .. verb .. " does not block a change", function()
        for i, case in ipairs {
          { "Deployment", {}, RECREATE },
          { "Deployment", { strategy = { type = "RollingUpdate" } }, RECREATE },
          { "StatefulSet", {}, ON_DELETE },
          { "DaemonSet", {}, {}, { name = "v" }, { name = "v", configMap = { name = "x" } } },
          {
            "Deployment",
            {},
            RECREATE,
            { name = "v" },
            { name = "v", hostPath = { path = "/x" } },
          },
        } do
          local kind, name = case[1], "w" .. i
          local before = kube[verb](kube, workload(kind, name, case[2], case[4]))
          local wanted = workload(kind, name, case[3], case[5])
          local fresh = kube:create(workload(kind, "new", case[3], case[5]), { dry_run = true })
          assert.same(fresh.spec, kube:apply(wanted, { dry_run = true }).spec)
          assert.equal("changed", klua.bundle({ objects = { wanted } }):diff(kube)[1].action)
          assert.same(before.spec, kube:resource(before):get(name).spec)
          local after = kube:apply(wanted)
          assert.same({ fresh.spec, 2 }, { after.spec, after.metadata.generation })
        end
      end)

      it("that came with " .. verb .. " lets a Service change its type", function()
        local Service, count = kube:resource "svc", 0
        for _, from in ipairs { "NodePort", "LoadBalancer" } do
          for _, to in ipairs {
            { type = "ClusterIP" },
            { type = "ExternalName", externalName = "a.b" },
          } do
            count, to.ports = count + 1, { { port = 80 } }
            local metadata = { name = "s" .. count }
            Service[verb](
              Service,
              { metadata = metadata, spec = { type = from, ports = to.ports } }
            )
            local spec = Service:apply({ metadata = metadata, spec = to }).spec
            assert.same(
              { to.type },
              { spec.type, spec.ports[1].nodePort, spec.externalTrafficPolicy }
            )
          end
        end
      end)
    end

    it("that kubectl stored gives way to force, with a resourceVersion too", function()
      kubectl("apply", klua.json.encode(workload("Deployment", "a", {})))
      local wanted = workload("Deployment", "a", RECREATE)
      raises("Conflict", function()
        kube:apply(wanted)
      end)
      assert.same(
        RECREATE.strategy,
        helpers.eventually(function()
          wanted.metadata.resourceVersion =
            kube:resource("deploy"):get("a").metadata.resourceVersion
          return kube:apply(wanted, { force = true }).spec.strategy
        end)
      )
    end)

    it("stays if somebody chose it, or if the object is wrong in another way", function()
      local Deployment = kube:resource "deploy"
      local function assert_refused(wanted, text)
        local function state()
          local obj = Deployment:get("a", { managed_fields = true })
          return { obj.spec, obj.metadata.managedFields }
        end
        local before = state()
        raises("Invalid", function()
          Deployment:apply(wanted, { force = true })
        end, text)
        assert.same(before, state())
      end
      Deployment:apply(workload("Deployment", "a", {}))
      assert_refused(
        workload("Deployment", "a", { strategy = RECREATE.strategy, replicas = -1 }),
        "replicas"
      )
      local chosen = { spec = { strategy = { rollingUpdate = { maxSurge = 3 } } } }
      Deployment:patch("a", chosen, { field_manager = "other" })
      assert_refused(workload("Deployment", "a", RECREATE), "rollingUpdate")
    end)
  end)

  it("an aggregated ClusterRole keeps the rules of its controller", function()
    local ClusterRole, name = kube:resource "clusterrole", helpers.unique()
    local role = ClusterRole:new {
      metadata = { name = name },
      aggregationRule = { clusterRoleSelectors = { { matchLabels = { to = name } } } },
      rules = klua.array(),
    }
    ClusterRole:apply(role)
    helpers.defer(function()
      ClusterRole:delete(name)
    end)
    local rules = { { apiGroups = { "" }, resources = { "pods" }, verbs = { "get" } } }
    local controller = { field_manager = "clusterrole-aggregation-controller", force = true }
    ClusterRole:apply({ metadata = { name = name }, rules = rules }, controller)
    assert.equal("unchanged", klua.bundle({ objects = { role } }):apply(kube)[1].action)
    assert.same(rules, ClusterRole:apply(role, { force = true }).rules)
  end)

  it("a Namespace's finalizers change through finalize", function()
    local Namespace = kube:resource "ns"
    local function add(obj)
      table.insert(obj.spec.finalizers, "example.com/hold")
    end
    raises("Invalid", function()
      Namespace:update(kube.namespace, add)
    end, 'subresource = "finalize"')
    Namespace:update(kube.namespace, add, { subresource = "finalize" })
    assert.same({ "kubernetes", "example.com/hold" }, Namespace:get(kube.namespace).spec.finalizers)
    local log = stderr_of [[
      local R = kube:resource "ns"
      local obj = R:get(kube.namespace)
      R:apply(R:replace(obj))
      obj.spec.finalizers, obj.metadata.resourceVersion = { "kubernetes" }, nil
      R:replace(obj)
      R:apply(obj, { force = true })
      R:patch(kube.namespace, { spec = obj.spec })
      R:replace(obj, { subresource = "finalize" })]]
    local warned = {}
    for line in log:gmatch '%-e:(%d): [^\n]*"finalize"' do
      table.insert(warned, line)
    end
    assert.same({ "5", "6", "7" }, warned)
    assert.same({ "kubernetes" }, Namespace:get(kube.namespace).spec.finalizers)
  end)

  it("replace warns of a status that is dropped", function()
    local log = stderr_of [[
      local R = kube:resource "pod"
      local spec = { containers = { { name = "c", image = "i" } } }
      local pod = R:create { metadata = { name = "a" }, spec = spec }
      pod.metadata.labels, pod.status.message = { a = "b" }, ""
      pod = R:replace(pod)
      pod.status.message = "mine"
      R:replace(R:replace(pod), { subresource = "status" })]]
    assert.matches('^[^\n]*%-e:7: replace Pod [^\n]*subresource = "status"\n$', log)
  end)
end)
