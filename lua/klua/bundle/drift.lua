-- What others have done to a member: the fields that they hold against it, and those they added.
local adopt = require "klua.resource.adopt"
local applyset = require "klua.bundle.applyset"
local clean = require "klua.object.clean"
local fields = require "klua.object.fields"
local json = require "klua.native.json"
local owners = require "klua.object.owners"
local review = require "klua.change.review"
local values = require "klua.base.values"

local drift = {}

---The claims on values and on a list's items. A map is nothing but its members.
---@param live klua.Object
---@param is_wanted fun(claim: klua.Claim): any
---@return klua.Claim[]
local function claims_on_values(live, is_wanted)
  local claims, found = owners.claims(live), {}
  for position, claim in ipairs(claims) do
    local following, last = claims[position + 1], found[#found]
    local is_map = claim.path[#claim.path]:find "^f:"
      and following
      and #following.path > #claim.path
      and fields.is_within(following.path, claim.path)
    local is_covered = last
      and last.manager == claim.manager
      and fields.is_within(claim.path, last.path)
    if not (is_map or is_covered) and is_wanted(claim) then
      table.insert(found, claim)
    end
  end
  return found
end

---@param manager string
---@param path klua.FieldPath
---@param live klua.Object
---@param after? klua.Object
---@return klua.DriftedField
local function describe(manager, path, live, after)
  return {
    field = fields.describe(path),
    manager = manager,
    live = fields.get(review.masked(live, after, "before"), path),
    wanted = fields.get(review.masked(after, live, "after"), path),
  }
end

---The path as the cause of a conflict has it, such as `.spec.ports[port=80,protocol="TCP"].name`.
---@param path klua.FieldPath
---@return string
local function as_in_cause(path)
  local parts = {}
  for depth, step in ipairs(path) do
    local keys, spelled = step:find "^k:" and json.decode(step:sub(3)), {}
    for position, name in ipairs(values.sorted_keys(keys or {})) do
      spelled[position] = name .. "=" .. json.encode(keys[name])
    end
    parts[depth] = keys and "[" .. table.concat(spelled, ",") .. "]" or "." .. step:sub(3)
  end
  return table.concat(parts)
end

---The fields over which an apply has been refused. Nil if the conflict is with no other manager.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param after klua.Object From a forced apply.
---@param refusal klua.Error
---@return klua.DriftedField[]?
function drift.conflicts(run, step, after, refusal)
  local live = step.live --[[@as klua.Object]]
  local adopted, paths, found = type(run.opts.adopt) == "table" and run.opts.adopt or {}, {}, {}
  for _, claim in ipairs(owners.claims(live)) do
    paths[as_in_cause(claim.path)] = claim.path
  end
  for _, cause in ipairs(refusal.causes) do
    local manager, can_be_succeeded = adopt.opponent(cause)
    local is_adopted = can_be_succeeded and values.position(adopted, manager)
    if manager and manager ~= run.field_manager and not is_adopted then
      local path = paths[cause.field]
      local unplaced = { field = cause.field, manager = manager }
      table.insert(found, path and describe(manager, path, live, after) or unplaced)
    end
  end
  return found[1] and found
end

---The fields that the manifest lacks and the apply leaves, unless a controller set them or they
---have their default value.
---@param run klua.BundleRun
---@param step klua.BundleStep
---@param after klua.Object
---@return klua.DriftedField[]?
function drift.additions(run, step, after)
  local live = step.live --[[@as klua.Object]]
  local found = {}
  local claims = claims_on_values(live, function(claim)
    return claim.manager ~= run.field_manager
      and fields.get(step.object, claim.path) == nil
      and fields.get(after, claim.path) ~= nil
      and claim.path[1] ~= "f:status"
      and claim.path[#claim.path] ~= "f:" .. clean.LAST_APPLIED
      and not fields.is_within(claim.path, applyset.LABEL_PATH)
      and not owners.is_controller(live, claim.manager)
  end)
  local stripped = claims[1] and values.copy(after)
  for _, claim in ipairs(claims) do
    fields.set(stripped, claim.path, nil)
  end
  -- A manager that creates an object owns its defaults too, and only the server knows them.
  local defaulted = stripped and adopt.defaulted(step.resource, live, stripped, run:options())
  for _, claim in ipairs(claims) do
    if not values.equal(fields.get(after, claim.path), fields.get(defaulted, claim.path)) then
      table.insert(found, describe(claim.manager, claim.path, live))
    end
  end
  return found[1] and found
end

return drift
