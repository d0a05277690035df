-- Answers an AdmissionReview with a script's `validate` or `mutate`.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local lookup = require "klua.native.lookup"
local patch = require "klua.webhook.patch"
local review = require "klua.webhook.review"
local text = require "klua.base.text"
local values = require "klua.base.values"

local admission = {}

---@param message string
---@return table
local function denial(message)
  return { allowed = false, status = { code = 403, reason = "Forbidden", message = message } }
end

---@param reasons any A message, or an array of messages or of problems as `validate` gives them.
---@return string
local function reasons_text(reasons)
  if not values.is_sequence(reasons) then
    return errors.reason(reasons) and reasons.message or tostring(reasons)
  end
  local lines = {}
  for i, one in ipairs(reasons) do
    local field, message = values.dig(one, "field"), values.dig(one, "message")
    lines[i] = field and ("%s: %s"):format(field, message) or tostring(message or one)
  end
  return table.concat(lines, "; ")
end

---Reads what the script's function has returned. Anything unclear denies.
---@param obj? table
---@param result any
---@param reasons any
---@return string? objection
local function objection_in(obj, result, reasons)
  if result == true or result == obj and obj or (result == nil and reasons == nil) then
    return nil
  elseif not result then
    local message = reasons and reasons_text(reasons) or ""
    return message ~= "" and message or "the webhook gave no reason"
  elseif type(result) == "string" then
    return result
  elseif values.is_sequence(result) then
    return result[1] ~= nil and reasons_text(result) or nil
  end
  local format = "the function returned a %s; edit the argument, or return false and a message"
  errors.invalid(format, type(result))
end

---@param R klua.Resource
---@param before table
---@param obj table
---@return table[] operations
local function edits_of(R, before, obj)
  local is_own_type = before.kind == R.kind
  return patch.between(before, json.decode(lookup.encode(obj, {}, is_own_type and R or nil)))
end

---@param hook klua.Hook
---@param request table
---@return table response
local function answer(hook, request)
  local obj, warnings = request.object, {}
  local before = hook.verb == "mutate" and values.copy(obj)
  function request.warn(self, message)
    if self ~= request or type(message) ~= "string" then
      errors.invalid "give a warning as request:warn(text)"
    end
    table.insert(warnings, text.one_line(message))
  end
  local objection = objection_in(obj, hook.own[hook.verb](obj, request.oldObject, request))
  local response = objection and denial(text.printable(objection)) or { allowed = true }
  local operations = before and not objection and edits_of(hook.own.resource, before, obj) or {}
  if operations[1] then
    response.patchType, response.patch = "JSONPatch", json.encode_base64(json.encode(operations))
  end
  response.warnings = warnings[1] and warnings
  return response
end

---@param hook klua.Hook
---@return klua.ServeHandler
function admission.handler(hook)
  return review.handler(hook, "AdmissionReview", function(request)
    return answer(hook, request)
  end, denial)
end

return admission
