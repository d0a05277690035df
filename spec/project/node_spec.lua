local helpers = require "spec.helpers"
local node = require "spec.helpers.node"

node.describe("the specs' node", function()
  node.it("runs an imported image, whose pod reaches the API server", function()
    local kube = node.client()
    local folder = helpers.temp_dir()
    local pid = helpers.read_file(node.cluster().kubeconfig:match "(.*)/" .. "/pid"):match "%d+"
    local retag = 'tar -xf "$1" && sed -i s/busybox:1/copy:1/ manifest.json && tar -cf copy.tar *.*'
    local busybox = ("/proc/%s/root/run/parts/busybox.tar"):format(pid)
    helpers.output({ "sh", "-c", retag, "sh", busybox }, { cwd = folder })
    node.import_image(folder .. "/copy.tar")

    local pod = node.pod(kube, { image = "localhost/copy:1" })
    local ask = "echo GET / HTTP/1.0 | nc $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT"
    local answer =
      node.kubectl { "exec", "-n", kube.namespace, pod.metadata.name, "--", "sh", "-c", ask }
    assert.matches("HTTP request to an HTTPS server", answer)
  end)
end)

describe("a spec that needs the node, where none can run", function()
  local function run(is_required)
    local spec = 'require("spec.helpers.node").it("a", require("spec.helpers.node").cluster)'
    local refusal = "#!/bin/sh\necho not permitted >&2; exit 1\n"
    local bin = helpers.temp_dir { unshare = refusal, id = "#!/bin/sh\necho 0\n" }
    return helpers.lua({ "scripts/busted.lua", helpers.temp_file(spec, "a_spec.lua") }, {
      env = {
        PATH = bin .. ":" .. os.getenv "PATH",
        JOBS = "1",
        KLUA_REQUIRE_NODE = is_required and "1",
        KLUA_SPEC_NODE = false,
        KLUA_SPEC_WORKER = false,
        LUA_INIT_5_4 = "",
      },
    })
  end

  it("is skipped with the reason, unless the node is required", function()
    for is_required, total in pairs { [false] = "0 failed, 1 skipped", [true] = "1 failed" } do
      local printed = run(is_required).stdout
      assert.matches("namespaces are not allowed: not permitted", printed)
      assert.matches(total, printed)
    end
  end)
end)
