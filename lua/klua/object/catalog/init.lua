-- klua.catalog
local names = require "klua.object.catalog.names"

local entries = names.entries
local workloads = { entries.DEPLOYMENT, entries.DAEMON_SET, entries.STATEFUL_SET, entries.CRON_JOB }

return setmetatable({}, {
  __index = function(_, name)
    if name == "workloads" then
      return workloads
    end
    return type(name) == "string" and names.get(name) or nil
  end,
  __newindex = function(_, name, given)
    names.set(name, given)
  end,
  __pairs = function()
    return next, entries
  end,
})
