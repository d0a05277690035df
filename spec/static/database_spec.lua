local helpers = require "spec.helpers"
local klua = require "klua"
local node = require "spec.helpers.node"

local NAME, GROUP = "database-controller", "samples.example.com"
local CRD = "databases." .. GROUP
-- Far longer than any wait here, so only a Lease that is released can change hands.
local LEASE, PATIENCE = "86400", 240

node.describe("samples/database, from the image", function()
  local image, system, kube

  local function run(...)
    local words = { "--kubeconfig", node.cluster().kubeconfig, "-n", system.namespace, ... }
    local result = helpers.klua(words, { timeout = PATIENCE })
    assert.equal(0, result.status, result.stderr)
    return result.stdout .. result.stderr
  end

  local function deploy(lease)
    local script = helpers.root .. "/samples/database/operator.lua"
    return run(script, "--deploy", image, "--lease", lease or LEASE)
  end

  local function remove()
    run("delete", "--name", NAME, "--cascade")
  end

  local function replicas()
    return system:resource("pods"):list { labels = { ["app.kubernetes.io/name"] = NAME } }
  end

  ---The name of its pod.
  local function leader()
    return helpers.eventually(function()
      return system:resource("leases"):get(NAME).spec.holderIdentity:match "^(.+)_"
    end)
  end

  local function databases(version)
    return kube:resource(("%s/%s/Database"):format(GROUP, version))
  end

  local function await_ready(name)
    return databases("v1"):wait(name, { condition = "Ready", timeout = PATIENCE })
  end

  ---Calls `fn` while writes that need all three webhooks follow one another. One refusal fails.
  local function while_writing(fn)
    local count, is_over = 0, false
    local writer <close> = klua.spawn(function()
      repeat
        count = count + 1
        local labels = { count = tostring(count) }
        databases("v1alpha1"):patch("shop", { metadata = { labels = labels } })
        klua.sleep(0.02)
      until is_over
    end)
    fn()
    is_over = true
    writer:join()
    assert.is_true(count > 1)
  end

  setup(function()
    local archive = helpers.temp_dir() .. "/image.tar"
    image = "localhost/klua:" .. helpers.unique "database"
    local make_image = helpers.root .. "/scripts/make-image"
    helpers.output { make_image, helpers.build .. "/klua", image, archive }
    node.import_image(archive)
    system, kube = node.client(), node.client()
    for _, client in ipairs { system, kube } do
      local labels = { ["pod-security.kubernetes.io/enforce"] = "restricted" }
      client:resource("namespaces"):patch(client.namespace, { metadata = { labels = labels } })
    end
    helpers.defer(function()
      if system:resource("cm"):find(NAME) then
        remove()
      end
    end)
    deploy()
    databases("v1"):create {
      metadata = { name = "shop" },
      spec = { image = node.IMAGE, user = "$(ada)" },
    }
  end)

  it("runs as two replicas with probes, and runs a Database with its password", function()
    local pods = replicas()
    assert.equal(2, #pods)
    for _, pod in ipairs(pods) do
      local container, status = pod.spec.containers[1], pod.status.containerStatuses[1]
      assert.is_truthy(container.livenessProbe and container.readinessProbe)
      assert.same({ true, 0 }, { status.ready, status.restartCount })
    end
    local secret = kube:resource("secrets"):get(await_ready("shop").status.secret)
    local password = klua.base64.decode(secret.data.password)
    assert.equal(32, #password)
    local script = 'echo "$DATABASE_USER $DATABASE_PASSWORD"'
    local seen = node.kubectl { "exec", "-n", kube.namespace, "shop-0", "--", "sh", "-c", script }
    assert.equal("$(ada) " .. password .. "\n", seen)
  end)

  it("is called through its Service, and a v1alpha1 patch loses no v1 field", function()
    local conversion = kube:resource("crds"):get(CRD).spec.conversion
    assert.equal(system.namespace, conversion.webhook.clientConfig.service.namespace)
    assert.is_string(databases("v1"):get("shop").metadata.annotations[GROUP .. "/created-by"])
    helpers.raises("Forbidden", function()
      databases("v1"):patch("shop", { spec = { user = "root" } })
    end, "spec.user must not be root")

    local old = databases("v1alpha1"):patch("shop", { spec = { size = 2 } })
    assert.same({ image = node.IMAGE, size = 2 }, old.spec)
    assert.same({ image = node.IMAGE, replicas = 2, user = "$(ada)" }, await_ready("shop").spec)
    assert.equal(2, kube:resource("statefulsets"):get("shop").status.readyReplicas)
    databases("v1alpha1"):apply(
      { metadata = { name = "shop" }, spec = { size = 1 } },
      { force = true }
    )
    assert.same({ image = node.IMAGE, replicas = 1, user = "$(ada)" }, await_ready("shop").spec)
  end)

  it("hands over when the leader's pod is deleted, and admits writes meanwhile", function()
    local first, Secret = leader(), kube:resource "secrets"
    local login = Secret:get(await_ready("shop").status.secret)
    local log = helpers.start {
      "kubectl",
      "--kubeconfig=" .. node.cluster().kubeconfig,
      "--namespace=" .. system.namespace,
      "logs",
      "--follow",
      first,
    }
    log:wait_for "leading as"
    while_writing(function()
      system:resource("pods"):delete(first, { wait = true, timeout = PATIENCE })
      assert.not_equal(first, leader())
      kube:resource("services"):delete "shop"
      kube:resource("services"):wait("shop", { timeout = PATIENCE })
    end)
    assert.same(login.data, Secret:get(login).data)
    for line in log:wait().stdout:gmatch "[^\n]+" do
      assert.equal("info", klua.json.decode(line).level, line)
    end
  end)

  it("changes nothing when applied again, and admits writes during an update", function()
    while_writing(function()
      local report = deploy()
      assert.matches("unchanged +CustomResourceDefinition", report)
      assert.not_matches("%f[%a]changed", report)
      assert.matches("%f[%a]changed +Deployment", deploy(LEASE .. "0"))
    end)
  end)

  it("is deleted with all that could block a write, even if that needs a conversion", function()
    local Crd = kube:resource "crds"
    Crd:update(CRD, function(crd)
      for _, version in ipairs(crd.spec.versions) do
        version.storage = version.name == "v1alpha1"
      end
    end)
    assert.matches("need a conversion will fail", run("delete", "--name", NAME, "--dry-run"))
    remove()
    assert.is_nil(Crd:find(CRD))
    for _, plural in ipairs { "validating", "mutating" } do
      local R = kube:resource(plural .. "webhookconfigurations")
      assert.is_nil(R:find("database-webhook." .. system.namespace))
    end
    assert.same({}, system:resource("secrets"):list())
    helpers.eventually(function()
      return #replicas() == 0
    end, PATIENCE)
  end)
end)
