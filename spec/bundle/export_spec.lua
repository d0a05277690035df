-- kube:export and klua export.
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local config_map, object = bundles.config_map, bundles.object

local function listing(folder)
  return helpers.private("klua.native.sys").list(folder)
end

describe("an export", function()
  local kube, folder, log
  before_each(function()
    kube, folder, log = helpers.client(), helpers.temp_dir(), bundles.capture_log()
  end)

  local function run(...)
    local env = { KUBECONFIG = helpers.cluster().kubeconfig }
    return helpers.klua({ "-n", kube.namespace, ... }, { cwd = folder, env = env })
  end

  ---Writes as one of the cluster's own controllers would.
  local function as_controller()
    return kube:with { field_manager = "kube-controller-manager" }
  end

  local function populate()
    local job_pod = bundles.pod("").spec
    job_pod.restartPolicy = "Never"
    local claim = { accessModes = { "ReadWriteOnce" }, resources = { requests = { storage = 1 } } }
    local ports = { { name = "a", port = 80 }, { name = "b", port = 81 } }
    local account = { kind = "ServiceAccount", name = "robot", namespace = kube.namespace }
    local members = {
      bundles.deployment "web",
      bundles.pod "alone",
      object("batch/v1/Job", "once", { spec = { template = { spec = job_pod } } }),
      object("v1/Service", "web", { spec = { type = "NodePort", ports = ports } }),
      object("v1/Service", "headless", { spec = { clusterIP = "None" } }),
      object("v1/Secret", "key", { stringData = { k = "v" } }),
      object("v1/PersistentVolumeClaim", "data", { spec = claim }),
      object("rbac.authorization.k8s.io/v1/RoleBinding", "robot:View", {
        roleRef = { kind = "ClusterRole", name = "view" },
        subjects = { account },
      }),
    }
    klua.bundle({ name = "shop", objects = members }):apply(kube, { wait = false })
    local controller, web = as_controller(), kube:resource("deploy"):get "web"
    controller:resource("pvc"):patch("data", {
      metadata = { annotations = { ["pv.kubernetes.io/bind-completed"] = "yes" } },
      spec = { volumeName = "pv-1" },
    })
    local owner = { apiVersion = "apps/v1", kind = "Deployment", name = "web" }
    owner.uid = web.metadata.uid
    kube:create(object("v1/ConfigMap", "tied", { metadata = { ownerReferences = { owner } } }))
    owner.controller = true
    controller:create(object("v1/Secret", "made", { metadata = { ownerReferences = { owner } } }))
    controller:create(object("v1/ServiceAccount", "default"))
    local subsets = { { addresses = { { ip = "192.0.2.1" } }, ports = { { port = 80 } } } }
    controller:create(object("v1/Endpoints", "web", { subsets = subsets }))
    kube:create(object("v1/Endpoints", "headless", { subsets = subsets }))
    controller:create(config_map "kube-root-ca.crt")
    kube:create(object("v1/Secret", "release", { type = "helm.sh/release.v1" }))
  end

  it(
    "has a file for each object that somebody wrote, and applies elsewhere and in place",
    function()
      populate()
      local result = run("export", "-o", "backup")
      assert.equal(0, result.status, result.stderr)
      assert.matches("left out, made by a controller: 1 ConfigMap, .*1 Endpoints", result.stderr)
      assert.same({
        "configmap_tied.yaml",
        "deployment.apps_web.yaml",
        "endpoints_headless.yaml",
        "job.batch_once.yaml",
        ("namespace_%s.yaml"):format(kube.namespace),
        "persistentvolumeclaim_data.yaml",
        "pod_alone.yaml",
        "rolebinding.rbac.authorization.k8s.io_robot%3A%56iew.yaml",
        "secret_key.yaml",
        "service_headless.yaml",
        "service_web.yaml",
      }, listing(folder .. "/backup"))
      assert.equal("600\n", helpers.output { "stat", "-c%a", folder .. "/backup/secret_key.yaml" })

      local backup = klua.bundle(folder .. "/backup")
      local claim = backup:get("v1/PersistentVolumeClaim", "data")
      assert.same({ name = "data", namespace = kube.namespace }, claim.metadata)
      assert.is_nil(claim.spec.volumeName)
      assert.is_nil(backup:property("v1/Service", "web", "spec.clusterIP"))
      assert.equal("None", backup:property("v1/Service", "headless", "spec.clusterIP"))
      assert.is_nil(backup:property("batch/v1/Job", "once", "spec.selector"))
      helpers.kubectl { "apply", "--dry-run=server", "--server-side", "-f", folder .. "/backup" }
      assert.equal(0, run("diff", "backup").status)

      local copy = kube:with { namespace = helpers.unique() }
      result = run("apply", "backup", "--into", copy.namespace, "--name", "shop", "--no-wait")
      assert.equal(0, result.status, result.stderr)
      assert.matches("\n11 created\n$", result.stdout)
      local binding = copy:resource("rolebindings"):get "robot:View"
      assert.equal(copy.namespace, binding.subjects[1].namespace)
      assert.equal(11, #copy:export())
    end
  )

  it("keeps a node port that was chosen, which a copy gives up while it is taken", function()
    local service = object("v1/Service", "web", { spec = { type = "NodePort" } })
    service.spec.ports = { { port = 80 } }
    local allocated = kube:create(service).spec.ports[1].nodePort
    assert.is_nil(kube:export({ kinds = "svc" })[1].spec.ports[1].nodePort)
    service.spec.ports[1].nodePort = allocated
    kube:apply(service)
    local exported, other = kube:export { kinds = "svc" }, helpers.client()
    assert.equal(allocated, exported[1].spec.ports[1].nodePort)
    local copy = klua.bundle { objects = exported, into = other.namespace }
    assert.not_equal(allocated, copy:apply(other)[1].object.spec.ports[1].nodePort)
    assert.matches("gets other node ports", log[#log])
    assert.equal("unchanged", copy:apply(other)[1].action)
  end)

  it("leaves out a pod's token and a token's data, and keeps a changed default account", function()
    local pod = bundles.pod "a"
    pod.spec.volumes = { { name = "kube-api-access-x1", projected = {} } }
    pod.spec.containers[1].volumeMounts = { { name = "kube-api-access-x1", mountPath = "/t" } }
    local owner =
      { apiVersion = "v1", kind = "Pod", name = "a", uid = kube:create(pod).metadata.uid }
    kube:create(object("v1/Secret", "of-pod", { metadata = { ownerReferences = { owner } } }))
    kube:create(object("v1/ServiceAccount", "default", { imagePullSecrets = { { name = "p" } } }))
    kube:create(object("v1/Secret", "token", {
      metadata = { annotations = { ["kubernetes.io/service-account.name"] = "default" } },
      type = "kubernetes.io/service-account-token",
      stringData = { token = "t" },
    }))
    local exported = kube:export { kinds = "pods,sa,secrets" }
    assert.is_nil(exported[1].spec.volumes or exported[1].spec.containers[1].volumeMounts)
    assert.same({ { name = "p" } }, exported[2].imagePullSecrets)
    assert.same({ "token" }, { exported[3].metadata.name, exported[3].data })
  end)

  it("has Endpoints that somebody wrote, even without a Service", function()
    local body = { subsets = { { addresses = { { ip = "192.0.2.1" } } } } }
    kube:create(object("v1/Endpoints", "storage", body))
    kube:with({ field_manager = "k3s" }):create(object("v1/Endpoints", "generated", body))
    local exported = kube:export()
    assert.same({ 2, "storage" }, { #exported, exported[2].metadata.name })
  end)

  it("replaces only its own files, and removes none", function()
    local opts, long = { kinds = "cm", dir = folder }, ("x"):rep(252)
    for _, name in ipairs { "a", "b", long .. "1", long .. "2" } do
      kube:create(config_map(name))
    end
    kube:export(opts)
    kube:delete(config_map "b")
    kube:export(opts)
    assert.equal(4, #listing(folder))
    assert.matches("earlier export: configmap_b.yaml$", log[#log])
    helpers.write_file(folder .. "/configmap_a.yaml", "mine")
    helpers.raises("Failed", function()
      kube:export(opts)
    end, "configmap_a.yaml is in the way")
    assert.equal("mine", helpers.read_file(folder .. "/configmap_a.yaml"))
  end)

  it("writes nothing in a dry run, or when it cannot see what was asked for", function()
    kube:create(object("v1/ConfigMap", "a", { metadata = { labels = { app = "web" } } }))
    kube:create(config_map "b")
    local result = run("export", "-o", "out", "-l", "app=web", "--dry-run", "cm")
    assert.same({ 0, "out/configmap_a.yaml\n" }, { result.status, result.stdout })
    assert.equal(1, run("export", "-o", "out", "-n", "absent").status)
    assert.equal(1, run("export", "-o", "out", "--as", "nobody", "cm").status)
    assert.equal(1, run("export", "-o", "out", "cm", "sercets").status)
    assert.equal(2, run("export", "-o", "yaml").status)
    assert.same({}, listing(folder))
  end)
end)
