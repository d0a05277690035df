-- Fits a bundle's objects to one cluster. Reads, and writes nothing.
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local map = require("klua.base.map").map
local members = require "klua.bundle.members"
local secrets = require "klua.object.secrets"
local sources = require "klua.bundle.sources"
local options = require "klua.base.options"
local values = require "klua.base.values"

local plan = {}

-- From this many objects of one type and namespace, one list is cheaper than a read of each,
local FEWEST_TO_LIST = 8
-- unless it is longer than this many times their number.
local LONGEST_LIST = 4

---One object's part in a run.
---@class klua.BundleStep
---@field object table What is sent, in its final namespace; or what is pruned.
---@field name string For reports.
---@field origin? string
---@field member? klua.BundleMember None for an object that is pruned.
---@field resource? klua.Resource None while its CRD is not served.
---@field crd? klua.BundleStep The CRD of its kind, if the bundle has it.
---@field home? klua.BundleStep Its Namespace, if the bundle has it.
---@field needs klua.BundleStep[] Those two, and `depends_on`.
---@field live? klua.Object|false From before the run, with managedFields; nil until it is read.
---@field is_no_member? true A Namespace that is only created, and neither labelled nor recorded.
---@field applied_at? number
---@field result? klua.BundleResult
---@field error? klua.Error

---The type of `obj`. Steps of one type share it. With `optional`, nil if the server has none such.
---@param run klua.BundleRun
---@param obj table
---@param optional? boolean
---@return klua.Resource?
function plan.type_of(run, obj, optional)
  local name = obj.apiVersion .. "/" .. obj.kind
  if run.types[name] == nil and optional then
    run.types[name] = discovery.find(run.client, obj, run.deadline) or false
  elseif not run.types[name] and not optional then
    run.types[name] = discovery.resolve(run.client, obj, run.deadline)
  end
  local R = run.types[name] or nil
  if R and R.kind ~= obj.kind then
    errors.raise("UnknownResource", "there is no kind '%s'; did you mean '%s'?", obj.kind, R.kind)
  end
  return R
end

---@param run klua.BundleRun
---@param member klua.BundleMember
---@return klua.BundleStep
local function step_of(run, member)
  local obj = values.shallow_copy(member.object)
  obj.metadata = values.shallow_copy(obj.metadata)
  secrets.fold_string_data(obj)
  local R, namespaced
  if not member.crd then
    R = sources.at(member.origin, plan.type_of, run, obj)
    namespaced = R.namespaced
  elseif kinds.serves(member.crd.object, obj) then
    namespaced = not kinds.is_cluster_wide(obj, member.crd.object)
  else
    local format = "%s: the CRD at %s does not serve %s"
    errors.raise("UnknownResource", format, member.origin, member.crd.origin, obj.apiVersion)
  end
  obj.metadata.namespace = namespaced and (obj.metadata.namespace or run.namespace) or nil
  -- A chart is told its namespace, and puts objects elsewhere on purpose.
  local is_strict = run.bundle.strict_namespace and not member.is_of_chart
  if is_strict and namespaced and obj.metadata.namespace ~= run.namespace then
    local format = "%s: %s is not in the namespace '%s' that was given; %s moves it there"
    local remedy = options.spell("into", run.namespace)
    errors.invalid(format, member.origin, run:name_of(obj), run.namespace, remedy)
  end
  return {
    object = obj,
    name = run:name_of(obj),
    origin = member.origin,
    member = member,
    resource = R,
    needs = {},
  }
end

---The option `create_namespace`: a step for each that the objects or the record need.
---@param run klua.BundleRun
---@param steps klua.BundleStep[] Is added to.
---@param by_identity table<string, klua.BundleStep> Likewise.
local function add_missing_namespaces(run, steps, by_identity)
  local needed = run.bundle.name and { [run.namespace] = true } or {}
  for _, step in ipairs(steps) do
    if step.object.metadata.namespace then
      needed[step.object.metadata.namespace] = true
    end
  end
  for _, name in ipairs(values.sorted_keys(needed)) do
    local obj = { apiVersion = "v1", kind = "Namespace", metadata = { name = name } }
    if not by_identity[identity.of(obj)] then
      local origin = options.spell "create_namespace"
      local step = step_of(run, { object = obj, origin = origin, opts = {}, depends_on = {} })
      -- Who may not read a namespace could not create it either.
      local live, refusal = errors.catch("Forbidden", plan.live, run, step)
      if not (live or refusal) then
        step.is_no_member, by_identity[identity.of(obj)] = true, step
        table.insert(steps, step)
      end
    end
  end
