-- klua.controller
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local private = require "klua.base.private"
local session = require "klua.controller.session"
local settings = require "klua.controller.settings"
local sources = require "klua.controller.sources"
local task = require "klua.native.task"

local M = {}

---@class klua.ControllerState
---@field settings klua.ControllerSettings
---@field session? klua.Session While it runs.
---@field schedule? klua.Schedule While it runs.
---@field stop_pending? boolean A spawned `run` may not have begun when `stop` is called.

local Controller = {}
local new, state_of = private.class("klua.Controller", Controller, function(self)
  Controller.stop(self)
end)

---@param ... any
---@return table controllers As from table.pack, with whatever is no webhook.
---@return klua.Webhook[]
local function part_webhooks(...)
  local controllers, webhooks = { n = 0 }, {}
  for i = 1, select("#", ...) do
    local given = select(i, ...)
    if i > 1 and getmetatable(given) == "klua.Webhook" then
      table.insert(webhooks, given)
    else
      controllers.n = controllers.n + 1
      controllers[controllers.n] = given
    end
  end
  return controllers, webhooks
end

---@param controllers table
---@return klua.ControllerState[]
---@return klua.ControllerSettings[]
local function ready_to_run(controllers)
  local group, all, seen = {}, {}, {}
  for i = 1, controllers.n do
    local state = state_of(controllers[i])
    if state.session or seen[state] then
      errors.invalid("the controller %s is already running", state.settings.name)
    end
    group[i], all[i], seen[state] = state, state.settings, true
  end
  settings.check_together(all)
  return group, all
end

---@param ... klua.Controller|klua.Webhook
function Controller:run(...)
  local controllers, webhooks = part_webhooks(self, ...)
  local group, all = ready_to_run(controllers)
  if not task.can_join() then
    errors.raise("Failed", "a controller cannot run inside a coroutine, a callback or a require")
  end
  local running = session.new(all)
  for i, state in ipairs(group) do
    if state.stop_pending then
      running:stop()
    end
    state.session, state.schedule, state.stop_pending = running, running.members[i].schedule, nil
  end
  local _ <close> = errors.finally(function()
    running:abandon()
    for _, state in ipairs(group) do
      state.session, state.schedule = nil, nil
    end
  end)
  -- They answer before the pod is ready and until the Lease is released, whoever holds that.
  local _ <close> = webhooks[1] and webhooks[1]:start(table.unpack(webhooks, 2))
  running:run()
end

function Controller:stop()
  local state = state_of(self)
  if state.session then
    state.session:stop()
  else
    state.stop_pending = true
  end
end

---@param ref klua.Ref
function Controller:enqueue(ref)
  local state = state_of(self)
  local key = sources.key_of_ref(state.settings, ref)
  if state.schedule then
    state.schedule:wake(key, false)
  end
end

---@param option "probes"|"metrics"
---@return string?
function Controller:url(option)
  options.check({ option = option or false }, { option = { "probes", "metrics" } })
  local running = state_of(self).session
  return running and running.servers[option] and running.servers[option].url
end

---@param opts klua.ControllerBundleOpts
---@param ... klua.Controller|klua.Webhook
---@return klua.Bundle
function Controller:bundle(opts, ...)
  local all, controllers, webhooks = {}, part_webhooks(self, ...)
  for i = 1, controllers.n do
    all[i] = state_of(controllers[i]).settings
  end
  settings.check_together(all)
  return require("klua.controller.deployment").bundle(all, webhooks, opts)
end

---@param opts klua.ControllerOpts
---@return klua.Controller
function M.controller(opts)
  return new { settings = settings.check(opts) }
end

return M
