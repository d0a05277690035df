-- klua delete
local deployment = require "klua.command.deployment"
local errors = require "klua.base.errors"

local USAGE = [[
usage: klua delete [flags] PATH... | --name NAME

Deletes the objects of manifests, or with only --name all that were recorded under it, and waits
until they have gone.
]]

---Without files, a wrong name or namespace would look like a success.
---@param job klua.Deployment
local function check_installed(job)
  local namespace, names = job.given.into[1] or job.client.namespace, {}
  for _, installed in ipairs(job.client:bundles { namespace = namespace }) do
    names[installed.name] = true
  end
  if not names[job.bundle.name] then
    local hint = errors.suggestion(job.bundle.name, names)
    hint = hint ~= "" and hint or "; 'klua bundles -A' lists them all"
    errors.raise("NotFound", "there is no bundle '%s' in %s%s", job.bundle.name, namespace, hint)
  end
end

return {
  main = deployment.main("delete", USAGE, function(job)
    if not job.given.paths[1] then
      check_installed(job)
      job.opts.prune, job.opts.allow_empty = true, true
    end
    deployment.report(job, job.bundle:delete(job.client, job.opts))
    return 0
  end),
}
