local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

local await_runs, catch_up, runs_of =
  controllers.await_runs, controllers.catch_up, controllers.runs_of
local now = helpers.private("klua.native.core").now

describe("klua.controller", function()
  local kube, Job, ConfigMap

  before_each(function()
    kube = helpers.client()
    Job, ConfigMap = controllers.install(kube), kube:resource "v1/ConfigMap"
  end)

  local function create(name, spec)
    return Job:create { metadata = { name = name }, spec = spec }
  end

  ---The command, on this spec's namespace.
  local function start_script(code)
    return controllers.start_script(kube, code)
  end

  it("refuses wrong options before it sends anything", function()
    local function reconcile() end
    local merge = helpers.private("klua.base.options").merge
    for text, opts in pairs {
      ["did you mean 'workers'"] = { worker = 2 },
      ["must be a Resource, or come with 'client'"] = { resource = "v1/Pod" },
      ["an array of at least one"] = { namespace = {} },
      ["'namespace' must be a string"] = { namespace = { "a", 1 } },
      ["'prune' needs"] = { prune = true },
      ["'probes' must be an address"] = { probes = "localhost" },
      ["'metrics' must be an address"] = { metrics = ":70000" },
      ["'workers' must be a whole number above 0"] = { workers = 0 },
      ["'owns' must be an array"] = { owns = { resource = ConfigMap } },
      ["owns[1] needs a resource"] = { owns = { { labels = "a=b" } } },
      ["watches[1] must be {"] = { watches = { ConfigMap } },
      ["'finalizer' must be {"] = { finalizer = "example.com/a" },
      ["like 'example.com/cleanup'"] = { finalizer = { name = "a", cleanup = reconcile } },
      ["above renew_deadline"] = { leader_election = { renew_deadline = 15 } },
      ["1.2 times"] = { leader_election = { retry_period = 9 } },
    } do
      helpers.raises("Invalid", function()
        klua.controller(merge({ resource = Job, reconcile = reconcile }, opts))
      end, text)
    end
    helpers.raises("Invalid", function()
      klua.controller { resource = Job }
    end, "'reconcile'")
  end)

  describe("queue", function()
    it("runs for existing, new and changed objects, but not for deleted ones", function()
      create "old"
      local _, runs = controllers.start { resource = Job }
      await_runs(runs, "old", 1)
      create "new"
      await_runs(runs, "new", 1)
      Job:patch("old", { spec = { n = 1 } })
      assert.equal(1, await_runs(runs, "old", 2).spec.n)
      Job:patch("old", { status = { phase = "Done" } }, { subresource = "status" })
      assert.equal("Done", await_runs(runs, "old", 3).status.phase)
      Job:delete "new"
      catch_up(Job, runs)
      assert.same({ 3, 1 }, { #runs_of(runs, "old"), #runs_of(runs, "new") })
    end)

    it("gives an object to one worker, and folds the changes meanwhile into one run", function()
      local released = false
      create("a", { n = 0 })
      local _, runs = controllers.start {
        resource = Job,
        reconcile = function(obj)
          helpers.eventually(function()
            return released or obj.metadata.name ~= "a"
          end)
        end,
      }
      await_runs(runs, "a", 1)
      for n = 1, 20 do
        Job:patch("a", { spec = { n = n } })
      end
      catch_up(Job, runs)
      assert.equal(1, #runs_of(runs, "a"))
      released = true
      assert.equal(20, await_runs(runs, "a", 2).spec.n)
      catch_up(Job, runs)
      assert.equal(2, #runs_of(runs, "a"))
    end)

    it("keeps an object that is made again from a second worker", function()
      local released = false
      create "a"
      local _, runs = controllers.start {
        resource = Job,
        reconcile = function(obj)
          helpers.eventually(function()
            return released or obj.metadata.name ~= "a"
          end)
        end,
      }
      await_runs(runs, "a", 1)
      Job:delete "a"
      local again = create "a"
      catch_up(Job, runs)
      assert.equal(1, #runs_of(runs, "a"))
      released = true
      assert.equal(again.metadata.uid, await_runs(runs, "a", 2).metadata.uid)
    end)

    it("runs as many objects at once as it has workers", function()
      local active, most, done = 0, 0, 0
      for i = 1, 9 do
        create("job-" .. i)
      end
      controllers.start {
        resource = Job,
        workers = 3,
        reconcile = function()
          active = active + 1
          most = math.max(most, active)
          klua.sleep(0.02)
          active, done = active - 1, done + 1
        end,
      }
      helpers.eventually(function()
        return done == 9
      end)
      assert.equal(3, most)
    end)

    it("runs again after the seconds that were returned", function()
      local times = {}
      create "a"
      local _, runs = controllers.start {
        resource = Job,
        reconcile = function()
          times[#times + 1] = now()
          return ({ 0.3, 0 })[#times]
        end,
      }
      await_runs(runs, "a", 3)
      assert.is_true(times[2] - times[1] >= 0.3)
      catch_up(Job, runs)
      assert.equal(3, #runs_of(runs, "a"))
    end)

    it("does not keep a change waiting for a requeue", function()
      create "a"
      local controller, runs = controllers.start {
        resource = Job,
        reconcile = function()
          return 3600
        end,
      }
      await_runs(runs, "a", 1)
      Job:patch("a", { metadata = { labels = { a = "b" } } })
      await_runs(runs, "a", 2)
      controller:enqueue "absent"
      controller:enqueue "a"
      await_runs(runs, "a", 3)
      assert.equal(3, #runs)
    end)

    it("backs off after each error, even one that follows a status write", function()
      create "bad"
      create "good"
      local job = start_script [[
        local controller, last
        controller = klua.controller { resource = Job, reconcile = function(obj, ctx)
          if obj.metadata.name == "good" then return print "good" end
          local now = klua.time.now()
          print(ctx.failures, not last or now - last >= 0.24 * 2 ^ (ctx.failures - 1))
          last = now
          ctx:set_status { tried = now }
          if ctx.failures == 2 then return "soon" end
          assert(ctx.failures == 3, "no luck")
          controller:stop()
        end }
        controller:run()]]
      local result = job:wait()
      assert.same(
        { 0, "0\ttrue\ngood\n1\ttrue\n2\ttrue\n3\ttrue\n" },
        { result.status, result.stdout }
      )
      assert.matches("reconcile Job " .. kube.namespace .. "/bad: ", result.stderr, 1, true)
      assert.matches("no luck; next try in 0.25 s.*no luck; next try in 0.5 s", result.stderr)
      assert.matches("returned a string, not the seconds.*next try in 1 s", result.stderr)
    end)

    it("gives out keys in the order of their times", function()
      local queue, wanted = helpers.private("klua.controller.queue").new(), {}
      for i = 1, 2000 do
        local key, due = tostring(i * 7919 % 301), i * 104729 % 997
        if i % 5 == 0 then
          queue:remove(key)
          wanted[key] = nil
        else
          queue:add(key, due)
          wanted[key] = math.min(wanted[key] or due, due)
        end
      end
      local last = -1
      for key, due in queue.first, queue do
        assert.is_true(due == wanted[key] and due >= last)
        queue:remove(key)
        last, wanted[key] = due, nil
      end
      assert.same({}, wanted)
    end)
  end)

  describe("its own writes", function()
    it("cause no run when they go through ctx", function()
      create "a"
      local written = 0
      local _, runs = controllers.start {
        resource = Job,
        reconcile = function(obj, ctx)
          ctx:set_status { at = now() }
          ctx:set_condition { type = "Ready", status = true, message = tostring(now()) }
          written = written + (obj.metadata.name == "a" and 1 or 0)
        end,
      }
      helpers.eventually(function()
        return written > 0
      end)
      catch_up(Job, runs)
      assert.equal(1, #runs_of(runs, "a"))
    end)

    it("do not hide a change that came between", function()
      create("a", { n = 1 })
      controllers.start {
        resource = Job,
        reconcile = function(obj, ctx)
          Job:patch("a", { spec = { n = 2 } })
          ctx:set_status { n = obj.spec.n }
        end,
      }
      assert.truthy(helpers.eventually(function()
        return Job:get("a").status.n == 2
      end))
    end)

    it("are always in the object that the next run gets", function()
      create("a", { n = 0 })
      local _, runs = controllers.start {
        resource = Job,
        reconcile = function(obj)
          if obj.spec.n < 30 then
            Job:patch("a", { spec = { n = obj.spec.n + 1 } })
            return 0
          end
        end,
      }
      await_runs(runs, "a", 31)
      for n = 0, 30 do
        assert.equal(n, runs[n + 1].spec.n)
      end
    end)

    it("are slowed down when each of them would cause the next run", function()
      local times = {}
      create "a"
      local _, runs = controllers.start {
        resource = Job,
        reconcile = function()
          times[#times + 1] = now()
          Job:patch("a", { status = { at = now() } }, { subresource = "status" })
        end,
      }
      -- A stall of this process starts the count again, so the pause may come later.
      assert.truthy(helpers.eventually(function()
        return times[#times] - times[#times - 1] >= 0.4
          and times[#times - 1] - times[#times - 2] >= 0.2
      end))
      assert.is_true(#runs < 100)
    end)
  end)

  describe("other types", function()
    it("go to their owner, which puts them right", function()
      create "a"
      controllers.start {
        resource = Job,
        owns = { "configmaps" },
        reconcile = function(_, ctx)
          ctx:apply(ConfigMap:new { metadata = { name = "child" }, data = { k = "v" } })
        end,
      }
      local function is_right(obj)
        return obj.data.k == "v"
      end
      local first = ConfigMap:wait("child", { test = is_right })
      ConfigMap:patch("child", { data = { k = "drift" } }, { field_manager = "someone" })
      ConfigMap:wait("child", { test = is_right })
      ConfigMap:delete "child"
      assert.not_equal(first.metadata.uid, ConfigMap:wait("child").metadata.uid)
    end)

    it("go to a cluster-scoped owner from any namespace", function()
      local Fleet, name = controllers.install(kube, "Cluster"), helpers.unique()
      local elsewhere = helpers.client():resource "v1/ConfigMap"
      Fleet:create { metadata = { name = name } }
      controllers.start {
        resource = Fleet,
        fields = { ["metadata.name"] = name },
        owns = { { resource = ConfigMap, metadata_only = true } },
        reconcile = function(_, ctx)
          ctx:apply(
            ConfigMap:new { metadata = { name = "c", namespace = elsewhere.client.namespace } }
          )
        end,
      }
      local first = elsewhere:wait "c"
      elsewhere:delete "c"
      assert.not_equal(first.metadata.uid, elsewhere:wait("c").metadata.uid)
    end)

    it("go where map says, before and after the change", function()
      create "a"
      create "b"
      create "c"
      local _, runs = controllers.start {
        resource = Job,
        watches = {
          {
            resource = ConfigMap,
            map = function(obj, jobs)
              return obj.data.job == "all" and jobs:list() or obj.data.job
            end,
          },
        },
      }
      await_runs(runs, "c", 1)
      ConfigMap:create { metadata = { name = "settings" }, data = { job = "a" } }
      await_runs(runs, "a", 2)
      ConfigMap:patch("settings", { data = { job = "b" } })
      await_runs(runs, "a", 3)
      await_runs(runs, "b", 2)
      assert.equal(1, #runs_of(runs, "c"))
      ConfigMap:patch("settings", { data = { job = "all" } })
      await_runs(runs, "c", 2)
    end)

    it("survive an error in map", function()
      create "a"
      local job = start_script [[
        klua.controller { resource = Job, reconcile = function() print "run" io.flush() end,
          watches = { { resource = "configmaps", map = function(obj) return obj.data.job end } },
        }:run()]]
      job:wait_for "run"
      ConfigMap:create { metadata = { name = "empty" } }
      job:wait_for "map ConfigMap empty: .*field 'data'"
      ConfigMap:create { metadata = { name = "full" }, data = { job = "a" } }
      job:wait_for "run\nrun"
    end)
  end)

  describe("finalizer", function()
    it("is there before the first run, and until cleanup is done", function()
      local cleanups = 0
      Job:create { metadata = { name = "a", finalizers = { "example.com/other" } } }
      local _, runs = controllers.start {
        resource = Job,
        finalizer = {
          name = "example.com/own",
          cleanup = function()
            cleanups = cleanups + 1
            return cleanups < 3 and 0.01 or nil
          end,
        },
      }
      local both = { "example.com/other", "example.com/own" }
      assert.same(both, await_runs(runs, "a", 1).metadata.finalizers)
      Job:delete "a"
      local left = Job:wait("a", {
        test = function(obj)
          return #obj.metadata.finalizers == 1
        end,
      })
      assert.same({ "example.com/other" }, left.metadata.finalizers)
      catch_up(Job, runs)
      assert.same({ 3, 1 }, { cleanups, #runs_of(runs, "a") })
    end)

    it("stays while cleanup fails, also for a deletion before the start", function()
      Job:create { metadata = { name = "a", finalizers = { "example.com/own" } } }
      Job:delete "a"
      local job = start_script [[
        klua.controller { resource = Job, reconcile = error, finalizer = {
          name = "example.com/own",
          cleanup = function() kube:resource("configmaps"):get "permit" end,
        } }:run()]]
      job:wait_for "NotFound.*next try"
      assert.truthy(Job:find "a")
      ConfigMap:create { metadata = { name = "permit" } }
      assert.is_true(Job:wait("a", { deleted = true }))
    end)
  end)

  describe("stopping", function()
    it("lets running reconciles end, starts no others, and can run again", function()
      local ended, controller = {}, nil
      create "a"
      create "b"
      controller = klua.controller {
        resource = Job,
        workers = 1,
        reconcile = function(obj)
          controller:stop()
          klua.sleep(0.05)
          ended[#ended + 1] = obj.metadata.name
        end,
      }
      controller:run()
      assert.same({ "a" }, ended)
      controller:run()
      assert.same({ "a", "a" }, ended)
    end)

    it("works before a spawned run has begun", function()
      create "a"
      local controller, runs, running = controllers.start { resource = Job }
      controller:stop()
      running:join()
      assert.same({}, runs)
    end)

    it("raises Cancelled in a cancelled task, and refuses a second run", function()
      create "a"
      local controller, runs, running = controllers.start { resource = Job }
      await_runs(runs, "a", 1)
      helpers.raises("Invalid", function()
        controller:run()
      end, "already running")
      running:cancel()
      helpers.raises("Cancelled", function()
        running:join()
      end)
    end)

    it("stops controllers that run together", function()
      local first = klua.controller { resource = ConfigMap, reconcile = error }
      local second, seen
      second = klua.controller {
        resource = Job,
        reconcile = function(obj)
          seen = obj.metadata.name
          second:stop()
        end,
      }
      create "a"
      first:run(second)
      assert.equal("a", seen)
    end)

    it("raises when a type is unknown or may not be watched", function()
      helpers.raises("UnknownResource", function()
        klua.controller({ resource = Job, reconcile = error, owns = { "nothings" } }):run()
      end)
      local forbidden = kube:with({ as = "nobody" }):resource(Job)
      helpers.raises("Forbidden", function()
        klua.controller({ resource = Job, reconcile = error, owns = { forbidden } }):run()
      end)
    end)

    it("on SIGTERM finishes what it can, cancels the rest, frees the Lease and exits 0", function()
      create("quick", { seconds = 1 })
      create("stuck", { seconds = 3600 })
      local job = start_script [[
        klua.controller { resource = Job, leader_election = "lock", reconcile = function(obj, ctx)
          io.stderr:write("began ", obj.metadata.name, "\n")
          klua.sleep(obj.spec.seconds)
          ctx:set_status { done = true }
        end }:run()
        print "returned"]]
      job:wait_for "began stuck"
      job:signal "TERM"
      local result = job:wait()
      assert.same({ 0, "returned\n" }, { result.status, result.stdout })
      assert.is_true(Job:get("quick").status.done)
      assert.equal("", kube:resource("leases"):get("lock").spec.holderIdentity)
    end)
  end)

  it("under dry run visits each object once, and stores nothing", function()
    local before = create "a"
    local job = start_script [[
      local dry = kube:with { dry_run = true }
      klua.controller {
        resource = dry:resource(Job), owns = { "configmaps" }, leader_election = true,
        finalizer = { name = "example.com/own", cleanup = error },
        reconcile = function(obj, ctx)
          ctx:apply { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "child" } }
          ctx:set_status { at = klua.time.now() }
          ctx:event("Made", "a child")
          ctx:event("Made", "a child")
          print(obj.metadata.name, obj.metadata.finalizers[1])
          io.flush()
        end,
      }:run()]]
    job:wait_for "a\texample"
    create "b"
    job:wait_for "b\texample"
    job:signal "TERM"
    local result = job:wait()
    assert.equal("a\texample.com/own\nb\texample.com/own\n", result.stdout)
    assert.matches("dry run: running without the Lease job-controller", result.stderr, 1, true)
    assert.same(before, Job:get "a")
    for _, name in ipairs { "configmaps", "leases", "events" } do
      assert.equal(0, #kube:resource(name):list())
    end
  end)
end)
