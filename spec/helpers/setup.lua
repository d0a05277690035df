-- Runs once, before any spec: isolates the run from the user's set-up and installs the hooks.
local busted = require "busted"
local paths = require "spec.helpers.paths"
local uv = require "luv"

package.cpath = paths.build .. "/?.so;" .. package.cpath

-- Loaded here, as busted forgets what a spec file loads once that file ends.
require "spec.helpers.node"
local helpers = require "spec.helpers"
local klua = require "klua"
local scope = require "spec.helpers.scope"
local worker = require "spec.helpers.worker"

local SETTLE_TIME = 3

---The cluster's programs may be in the user's cache, which is about to be hidden.
local function keep_programs_on_path()
  local programs = helpers.private "klua.local.programs"
  for _, name in ipairs { "kubectl", "kube-controller-manager", "kube-apiserver", "etcd" } do
    local path = programs.find(name)
    if path and path ~= programs.on_path(name) then
      uv.os_setenv("PATH", path:match "(.*)/" .. ":" .. os.getenv "PATH")
    end
  end
end

local function isolate()
  local patterns = { "^KUBE", "^XDG_", "_PROXY$", "^POD_NAMESPACE$", "^NO_COLOR$", "^LUA_INIT" }
  for name in pairs(uv.os_environ()) do
    for _, pattern in ipairs(patterns) do
      if name:upper():find(pattern) then
        uv.os_unsetenv(name)
      end
    end
  end
  -- A spec that runs make is not a part of the make that runs the specs.
  uv.os_unsetenv "MAKEFLAGS"
  uv.os_unsetenv "MAKELEVEL"
  -- The sanitizer's runtime is for processes that load klua.so, not for etcd or kubectl.
  uv.os_unsetenv "LD_PRELOAD"
  uv.os_setenv("HOME", helpers.temp_dir())
end

local spec_name
local left_transfers, left_tasks = 0, 0

---What one spec leaves behind is not held against the next.
local function assert_nothing_pending()
  local core = helpers.private "klua.native.core"
  local deadline = core.now() + SETTLE_TIME
  local transfers, tasks
  while true do
    collectgarbage()
    transfers, tasks = core.pending()
    if (transfers <= left_transfers and tasks <= left_tasks) or core.now() > deadline then
      break
    end
    klua.sleep(0.01)
  end
  local new_transfers, new_tasks = transfers - left_transfers, tasks - left_tasks
  left_transfers, left_tasks = transfers, tasks
  if new_transfers > 0 or new_tasks > 0 then
    error(("%q left %d transfers and %d tasks"):format(spec_name, new_transfers, new_tasks), 0)
  end
end

---@param action function
local function listener(action)
  return function(...)
    action(...)
    return nil, true
  end
end

local function leave_if_dismissed()
  if worker.is_dismissed() then
    scope.leave_all()
    os.exit(false)
  end
end

keep_programs_on_path()
isolate()

busted.subscribe(
  { "file", "start" },
  listener(function(file)
    if not worker.take(file.name) then
      -- busted holds a file as a callable table.
      setmetatable(file.run, { __call = function() end })
    end
  end)
)
for _, block in ipairs { "file", "describe", "test" } do
  busted.subscribe({ block, "start" }, listener(leave_if_dismissed))
end
busted.subscribe(
  { "test", "start" },
  listener(function(spec)
    spec_name = spec.name
  end)
)
busted.before_each(scope.enter)
busted.after_each(function()
  scope.leave()
  assert_nothing_pending()
end)
for _, block in ipairs { "file", "describe" } do
  busted.subscribe({ block, "start" }, listener(scope.enter))
  busted.subscribe({ block, "end" }, listener(scope.leave))
end
busted.subscribe({ "exit" }, listener(scope.leave_all))
