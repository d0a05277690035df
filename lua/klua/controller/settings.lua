-- Checks the options of klua.controller. It sends nothing, unless the type is given by name.
local errors = require "klua.base.errors"
local global = require "klua.client.global"
local options = require "klua.base.options"
local takeover = require "klua.controller.takeover"
local values = require "klua.base.values"

local settings = {}

settings.DEFAULT_GRACE = 3

local DEFAULT_WORKERS, DEFAULT_WARN_AFTER = 4, 30

local SELECTION = {
  namespace = "string|table",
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
  client = "userdata",
  field_manager = "name",
  on_error = "function",
  prune = "boolean",
  timeout = "seconds",
  warn_after = "seconds",
  shutdown_grace = "seconds",
  probes = "string|number",
  metrics = "string|number",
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

---A type whose changes matter.
---@class klua.SourceSettings
---@field resource klua.ResourceName
---@field selection table Options for its cache, but for the namespace.
---@field namespaces? string[] Nil for all, or for the client's.
---@field is_at_home? boolean It is followed in the namespace of the controller's client.
---@field map? function Nil for an owned type, and for the controller's own.

---@class klua.ControllerSettings: klua.SourceSettings
---@field resource klua.Resource
---@field name string
---@field field_manager string
---@field reconcile klua.Reconcile
---@field on_error? klua.OnError
---@field workers integer
---@field prune? boolean
---@field timeout? number
---@field warn_after number
---@field shutdown_grace number
---@field probes? string|integer
---@field metrics? string|integer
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
  selection.namespace = nil
  return selection
end

---@param given any
---@return string[]?
local function namespaces_of(given)
  local list = type(given) == "string" and { given } or given
  if not list then
    return nil
  elseif not values.is_sequence(list) or #list == 0 then
    errors.invalid "option 'namespace' must be a name, or an array of at least one"
  end
  for _, namespace in ipairs(list) do
    options.check({ namespace = namespace }, { namespace = "name" })
  end
  return values.distinct(list)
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
    local source = {
      resource = checked.resource,
      selection = selection_of(checked),
      namespaces = namespaces_of(checked.namespace),
      map = checked.map,
    }
    if checked.namespace == nil and checked.all_namespaces == nil then
      source.selection.all_namespaces = own.selection.all_namespaces or not own.resource.namespaced
      if not source.selection.all_namespaces then
        source.namespaces, source.is_at_home = own.namespaces, not own.namespaces
      end
    end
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
  if not checked.reconcile then
    errors.invalid "a controller needs the option 'reconcile', a function"
  elseif checked.prune and not values.dig(checked.owns, 1) then
    errors.invalid "option 'prune' needs the children's types in 'owns'"
  end
  for _, option in ipairs { "probes", "metrics" } do
    if checked[option] then
      require("klua.controller.endpoints").split(checked[option], option)
    end
  end
  if not checked.resource then
    errors.invalid "a controller needs the option 'resource', the type to reconcile"
  end
  local R = global.resource(checked.resource, checked.client)
  local clients_manager = R.client.field_manager
  local name = checked.name or R.kind:lower() .. "-controller"
  ---@type klua.ControllerSettings
  local own = {
    resource = R,
    selection = selection_of(checked),
    namespaces = namespaces_of(checked.namespace),
    name = name,
    field_manager = checked.field_manager
      or (clients_manager ~= takeover.FORMER_MANAGER and clients_manager or name),
    on_error = checked.on_error,
    prune = checked.prune,
    timeout = checked.timeout,
    warn_after = checked.warn_after or DEFAULT_WARN_AFTER,
    shutdown_grace = checked.shutdown_grace or settings.DEFAULT_GRACE,
    probes = checked.probes,
    metrics = checked.metrics,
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

---@param all klua.ControllerSettings[] Of controllers that run in one process.
function settings.check_together(all)
  local is_taken = {}
  for i, own in ipairs(all) do
    local shared = own.election and "leader_election"
      or own.probes and "probes"
      or own.metrics and "metrics"
    if i > 1 and shared then
      errors.invalid("controllers that run together share the first one's %s", shared)
    elseif is_taken[own.name] and all[1].metrics then
      errors.invalid("the metrics of two controllers would have the name %s; set 'name'", own.name)
    end
    for _, other in ipairs { table.unpack(all, 1, i - 1) } do
      local is_twin = other.field_manager == own.field_manager
        and other.resource.kind == own.resource.kind
      if is_twin and (own.prune or other.prune) then
        errors.invalid(
          "two controllers write as %s, so one would prune the other's children",
          own.field_manager
        )
      end
    end
    is_taken[own.name] = true
  end
end

return settings
