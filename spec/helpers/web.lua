-- A Deployment and a Service `web` on the node. Each pod logs 1, 2 and 3, and serves /health.
local node = require "spec.helpers.node"

local SERVE = "seq 3; mkdir /srv; echo ok > /srv/health; exec httpd -f -p 8080 -h /srv"

---Returns the Deployment once its pods serve.
return function(kube, replicas)
  local labels, Deployment = { app = "web" }, kube:resource "deploy"
  local pod = node.pod_spec {
    command = SERVE,
    readinessProbe = { tcpSocket = { port = 8080 }, periodSeconds = 1 },
  }
  local template = { metadata = { labels = labels }, spec = pod }
  Deployment:create {
    metadata = { name = "web" },
    spec = { replicas = replicas, selector = { matchLabels = labels }, template = template },
  }
  kube:resource("svc"):create {
    metadata = { name = "web" },
    spec = { selector = labels, ports = { { name = "http", port = 80, targetPort = 8080 } } },
  }
  return Deployment:wait "web"
end
