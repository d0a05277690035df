-- Waits, against pods that really run.
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"
local new_cases = require "spec.helpers.cases"
local node = require "spec.helpers.node"

local KINDS = { "Deployment", "StatefulSet", "DaemonSet" }
local TIMEOUT = 180
local CRASH = { command = "echo no database >/dev/termination-log; exit 3" }
local NEVER_READY = { exec = { command = { "false" } } }

---Without a probe, a container counts as ready for the moment that it runs.
local function never_ready(fields)
  return { command = fields.command, image = fields.image, readinessProbe = NEVER_READY }
end

local function workload(kind, name, container, spec)
  local labels = { app = name:lower() .. "-" .. kind:lower() }
  spec = spec or {}
  spec.selector = { matchLabels = labels }
  spec.template = { metadata = { labels = labels }, spec = node.pod_spec(container) }
  return bundles.object("apps/v1/" .. kind, name, { spec = spec })
end

local function job(name, container, spec)
  spec = spec or {}
  spec.backoffLimit, spec.template = 0, { spec = node.pod_spec(container) }
  spec.template.spec.restartPolicy = "Never"
  return bundles.object("batch/v1/Job", name, { spec = spec })
end

---A bundle whose second object depends on its first.
local function chain(first, second)
  local function order(obj, opts)
    if obj.metadata.name == second.metadata.name then
      opts.depends_on = first.kind .. "/" .. first.metadata.name
    end
  end
  return klua.bundle { objects = { first, second }, transforms = order }
end

local function wait(kube, obj, opts)
  opts = opts or {}
  opts.timeout = opts.timeout or TIMEOUT
  return kube:resource(obj.apiVersion .. "/" .. obj.kind):wait(obj, opts)
end

local function fails(kube, obj, text, opts)
  return helpers.raises("Failed", function()
    wait(kube, obj, opts)
  end, text)
end

