-- Tells when the API server has taken up a configuration, of which it gives no sign. Each gets one
-- more hook, which matches only the dry run of one Namespace.
local admission = require "klua.webhook.admission"
local crypto = require "klua.base.crypto"
local errors = require "klua.base.errors"
local manifests = require "klua.webhook.manifests"
local settling = require "klua.resource.settling"
local sites = require "klua.webhook.site"
local task = require "klua.native.task"
local values = require "klua.base.values"

local probe = {}

local LABEL = "klua/webhook-probe"

---@class klua.Probe
---@field routes table<string, klua.ServeHandler>
---@field entries table<string, table?> By verb, once `describe` has been called.
---@field private _hooks klua.Hook[]
---@field private _labels table<string, string>
---@field private _called table<string, true>
local Probe = {}
Probe.__index = Probe

---@param site klua.Site With its URL.
function Probe:describe(site)
  for _, hook in ipairs(self._hooks) do
    self.entries[hook.verb] = manifests.entry(site, hook)
  end
end

---Waits until the server calls all of its hooks, or none.
---@param client klua.Client
---@param is_wanted boolean
---@param deadline number
---@return boolean
function Probe:await(client, is_wanted, deadline)
  local namespace = { metadata = { generateName = "klua-probe-", labels = self._labels } }
  local Namespace = client:resource "v1/Namespace"
  return settling.retry(deadline, function()
    self._called = {}
    local _, err =
      errors.catch(errors.any, Namespace.create, Namespace, namespace, { dry_run = true })
    local failure = err and err.message:match 'failed calling webhook "%a+%.probe%.klua": (.*)'
    if failure and is_wanted then
      local advice = "give an 'address' that it can reach, and its 'url'"
      errors.raise("Unreachable", "the API server cannot call the webhook: %s; %s", failure, advice)
    elseif err and not failure then
      -- Someone else refuses the probe, so only time can tell.
      task.sleep(settling.TAKE_UP)
      return true
    end
    return not failure and #values.sorted_keys(self._called) == (is_wanted and #self._hooks or 0)
  end)
end

---@param site klua.Site
---@return klua.Probe
function probe.new(site)
  local labels = { [LABEL] = crypto.random(16) }
  local self = { routes = {}, entries = {}, _hooks = {}, _labels = labels, _called = {} }
  local verbs = { sites.hooks(site, "mutate")[1] and "mutate" }
  if not verbs[1] or sites.hooks(site, "validate")[1] then
    table.insert(verbs, "validate")
  end
  for i, verb in ipairs(verbs) do
    local own = {
      resource = site.client:resource "v1/Namespace",
      operations = { "CREATE" },
      subresources = {},
      labels = { matchLabels = labels },
      failure_policy = "Fail",
      timeout = 8,
      [verb] = function()
        self._called[verb] = true
      end,
    }
    self._hooks[i] = { verb = verb, name = verb .. ".probe.klua", own = own }
    self.routes["POST /" .. self._hooks[i].name] = admission.handler(self._hooks[i])
  end
  return setmetatable(self, Probe)
end

return probe
