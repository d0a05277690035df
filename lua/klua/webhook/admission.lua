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

---As any read does. The server keeps them, since no patch mentions them.
---@param obj? table
local function drop_managed_fields(obj)
  if obj and obj.metadata then
    obj.metadata.managedFields = nil
  end
end

---@param hook klua.Hook
---@param request table
---@return table response
local function answer(hook, request)
  local obj, warnings = request.object, {}
  drop_managed_fields(obj)
  drop_managed_fields(request.oldObject)
  local before = hook.verb == "mutate" and values.copy(obj) or nil
  function request.warn(self, message)
    if self ~= request or type(message) ~= "string" then
      errors.invalid "give a warning as request:warn(text)"
    end
    table.insert(warnings, text.one_line(message))
  end
  local objection = objection_in(obj, hook.own[hook.verb](obj, request.oldObject, request))
  local response = objection and denial(text.printable(objection)) or { allowed = true }
  local operations = before and not objection and patch.between(before, obj) or {}
  if before and operations[1] then
    -- A subresource may have a type of its own.
    local R = before.kind == hook.own.resource.kind and hook.own.resource or nil
    response.patch = json.encode_base64(lookup.encode(operations, { json_patch = true }, R))
    response.patchType = "JSONPatch"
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
