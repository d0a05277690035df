-- Which of the objects that a bundle would delete have to stay, and why.
local contents = require "klua.client.contents"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local lifecycle = require "klua.object.lifecycle"
local owners = require "klua.object.owners"
local text = require "klua.base.text"
local options = require "klua.base.options"
local values = require "klua.base.values"

local spare = {}

local HELM_POLICY = "helm.sh/resource-policy"
local ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
local FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"

---The mark with which another tool would have kept the object. Argo CD has one for a prune, and one
---for deleting a whole application.
---@param step klua.BundleStep
---@return string?
local function keep_mark(step)
  local metadata = step.live.metadata
  local function has(field, key, word)
    local listed = (values.dig(metadata, field, key) or ""):lower():gsub("%s", "")
    return ("," .. listed .. ","):find("," .. word:lower() .. ",", 1, true)
  end
  local argo = step.member and "Delete" or "Prune"
  for _, mark in ipairs {
    { "annotations", HELM_POLICY, "keep" },
    { "annotations", ARGO_OPTIONS, argo .. "=false" },
    { "annotations", ARGO_OPTIONS, argo .. "=confirm" },
    { "annotations", FLUX_PRUNE, "disabled" },
    { "labels", FLUX_PRUNE, "disabled" },
  } do
    if has(table.unpack(mark)) then
      return ("it has %s: %s"):format(mark[2], mark[3])
    end
  end
end

---A controller that the bundle did not give the object, and that is not going itself.
---@param run klua.BundleRun
---@param live klua.Object
---@param doomed table<string, any> By uid.
---@return string?
local function new_controller(run, live, doomed)
  local owner = identity.controller_of(live)
  if owner and not doomed[owner.uid] then
    local path = { "f:metadata", "f:ownerReferences", ('k:{"uid":"%s"}'):format(owner.uid) }
    if not owners.has(live, { manager = run.field_manager, operation = "Apply", path = path }) then
      return ("%s %s controls it now"):format(owner.kind, owner.name)
    end
  end
end

---@param steps klua.BundleStep[]
---@return table<string, klua.BundleStep>
local function index_by_uid(steps)
  local index = {}
  for _, step in ipairs(steps) do
    index[step.live.metadata.uid] = step
  end
  return index
end

---The owner that has to stay for the object to: it is collected once all its owners have gone.
---@param live klua.Object
---@param doomed table<string, klua.BundleStep>
---@return klua.BundleStep?
local function last_owner(live, doomed)
  local last
  for _, owner in ipairs(live.metadata.ownerReferences or {}) do
    last = doomed[owner.uid]
    if not last then
      return nil
    end
  end
  return last
end

---What a Namespace or a CRD would take along that is not the bundle's to delete, in words.
---@param run klua.BundleRun
---@param holder klua.Object
---@param doomed table<string, any>
---@param unserved string[]
---@return string?
local function bystanders(run, holder, doomed, unserved)
  local opts =
    { metadata_only = true, except = lifecycle.DESCRIBING_KINDS, deadline = run.deadline }
  local objects, unlisted = contents.of(run.client, holder, opts)
  if identity.group_kind(holder) == identity.NAMESPACE then
    values.append(unlisted, unserved)
  end
  local names, parts = {}, {}
  for position, obj in ipairs(lifecycle.survivors(objects, doomed)) do
    names[position] = ("%s %s"):format(obj.kind, identity.key(obj):gsub("^/", ""))
  end
  if #names > 0 then
    local what = #names == 1 and "object that is not a member" or "objects that are not members"
    table.insert(parts, ("%d %s (%s)"):format(#names, what, text.abridge(names)))
  end
  if #unlisted > 0 then
    table.insert(
      parts,
      ("whatever it has of kinds that cannot be listed (%s)"):format(text.abridge(unlisted))
    )
  end
  return parts[1] and table.concat(parts, ", and ")
end

---@param step klua.BundleStep
---@return boolean
local function is_holder(step)
  return lifecycle.is_holder(step.live)
end

---A holder that the bundle still has was named for deletion. A moved bundle shares its holders with
---the original, and a chart its CRDs with its other releases.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@return boolean
local function cascades(run, step)
  if run.opts.cascade ~= nil then
    return run.opts.cascade
  end
  return step.member ~= nil and not (run.bundle.into or step.member.is_of_chart)
end

---Gives the name of one of `staying` that a holder has.
---@param staying { object: table, name: string }[]
---@return fun(holder: table): string?
local function finder_of_held(staying)
  local by_namespace, by_kind = {}, {}
  for _, step in ipairs(staying) do
    by_namespace[step.object.metadata.namespace or false] = step.name
    by_kind[identity.group_kind(step.object)] = step.name
  end
  return function(holder)
    if identity.group_kind(holder) == identity.NAMESPACE then
      return by_namespace[holder.metadata.name]
    end
    return by_kind[kinds.defined_by(holder)]
  end
end

---@class klua.Sparing
---@field going klua.BundleStep[]
---@field spared klua.BundleStep[]
---@field warnings string[]

---Reads, and neither writes nor warns.
---@param run klua.BundleRun
---@param steps klua.BundleStep[] To be deleted. Each has `live`, with its managedFields.
---@param staying { object: table, name: string }[] What must outlast that.
---@param unserved string[] The recorded kinds whose members cannot be seen.
---@return klua.Sparing
function spare.choose(run, steps, staying, unserved)
  local going, warnings = index_by_uid(steps), {}
  local function is_going(step)
    return going[step.live.metadata.uid] ~= nil
  end
  local function is_spared(step)
    return not is_going(step)
  end
  local function keep(step, why)
    going[step.live.metadata.uid] = nil
    table.insert(warnings, ("%s stays: %s"):format(step.name, why))
    local owner = last_owner(step.live, going)
    if owner then
      keep(owner, "deleting it would delete " .. step.name)
    end
  end

  for _, step in ipairs(steps) do
    local mark = is_going(step) and keep_mark(step)
    if mark then
      keep(step, mark)
    end
  end
  for _, step in ipairs(steps) do
    local controller = is_going(step) and new_controller(run, step.live, going)
    if controller then
      keep(step, controller)
    end
  end

  local held_by = finder_of_held(values.append(values.filter(steps, is_spared), staying))
  local holders = values.filter(values.filter(steps, is_going), is_holder)
  ---@type table<string, any>
  local doomed = index_by_uid(values.filter(steps, function(step)
    return is_going(step) and not is_holder(step)
  end))
  if run.set and run.set.parent then
    -- A record that has to stay is among `staying`.
    doomed[run.set.parent.metadata.uid] = true
  end
  for _, step in ipairs(holders) do
    local held, metadata = held_by(step.live), step.live.metadata
    doomed[metadata.uid] = true
    local others = not (held or metadata.deletionTimestamp)
      and bystanders(run, step.live, doomed, unserved)
    if held then
      keep(step, "deleting it would delete " .. held)
    elseif others and cascades(run, step) then
      table.insert(warnings, ("deleting %s also deletes %s"):format(step.name, others))
    elseif others then
      local format = "deleting it would delete %s; %s permits that"
      keep(step, format:format(others, options.spell "cascade"))
    end
    doomed[metadata.uid] = is_going(step) or nil
  end
  return {
    going = values.filter(steps, is_going),
    spared = values.filter(steps, is_spared),
    warnings = warnings,
  }
end

return spare
