local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("a controller's probes and metrics", function()
  local kube, Job

  before_each(function()
    kube = helpers.client()
    Job = controllers.install(kube)
  end)

  local function get(controller, option, path)
    return klua.http { url = controller:url(option) .. path, check = false }
  end

  local function await_status(controller, path, status)
    helpers.eventually(function()
      return get(controller, "probes", path).status == status
    end)
  end

  it("count runs under controller-runtime's names, in a form that promtool accepts", function()
    for _, name in ipairs { "bug", "fails", "fine", "later", "stuck", "waiting" } do
      Job:create { metadata = { name = name } }
    end
    local controller, runs = controllers.start {
      resource = Job,
      name = 'odd"name\\',
      workers = 1,
      metrics = ":0",
      leader_election = "lock",
      shutdown_grace = 0.01,
      reconcile = function(obj, ctx)
        local name = obj.metadata.name
        if name == "fails" then
          ctx:fail("Bad", "for good")
        elseif name == "stuck" then
          klua.sleep(3600)
        end
        if name == "bug" and ctx.failures == 0 then
          return obj.spec.seconds
        end
        return name == "later" and 3600 or nil
      end,
    }
    controllers.await_runs(runs, "stuck", 1)
    assert.matches("^http://127%.0%.0%.1:", controller:url "metrics")
    local reply = get(controller, "metrics", "/metrics")
    local checked = helpers.run({ "promtool", "check", "metrics" }, { stdin = reply.body })
    assert.same({ 0, "" }, { checked.status, checked.stderr })

    local samples = {}
    for name, value in reply.body:gsub('[%a]+="odd\\"name\\\\",?', ""):gmatch "\n(%l%S+) (%S+)" do
      samples[name:gsub("{}", "")] = tonumber(value)
    end
    local ended = #runs - 1
    for name, value in pairs {
      ['controller_runtime_reconcile_total{result="error"}'] = 2,
      ['controller_runtime_reconcile_total{result="requeue_after"}'] = 1,
      ['controller_runtime_reconcile_total{result="success"}'] = ended - 3,
      ['controller_runtime_reconcile_time_seconds_bucket{le="+Inf"}'] = ended,
      ['leader_election_master_status{name="lock"}'] = 1,
      controller_runtime_reconcile_errors_total = 2,
      controller_runtime_terminal_reconcile_errors_total = 1,
      controller_runtime_reconcile_panics_total = 1,
      controller_runtime_active_workers = 1,
      controller_runtime_max_concurrent_reconciles = 1,
      workqueue_retries_total = 2,
      workqueue_queue_duration_seconds_count = #runs,
      workqueue_adds_total = #runs + samples.workqueue_depth,
    } do
      assert.equal(value, samples[name], name)
    end
    assert.is_true(samples.workqueue_depth >= 1 and samples.process_resident_memory_bytes > 0)
  end)

  it("say that a standby is ready and a stopping leader is not, on one address", function()
    Job:create { metadata = { name = "a" } }
    local is_released = false
    local function start()
      return controllers.start {
        resource = Job,
        probes = ":0",
        metrics = ":0",
        leader_election = true,
        reconcile = function()
          helpers.eventually(function()
            return is_released
          end)
        end,
      }
    end
    local leader, runs, running = start()
    controllers.await_runs(runs, "a", 1)
    local standby, standby_runs = start()
    await_status(leader, "/readyz", 200)
    await_status(standby, "/readyz", 200)
    assert.equal(standby:url "probes", standby:url "metrics")
    assert.matches("master_status%b{} 0", get(standby, "metrics", "/metrics").body)

    leader:stop()
    await_status(leader, "/readyz", 503)
    await_status(leader, "/healthz", 200)
    is_released = true
    running:join()
    assert.is_nil(leader:url "probes")
    controllers.await_runs(standby_runs, "a", 1)
  end)

  it("are not ready before the caches are full", function()
    Job:create { metadata = { name = "a" } }
    local controller, seen
    controller = controllers.start {
      resource = Job,
      probes = ":0",
      where = function()
        seen = seen or get(controller, "probes", "/readyz")
        return true
      end,
    }
    helpers.eventually(function()
      return seen
    end)
    assert.same({ 503, "starting\n" }, { seen.status, seen.body })
    await_status(controller, "/readyz", 200)
  end)

  it("make run raise when the address is taken", function()
    local taken <close> = klua.serve { routes = { ["/"] = error } }
    helpers.raises("Failed", function()
      klua
        .controller({ resource = Job, reconcile = error, probes = ":0", metrics = taken.port })
        :run()
    end)
  end)
end)
