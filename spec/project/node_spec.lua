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