local function rollout_status(kube, obj, flag)
  local argv = { "kubectl", "--kubeconfig", node.cluster().kubeconfig, "-n", kube.namespace }
  table.move({ "rollout", "status", obj.kind, obj.metadata.name, flag }, 1, 5, #argv + 1, argv)
  return helpers.run(argv, { timeout = TIMEOUT })
end

local function kubectl_says_done(kube, obj)
  local said = rollout_status(kube, obj, "--watch=false").stdout
  return said:find "successfully rolled out" ~= nil or said:find "complete" ~= nil
end

---Waits until a pod of the workload has a container status that passes the test.
local function await_container(kube, obj, test)
  helpers.eventually(function()
    for _, pod in ipairs(kube:resource("v1/Pod"):list { labels = obj.spec.selector }) do
      if test(pod.status.containerStatuses[1]) then
        return true
      end
    end
  end, TIMEOUT)
end

local function is_waiting(reason)
  return function(status)
    return status.state.waiting.reason:find(reason)
  end
end

node.describe("waiting for pods that really run", function()
  local kube
  setup(function()
    kube = node.client()
  end)
  local case = new_cases()

  for _, kind in ipairs(KINDS) do
    case("agrees with kubectl on the rollouts of a " .. kind, function()
      local spec = { replicas = kind ~= "DaemonSet" and 2 or nil }
      local obj = kube:apply(workload(kind, "good-" .. kind:lower(), {}, spec))
      wait(kube, obj)
      assert.is_true(kubectl_says_done(kube, obj))

      obj = kube:apply(workload(kind, obj.metadata.name, { env = { { name = "B" } } }, spec))
      assert.equal(0, rollout_status(kube, obj, "--watch").status)
      assert.equal("Healthy", (klua.health.of(kube:resource(kind):get(obj))))
    end)

    case("fails for the image of a " .. kind .. ", and not once that is corrected", function()
      local name = "pull-" .. kind:lower()
      local obj = kube:apply(workload(kind, name, { image = "localhost/absent:1" }))
      local err = fails(kube, obj, 'image "localhost/absent:1"', { patience = 1 })
      assert.matches("pod pull%-[%w-]+: container main: %a*ImagePull", err.message)
      assert.is_false(kubectl_says_done(kube, obj))

      obj = kube:apply(workload(kind, name, {}))
      if kind == "StatefulSet" then
        -- Its controller never replaces a pod that is not ready.
        helpers.raises("Timeout", function()
          wait(kube, obj, { patience = 0.1, timeout = 4 })
        end)
        kube:resource("v1/Pod"):delete(name .. "-0")
      end
      wait(kube, obj, { patience = 0.1 })
    end)
  end

  case("fails for a crash loop, with the exit status and the last words", function()
    local obj = kube:apply(workload("Deployment", "crash", never_ready(CRASH)))
    fails(kube, obj, "it exited with status 3: no database", { patience = 1 })
    local rows = kube:tree(obj)
    assert.same({ 3, "Pod" }, { #rows, rows[3].object.kind })
    assert.is_true(rows[3].object.status.containerStatuses[1].restartCount >= 2)
  end)

  case("outlasts one crash", function()
    local obj = kube:apply(workload("Deployment", "once", {
      command = "[ -e /data/ran ] || { touch /data/ran; exit 1; }; touch /tmp/up; sleep 1000",
      readinessProbe = { exec = { command = { "cat", "/tmp/up" } }, periodSeconds = 1 },
      volumeMounts = { { name = "data", mountPath = "/data" } },
      spec = { volumes = { { name = "data", emptyDir = {} } } },
    }))
    wait(kube, obj, { patience = 0.1 })
    await_container(kube, obj, function(status)
      return status.restartCount == 1
    end)
  end)

  case("fails for an invalid image name, but only in a wait for health", function()
    local obj = kube:apply(workload("Deployment", "invalid", { image = "NO:such:name" }))
    fails(kube, obj, "InvalidImageName", { patience = 1000 })
    for _, opts in ipairs { { condition = "Available" }, { patience = math.huge } } do
      opts.timeout = 3
      helpers.raises("Timeout", function()
        wait(kube, obj, opts)
      end)
    end
  end)

  case("judges the workload alone for one who may not list pods", function()
    local obj = kube:apply(workload("Deployment", "hidden", { image = "NO:such:name" }))
    local rules = { { apiGroups = { "apps" }, resources = { "*" }, verbs = { "*" } } }
    kube:create(bundles.object("rbac.authorization.k8s.io/v1/Role", "apps", { rules = rules }))
    kube:create(bundles.object("rbac.authorization.k8s.io/v1/RoleBinding", "apps", {
      roleRef = { kind = "Role", name = "apps" },
      subjects = { { kind = "User", name = "deployer" } },
    }))
    await_container(kube, obj, is_waiting "InvalidImageName")
    local config = klua.json.decode(helpers.read_file(node.cluster().kubeconfig))
    config.users[1].user.as = "deployer"
    local limited = klua.connect { kubeconfig = helpers.temp_file(klua.json.encode(config)) }
    helpers.raises("Timeout", function()
      wait(limited, obj, { timeout = 4 })
    end, "replicas are")
  end)

  case("names a missing Secret at the timeout, and succeeds once it is there", function()
    local from = { { secretRef = { name = "late" } } }
    local obj = kube:apply(workload("Deployment", "secret", { envFrom = from }))
    await_container(kube, obj, is_waiting "CreateContainerConfigError")
    helpers.eventually(function()
      return helpers.raises("Timeout", function()
        wait(kube, obj, { patience = 0.1, timeout = 3 })
      end, 'secret "late" not found')
    end)
    kube:create(bundles.object("v1/Secret", "late"))
    wait(kube, obj, { patience = 0.1 })
  end)

  case("fails with kubectl at the progress deadline, and says why", function()
    local spec = { progressDeadlineSeconds = 1 }
    local obj = kube:apply(workload("Deployment", "slow", never_ready {}, spec))
    local err = fails(kube, obj, "ProgressDeadlineExceeded")
    assert.matches("; pod slow%-", err.message)
    assert.matches("exceeded its progress deadline", rollout_status(kube, obj, "--watch").stderr)
  end)

  case("follows a Job to its end", function()
    local good = kube:create(job("good", { command = "true" }))
    local bad = kube:create(job("bad", CRASH))
    local stuck = kube:create(job("stuck", { image = "localhost/absent:1" }))
    local late = kube:create(job("late", {}, { activeDeadlineSeconds = 1 }))
    assert.equal(1, wait(kube, good).status.succeeded)
    local err = fails(kube, bad, "BackoffLimitExceeded", { patience = 0.1 })
    assert.matches("container main: it exited with status 3: no database", err.message)
    fails(kube, stuck, "ImagePull", { patience = 1 })
    fails(kube, late, "DeadlineExceeded")
  end)

  case("judges a Job that has expired by how it ended", function()
    local good = kube:create(job("brief", { command = "true" }, { ttlSecondsAfterFinished = 0 }))
    local bad = kube:create(job("brief-bad", CRASH, { ttlSecondsAfterFinished = 0 }))
    assert.equal(1, wait(kube, good).status.succeeded)
    wait(kube, good, { deleted = true })
    wait(kube, bad, { deleted = true })
    assert.equal(1, wait(kube, good).status.succeeded)
    assert.equal(1, wait(kube, good, { condition = "Complete" }).status.succeeded)
    fails(kube, bad, "BackoffLimitExceeded")
  end)

  case("applies a bundle's object once what it depends on has run", function()
    local b = chain(job("migrate", { command = "sleep 1" }), workload("Deployment", "app", {}))
    b:apply(kube, { timeout = TIMEOUT })
    local migration, app = kube:resource("Job"):get "migrate", kube:resource("Deployment"):get "app"
    assert.is_true(migration.status.completionTime <= app.metadata.creationTimestamp)
    assert.is_true(kubectl_says_done(kube, app))
  end)

  case("stops a bundle at a dependency that cannot run", function()
    local database = workload("Deployment", "database", { image = "localhost/absent:1" })
    local b = chain(database, bundles.config_map "after")
    helpers.raises("Failed", function()
      b:apply(kube, { patience = 1, timeout = TIMEOUT })
    end, "ImagePull")
    assert.is_nil(kube:resource("ConfigMap"):find "after")
  end)
end)
