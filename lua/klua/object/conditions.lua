-- klua.condition and klua.set_condition.
local errors = require "klua.base.errors"
local time = require "klua.base.time"
local values = require "klua.base.values"

local conditions = {}

local STATUSES =
  { [true] = "True", [false] = "False", True = "True", False = "False", Unknown = "Unknown" }

---@param obj? table
---@param condition_type string
---@return klua.Condition?
function conditions.condition(obj, condition_type)
  if type(condition_type) ~= "string" then
    errors.invalid('expected a condition type such as "Ready", got %s', type(condition_type))
  end
  local list = values.dig(obj, "status", "conditions")
  for _, condition in ipairs(type(list) == "table" and list or {}) do
    if values.dig(condition, "type") == condition_type then
      return condition
    end
  end
  return nil
end

---@param obj table
---@param given klua.NewCondition
---@param old? klua.Condition
---@return table
local function complete(obj, given, old)
  local new = values.copy(given) --[[@as table]]
  if errors.reason(given.message) then
    new.message = tostring(given.message)
  end
  new.status = STATUSES[given.status]
  if not new.status then
    errors.invalid 'a condition\'s status is true, false, "True", "False" or "Unknown"'
  end
  new.reason, new.message = new.reason or "Unspecified", new.message or ""
  if new.observedGeneration == nil then
    new.observedGeneration = values.dig(obj, "metadata", "generation")
  end
  new.observedGeneration = new.observedGeneration or nil
  new.lastTransitionTime = old and old.status == new.status and old.lastTransitionTime
    or new.lastTransitionTime
    or time.format(time.now())
  return new
end

---@param parent table
---@param key string
---@param new fun(): table
---@return table
local function member(parent, key, new)
  if values.dig(parent, key) == nil then
    parent[key] = new()
  elseif type(parent[key]) ~= "table" then
    errors.invalid("cannot set a condition: '%s' is a %s", key, type(parent[key]))
  end
  return parent[key]
end

---@param obj table
---@param given klua.NewCondition
---@return boolean changed
function conditions.set_condition(obj, given)
  if type(obj) ~= "table" or type(given) ~= "table" then
    errors.invalid "klua.set_condition takes an object and a condition, both tables"
  end
  local old = conditions.condition(obj, given.type)
  local new = complete(obj, given, old)
  if not old then
    table.insert(member(member(obj, "status", values.object), "conditions", values.array), new)
    return true
  end
  local changed = false
  for key, value in pairs(new) do
    changed, old[key] = changed or old[key] ~= value, value
  end
  return changed
end

return conditions
