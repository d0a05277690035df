local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local raises = helpers.raises

local function take(watch, count)
  local events = {}
  for i = 1, count do
    local event, obj = watch:next()
    events[i] = event .. " " .. obj.metadata.name
  end
  return table.concat(events, ", ")
end

describe("R:watch", function()
  local kube, ConfigMap
  before_each(function()
    kube = helpers.client()
    ConfigMap = kube:resource "v1/ConfigMap"
  end)

  local function put(name, team)
    return ConfigMap:apply { metadata = { name = name, labels = { team = team or "db" } } }
  end

  it("reports what exists, then each change", function()
    local first = put "a"
    local watch <close> = ConfigMap:watch()
    assert.equal("userdata", type(watch))
    local changed = put("a", "web")
    ConfigMap:delete "a"
    assert.same({ "ADDED", first }, { watch:next() })
    assert.same({ "MODIFIED", changed }, { watch:next() })
    assert.equal("DELETED a", take(watch, 1))
  end)

  it("starts from the moment of the call with initial = false", function()
    put "old"
    local watch <close> = ConfigMap:watch { initial = false, metadata_only = true }
    put "new"
    put("old", "web")
    assert.equal("ADDED new, MODIFIED old", take(watch, 2))
  end)

  it("lets objects enter and leave a selector or a where", function()
    local function in_db(obj)
      return obj.metadata.labels.team == "db"
    end
    put "a"
    local by_label <close> = ConfigMap:watch { labels = { team = "db" }, initial = false }
    local by_where <close> = ConfigMap:watch { where = in_db, initial = false }
    put("b", "web")
    put("a", "web")
    put "b"
    assert.equal("DELETED a, ADDED b", take(by_label, 2))
    assert.equal("DELETED a, ADDED b", take(by_where, 2))
  end)

  it("ends at its timeout, at break, at close and when cancelled", function()
    put "a"
    local count = 0
    for _ in ConfigMap:watch { timeout = 2 } do
      count = count + 1
    end
    for event in ConfigMap:watch() do
      if event == "ADDED" then
        break
      end
    end
    local watch = ConfigMap:watch { initial = false }
    local closed = klua.spawn(watch.next, watch)
    local looping = false
    local function entering(...)
      looping = true
      return ...
    end
    local cancelled = klua.spawn(function()
      for _ in entering(ConfigMap:watch { initial = false }) do
        count = count + 1
      end
    end)
    helpers.eventually(function()
      return looping
    end)
    watch:close()
    cancelled:cancel()
    assert.is_nil(closed:join())
    raises("Cancelled", function()
      cancelled:join()
    end)
    assert.same({ 1, 0 }, { count, (helpers.private("klua.native.core").pending()) })
  end)

  it("is cancelled at once when it is called with an argument", function()
    local watch <close> = ConfigMap:watch()
    local waiting = klua.spawn(function()
      watch "ignored"
    end)
    klua.sleep(0)
    waiting:cancel()
    klua.sleep(0)
    assert.is_true(waiting.done)
  end)

  it("ends on Ctrl-C while idle", function()
    local script = 'print "idle" io.flush() for _ in kube:resource("cm"):watch() do end'
    local job = helpers.start_klua {
      "-v",
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      kube.namespace,
      "-e",
      script,
    }
    helpers.eventually(function()
      return job:stderr():find "watch=1"
    end)
    job:signal "INT"
    assert.equal(130, job:wait().status)
  end)

  it("raises for a bad selector, a lasting 403 and a deleted CRD", function()
    raises("BadRequest", function()
      ConfigMap:watch { fields = "no.such=field" }
    end)
    raises("Forbidden", function()
      kube:with({ as = "nobody" }):resource("cm"):watch()
    end)
    raises("Forbidden", function()
      kube:with({ as = "nobody" }):resource("cm"):watch { timeout = 2.5 }
    end)
    local Widget, crd = widgets.install(kube)
    Widget:create { metadata = { name = "a" } }
    local watch <close> = Widget:watch()
    assert.equal("ADDED a", take(watch, 1))
    local deleter = klua.spawn(function()
      widgets.await_watches(Widget, 1)
      kube:delete(crd)
    end)
    assert.equal("DELETED a", take(watch, 1))
    raises("NotFound", function()
      watch:next()
    end)
    deleter:join()
  end)

  it("runs 300 at once, beside ordinary calls", function()
    local ready, watchers = 0, {}
    for i = 1, 300 do
      watchers[i] = klua.spawn(function()
        local watch <close> = ConfigMap:watch { initial = false }
        ready = ready + 1
        return take(watch, 1)
      end)
    end
    helpers.eventually(function()
      return ConfigMap:list() and ready == 300
    end)
    put "a"
    for _, watcher in ipairs(watchers) do
      assert.equal("ADDED a", watcher:join())
    end
  end)

  it("builds the true state over 2,000 changes and three kills of the server", function()
    local cluster = helpers.own_cluster()
    local R = klua.connect({ kubeconfig = cluster.kubeconfig }):resource "v1/ConfigMap"
    local state, selector = {}, { labels = { spec = "restart" } }
    local watch <close> = R:watch(selector)
    local watcher = klua.spawn(function()
      for event, obj in watch do
        local name = obj.metadata.name
        assert.equal(event == "ADDED", state[name] == nil)
        state[name] = event ~= "DELETED" and obj or nil
      end
    end)
    local made = 0
    local writer = klua.spawn(function()
      for i = 1, 2000 do
        local obj = {
          metadata = { name = "n" .. i * 7 % 101, labels = selector.labels },
          data = { i = tostring(i) },
        }
        helpers.eventually(function()
          return pcall(i % 4 == 0 and R.delete or R.apply, R, obj)
        end, 180)
        made = i
      end
    end)
    for kill = 1, 3 do
      helpers.eventually(function()
        return made >= kill * 500
      end, 180)
      cluster.kill_api_server()
      cluster.start_api_server()
    end
    writer:join()

    local fresh = {}
    for obj in R:each(selector) do
      fresh[obj.metadata.name] = obj
    end
    helpers.eventually(function()
      return watcher.done or klua.json.encode(state) == klua.json.encode(fresh)
    end)
    watch:close()
    watcher:join()
    assert.same(fresh, state)
  end)
end)
