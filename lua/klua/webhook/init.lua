-- klua.webhook
local errors = require "klua.base.errors"
local manifests = require "klua.webhook.manifests"
local options = require "klua.base.options"
local private = require "klua.base.private"
local session = require "klua.webhook.session"
local settings = require "klua.webhook.settings"
local sites = require "klua.webhook.site"
local task = require "klua.native.task"
local values = require "klua.base.values"

local M = {}

local NEEDS = { selector = "table", namespace = "name" }

---@class klua.WebhookState
---@field own klua.WebhookSettings
---@field session? klua.WebhookSession Its latest.

---The latest session that registered each configuration for the length of the script.
---@type table<string, klua.WebhookSession?>
local temporary = setmetatable({}, { __mode = "v" })

local Webhook = {}
local new, state_of

local function describe(self)
  local state = state_of(self)
  local is_running = state.session and not state.session.is_over and self.port
  local where = is_running and ("on port %d"):format(self.port) or "not running"
  return ("webhook for %s, %s"):format(state.own.resource, where)
end

new, state_of = private.class("klua.Webhook", Webhook, function(self)
  Webhook.close(self)
end, describe)

---@param ... any
---@return klua.WebhookSettings[]
local function settings_of(...)
  local all = {}
  for i = 1, select("#", ...) do
    all[i] = state_of((select(i, ...))).own
  end
  if #values.distinct(all) < #all then
    errors.invalid "the same webhook is given twice"
  end
  return all
end

---@param running klua.WebhookSession
local function reserve_name(running)
  local site = running.site
  local key = site.client.server .. " " .. site.configuration
  if temporary[key] and not temporary[key].is_over then
    local format = "a webhook named %s is running; start both as a:start(b), or give one a 'name'"
    errors.invalid(format, site.name)
  end
  temporary[key] = running
end

---@param ... klua.Webhook
---@return klua.Webhook
function Webhook:start(...)
  local site, group = sites.of(settings_of(self, ...)), { self, ... }
  for _, member in ipairs(group) do
    local latest = state_of(member).session
    if latest and not latest.is_over then
      errors.invalid("the webhook %s is already running", latest.site.name)
    end
  end
  if not task.can_join() then
    errors.raise("Failed", "a webhook cannot start inside a coroutine, a callback or a require")
  end
  local running = session.new(site)
  if site.registers and not site.is_kept then
    reserve_name(running)
  end
  for _, member in ipairs(group) do
    state_of(member).session = running
  end
  errors.on_error(function()
    running:close()
  end, running.start, running)
  for _, member in ipairs(group) do
    member.port = running.server and running.server.port
  end
  return self
end

---@param ... klua.Webhook
function Webhook:run(...)
  local _ <close> = Webhook.start(self, ...)
  local running = state_of(self).session
  errors.catch(errors.is_interrupt, running.wait, running)
end

function Webhook:close()
  local running = state_of(self).session
  if running then
    running:close()
  end
end

---@param opts klua.WebhookNeedsOpts
---@param ... klua.Webhook
---@return klua.WebhookNeeds
function Webhook:needs(opts, ...)
  local all, checked = settings_of(self, ...), options.check(opts, NEEDS)
  if not next(checked.selector or {}) then
    errors.invalid "webhook:needs needs the option 'selector', the labels of the pods that run it"
  end
  local site = sites.of(all, checked.namespace or all[1].resource.client.namespace)
  local is_reachable = site.host == "0.0.0.0" or site.host == "::"
  if not site.is_kept or site.port == 0 or not is_reachable then
    errors.invalid "in a pod, a webhook needs 'keep', and an 'address' such as \":9443\""
  end
  return manifests.needs(site, checked.selector)
end

---@param opts klua.WebhookOpts
---@return klua.Webhook
function M.webhook(opts)
  return new { own = settings.check(opts) }
end

return M
