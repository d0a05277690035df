-- Many bytes out of a running pod: through exec, and through a forwarded port.
local tools = require "tools"

local BYTES_PER_OBJECT = 20000
local MEMORY_TARGET = 25

local COUNT_OUTPUT = 'set -o pipefail; "$@" | wc -c'
-- Both peers print the address first. The peak memory is that of the largest process.
local DOWNLOAD = [[
coproc { exec "$@"; }
read -r line <&"${COPROC[0]}"
port=${line#*127.0.0.1:}
url=http://127.0.0.1:${port%% *}/big
curl --silent --fail --output /dev/null --write-out '%{size_download}' "$url"
kill $!
wait]]

local function start_pod(kube, size)
  kube:resource("v1/ServiceAccount"):wait("default", { test = next })
  local container = {
    name = "main",
    image = "localhost/busybox:1",
    command = { "sh", "-c", ("cd /tmp; truncate -s %d big; exec httpd -f -p 8080"):format(size) },
    readinessProbe = { tcpSocket = { port = 8080 }, periodSeconds = 1 },
  }
  local Pod = kube:resource "v1/Pod"
  Pod:create { metadata = { name = "source" }, spec = { containers = { container } } }
  Pod:wait("source", { condition = "Ready" })
end

return function(bench)
  local launch = dofile "spec/helpers/node/launch.lua"
  local obstacle = launch.obstacle()
  if obstacle then
    io.stderr:write("skipped exec and forward, which need a node: ", obstacle, "\n")
    return
  end
  local node <close> = launch.start()
  local size = bench.count * BYTES_PER_OBJECT
  start_pod(klua.connect { kubeconfig = node.kubeconfig, namespace = "default" }, size)

  -- kubectl now and then loses the end of a stream. Its time still counts, which favours it.
  local function forgiven(output)
    local received = tonumber(output)
    if received < size then
      io.stderr:write(("kubectl gave only %d of %d bytes\n"):format(received, size))
    end
    return received > size / 2 and size or received
  end

  local function compare(way, wrapper, script, ...)
    local function argv(program, ...)
      return { "bash", "-c", wrapper, "bash", program, "--kubeconfig", node.kubeconfig, ... }
    end
    local peers = {
      tools.fixed("klua", argv(bench.klua, "-e", script)),
      tools.fixed("kubectl", argv("kubectl", ...), forgiven),
    }
    local used = bench.runner:compare(peers, bench.rounds, size)
    local title = ("%g MB through %s"):format(size / 1e6, way)
    bench.report(title, used, "wall", "kubectl", 1)
    bench.report(title .. ": peak memory", used, "memory", nil, MEMORY_TARGET)
  end

  local exec = 'kube:exec("source", { "cat", "/tmp/big" }, { stdout = io.write })'
  compare("exec", COUNT_OUTPUT, exec, "exec", "source", "--", "cat", "/tmp/big")
  local forward = 'print(kube:forward("source", 8080).url) io.flush() klua.sleep(3600)'
  compare("a forward", DOWNLOAD, forward, "port-forward", "source", ":8080")
end
