#!/usr/bin/env klua
-- A maintenance window: stop a Deployment that something else manages, and put it back afterwards.
--   klua samples/maintenance.lua web 600

local name, seconds = arg[1], tonumber(arg[2] or "")
if not seconds then
  io.stderr:write "usage: maintenance.lua DEPLOYMENT SECONDS\n"
  os.exit(2)
end

local Deployment = kube:resource "apps/v1/Deployment"

local function report(when)
  print(("%s: %d replicas"):format(when, Deployment:get(name).spec.replicas))
end

do
  -- The end of the block releases it, also after an error or Ctrl-C. If this process is killed,
  -- the next run takes the overlay up by its manager's name, and still restores the first value.
  local _ <close> = Deployment:overlay(
    { metadata = { name = name }, spec = { replicas = 0 } },
    { force = true, field_manager = "maintenance" }
  )
  report "during"
  klua.sleep(seconds)
end
report "after"
