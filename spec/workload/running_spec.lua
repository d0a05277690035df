-- Logs, restarts and a drain, with pods that really run.
local helpers = require "spec.helpers"
local klua = require "klua"
local new_cases = require "spec.helpers.cases"
local new_web = require "spec.helpers.web"
local node = require "spec.helpers.node"
local proxied = require "spec.helpers.proxied"

local IDLE = "exec sleep 100000"
local LINES = 600

local function read_all(kube, target, opts)
  local lines = {}
  for line, pod, container in kube:logs(target, opts) do
    table.insert(lines, pod and ("%s/%s: %s"):format(pod, container, line) or line)
  end
  return lines
end

local function container(name, script)
  return { name = name, image = node.IMAGE, command = { "sh", "-c", script } }
end

---A user who may read logs and nothing else.
local function log_reader(kube)
  node.kubectl { "-n", kube.namespace, "create", "role", "r", "--verb=get", "--resource=pods/log" }
  node.kubectl { "-n", kube.namespace, "create", "rolebinding", "r", "--role=r", "--user=reader" }
  helpers.eventually(function()
    return kube:with({ as = "reader" }):can("get", "pods/log")
  end)
  return "reader"
end

---A client whose followed logs are cut again and again.
local function through_cuts(kube, seed)
  local cluster = node.cluster()
  seed = require("spec.helpers.random").new(seed):integer(1000000)
  local server = helpers.server(function(request, reply)
    require("spec.helpers.server.fault_proxy").cut_logs(cluster, seed, 30, request, reply)
  end)
  return klua.connect { server = server.url, namespace = kube.namespace }, server
end

