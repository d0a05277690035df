local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

local now = helpers.private("klua.native.core").now

describe("leader election", function()
  local kube, ConfigMap, Lease

  before_each(function()
    kube = helpers.client()
    ConfigMap, Lease = kube:resource "v1/ConfigMap", kube:resource "coordination.k8s.io/v1/Lease"
    ConfigMap:create { metadata = { name = "a" } }
  end)

  local function start(identity, R)
    return controllers.start {
      resource = R or ConfigMap,
      leader_election = { name = "lock", identity = identity, retry_period = 0.2 },
    }
  end

  ---A process that prints the time at each reconcile, many times a second.
  local function start_replica(identity, seconds)
    local code = ([[
      klua.controller {
        resource = kube:resource "configmaps",
        leader_election = { name = "lock", identity = %q, lease_duration = %d },
        reconcile = function() print(klua.time.now()) io.flush() return 0.02 end,
      }:run()]]):format(identity, seconds)
    local kubeconfig = helpers.cluster().kubeconfig
    return helpers.start_klua { "--kubeconfig", kubeconfig, "-n", kube.namespace, "-e", code }
  end

  local function await_renewals(count)
    for event in Lease:watch { timeout = 60 } do
      count = count - (event == "MODIFIED" and 1 or 0)
      if count == 0 then
        return Lease:get("lock").spec
      end
    end
    error "the Lease is not being renewed"
  end

  it("lets one of two processes work, and the other once the first is killed", function()
    local seconds = 4
    local first = start_replica("first", seconds)
    first:wait_for "%d+%.%d+\n"
    local second = start_replica("second", seconds)
    second:wait_for "waiting for the Lease .*/lock, which first holds"
    -- Longer than the Lease lasts.
    await_renewals(9)
    assert.equal("", second:stdout())

    first:signal "KILL"
    local last_run = tonumber(first:wait().stdout:match "(%S+)\n$")
    local last_renewal = klua.time.parse(Lease:get("lock").spec.renewTime)
    local first_run = tonumber(second:wait_for "(%d+%.%d+)\n")
    local spec = Lease:get("lock").spec
    assert.same({ "second", 1 }, { spec.holderIdentity, spec.leaseTransitions })
    assert.is_true(last_run < first_run)
    local gap = klua.time.parse(spec.acquireTime) - last_renewal
    assert.is_true(gap >= seconds, gap)
  end)

  it("hands over without waiting when the leader stops", function()
    local first = start_replica("first", 3600)
    first:wait_for "%d+%.%d+\n"
    local second = start_replica("second", 3600)
    second:wait_for "waiting for the Lease"
    local third = start_replica("third", 3600)
    third:wait_for "waiting for the Lease"
    third:signal "TERM"
    assert.equal(0, third:wait().status)
    assert.equal("first", Lease:get("lock").spec.holderIdentity)
    first:signal "TERM"
    assert.equal(0, first:wait().status)
    second:wait_for "leading as second"
  end)

  it("does no more work after a pause that outlasted its Lease", function()
    local first = start_replica("first", 3)
    first:wait_for "%d+%.%d+\n"
    first:signal "STOP"
    local taken_at = tonumber(start_replica("second", 15):wait_for "(%d+%.%d+)\n")
    first:signal "CONT"
    local result = first:wait()
    assert.equal(1, result.status)
    assert.matches("lost the Lease", result.stderr)
    assert.equal("second", Lease:get("lock").spec.holderIdentity)
    -- The one run that was under way may end.
    assert.is_true(tonumber(result.stdout:match "(%S+)\n%S+\n$" or 0) < taken_at)
  end)

  it("works in the sandbox, which does not learn the host's name", function()
    local code = [[
      local controller
      controller = klua.controller {
        resource = kube:resource "configmaps",
        leader_election = true,
        reconcile = function(_, ctx) ctx:event("Seen", "once") controller:stop() end,
      }
      controller:run()]]
    local kubeconfig = helpers.cluster().kubeconfig
    local result =
      helpers.klua { "--sandbox", "--kubeconfig", kubeconfig, "-n", kube.namespace, "-e", code }
    assert.equal(0, result.status, result.stderr)
    assert.matches("leading as klua_%x+,", result.stderr)
    assert.equal(1, #kube:resource("v1/Event"):list())
  end)

  it("writes the record that client-go does", function()
    local controller, runs, running = start "me"
    controllers.await_runs(runs, "a", 1)
    local held = await_renewals(2)
    assert.same(
      { "me", 15, 0 },
      { held.holderIdentity, held.leaseDurationSeconds, held.leaseTransitions }
    )
    assert.is_true(held.acquireTime < held.renewTime)
    controller:stop()
    running:join()
    local freed = Lease:get("lock").spec
    assert.same(
      { "", 1, 0 },
      { freed.holderIdentity, freed.leaseDurationSeconds, freed.leaseTransitions }
    )
  end)

  it("times a holder by its own clock, whatever the record's times say", function()
    for i, year in ipairs { "2001", "2999" } do
      local spec = { holderIdentity = "other", leaseDurationSeconds = 1, leaseTransitions = i }
      spec.renewTime = year .. "-01-01T00:00:00.000000Z"
      Lease:apply({ metadata = { name = "lock" }, spec = spec }, { force = true })
      local started_at = now()
      local controller, runs, running = start "me"
      controllers.await_runs(runs, "a", 1)
      assert.is_true(now() - started_at >= 1)
      assert.equal(i + 1, Lease:get("lock").spec.leaseTransitions)
      controller:stop()
      running:join()
    end
  end)

  it("cancels its reconciles and raises when another takes the Lease", function()
    local outcome
    local _, runs, running = controllers.start {
      resource = ConfigMap,
      leader_election = { name = "lock", retry_period = 0.1 },
      reconcile = function()
        outcome = select(2, pcall(klua.sleep, 3600))
      end,
    }
    controllers.await_runs(runs, "a", 1)
    Lease:patch("lock", { spec = { holderIdentity = "other" } })
    helpers.raises("Failed", function()
      running:join()
    end, "lock: other holds it now")
    assert.equal("Cancelled", outcome.reason)
    assert.equal("other", Lease:get("lock").spec.holderIdentity)
  end)

  it("raises at once when it may not take the Lease", function()
    for reason, opts in pairs { Forbidden = { as = "nobody" }, ReadOnly = { read_only = true } } do
      local _, _, running = start("me", kube:with(opts):resource(ConfigMap))
      helpers.raises(reason, function()
        running:join()
      end)
    end
  end)

  it("needs no right to watch Leases, and gives up when it cannot renew", function()
    local function rules(lease_verbs)
      return {
        { apiGroups = { "" }, resources = { "configmaps" }, verbs = { "get", "list", "watch" } },
        { apiGroups = { Lease.group }, resources = { "leases" }, verbs = lease_verbs },
      }
    end
    local Role = kube:resource "roles"
    Role:create { metadata = { name = "r" }, rules = rules { "get", "create", "update" } }
    kube:resource("rolebindings"):create {
      metadata = { name = "r" },
      roleRef = { apiGroup = Role.group, kind = "Role", name = "r" },
      subjects = { { kind = "User", name = "replica" } },
    }
    local limited = kube:with { as = "replica" }
    helpers.eventually(function()
      return limited:can("get", Lease)
    end)
    Lease:create {
      metadata = { name = "lock" },
      spec = { holderIdentity = "x", leaseDurationSeconds = 1 },
    }
    local _, runs, running = controllers.start {
      resource = limited:resource(ConfigMap),
      leader_election = { name = "lock", lease_duration = 4 },
    }
    controllers.await_runs(runs, "a", 1)
    Role:patch("r", { rules = rules { "get" } })
    local err = helpers.raises("Failed", function()
      running:join()
    end, "it was not renewed for")
    assert.matches("Forbidden", err.message)
  end)
end)
