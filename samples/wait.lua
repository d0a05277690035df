#!/usr/bin/env klua
-- Change something, then wait until the cluster has acted: restart a Deployment.
--   klua samples/wait.lua web

local args = klua.args {
  "Restart a Deployment, and wait for its new pods.",
  "DEPLOYMENT",
  timeout = { "TIME", type = "duration", default = "10m", help = "how long to wait" },
}
local name = args.deployment

local Deployment = kube:resource "apps/v1/Deployment"
local annotations = { ["kubectl.kubernetes.io/restartedAt"] = klua.time.format(klua.time.now()) }
Deployment:patch(name, { spec = { template = { metadata = { annotations = annotations } } } })

-- Returns once the new pods are available; raises at once if the rollout fails.
print(klua.health.of(Deployment:wait(name, { timeout = args.timeout })))
