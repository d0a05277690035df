-- klua apply
local deployment = require "klua.command.deployment"
local waiter = require "klua.resource.waiter"

local USAGE = [[
usage: klua apply [--name NAME] [--prune] [flags] PATH...

Applies manifests in the order that they need, and waits until they are healthy.
]]

return {
  main = deployment.main("apply", USAGE, function(job)
    waiter.advice = "--no-wait returns without waiting"
    deployment.report(job, job.bundle:apply(job.client, job.opts))
    return 0
  end),
}
