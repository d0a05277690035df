-- Gives a Database a password, pods and a Service. Busybox's web server stands in for the engine.
local klua = require "klua"

local PORT = 5432

local function pod_of(db, secret)
  local password = { secretKeyRef = { name = secret.metadata.name, key = "password" } }
  return {
    automountServiceAccountToken = false,
    terminationGracePeriodSeconds = 1, -- the stand-in ignores SIGTERM
    securityContext = {
      runAsNonRoot = true,
      runAsUser = 65532,
      seccompProfile = { type = "RuntimeDefault" },
    },
    containers = {
      {
        name = "database",
        image = db.spec.image,
        command = { "busybox", "httpd", "-f", "-p", tostring(PORT), "-h", "/tmp" },
        env = {
          -- The kubelet would expand $(NAME).
          { name = "DATABASE_USER", value = (db.spec.user:gsub("%$", "$$")) },
          { name = "DATABASE_PASSWORD", valueFrom = password },
        },
        readinessProbe = { tcpSocket = { port = PORT }, periodSeconds = 2 },
        securityContext = { allowPrivilegeEscalation = false, capabilities = { drop = { "ALL" } } },
      },
    },
  }
end

return function(db, ctx)
  local name = db.metadata.name
  local labels = { ["samples.example.com/database"] = name }
  local secret = ctx:ensure {
    apiVersion = "v1",
    kind = "Secret",
    metadata = { name = name .. "-login" },
    stringData = { password = klua.random(32) },
  }
  ctx:apply {
    apiVersion = "v1",
    kind = "Service",
    metadata = { name = name },
    spec = { clusterIP = "None", selector = labels, ports = { { port = PORT } } },
  }
  local set = ctx:apply {
    apiVersion = "apps/v1",
    kind = "StatefulSet",
    metadata = { name = name },
    spec = {
      replicas = db.spec.replicas,
      serviceName = name,
      selector = { matchLabels = labels },
      template = { metadata = { labels = labels }, spec = pod_of(db, secret) },
    },
  }
  local health, message = klua.health.of(set)
  ctx:set_status {
    secret = secret.metadata.name,
    conditions = {
      { type = "Ready", status = health == "Healthy", reason = health, message = message },
    },
  }
end
