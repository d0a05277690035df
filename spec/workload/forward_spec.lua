local helpers = require "spec.helpers"
local klua = require "klua"
local node = require "spec.helpers.node"
local socket = require "socket"
local terminal = require "spec.helpers.terminal"

local SERVE = "cd /tmp; hostname > name; head -c 20000000 /dev/urandom > big; "
  .. "nc -ll -p 7 -e cat & nc -ll -p 23 -e sh & exec httpd -f -p 8080"
local SERVER = {
  command = SERVE,
  ports = { { name = "web", containerPort = 8080 } },
  readinessProbe = { tcpSocket = { port = 8080 }, periodSeconds = 1 },
}

local function get(forward, path)
  return klua.http({ url = forward.url .. path }).body
end

---A plain TCP connection, whose waits let the forward's tasks run.
local function dial(forward)
  local tcp = assert(socket.connect("127.0.0.1", forward.port))
  tcp:settimeout(0)
  helpers.defer(function()
    tcp:close()
  end)
  local function receive(size)
    local bytes, problem, partial = tcp:receive(size)
    local deadline = socket.gettime() + 60
    while problem == "timeout" and socket.gettime() < deadline do
      klua.sleep(0.01)
      bytes, problem, partial = tcp:receive(size, partial)
    end
    return bytes or problem
  end
  return tcp, receive
end

node.describe("kube:forward", function()
  local kube, pod

  setup(function()
    kube = node.client()
    pod = node.pod(kube, helpers.private("klua.base.options").merge(SERVER, { name = "p" }))
  end)

  local function flags(...)
    return { "--kubeconfig", node.cluster().kubeconfig, "-n", kube.namespace, ... }
  end

  it("gives exact bytes on a free loopback port, until it is closed", function()
    local forward = kube:forward(pod, "web")
    assert.equal("http://127.0.0.1:" .. forward.port, forward.url)
    local digest = kube:exec(pod, { "sha256sum", "/tmp/big" }).stdout:match "%x+"
    assert.equal(digest, klua.sha256(get(forward, "/big")))
    assert.is_nil(socket.connect("127.0.0.2", forward.port))
    helpers.raises("Failed", function()
      kube:forward(pod, 8080, { local_port = forward.port })
    end, "Address already in use")
    forward:close()
    assert.is_nil(socket.connect("127.0.0.1", forward.port))
    local again <close> = kube:forward("p", 8080, { local_port = forward.port })
    assert.equal("p\n", get(again, "/name"))
  end)

  it("carries many connections at once", function()
    local forward <close> = kube:forward(pod, 7)
    local receivers = {}
    for number = 1, 40 do
      local tcp, receive = dial(forward)
      tcp:send(number .. "\n")
      receivers[number] = receive
      assert.equal(tostring(number), receive "*l")
      tcp:send(-number .. "\n")
    end
    for number, receive in ipairs(receivers) do
      assert.equal(tostring(-number), receive "*l")
    end
  end)

  it("goes on when one connection is reset", function()
    local forward <close> = kube:forward(pod, 7)
    local kept, receive = dial(forward)
    local lost, receive_lost = dial(forward)
    lost:send "a"
    assert.equal("a", receive_lost(1))
    lost:setoption("linger", { on = true, timeout = 0 })
    lost:close()
    kept:send "b\0\255"
    assert.equal("b\0\255", receive(3))
    local late, receive_late = dial(forward)
    late:send "c"
    assert.equal("c", receive_late(1))
  end)

  it("gives a client that has ended its input a slow reply, or else a reset", function()
    local forward <close> = kube:forward(pod, 23)
    local function ask(request)
      local tcp, receive = dial(forward)
      tcp:send(request .. "\n")
      tcp:shutdown "send"
      return function()
        while tcp:getpeername() do -- until both directions have ended
          klua.sleep(0.05)
        end
        local ending = tcp:getoption "error" and "reset" or "end"
        return { receive "*l", ending }
      end
    end
    local large, receive_large = dial(forward)
    large:send "head -c 1000000 /dev/zero; sleep 600\n"
    large:shutdown "send"
    local unfinished = ask "echo part; sleep 600"
    local late = ask "sleep 5; echo late; exit"
    assert.same({ "late", "end" }, late())
    assert.same({ "part", "reset" }, unfinished())
    assert.equal(1000000, #receive_large(1000000))
  end)

  it("warns of a connection that the pod refuses, and takes the next", function()
    local script = [[
      local forward <close> = kube:forward("p", 8081)
      print(pcall(klua.http, { url = forward.url }))
      kube:exec("p", { "sh", "-c", "httpd -p 8081 -h /tmp > /dev/null 2>&1" })
      io.write(klua.http({ url = forward.url .. "/name" }).body)]]
    local result = helpers.klua(flags("-e", script))
    assert.matches("^false.*\np\n$", result.stdout)
    assert.matches(
      "forward to Pod [%w-]+/p: a connection failed: .*connection refused",
      result.stderr
    )
  end)

  it("raises at once for a wrong port, and for a user who may not forward", function()
    for port, text in pairs {
      metrics = "no TCP port metrics; it has 8080 (web)",
      [0] = "from 1 to",
      ["80:80"] = "80:80",
    } do
      helpers.raises("Invalid", function()
        kube:forward(pod, port)
      end, text)
    end
    node.kubectl { "-n", kube.namespace, "create", "role", "r", "--verb=get", "--resource=pods" }
    node.kubectl { "-n", kube.namespace, "create", "rolebinding", "r", "--role=r", "--user=jo" }
    helpers.eventually(function()
      return helpers.raises("Forbidden", function()
        kube:with({ as = "jo" }):forward(pod, 8080)
      end, "pods/portforward")
    end)
  end)

  it("takes a Service's ports, and finds a ready pod after one is replaced", function()
    local labels = { app = "web" }
    local set = kube:create {
      apiVersion = "apps/v1",
      kind = "ReplicaSet",
      metadata = { name = "web" },
      spec = {
        selector = { matchLabels = labels },
        template = { metadata = { labels = labels }, spec = node.pod_spec(SERVER) },
      },
    }
    local service = kube:create {
      apiVersion = "v1",
      kind = "Service",
      metadata = { name = "web" },
      spec = { selector = labels, ports = { { name = "http", port = 80, targetPort = "web" } } },
    }
    kube:resource("apps/v1/ReplicaSet"):wait(set, { timeout = 120 })
    local by_number <close> = kube:forward(service, 80, { timeout = 120 })
    local by_name <close> = kube:forward(service, "http")
    local direct <close> = kube:forward(set, 8080)
    local first = get(by_name, "/name"):match "%S+"
    kube:resource("v1/Pod"):delete(first)
    local second = get(by_number, "/name")
    assert.matches("^web%-", second)
    assert.not_equal(first .. "\n", second)
    assert.equal(second, get(direct, "/name"))
    helpers.raises("Invalid", function()
      kube:forward(service, 8080)
    end, "it has 80 (http)")
  end)

  it("works through an HTTP proxy", function()
    local client, proxy = require("spec.helpers.proxied")(node.cluster(), kube.namespace)
    local forward <close> = client:forward(pod, 8080)
    local before = #proxy:requests()
    assert.equal("p\n", get(forward, "/name"))
    assert.equal(before + 1, #proxy:requests())
  end)

  it("serves other programs while the prompt waits", function()
    local screen = terminal(flags())
    local url = screen:enter('kube:forward("p", "web")'):match "http://[%d.:]+"
    screen:enter "collectgarbage()"
    assert.equal("p\n", get({ url = url }, "/name"))
    assert.equal(0, screen:leave())
  end)
end)
