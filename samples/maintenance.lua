#!/usr/bin/env klua
-- A maintenance window: stop a Deployment that something else manages, and put it back afterwards.
--   klua samples/maintenance.lua web 600

local args = klua.args {
  "Stop a Deployment for a while, and put it back afterwards.",
  "DEPLOYMENT",
  { "SECONDS", type = "duration", help = "how long; also a time such as 10m" },
}

local Deployment = kube:resource "apps/v1/Deployment"

local function report(when)
  print(("%s: %d replicas"):format(when, Deployment:get(args.deployment).spec.replicas))
end

do
  -- The end of the block releases it, also after an error or Ctrl-C. If this process is killed,
  -- the next run takes the overlay up by its manager's name, and still restores the first value.
  local _ <close> = Deployment:overlay(
    { metadata = { name = args.deployment }, spec = { replicas = 0 } },
    { force = true, field_manager = "maintenance" }
  )
  report "during"
  klua.sleep(args.seconds)
end
report "after"
