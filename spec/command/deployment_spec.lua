-- klua diff, apply, delete and bundles.
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local config_map = bundles.config_map

describe("the commands for bundles", function()
  local kube, ConfigMap, folder
  before_each(function()
    kube, folder = helpers.client(), helpers.temp_dir()
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  local function write(...)
    helpers.write_file(folder .. "/app.yaml", klua.yaml.encode_all { ... })
  end

  ---The status has to be `status`. Unless the words have a namespace, they get the spec's.
  local function run(status, words, stdin)
    local args = {}
    for word in (words:find " %-n " and words or words .. " -n " .. kube.namespace):gmatch "%S+" do
      table.insert(args, word)
    end
    local env = { KUBECONFIG = helpers.cluster().kubeconfig }
    local result = helpers.klua(args, { cwd = folder, env = env, stdin = stdin })
    assert.equal(status, result.status, result.stderr)
    return result
  end

  local function kubectl(...)
    return helpers.kubectl { "-n", kube.namespace, ... }
  end

  local function has(text, part)
    assert.matches(part, text, 1, true)
  end

  local function names()
    return bundles.names(kube, "v1/ConfigMap")
  end

  it("diff, apply and delete files, with the exit statuses of kubectl diff", function()
    write(config_map("a", { k = "1" }), config_map "b")
    assert.matches('%+  k: "1"\n.*\n2 created\n$', run(1, "diff app.yaml").stdout)
    assert.same({}, names())
    assert.matches("\n2 created\n$", run(0, "apply -f .").stdout)
    assert.equal("", run(0, "diff .").stdout)
    local changed = run(1, "diff - app.yaml", klua.yaml.encode(config_map "c")).stdout
    assert.matches("^created   ConfigMap %S+/c\n.*\n1 created, 2 unchanged\n$", changed)
    has(run(2, "diff absent.yaml").stderr, "cannot read absent.yaml")
    has(run(2, "diff . --context absent").stderr, "absent")
    has(run(1, "apply -", "").stderr, "has no objects")
    has(run(2, "apply . --prune").stderr, "--prune needs --name")
    has(run(2, "apply . --timeout soon").stderr, "--timeout needs a time")
    has(run(2, "apply . --into --force").stderr, "--into needs a value")
    has(run(1, "apply . --set a=1").stderr, "no PATH is one")
    assert.matches("\n2 deleted\n$", run(0, "delete app.yaml").stdout)
    assert.same({}, names())
  end)

  it("say what a long apply waits for", function()
    local pod = { containers = { { name = "a", image = "a" } } }
    kube:resource("sa"):apply { metadata = { name = "default" } }
    write(bundles.object("v1/Pod", "never", { spec = pod }))
    local opts = { cwd = folder, env = { KUBECONFIG = helpers.cluster().kubeconfig } }
    local job = helpers.start_klua({ "apply", "app.yaml", "-n", kube.namespace }, opts)
    helpers.eventually(function()
      return job:stderr():find "Pod %S+/never.*%-%-no%-wait"
    end)
  end)

  it("take only a kustomization for -k", function()
    write(config_map "a")
    run(0, "apply .")
    has(run(1, "delete -k .").stderr, ". is not a folder with a kustomization.yaml")
    helpers.write_file(folder .. "/Chart.yaml", "name: demo")
    helpers.write_file(folder .. "/Kustomization", "{ resources: [app.yaml], namePrefix: k- }")
    run(0, "apply -k .")
    assert.same({ "a", "k-a" }, names())
  end)

  it("list, prune and delete a bundle by its name", function()
    write(config_map "a", config_map "b")
    run(0, "apply . --name shop")
    assert.matches("\n%S+ +shop +%S+Z +ConfigMap\n$", run(0, "bundles").stdout)
    assert.same({ "ConfigMap" }, klua.json.decode(run(0, "bundles -o json").stdout)[1].kinds)
    assert.equal("", run(0, "bundles -n default").stdout:match(kube.namespace) or "")
    has(run(0, "bundles -A -n default").stdout, kube.namespace)
    write(config_map "a")
    has(run(1, "diff . --name shop --prune").stdout, "1 deleted, 1 unchanged")
    run(0, "apply . --name shop --prune")
    assert.same({ "a", "shop" }, names())
    has(run(1, "delete --name shops").stderr, "did you mean 'shop'?")
    run(0, "delete --name shop")
    assert.same({}, names())
  end)

  it("succeed kubectl apply, and remove what has left the files", function()
    write(config_map("a", { kept = "1", dropped = "1" }))
    kubectl("apply", "-f", folder .. "/app.yaml")
    write(config_map("a", { kept = "2" }))
    assert.not_matches("conflict", run(1, "diff .").stdout)
    assert.equal("", run(0, "apply .").stderr)
    assert.same({ kept = "2" }, ConfigMap:get("a").data)
  end)

  it("refuse an object of another namespace than -n, before any write", function()
    local role = bundles.object("rbac.authorization.k8s.io/v1/ClusterRole", "stray/unused")
    write(role, config_map "a", config_map "elsewhere/b")
    local refusal = "ConfigMap elsewhere/b is not in the namespace '%s' that was given; --into"
    for _, verb in ipairs { "apply", "delete" } do
      has(run(1, verb .. " .").stderr, refusal:format(kube.namespace))
    end
    assert.same({}, names())
  end)

  it("print one cause once, and create a namespace that is no member", function()
    write(config_map "a", config_map "b", config_map "c")
    local namespace = helpers.unique()
    local flags = " . --name shop -n " .. namespace
    local said = run(2, "diff" .. flags).stderr
    assert.equal(1, select(2, said:gsub("not found; %-%-create%-namespace creates it", "")))
    assert.matches("they are: ConfigMap %S+/a %(%S+:1%), ConfigMap %S+/b", said)
    said = run(2, "diff . --as nobody").stderr
    assert.equal(1, select(2, said:gsub("forbidden", "")))

    has(run(1, "diff --create-namespace" .. flags).stdout, "4 created; 3 not checked")
    has(run(0, "apply --create-namespace" .. flags).stdout, "4 created")
    run(0, "diff --create-namespace --prune" .. flags)
    assert.same({ "ConfigMap" }, kube:bundles({ namespace = namespace })[1].kinds)
    run(0, "delete --name shop -n " .. namespace)
    assert.is_nil(kube:resource("v1/Namespace"):get(namespace).metadata.deletionTimestamp)
  end)

  it("show a conflict and whose it is, and name the flags that settle it", function()
    local deployment = bundles.deployment "web"
    deployment.spec.replicas = 2
    write(deployment, bundles.object("v1/Secret", "s", { stringData = { k = "hunter2" } }))
    run(0, "apply . --no-wait")
    kubectl("scale", "deploy/web", "--replicas=5")
    kubectl("set", "image", "deploy/web", "main=app:2")
    kubectl("patch", "secret/s", "-p", '{"stringData": {"k": "letmein", "more": "letmein"}}')
    local result = run(1, "diff .")
    local shown = result.stdout
    has(result.stderr, "2 objects would conflict; --force")
    has(shown, "\n  conflict with kubectl: .spec.replicas: 5 → 2\n")
    has(shown, '.containers[{"name":"main"}].image: "app:2" → "app:1"\n')
    has(shown, "\n-  replicas: 5\n+  replicas: 2\n")
    has(shown, '\n  conflict with kubectl-patch: .data.k: "*** (before)" → "*** (after)"\n')
    has(shown, '\n  added by kubectl-patch: .data.more: "***"\n')
    assert.is_nil(shown:find(klua.base64.encode "letmein", 1, true))
    assert.matches("%-%-adopt kubectl%-patch takes.*%-%-force takes", run(1, "apply .").stderr)
    helpers.raises("Conflict", function()
      klua.bundle(folder):diff(kube)
    end)
    run(0, "apply . --force --no-wait")
    assert.equal(2, kube:resource("deploy"):get("web").spec.replicas)
  end)

  it("show a conflict over a list that differs only by its defaults", function()
    local set =
      bundles.object("apps/v1/StatefulSet", "db", { spec = bundles.deployment("db").spec })
    local claim =
      { accessModes = { "ReadWriteOnce" }, resources = { requests = { storage = "1" } } }
    set.spec.volumeClaimTemplates = { { metadata = { name = "data" }, spec = claim } }
    write(set)
    kubectl("create", "-f", folder .. "/app.yaml")
    has(run(1, "diff .").stdout, "kubectl-create: .spec.volumeClaimTemplates: the value stays")
    run(1, "apply . --no-wait")
  end)

  it("show what was added by hand, but no defaults and nothing of a controller's", function()
    write(bundles.deployment "web")
    kubectl("create", "-f", folder .. "/app.yaml")
    assert.equal("", run(0, "diff .").stdout)
    local Deployment, marked = kube:resource "deploy", { annotations = { revision = "1" } }
    Deployment:patch("web", { metadata = marked }, { field_manager = "operator" })
    local status = { field_manager = "operator", subresource = "status" }
    Deployment:patch("web", { status = { replicas = 1 } }, status)
    kubectl("set", "env", "deploy/web", "DEBUG=1")
    local expected = "unchanged Deployment %s/web\n  added by kubectl-set: "
      .. '.spec.template.spec.containers[{"name":"main"}].env[{"name":"DEBUG"}]: '
      .. '{"name":"DEBUG","value":"1"}\n1 unchanged\n'
    assert.equal(expected:format(kube.namespace), run(0, "diff .").stdout)
    run(0, "apply . --no-wait --adopt kubectl-set")
    assert.is_nil(Deployment:get("web").spec.template.spec.containers[1].env)
  end)

  it("work with --plan, --dry-run and --journal", function()
    write(config_map "a")
    local planned = ("created   ConfigMap %s/a\n1 created\n"):format(kube.namespace)
    assert.equal(planned, run(0, "apply . --plan").stdout)
    assert.equal(planned, run(1, "diff . --plan-file plan").stdout)
    assert.is_nil(klua.json.decode(helpers.read_file(folder .. "/plan")).incomplete)
    has(run(0, "apply . --dry-run").stdout, "+  name: a")
    assert.same({}, names())
    run(0, "apply . --name shop --journal applied")
    has(run(0, "delete --name shop --plan").stdout, "2 deleted")
    has(run(0, "delete --name shop --dry-run").stdout, "1 deleted")
    assert.same({ "a", "shop" }, names())
    run(0, "undo applied")
    assert.same({}, names())
  end)

  it("leave a script of the same name running", function()
    helpers.write_file(folder .. "/apply", 'print "mine"')
    assert.equal("mine\n", helpers.klua({ "apply" }, { cwd = folder }).stdout)
  end)
end)
