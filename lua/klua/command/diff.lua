-- klua diff
local core = require "klua.native.core"
local deployment = require "klua.command.deployment"
local gate = require "klua.resource.gate"
local show = require "klua.show"
local show_changes = require "klua.show.changes"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"

local USAGE = [[
usage: klua diff [--name NAME] [--prune] [flags] PATH...

Shows what klua apply would change with the same flags, where that conflicts, and what others have
added. The exit status is 0 if nothing would change, 1 if something would, and 2 after an error.
]]

---@param result klua.BundleResult
---@return boolean
local function differs(result)
  return result.action ~= "unchanged" or result.conflicts ~= nil
end

---@param job klua.Deployment
---@return klua.BundleResult[]
local function show_diff(job)
  job.opts.drift = true
  local results = job.bundle:diff(job.client, job.opts)
  local notable = values.filter(results, function(result)
    return differs(result) or result.additions
  end)
  if notable[1] then
    sys.print(show_changes.each(notable, show.screen "stdout", results) .. "\n")
  else
    core.notice("no differences in " .. text.count(#results, "object"))
  end
  local contested = values.filter(results, function(result)
    return result.conflicts
  end)
  if contested[1] then
    local format = "%s would conflict; --force takes those fields over"
    core.notice(format:format(text.count(#contested, "object")))
  end
  return results
end

return {
  main = deployment.main("diff", USAGE, function(job)
    -- A plan stores nothing, and shows the changes itself.
    local results = gate.plan_of(job.client) and job.bundle:apply(job.client, job.opts)
      or show_diff(job)
    return values.filter(results, differs)[1] and 1 or 0
  end),
}
