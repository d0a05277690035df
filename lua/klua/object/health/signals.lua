-- Reading what an object's status says. A status may hold anything, so nothing here raises.
local signals = {}

---@param obj table
---@param part string
---@return table
function signals.part(obj, part)
  return type(obj[part]) == "table" and obj[part] or {}
end

---@param obj table
---@return table
function signals.status(obj)
  return signals.part(obj, "status")
end

---Like kubectl wait, it ignores the case of `name`.
---@param obj table
---@param name string
---@return table?
function signals.condition(obj, name)
  for _, condition in ipairs(signals.part(signals.status(obj), "conditions")) do
    if type(condition) == "table" and tostring(condition.type):lower() == name:lower() then
      return condition
    end
  end
end

---The condition, if it has this status.
---@param obj table
---@param name string
---@param status "True"|"False"
---@return table?
function signals.condition_is(obj, name, status)
  local condition = signals.condition(obj, name)
  return condition and condition.status == status and condition or nil
end

---@param condition table
---@return string
function signals.describe(condition)
  local text = ("%s is %s"):format(condition.type, condition.status)
  for _, field in ipairs { "reason", "message" } do
    if type(condition[field]) == "string" and condition[field] ~= "" then
      text = text .. ": " .. condition[field]
    end
  end
  return text
end

---Whether the status, or one condition of it, was written for an older spec.
---@param obj table
---@param condition? table
---@return boolean
function signals.is_outdated(obj, condition)
  local generation = tonumber(signals.part(obj, "metadata").generation or "")
  local observed = condition and condition.observedGeneration
    or signals.status(obj).observedGeneration
  observed = tonumber(observed or "")
  return generation ~= nil and observed ~= nil and observed < generation
end

return signals
