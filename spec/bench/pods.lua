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
  kube:resource("v1/ServiceAccount"):wait("default", { exists = true })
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

  local function compare(way, wrapper, script, ...)
    local function peer(name, program, ...)
      return tools.fixed(
        name,
        { "bash", "-c", wrapper, "bash", program, "--kubeconfig", node.kubeconfig, ... }
      )
    end
    local peers = { peer("klua", bench.klua, "-e", script), peer("kubectl", "kubectl", ...) }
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
