local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("a controller's run", function()
  local kube, Job, Event

  before_each(function()
    kube = helpers.client()
    Job, Event = controllers.install(kube), kube:resource "v1/Event"
    Job:create { metadata = { name = "a" } }
  end)

  local function await_event(reason)
    return helpers.eventually(function()
      return Event:list({ fields = { reason = reason } })[1]
    end)
  end

  it("that fails gets a Warning Event, and on_error can put its text in the status", function()
    local failures = {}
    controllers.start {
      resource = Job,
      reconcile = function(_, ctx)
        ctx.client:resource("cm"):get "absent"
      end,
      on_error = function(err, obj, ctx)
        table.insert(failures, ctx.failures)
        ctx:set_condition { type = "Ready", status = false, reason = err.reason, message = err }
        ctx:set_status { last = { error = err, of = obj.metadata.name } }
      end,
    }
    helpers.eventually(function()
      return #failures >= 2
    end)
    local stored, event = Job:get "a", await_event "ReconcileFailed"
    local message = klua.condition(stored, "Ready").message
    assert.matches('"absent" not found %(NotFound%)$', message)
    assert.same({ error = message, of = "a" }, stored.status.last)
    assert.same(
      { "Warning", message, "a" },
      { event.type, event.message, event.involvedObject.name }
    )
    assert.same({ 1, 2 }, { failures[1], failures[2] })

    local _, err = pcall(klua.quantity, "x")
    klua.set_condition(stored, { type = "Ready", status = false, message = err })
    assert.equal(tostring(err), klua.condition(stored, "Ready").message)
  end)

  it("that calls ctx:fail is tried again only after a change", function()
    Job:create { metadata = { name = "retried" } }
    local _, runs = controllers.start {
      resource = Job,
      reconcile = function(obj, ctx)
        assert(obj.metadata.name == "a", "again")
        ctx:fail("BadSize", "too large")
      end,
    }
    local event = await_event "BadSize"
    assert.same({ "Warning", "too large" }, { event.type, event.message })
    controllers.await_runs(runs, "retried", 3)
    assert.equal(1, #controllers.runs_of(runs, "a"))
    Job:patch("a", { spec = { size = 1 } })
    controllers.await_runs(runs, "a", 2)
  end)

  it("that calls ctx:fail gives a condition the words of its Event", function()
    controllers.start {
      resource = Job,
      reconcile = function(_, ctx)
        assert.matches("one word", select(2, pcall(ctx.fail, ctx, "bad size", "x")).message)
        ctx:fail("BadSize", "too large")
      end,
      on_error = function(err, _, ctx)
        ctx:set_condition { type = "Ready", status = false, reason = err.reason, message = err }
      end,
    }
    local ready = helpers.eventually(function()
      return klua.condition(Job:get "a", "Ready")
    end)
    assert.same({ "BadSize", "too large" }, { ready.reason, ready.message })
  end)

  it("that hangs is warned of, and gives its worker back after the timeout", function()
    Job:create { metadata = { name = "b" } }
    local job = controllers.start_script(
      kube,
      [[
      klua.controller {
        resource = "jobs.controllers.example.com", workers = 1, warn_after = 0.1, timeout = 0.4,
        reconcile = function(obj, ctx)
          if obj.metadata.name == "a" then klua.sleep(3600) end
          ctx.log.info "reached"
        end,
        on_error = function() error "in the handler" end,
      }:run()]]
    )
    job:wait_for "reached controller=job%-controller name=b"
    assert.matches("/a: still running after", job:stderr())
    assert.matches("/a: %-e:4: it was cancelled after 0.4 s %(Timeout%); next try", job:stderr())
    assert.matches("/a: on_error: .*in the handler", job:stderr())
  end)

  it("that has a bug logs its traceback once, as JSON like all else", function()
    local job = controllers.start_script(
      kube,
      [[
      local function size_of(obj) return obj.spec.size end
      local controller
      controller = klua.controller { resource = Job, reconcile = function(obj, ctx)
        if ctx.failures == 1 then controller:stop() end
        print(size_of(obj))
      end, leader_election = true }
      controller:run()]],
      { "--log-format", "json" }
    )
    local leading, first, second = table.unpack(klua.json.decode_all(job:wait().stderr))
    assert.matches("leading as", leading.msg)
    assert.same(
      { "warn", "job-controller", kube.namespace, "a" },
      { first.level, first.controller, first.namespace, first.name }
    )
    assert.matches("attempt to index a nil value", first.msg)
    assert.matches(
      "^stack traceback:\n\t%-e:1: in upvalue 'size_of'\n\t%-e:5: [^\n]*$",
      first.traceback
    )
    assert.same({ "warn" }, { second.level, second.traceback })
  end)

  it("goes on for the other objects when where raises for one", function()
    Job:create { metadata = { name = "b" }, spec = { on = true } }
    local job = controllers.start_script(
      kube,
      [[
      klua.controller {
        resource = Job,
        where = function(obj) return obj.spec.on end,
        owns = { { resource = "cm", where = function(obj) return obj.data.k end } },
        reconcile = function(obj, ctx) ctx.log.info "reached" end,
      }:run()]]
    )
    job:wait_for "reached [^\n]*name=b"
    assert.matches("where Job " .. kube.namespace .. "/a: ", job:stderr(), 1, true)
    kube:resource("cm"):create { metadata = { name = "odd" } }
    job:wait_for "where ConfigMap [^\n]*/odd: [^\n]*field 'data'"
    Job:patch("a", { spec = { on = true } })
    job:wait_for "reached [^\n]*name=a"
  end)

  it("has a flood of Events merged and thinned, and a warning still gets through", function()
    controllers.with_context({ resource = Job }, "a", function(ctx)
      for i = 1, 100 do
        ctx:event("Step", "number " .. i)
      end
      ctx:event("Stuck", "no room", { type = "Warning" })
    end)
    local counts = {}
    for _, event in ipairs(Event:list()) do
      counts[event.message] = event.count
    end
    assert.equal(11, #Event:list())
    assert.same(
      { 1, 16, 1 },
      { counts["number 9"], counts["(combined from similar events): number 25"], counts["no room"] }
    )
  end)

  it("is retried under a role without events, with one warning of that", function()
    local rbac = "rbac.authorization.k8s.io"
    kube:resource("roles"):create {
      metadata = { name = "r" },
      rules = {
        { apiGroups = { Job.group }, resources = { "jobs" }, verbs = { "get", "list", "watch" } },
      },
    }
    kube:resource("rolebindings"):create {
      metadata = { name = "r" },
      roleRef = { apiGroup = rbac, kind = "Role", name = "r" },
      subjects = { { apiGroup = rbac, kind = "User", name = "limited" } },
    }
    helpers.eventually(function()
      return kube:with({ as = "limited" }):resource(Job):list()
    end)
    local job = controllers.start_script(
      kube,
      [[
      local controller
      controller = klua.controller { resource = Job, reconcile = function(_, ctx)
        assert(ctx.failures == 2, "not yet")
        controller:stop()
      end }
      controller:run()]],
      { "--as", "limited" }
    )
    local result = job:wait()
    assert.equal(0, result.status)
    assert.equal(1, select(2, result.stderr:gsub("was not recorded", "")), result.stderr)
  end)

  it("covers a list of namespaces, and no other", function()
    local second, third = helpers.client(), helpers.client()
    second:resource(Job):create { metadata = { name = "b" } }
    third:resource(Job):create { metadata = { name = "c" } }
    local cache
    local _, runs = controllers.start {
      resource = Job,
      namespace = { kube.namespace, second.namespace },
      owns = { "cm" },
      reconcile = function(_, ctx)
        cache = ctx:cache(Job)
        ctx:apply { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "child" } }
      end,
    }
    for _, client in ipairs { kube, second } do
      local ConfigMap = client:resource "cm"
      local first = ConfigMap:wait "child"
      ConfigMap:delete "child"
      assert.not_equal(first.metadata.uid, ConfigMap:wait("child").metadata.uid)
    end
    assert.same({ 2, 1, 0 }, {
      #cache:list(),
      #cache:list { namespace = second.namespace },
      #controllers.runs_of(runs, "c"),
    })
    assert.truthy(cache:get(second.namespace .. "/b"))
    helpers.raises("Invalid", function()
      cache:get(third.namespace .. "/c")
    end, "holds only the namespaces")
  end)

  it("for a fresh change comes ahead of the backlog, which does not starve", function()
    for i = 10, 29 do
      Job:create { metadata = { name = "old-" .. i } }
    end
    local _, runs = controllers.start {
      resource = Job,
      workers = 1,
      reconcile = function(obj, ctx)
        if obj.metadata.name == "a" then
          Job:patch("old-29", { spec = { n = 1 } })
          Job:create { metadata = { name = "fresh" } }
          helpers.eventually(function()
            return ctx:cache(Job):get "fresh"
          end)
        end
        return obj.metadata.name == "fresh" and 0 or nil
      end,
    }
    controllers.await_runs(runs, "old-28", 1)
    assert.same({ "old-29", "fresh" }, { runs[2].metadata.name, runs[3].metadata.name })
    assert.equal(1, #controllers.runs_of(runs, "old-29"))
  end)

  it("gets shutdown_grace to end after SIGTERM, and keeps the Lease meanwhile", function()
    local job = controllers.start_script(
      kube,
      [[
      klua.controller {
        resource = Job, shutdown_grace = 60,
        leader_election = { name = "lock", lease_duration = 6 },
        reconcile = function(_, ctx)
          ctx.log.info "began"
          klua.sleep(5.5)
          ctx:set_status { done = true }
        end,
      }:run()]]
    )
    job:wait_for "began"
    job:signal "TERM"
    assert.equal(0, job:wait().status)
    assert.is_true(Job:get("a").status.done)
    assert.equal("", kube:resource("leases"):get("lock").spec.holderIdentity)
  end)
end)
