local helpers = require "spec.helpers"
local klua = require "klua"
local leftovers = require "spec.helpers.leftovers"

local sys = helpers.private "klua.native.sys"

describe("klua local", function()
  local state, env

  local function run(...)
    return helpers.klua({ "local", ... }, { env = env })
  end

  before_each(function()
    local home = helpers.temp_dir()
    state, env = home .. "/klua", { XDG_STATE_HOME = home }
    helpers.defer(function()
      for _, pid in pairs(leftovers.processes_in(state)) do
        sys.kill(pid, "KILL")
      end
    end)
  end)

  it("keeps one cluster from up to down, and replaces a dead one", function()
    local kubeconfig = state .. "/cluster/kubeconfig"
    local printed = { status = 0, stdout = kubeconfig .. "\n", stderr = "" }
    local rival = helpers.start_klua({ "local", "up" }, { env = env })
    assert.same(printed, run "up")
    assert.same(printed, rival:wait())

    local function marker()
      return klua.connect({ kubeconfig = kubeconfig }):resource "v1/ConfigMap"
    end
    marker():create { metadata = { name = "marker" } }
    assert.same(printed, run "up")
    assert.truthy(marker():find "marker")
    local status = run "status"
    assert.equal(0, status.status)
    assert.matches("^running\nserver: +https://127%.0%.0%.1:", status.stdout)
    assert.equal(1, klua.json.decode(helpers.read_file(state .. "/cluster/state.json")).format)

    sys.kill(leftovers.processes_in(state)["kube-apiserver"], "KILL")
    helpers.eventually(function()
      return run("status").stdout:find "its servers have ended"
    end)
    assert.matches("new, empty one", run("up").stderr)
    assert.is_nil(marker():find "marker")

    assert.equal(0, run("down").status)
    assert.same({}, leftovers.processes_in(state))
    assert.same({ "lock" }, sys.list(state))
  end)

  it("has nothing to report or stop before up", function()
    assert.same({ status = 1, stdout = "not running\n", stderr = "" }, run "status")
    assert.same(
      { status = 0, stdout = "", stderr = "klua: no local cluster is running\n" },
      run "down"
    )
  end)

  it("leaves nothing when up is killed half way", function()
    local job = helpers.start_klua({ "local", "up" }, { env = env })
    helpers.eventually(function()
      return helpers.exists(state .. "/cluster/certs")
    end)
    job:signal "KILL"
    leftovers.assert_cleared(state, { "lock" })
  end)

  it("spares a process that has since taken a recorded id", function()
    sys.mkdir(state .. "/cluster")
    local stranger = helpers.start({ "sleep", "600" }, { cwd = state .. "/cluster" })
    local record = {
      format = 1,
      server = "https://127.0.0.1:1",
      processes = { etcd = { pid = stranger.pid, started = "earlier" } },
    }
    helpers.write_file(state .. "/cluster/state.json", klua.json.encode(record))
    assert.equal(0, run("down").status)
    assert.is_true(stranger:running())
  end)

  for record, message in pairs { ['{"format":2}'] = "has format 2", ['{"form'] = "is damaged" } do
    it("leaves alone a record that " .. message, function()
      local path = helpers.write_file(state .. "/cluster/state.json", record)
      for _, action in ipairs { "up", "status", "down" } do
        local result = run(action)
        assert.equal(1, result.status)
        assert.matches(path .. " " .. message, result.stderr, 1, true)
      end
      assert.equal(record, helpers.read_file(path))
    end)
  end

  it("explains its usage", function()
    assert.matches("^usage: klua local", run("--help").stdout)
    assert.matches("did you mean 'status'", run("staus").stderr)
    for _, args in ipairs { {}, { "staus" }, { "down", "now" } } do
      assert.equal(2, run(table.unpack(args)).status)
    end
  end)
end)
