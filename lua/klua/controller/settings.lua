-- Checks the options of klua.controller. It sends nothing.
local errors = require "klua.base.errors"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local values = require "klua.base.values"

local settings = {}

local DEFAULT_WORKERS = 4

local SELECTION = {
  namespace = "name",
  all_namespaces = "boolean",
  labels = "string|table",
  fields = "string|table",
  where = "function",
}
local CONTROLLER = options.merge(SELECTION, {
  resource = "userdata|string|table",
  reconcile = "function",
  name = "name",
  owns = "table",
  watches = "table",
  workers = "count",
  finalizer = "table|string",
  leader_election = "boolean|string|table",
})
local OWNED = options.merge(SELECTION, {
  resource = "userdata|string|table",
  metadata_only = "boolean",
})
local WATCHED = options.merge(OWNED, { map = "function" })
local FINALIZER = { name = "name", cleanup = "function" }
local ELECTION = {
  name = "name",
  namespace = "name",
  identity = "name",
  lease_duration = "count",
  renew_deadline = "seconds",
  retry_period = "seconds",
}

---Another type whose changes matter.
---@class klua.SourceSettings
---@field resource klua.ResourceName
---@field selection table Options for its cache.
---@field map? function Nil for an owned type.

---@class klua.ControllerSettings
---@field resource klua.Resource
---@field selection table Options for its cache.
---@field name string
---@field reconcile klua.Reconcile
---@field workers integer
---@field sources klua.SourceSettings[]
---@field finalizer? klua.FinalizerOpts
---@field election? klua.LeaderElectionOpts With every default filled in.

---@param checked table
---@return table
local function selection_of(checked)
  local selection = { metadata_only = checked.metadata_only }
  for name in pairs(SELECTION) do
    selection[name] = checked[name]
  end
  return selection
end

---Unless told otherwise, another type is followed wherever the controller's own objects can be.
---@param own klua.ControllerSettings
---@param option "owns"|"watches"
---@param list any[]
local function add_sources(own, option, list)
  if not values.is_sequence(list) then
    errors.invalid("option '%s' must be an array; put { } around its one entry", option)
  end
  for i, given in ipairs(list) do
    local is_bare = type(given) ~= "table" or given.kind or given.plural
    local known = option == "owns" and OWNED or WATCHED
    local checked = options.check(is_bare and { resource = given } or given, known)
    if not checked.resource then
      errors.invalid("%s[%d] needs a resource", option, i)
    elseif option == "watches" and not checked.map then
      errors.invalid("watches[%d] must be { resource = ..., map = function(obj) ... end }", i)
    end
    local selection = selection_of(checked)
    if selection.namespace == nil and selection.all_namespaces == nil then
      selection.all_namespaces = own.selection.all_namespaces or not own.resource.namespaced
      if not selection.all_namespaces then
        selection.namespace = own.selection.namespace or own.resource.client.namespace
      end
    end
    local source = { resource = checked.resource, selection = selection, map = checked.map }
    table.insert(own.sources, source)
  end
end

---@param given table|string
---@return klua.FinalizerOpts
local function finalizer_of(given)
  local checked = type(given) == "table" and options.check(given, FINALIZER) or {}
  if not (checked.name and checked.cleanup) then
    errors.invalid "option 'finalizer' must be { name = ..., cleanup = function(obj, ctx) ... end }"
  elseif not checked.name:find "^[^/]+/[^/]+$" then
    errors.invalid("a finalizer's name is like 'example.com/cleanup', got '%s'", checked.name)
  end
  return checked
end

---@param given true|string|table
---@param name string
---@return klua.LeaderElectionOpts
local function election_of(given, name)
  local opts = type(given) == "string" and { name = given } or given ~= true and given or nil
  local election =
    options.merge({ name = name, lease_duration = 15 }, options.check(opts, ELECTION))
  election.renew_deadline = election.renew_deadline or election.lease_duration * 2 / 3
  election.retry_period = election.retry_period or election.renew_deadline / 5
  if election.lease_duration <= election.renew_deadline then
    errors.invalid "leader_election: lease_duration must be above renew_deadline"
  elseif election.renew_deadline <= 1.2 * election.retry_period then
    errors.invalid "leader_election: renew_deadline must be above 1.2 times retry_period"
  end
  return election
end

---@param opts any
---@return klua.ControllerSettings
function settings.check(opts)
  local checked = options.check(opts, CONTROLLER)
  local R = checked.resource
  if not native_resource.is(R) then
    errors.invalid "option 'resource' must be a Resource, as kube:resource returns"
  elseif not checked.reconcile then
    errors.invalid "a controller needs the option 'reconcile', a function"
  end
  local name = checked.name or R.kind:lower() .. "-controller"
  ---@type klua.ControllerSettings
  local own = {
    resource = R,
    selection = selection_of(checked),
    name = name,
    reconcile = checked.reconcile,
    workers = checked.workers or DEFAULT_WORKERS,
    sources = {},
    finalizer = checked.finalizer and finalizer_of(checked.finalizer),
    election = checked.leader_election and election_of(checked.leader_election, name) or nil,
  }
  add_sources(own, "owns", checked.owns or {})
  add_sources(own, "watches", checked.watches or {})
  return own
end

return settings