node.describe("on a node", function()
  local case = new_cases()

  case("kube:logs picks containers as kubectl does", function()
    local kube = node.client()
    local pod = node.pod(kube, {
      name = "web",
      annotations = { ["kubectl.kubernetes.io/default-container"] = "app" },
      spec = {
        initContainers = { container("setup", "printf unfinished") },
        containers = { container("proxy", "echo p;" .. IDLE), container("app", "seq 3; " .. IDLE) },
      },
    })
    local all = helpers.eventually(function()
      local lines = read_all(kube, pod, { all_containers = true, tail = 1 })
      return lines[3] == "web/app: 3" and lines
    end)
    assert.same({ "web/setup: unfinished", "web/proxy: p", "web/app: 3" }, all)
    assert.same({ "1", "2", "3" }, read_all(kube, "web"))
    assert.equal("1\n2\n3\n", node.kubectl { "logs", "-n", kube.namespace, "web" })
    assert.same({ "unfinished" }, read_all(kube, "web", { container = "setup", follow = true }))

    local reader = kube:with { as = log_reader(kube) }
    assert.same({ "p" }, read_all(reader, "web", { container = "proxy", since = "1h" }))
    assert.same({ "unfinished" }, read_all(reader, "web", { container = "setup", follow = true }))
    helpers.raises("BadRequest", function()
      read_all(reader, "web")
    end, "a container name must be specified")
  end)

  case("kube:logs gives each line once through cuts and a restart", function()
    local kube = node.client()
    -- The first run waits for /state/go, and ends. The second stays.
    local script = ([[
      run=$(ls /state | grep -c ran); touch /state/ran; echo $run start
      until [ -e /state/go ]; do sleep 0.05; done
      for i in $(seq %d); do echo $run $i; echo same; usleep 2000; done
      [ $run = 0 ] || { echo done; %s; }]]):format(LINES // 2, IDLE)
    node.pod(kube, {
      name = "web",
      labels = { app = "web" },
      command = script,
      volumeMounts = { { name = "state", mountPath = "/state" } },
      spec = { volumes = { { name = "state", emptyDir = klua.object() } } },
    })
    local expected = {}
    for run = 0, 1 do
      table.insert(expected, run .. " start")
      for number = 1, LINES // 2 do
        table.move({ run .. " " .. number, "same" }, 1, 2, #expected + 1, expected)
      end
    end

    local cut, server = through_cuts(kube, 1)
    local followers, started = {}, 0
    for position, target in ipairs { "web", { labels = "app=web" } } do
      followers[position] = klua.spawn(function()
        local lines = {}
        for line in cut:logs(target, { follow = true }) do
          if line == "done" then
            break
          end
          started = started + (lines[1] and 0 or 1)
          table.insert(lines, line)
        end
        return lines
      end)
    end
    helpers.eventually(function()
      return started == 2
    end)
    node.kubectl { "exec", "-n", kube.namespace, "web", "--", "touch", "/state/go" }
    assert.same({ table.unpack(expected, 1, LINES + 1) }, followers[1]:join())
    assert.same(expected, followers[2]:join())
    local resumed = helpers.private("klua.base.values").filter(server:requests(), function(request)
      return request.query.sinceTime
    end)
    assert.is_true(#resumed > 4)
  end)

  case("kube:logs of a Job ends with it", function()
    local kube = node.client()
    local pod = node.pod_spec { command = "echo one; echo two", spec = { restartPolicy = "Never" } }
    local job = kube:resource("jobs"):create {
      metadata = { name = "once" },
      spec = { completions = 2, parallelism = 2, template = { spec = pod } },
    }
    local followed = read_all(kube, job, { follow = true })
    table.sort(followed)
    assert.equal(4, #followed)
    assert.same(followed, read_all(kube, job))
    helpers.raises("Invalid", function()
      read_all(kube, job, { follow = true, max_streams = 1 })
    end, "over 1 containers to follow")
    helpers.raises("Invalid", function()
      read_all(kube, job, { container = "absent" })
    end, "has no container 'absent'; it has main")
  end)

  case("kube:logs passes over a pod that has ended without a log", function()
    local kube, labels = node.client(), { app = "web" }
    local spec =
      node.pod_spec { image = "localhost/absent:1", spec = { activeDeadlineSeconds = 2 } }
    local Pod = kube:resource "pods"
    Pod:create { metadata = { name = "ended", labels = labels }, spec = spec }
    node.pod(kube, { name = "web", labels = labels, command = "echo up; " .. IDLE })
    Pod:wait("ended", { phase = "Failed" })
    helpers.eventually(function()
      return read_all(kube, "web")[1]
    end)
    assert.same({ "web/main: up" }, read_all(kube, { labels = labels }))
  end)

  case("R:restart replaces the pods, and kube:logs follows the new ones through a proxy", function()
    local kube, proxy = proxied(node.cluster(), node.client().namespace)
    local web, Deployment = new_web(kube, 2), kube:resource "deploy"
    assert.equal(6, #read_all(kube, web))
    local by_pod, count = {}, 0
    for line, pod in kube:logs(web, { follow = true, tail = 1 }) do
      by_pod[pod], count = (by_pod[pod] or "") .. line, count + 1
      if count == 2 then
        Deployment:restart(web)
      elseif count == 8 then
        break
      end
    end
    Deployment:wait "web"
    local logs = {}
    for _, text in pairs(by_pod) do
      table.insert(logs, text)
    end
    table.sort(logs)
    assert.same({ "123", "123", "3", "3" }, logs)
    assert.equal("CONNECT", proxy:requests()[1].method)
  end)

  case("the prompt's line for cp, and the recipe, copy megabytes whole", function()
    local kube, folder = node.client(), helpers.temp_dir()
    node.pod(kube, { name = "toolbox" })
    local content, file = ("0123456789\0\255\n"):rep(400000), folder .. "/site.conf"
    klua.fs.write(file, content)
    local function perform(lua)
      assert(load(lua, lua, "t", { kube = kube, klua = klua }))()
    end
    local function copy(from, to)
      local habits = helpers.private "klua.command.repl.habits"
      perform(habits.answer(("cp %s toolbox:%s"):format(from, to), function() end):match "\n(.*)")
    end
    local function check(path)
      local sum = kube:exec("toolbox", { "sh", "-c", 'sha256sum "$0" && rm "$0"', path }).stdout
      assert.equal(klua.sha256(content), sum:match "%x+")
    end
    for _, to in ipairs { "/tmp/site.conf", "/tmp/", "/tmp" } do
      copy(file, to)
      check "/tmp/site.conf"
    end
    local recipe = helpers.read_file(helpers.root .. "/docs/recipes.md")
    perform((recipe:match "'(kube:exec[^']*conf/site.conf[^']*)'":gsub("conf/site.conf", file)))
    check "/tmp/site.conf"
    helpers.raises("Failed", function()
      copy(file, "/absent/a")
    end, "exit status 1")
  end)

  case("the examples of docs/workloads.md run", function()
    local kube = node.client()
    new_web(kube, 1)
    node.pod(kube, { name = "web-0" })
    kube:resource("nodes"):create { metadata = { name = "node-7" } }
    helpers.defer(function()
      kube:resource("nodes"):delete "node-7"
    end)
    local page = helpers.read_file(helpers.root .. "/docs/workloads.md")
    for example in page:gmatch "```lua\n(.-)```" do
      local args = { "--kubeconfig", node.cluster().kubeconfig, "-n", kube.namespace, "-" }
      local job = helpers.start_klua(args, { stdin = "io.stdout:setvbuf 'line'\n" .. example })
      if example:find "follow = true" then
        job:wait_for "web%-%S+%s+main%s+3"
      else
        local result = job:wait()
        assert.equal(0, result.status, result.stderr)
      end
    end
  end)

  -- After the cases, since it cordons the node.
  it("kube:drain stops at a disruption budget", function()
    local kube = node.client()
    local Node, Pod = kube:resource "nodes", kube:resource "pods"
    helpers.defer(function()
      Node:patch(node.NAME, { spec = { unschedulable = false } })
    end)
    local web = new_web(kube, 2)
    local Budget = kube:resource "pdb"
    Budget:create {
      metadata = { name = "web" },
      spec = { minAvailable = 1, selector = web.spec.selector },
    }
    for pod in Pod:each() do
      Pod:patch(pod, { metadata = { labels = { drained = kube.namespace } } })
    end
    local function on_node()
      return #Pod:list { fields = { ["spec.nodeName"] = node.NAME } }
    end

    local code = "print(#kube:drain(%q, { labels = 'drained=%s' }))"
    local drain = helpers.start_klua {
      "--kubeconfig=" .. node.cluster().kubeconfig,
      "-e",
      code:format(node.NAME, kube.namespace),
    }
    helpers.eventually(function()
      return on_node() == 1
        and drain:stderr():find "cannot be evicted yet: The disruption budget web"
    end)
    assert.is_true(drain:running())
    Budget:delete "web"
    assert.equal("2\n", drain:wait().stdout)
    assert.equal(0, on_node())
  end)
end)
