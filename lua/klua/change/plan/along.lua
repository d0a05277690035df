-- What a planned write takes from other objects than its own, in words.
local cascade = require "klua.change.cascade"
local intents = require "klua.change.intent"
local lifecycle = require "klua.object.lifecycle"
local pruning = require "klua.change.pruning"
local text = require "klua.base.text"
local values = require "klua.base.values"

local along = {}

---@class klua.TakenAlong
---@field takes_along? string
---@field goes_along? string[]

---@param obj klua.Object
---@return string
local function kind_of(obj)
  return obj.kind
end

---@param dependents klua.Cascade
---@param intent klua.Intent
---@param obj klua.Object
---@return klua.TakenAlong
function along.with_delete(dependents, intent, obj)
  local found = dependents:of(intent, obj, cascade.NAMES_ONLY)
  local going = values.filter(found.going, function(other)
    return not lifecycle.comes_with_namespace(other)
  end)
  local names, counts, parts = {}, {}, {}
  for position, other in ipairs(going) do
    names[position] = intents.name_of(other)
  end
  for position, group in ipairs(values.groups(going, kind_of)) do
    counts[position] = ("%d %s"):format(#group, group[1].kind)
  end
  if going[1] then
    parts[1] = ("%s (%s)"):format(text.count(#going, "object"), table.concat(counts, ", "))
  end
  if lifecycle.has_volume(obj) then
    table.insert(parts, "the volume's data, unless that is retained")
  end
  if found.unlisted[1] then
    local kinds = text.count(#found.unlisted, "kind")
    table.insert(parts, ("whatever it has of %s that cannot be listed"):format(kinds))
  end
  return {
    takes_along = parts[1] and table.concat(parts, ", and "),
    goes_along = names[1] and names,
  }
end

---@param client klua.Client
---@param before klua.Object
---@param after klua.Object
---@return klua.TakenAlong?
function along.with_change(client, before, after)
  local losses = pruning.between(client, before, after)
  return losses
    and {
      takes_along = losses.problem and "the fields that it drops, of objects that cannot be listed"
        or pruning.describe(losses),
    }
end

return along
