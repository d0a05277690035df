-- The faults of exec and forward that a real node does not produce on demand, and the guards.
local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_pod"

local frame, SUCCESS = scripted.frame, scripted.SUCCESS
local CORE, POD = scripted.CORE, scripted.POD
local PING, PONG = 9, 10

local function succeed(ws)
  ws.accept()
  ws.send(1, "done")
  ws.send(3, SUCCESS)
  ws.close()
end

local function exec_raises(reason, text, kube, opts)
  return helpers.raises(reason, function()
    kube:exec("p", { "true" }, opts)
  end, text)
end

describe("the handshake of an exec", function()
  it("has the credentials, the impersonation and the TLS name of any call", function()
    local _, requests, server = scripted.pod(succeed, nil, { tls = true })
    local kubeconfig = server:kubeconfig { cluster = { ["tls-server-name"] = "cluster.test" } }
    local kube = klua.connect { kubeconfig = kubeconfig, as = "jo" }
    assert.equal("done", kube:exec("p", { "echo", "a&b=c d", "" }).stdout)
    local request = requests()[1]
    assert.equal("Bearer test-token", request.headers.authorization)
    assert.equal("jo", request.headers["impersonate-user"])
    assert.equal("cluster.test", request.server_name)
    assert.equal("127.0.0.1:" .. server.port, request.headers.host)
    assert.equal("v4.channel.k8s.io", request.headers["sec-websocket-protocol"])
    assert.matches("&command=echo&command=a%26b%3Dc%20d&command=", request.target, 1, true)
  end)

  it("goes through a proxy's tunnel, also to a server without TLS", function()
    local _, _, server = scripted.pod(succeed)
    local port = server.port
    local proxy = helpers.server(function(request, reply)
      if request.method == "CONNECT" then
        reply:tunnel(port)
      end
      return 200, request.target:find "/p$" and POD or CORE
    end, { tls = true })
    local cluster = { ["proxy-url"] = proxy.url, ["certificate-authority"] = proxy.ca_file }
    local kube = klua.connect { kubeconfig = server:kubeconfig { cluster = cluster } }
    assert.equal("done", kube:exec("p", { "true" }).stdout)
    assert.equal("CONNECT", table.remove(proxy:requests()).method)
  end)

  it("needs v5 only for input, and starts no command without it", function()
    local kube = scripted.pod(function(ws, request)
      if not request.headers["sec-websocket-protocol"]:find "v4" then
        return 403
      end
      ws.accept "v4.channel.k8s.io"
      ws.send(3, SUCCESS)
      ws.close()
    end)
    assert.equal(0, kube:exec("p", { "true" }, { stdin = "" }).status)
    exec_raises("Failed", "cannot tell the command where its input ends", kube, { stdin = "a" })
  end)

  it("renews a plugin's credentials that the server refuses", function()
    local _, requests, server = scripted.pod(function(ws, request)
      if request.headers.authorization ~= "Bearer second" then
        return 401
      end
      succeed(ws)
    end, nil, { tls = true })
    local plugin = helpers.temp_file [[#!/bin/sh
token=first; [ -e "$0.ran" ] && token=second; touch "$0.ran"
printf '{"kind":"ExecCredential","apiVersion":"%s","status":{"token":"%s"}}' "$1" $token]]
    local version = "client.authentication.k8s.io/v1"
    local exec =
      { apiVersion = version, command = plugin, args = { version }, interactiveMode = "Never" }
    local kubeconfig = server:kubeconfig { user = { token = false, exec = exec } }
    assert.equal("done", klua.connect({ kubeconfig = kubeconfig }):exec("p", { "true" }).stdout)
    assert.equal(2, #requests())
  end)

  it("reads a refusal that comes in chunks, and tries again when asked to", function()
    local kube, requests = scripted.pod(function(_, _, reply, state)
      state.turn = (state.turn or 0) + 1
      if state.turn == 1 then
        return 429, "later", { ["Retry-After"] = "0" }
      end
      reply:start(403)
      reply:chunk({ kind = "Status", reason = "Forbidden", message = "not for you" }, 20)
      reply:finish()
    end)
    assert.equal(403, exec_raises("Forbidden", "not for you", kube).code)
    assert.equal(2, #requests())
  end)

  for name, case in pairs {
    ["a plain 200"] = { "Failed", "answered 200", "200 OK\r\nContent-Length: 0\r\n\r\n" },
    ["a 101 with no proof"] = {
      "OutcomeUnknown",
      "WebSocket",
      "101 X\r\nUpgrade: websocket\r\n\r\n",
    },
    ["half a reply"] = { "OutcomeUnknown", "lost the connection", "101 X\r\nUpg" },
    ["what is not HTTP"] = { "OutcomeUnknown", "lost the connection", "\0\1\2" },
  } do
    it("raises for " .. name .. ", and sends nothing twice", function()
      local kube, requests = scripted.pod(function(_, _, reply)
        reply:raw("HTTP/1.1 " .. case[3])
        reply:close()
      end)
      exec_raises(case[1], case[2], kube)
      assert.equal(1, #requests())
    end)
  end
end)

describe("the stream of an exec", function()
  it("is the same however it is cut into frames and packets", function()
    local bytes = frame(0x02, "")
      .. frame(0x00, "\1a")
      .. frame(0x89, "hello")
      .. frame(0x80, "b\0")
      .. frame(0x82, "")
      .. frame(0x82, "\2e")
      .. frame(0x82, "\9unknown")
      .. frame(0x82, "\3" .. SUCCESS:sub(1, 5))
    local kube = scripted.pod(function(ws, _, reply)
      ws.accept()
      for byte in bytes:gmatch "." do
        reply:raw(byte)
        reply:sleep(0.001)
      end
      local opcode, payload = ws.receive()
      ws.send(1, ("x"):rep(70000) .. opcode .. payload)
      ws.send(3, SUCCESS:sub(6))
      ws.close()
    end)
    local stdout = "ab\0" .. ("x"):rep(70000) .. PONG .. "hello"
    assert.same({ status = 0, stdout = stdout, stderr = "e" }, kube:exec("p", { "true" }))
  end)

  for name, ending in pairs {
    ["a close frame"] = frame(0x88, ""),
    ["nothing"] = "",
    ["half a frame"] = frame(0x82, "\1abc"):sub(1, -2),
    ["half a Status"] = frame(0x82, "\3" .. SUCCESS:sub(1, -2)) .. frame(0x88, ""),
    ["a malformed frame"] = frame(0x80, "\3" .. SUCCESS),
  } do
    it("raises OutcomeUnknown when it ends with " .. name .. ", and runs nothing twice", function()
      local kube, requests = scripted.pod(function(ws, _, reply)
        ws.accept()
        ws.send(1, "part")
        reply:raw(ending)
        reply:close()
      end)
      exec_raises("OutcomeUnknown", "before the exit status", kube, { check = false })
      assert.equal(1, #requests())
    end)
  end

  it("has a status of 0 for a slow reader only if that is the node's own", function()
    local kube = scripted.pod(function(ws, request)
      ws.accept()
      if request.target:find "stdin" then
        ws.receive()
        ws.receive()
      end
      ws.send(1, ("x"):rep(1 << 20))
      ws.send(3, SUCCESS)
      ws.close()
    end)
    local function slowly(stdin)
      local pause = 5
      local function take()
        klua.sleep(pause)
        pause = 0
      end
      return { stdin = stdin, stdout = take }
    end
    local without_input = klua.spawn(kube.exec, kube, "p", { "true" }, slowly())
    assert.equal(1 << 20, #kube:exec("p", { "true" }, { stdin = "a" }).stdout)
    exec_raises("OutcomeUnknown", "its end may be lost", kube, slowly "a")
    assert.equal(0, without_input:join().status)
  end)

  it("is kept open by pings, for longer than the client's timeout", function()
    local kube = scripted.pod(function(ws, _, reply)
      ws.accept()
      for _ = 1, 6 do
        local opcode, payload = ws.receive()
        assert(opcode == PING)
        reply:raw(frame(0x80 | PONG, payload))
      end
      ws.send(3, SUCCESS)
      ws.close()
    end, { timeout = 1.5 })
    assert.equal(0, kube:exec("p", { "true" }).status)
  end)

  it("notices a dead peer, but not one that input holds up", function()
    local kube, _, server = scripted.pod(function(ws, request, reply)
      ws.accept()
      if request.target:find "stdin" then
        reply:wait_for "noticed"
        ws.send(3, SUCCESS)
        ws.close()
      end
      reply:stall()
    end, { timeout = 1.5 })
    local held = klua.spawn(kube.exec, kube, "p", { "true" }, { stdin = ("x"):rep(1 << 20) })
    klua.sleep(0.5)
    exec_raises("OutcomeUnknown", "no longer answers", kube)
    server:release "noticed"
    assert.equal(0, held:join().status)
  end)

  it("keeps the words of the command out of the log", function()
    local _, _, server = scripted.pod(succeed)
    local script = 'kube:exec("p", { "login", "S3CRET" })'
    local result = helpers.klua { "-v", "--kubeconfig", server:kubeconfig(), "-e", script }
    assert.matches("pods/p/exec 101", result.stderr)
    assert.not_matches("S3CRET", result.stderr)
  end)
end)

describe("a forwarded connection", function()
  local function fetch(ending)
    local _, _, server = scripted.pod(function(ws, _, reply)
      ws.accept()
      ws.send(0, "P")
      ws.send(1, "P\0")
      ws.receive()
      ws.send(0, "\0HTTP/1.0 200 OK\r\n\r\nall of it")
      if ending == "close" then
        ws.close()
      end
      reply[ending](reply)
    end)
    local script = [[
      local forward = kube:with({ timeout = 1.5 }):forward("p", 80)
      print(klua.http({ url = forward.url, method = "POST" }).body)]]
    return helpers.klua { "--kubeconfig", server:kubeconfig(), "-e", script }
  end

  it("ends cleanly only when the pod's side did", function()
    assert.same({ status = 0, stdout = "all of it\n", stderr = "" }, fetch "close")
    for ending, problem in pairs { reset = "connection was lost", stall = "no longer answers" } do
      local result = fetch(ending)
      assert.equal(1, result.status)
      assert.matches("forward to Pod default/p: a connection failed: .*" .. problem, result.stderr)
    end
  end)
end)

describe("the guards", function()
  local CALLS = { 'kube:exec("p", { "true" })', 'kube:forward("p", 80)' }

  it("refuse exec and forward before anything is asked of the pod", function()
    local _, requests, server = scripted.pod(succeed)
    for flag, reason in pairs {
      ["--read-only"] = "ReadOnly",
      ["--dry-run"] = "ReadOnly",
      ["--plan"] = "ReadOnly",
      ["--sandbox"] = "Forbidden",
    } do
      for _, call in ipairs(CALLS) do
        local script = ("print(select(2, pcall(function() %s end)).reason)"):format(call)
        local result = helpers.klua { flag, "--kubeconfig", server:kubeconfig(), "-e", script }
        assert.equal(reason, result.stdout:match "%a*", flag .. " " .. call)
      end
    end
    assert.same({}, requests())
  end)

  it("of a host do so too: one that allows reading, and any review", function()
    local _, requests, server = scripted.pod(succeed)
    local program = require("spec.helpers.c_program").compile "spec/embed/tunnels.c"
    local refused = "Forbidden\tForbidden\n"
    local expected = "create p/exec\ncreate p/portforward\n" .. refused .. refused
    assert.equal(expected, helpers.output { program, server:kubeconfig() })
    assert.same({}, requests())
  end)

  it("of a client do so too, and a plan lists an exec that may be skipped", function()
    local kube, requests = scripted.pod(succeed)
    exec_raises("ReadOnly", "read-only", kube:with { read_only = true }, { dry_run = "skip" })
    exec_raises("ReadOnly", "dry run", kube:with { dry_run = true })
    local changes = kube:plan(function(planning)
      exec_raises("ReadOnly", "dry run", planning)
      assert.is_true(planning:exec("p", { "psql", "-c", "x" }, { dry_run = "skip" }).skipped)
    end)
    assert.equal("exec psql … in Pod default/p", changes[1].name)
    assert.same({}, requests())
  end)
end)
