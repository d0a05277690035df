-- Fits a bundle's objects to one cluster. Reads, and writes nothing.
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local kinds = require "klua.bundle.kinds"
local map = require("klua.base.map").map
local members = require "klua.bundle.members"
local secrets = require "klua.object.secrets"
local sources = require "klua.bundle.sources"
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
---@field live? klua.Object|false What was there before the run; nil until that is known.
---@field applied_at? number
---@field result? klua.BundleResult
---@field error? klua.Error

---The type, or nil if the server has none such.
---@param run klua.BundleRun
---@param name any
---@return klua.Resource?
function plan.find_type(run, name)
  local ok, result = pcall(discovery.resolve, run.client, name, run.deadline)
  if not ok and errors.reason(result) ~= "UnknownResource" then
    error(result, 0)
  end
  return ok and result or nil
end

---The type of `obj`. Steps of one type share it. With `optional`, nil if the server has none such.
---@param run klua.BundleRun
---@param obj table
---@param optional? boolean
---@return klua.Resource?
function plan.type_of(run, obj, optional)
  local name = obj.apiVersion .. "/" .. obj.kind
  if run.types[name] == nil and optional then
    run.types[name] = plan.find_type(run, obj) or false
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
  if secrets.is_secret(obj) then
    obj.data = obj.data and values.shallow_copy(obj.data)
    secrets.fold_string_data(obj)
  end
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
  return {
    object = obj,
    name = run:name_of(obj),
    origin = member.origin,
    member = member,
    resource = R,
    needs = {},
  }
end

---The bundle's objects, in the order of an apply. Raises for what would fail later for sure.
---@param run klua.BundleRun
---@return klua.BundleStep[][] waves
function plan.make(run)
  local steps, by_member, by_identity = {}, {}, {}
  for position, member in ipairs(run.bundle.members) do
    local step = step_of(run, member)
    local identity = kinds.identity(step.object)
    by_identity[identity] = by_identity[identity] or step
    steps[position], by_member[member] = step, by_identity[identity]
  end
  -- With the namespaces known, two more may turn out to be one.
  steps = members.distinct(steps)
  for _, step in ipairs(steps) do
    local namespace = step.object.metadata.namespace
    step.crd = by_member[step.member.crd]
    step.home = namespace and by_identity[kinds.NAMESPACE .. "//" .. namespace]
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

---Steps of one type and namespace, which one list or watch can serve.
---@class klua.BundleGroup
---@field resource klua.Resource
---@field namespace? string
---@field by_name table<string, klua.BundleStep>
---@field size integer

---@param steps klua.BundleStep[]
---@return klua.BundleGroup[]
function plan.groups(steps)
  local groups, by_key = {}, {}
  for _, step in ipairs(steps) do
    local R, metadata = step.resource, step.object.metadata
    if R then
      local key = ("%s/%s/%s"):format(R.api_version, R.kind, metadata.namespace)
      if not by_key[key] then
        by_key[key] = { resource = R, namespace = metadata.namespace, by_name = {}, size = 0 }
        groups[#groups + 1] = by_key[key]
      end
      by_key[key].by_name[metadata.name], by_key[key].size = step, by_key[key].size + 1
    end
  end
  return groups
end

---@param run klua.BundleRun
---@param group klua.BundleGroup
local function read_group(run, group)
  local limit = group.size * LONGEST_LIST
  local list = group.resource:list(run:options { namespace = group.namespace, limit = limit })
  for _, step in pairs(#list < limit and group.by_name or {}) do
    step.live = false
  end
  for _, obj in ipairs(list) do
    local step = group.by_name[obj.metadata.name]
    if step then
      step.live = obj
    end
  end
end

---Fills in `live` where a list is the quicker way. If that fails, `plan.live` meets the cause.
---@param run klua.BundleRun
---@param steps klua.BundleStep[]
function plan.read_ahead(run, steps)
  map(plan.groups(steps), function(group)
    return group.size >= FEWEST_TO_LIST and run:try(read_group, group)
  end)
end

---What the cluster has of the step's object.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@return klua.Object?
function plan.live(run, step)
  if step.live == nil then
    step.live = step.resource and step.resource:find(step.object, run:options()) or false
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

return plan
