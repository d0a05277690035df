local helpers = require "spec.helpers"
local klua = require "klua"
local leftovers = require "spec.helpers.leftovers"

local programs = helpers.private "klua.local.programs"
local sys = helpers.private "klua.native.sys"

local function config_map(name)
  return { apiVersion = "v1", kind = "ConfigMap", metadata = { name = name } }
end

describe("a local cluster", function()
  local cluster, parent, folder

  setup(function()
    -- Longer than a socket's path may be, and awkward for a shell.
    parent = helpers.temp_dir() .. "/it's $(long) " .. ("x"):rep(120)
    sys.mkdir(parent)
    helpers.setenv { TMPDIR = parent }
    cluster = klua.local_cluster()
    helpers.defer(function()
      cluster:stop()
    end)
    folder = cluster.kubeconfig:match "(.*)/"
  end)

  it("serves klua and kubectl at once", function()
    cluster:connect():create(config_map "first")
    local argv = { "kubectl", "--kubeconfig", cluster.kubeconfig, "get", "cm", "-o", "name" }
    assert.equal("configmap/first\n", helpers.output(argv))
  end)

  it("passes options on to the client, but none that lead elsewhere", function()
    assert.equal("kube-system", cluster:connect({ namespace = "kube-system" }).namespace)
    helpers.raises("Invalid", function()
      cluster:connect { server = "https://127.0.0.1:1" }
    end, "lead away")
    helpers.raises("Invalid", cluster.connect, "with ':'")
  end)

  it("shares nothing with a second one", function()
    local name = helpers.unique()
    cluster:connect():create(config_map(name))
    local other = helpers.client { namespace = "default" }
    assert.is_nil(other:resource("v1/ConfigMap"):find(name))
    helpers.raises("Unauthorized", function()
      cluster:connect({ token = helpers.cluster().token }):resource("v1/ConfigMap"):get(name)
    end)
  end)

  it("keeps its files and token from other users", function()
    assert.equal(tonumber("700", 8), sys.stat(folder).mode)
    assert.equal(tonumber("600", 8), sys.stat(cluster.kubeconfig).mode)
    for _, pid in pairs(leftovers.processes_in(folder)) do
      assert.not_matches(cluster._plane.token, sys.read("/proc/" .. pid .. "/cmdline"), 1, true)
    end
  end)

  it("listens on one port of loopback only", function()
    local sockets, listening = {}, {}
    for _, pid in pairs(leftovers.processes_in(folder)) do
      for _, fd in ipairs(sys.list("/proc/" .. pid .. "/fd")) do
        local target = require("luv").fs_readlink(("/proc/%d/fd/%s"):format(pid, fd)) or ""
        sockets[target:match "^socket:%[(%d+)" or ""] = true
      end
    end
    local tcp6 = helpers.exists "/proc/net/tcp6" and sys.read "/proc/net/tcp6" or ""
    local row = "%d+: (%S+) %S+ 0A" .. ("%s+%S+"):rep(5) .. "%s+(%d+)"
    for address, inode in (sys.read "/proc/net/tcp" .. tcp6):gmatch(row) do
      listening[#listening + 1] = sockets[inode] and address or nil
    end
    assert.same({ ("0100007F:%04X"):format(cluster._plane.port) }, listening)
  end)

  it("collects what a deleted owner owned", function()
    if not programs.find "kube-controller-manager" then
      return pending "needs kube-controller-manager"
    end
    local ConfigMap = cluster:connect():resource "v1/ConfigMap"
    local owner, owned = ConfigMap:create(config_map "owner"), config_map "owned"
    owned.metadata.ownerReferences =
      { { apiVersion = "v1", kind = "ConfigMap", name = "owner", uid = owner.metadata.uid } }
    ConfigMap:create(owned)
    ConfigMap:delete "owner"
    helpers.eventually(function()
      return not ConfigMap:find "owned"
    end)
  end)

  it("keeps its data and address when the API server restarts", function()
    local ConfigMap = cluster:connect():resource "v1/ConfigMap"
    local uid = ConfigMap:create(config_map "lasting").metadata.uid
    cluster._plane:kill "kube-apiserver"
    cluster._plane:start_api_server()
    assert.equal(uid, ConfigMap:get("lasting").metadata.uid)
  end)

  it("leaves nothing once closed, and may be stopped again", function()
    do
      local _ <close> = cluster
    end
    assert.same({}, leftovers.processes_in(folder))
    assert.is_false(helpers.exists(folder))
    cluster:stop()
    helpers.raises("Failed", function()
      cluster:connect()
    end, "stopped")
  end)
end)

describe("starting a local cluster", function()
  it("says where it looked for a missing program", function()
    local assets, parent = helpers.temp_dir(), helpers.temp_dir()
    helpers.setenv { KUBEBUILDER_ASSETS = assets, PATH = assets, TMPDIR = parent }
    local err = helpers.raises("Config", klua.local_cluster, "klua local install")
    assert.matches("needs etcd, which is not in " .. assets, err.message, 1, true)
    assert.same({}, sys.list(parent))
  end)

  it("prefers KUBEBUILDER_ASSETS, then the cache, then PATH", function()
    local cached = "klua/control-plane/bin/"
    local folder = helpers.temp_dir {
      ["assets/a"] = "#!",
      ["assets/b"] = "not executable",
      [cached .. "a"] = "#!",
      [cached .. "b"] = "#!",
      ["path/b"] = "#!",
      ["path/c"] = "#!",
    }
    helpers.setenv {
      KUBEBUILDER_ASSETS = folder .. "/assets",
      XDG_CACHE_HOME = folder,
      PATH = folder .. "/path",
    }
    assert.equal(folder .. "/assets/a", programs.find "a")
    assert.equal(folder .. "/" .. cached .. "b", programs.find "b")
    assert.equal(folder .. "/path/c", programs.find "c")
  end)

  it("quotes the log of a server that ends early, and leaves nothing", function()
    local assets = helpers.temp_dir { etcd = "#!/bin/sh\necho 'disk is full' >&2; exit 4" }
    local parent = helpers.temp_dir()
    helpers.setenv { KUBEBUILDER_ASSETS = assets, TMPDIR = parent }
    helpers.raises("Failed", klua.local_cluster, "etcd ended with status 4\n  disk is full")
    leftovers.assert_cleared(parent)
  end)

  it("leaves nothing when it is cancelled", function()
    local parent = helpers.temp_dir()
    helpers.setenv { TMPDIR = parent }
    local task = klua.spawn(klua.local_cluster)
    helpers.eventually(function()
      return leftovers.processes_in(parent)["kube-apiserver"]
    end)
    task:cancel()
    helpers.raises("Cancelled", function()
      task:join()
    end)
    leftovers.assert_cleared(parent)
  end)
end)

describe("a cluster that is never stopped", function()
  it("lasts while only its client is kept, and ends with the program", function()
    local parent = helpers.temp_dir()
    local code = [[
      local kube = require("klua").local_cluster():connect()
      collectgarbage()
      print(kube:resource("v1/Namespace"):get("default").metadata.name)
    ]]
    -- The real etcd would refuse this variable beside its flag.
    local result = helpers.lua({ "-e", code }, { env = { TMPDIR = parent, ETCD_DATA_DIR = "x" } })
    assert.same({ status = 0, stdout = "default\n", stderr = "" }, result)
    leftovers.assert_cleared(parent)
  end)

  it("does not outlive a killed program", function()
    local parent = helpers.temp_dir()
    local code =
      [[local klua = require "klua"; klua.local_cluster(); warn "ready"; klua.sleep(600)]]
    local job = helpers.start_lua({ "-W", "-e", code }, { env = { TMPDIR = parent } })
    job:wait_for "ready"
    assert.truthy(leftovers.processes_in(parent).etcd)
    job:signal "KILL"
    leftovers.assert_cleared(parent)
  end)
end)