end

---The bundle's objects, in the order of an apply. Raises for what would fail later for sure.
---@param run klua.BundleRun
---@return klua.BundleStep[][] waves
function plan.make(run)
  local steps, by_member, by_identity = {}, {}, {}
  for position, member in ipairs(run.bundle.members) do
    local step = step_of(run, member)
    local id = identity.of(step.object)
    by_identity[id] = by_identity[id] or step
    steps[position], by_member[member] = step, by_identity[id]
  end
  -- With the namespaces known, two more may turn out to be one.
  steps = members.distinct(steps)
  if run.opts.create_namespace and run.verb ~= "delete" then
    add_missing_namespaces(run, steps, by_identity)
  end
  for _, step in ipairs(steps) do
    local namespace = step.object.metadata.namespace
    step.crd = by_member[step.member.crd]
    step.home = namespace and by_identity[identity.NAMESPACE .. "//" .. namespace]
    step.needs[#step.needs + 1] = step.crd
    step.needs[#step.needs + 1] = step.home
    for _, member in ipairs(step.member.depends_on) do
      step.needs[#step.needs + 1] = by_member[member]
    end
  end
  local waves = members.waves(steps)
  run.by_member = by_member
  run:add(waves)
  return waves
end

---@param run klua.BundleRun
---@param group klua.BundleStep[] Of one type and namespace.
local function read_group(run, group)
  local limit, listed = #group * LONGEST_LIST, {}
  local namespace = group[1].object.metadata.namespace
  local opts = run:options { namespace = namespace, limit = limit, managed_fields = true }
  local list = group[1].resource:list(opts)
  for _, obj in ipairs(list) do
    listed[obj.metadata.name] = obj
  end
  for _, step in ipairs(group) do
    local obj = listed[step.object.metadata.name]
    if obj or #list < limit then
      step.live = obj or false
    end
  end
end

---Fills in `live` where a list is the quicker way. If that fails, `plan.live` meets the cause.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function plan.read_ahead(run, steps)
  local groups = values.groups(steps, function(step)
    return ("%s %s"):format(step.resource, step.object.metadata.namespace)
  end)
  map(groups, function(group)
    if group[1].resource and #group >= FEWEST_TO_LIST then
      run:try(read_group, group)
    end
  end)
end

---What the cluster has of the step's object.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@return klua.Object?
function plan.live(run, step)
  if step.live == nil then
    local opts = run:options { managed_fields = true }
    step.live = step.resource and step.resource:find(step.object, opts) or false
  end
  return step.live or nil
end

---Looks for the types that the bundle defines, which the server may have already.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function plan.find_own_types(run, steps)
  for _, step in ipairs(steps) do
    step.resource = step.resource or plan.type_of(run, step.object, true)
  end
end

---The first of the steps whose object exists, and was not applied by this bundle.
---@param run klua.BundleRun
---@param set klua.ApplySet
---@param steps klua.BundleStep[]
---@return klua.BundleStep?
local function first_foreign(run, set, steps)
  plan.find_own_types(run, steps)
  plan.read_ahead(run, steps)
  run:each(steps, plan.live)
  run:check()
  return values.filter(steps, function(step)
    return step.live and (set:is_of_another(step.live) or not set:has_labelled(step.live))
  end)[1]
end

---A `namespace` that holds no object may have been meant to move them, and they would overwrite
---their originals instead. A record that is there already shows that it was not.
---@param run klua.BundleRun Whose record has been opened.
function plan.check_namespace(run)
  local given, set = run.bundle.namespace, run.set
  local namespaced = values.filter(run.steps, function(step)
    return step.object.metadata.namespace
  end)
  if not given or run.bundle.strict_namespace or #namespaced == 0 or (set and set.parent) then
    return
  end
  for _, step in ipairs(namespaced) do
    if step.object.metadata.namespace == given then
      return
    end
  end
  if not set then
    local format = "%s: namespace = %q has no effect, since every object names its own, as %s does;"
      .. " into = %q moves them"
    return errors.invalid(format, namespaced[1].origin, given, namespaced[1].name, given)
  end
  local only_record =
    "namespace = %q places only the record, since every object names its own; into = %q moves them"
  local advice, foreign = only_record:format(given, given), first_foreign(run, set, namespaced)
  if foreign then
    local format = "%s: %s exists, and %s. If the record alone belongs there, "
      .. "give that namespace to the client instead"
    errors.invalid(format, foreign.origin, foreign.name, advice)
  elseif run.verb ~= "delete" then
    core.warn(advice)
  end
end

return plan
