-- What would be stored for an object that a plan has worked out: the server's verdict where a dry
-- run can give one, and else that of klua's own schema engine.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local clean = require "klua.object.clean"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local lifecycle = require "klua.object.lifecycle"
local native_resource = require "klua.native.resource"
local reversal = require "klua.change.reversal"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local verdict = require "klua.schema.verdict"

local judge = {}

---A write whose result has been worked out.
---@class klua.Case
---@field intent klua.Intent
---@field wanted klua.Object
---@field current? klua.Object As planned so far; nil for a create.
---@field live? klua.Object The server's, if `current` is that object.
---@field facts klua.TypeFacts

---@param case klua.Case
---@param problems klua.Problem[]
local function refuse(case, problems)
  local message = ("%s %q is invalid"):format(case.wanted.kind, case.wanted.metadata.name)
  local err = address.failure(case.intent.target, "Invalid", message, 422)
  err.causes = values.array(problems)
  error(err)
end

---@param schema klua.Schema
---@param case klua.Case
---@param is_status boolean
---@return klua.Problem[]
local function problems_of(schema, case, is_status)
  if not is_status then
    return (select(2, verdict.of(schema, case.wanted, false, case.current)))
  end
  local problems = verdict.split((schema:validate(case.wanted, "verbatim", case.current)))
  return values.filter(problems, function(problem)
    return problem.field:find "^status"
  end)
end

---Prunes, defaults and validates by the schema alone.
---@param case klua.Case
---@return klua.Object
function judge.by_schema(case)
  local target, wanted = case.intent.target, case.wanted
  local schema = case.facts.schema()
  if not schema then
    return wanted
  end
  local is_status = target.subresource == "status"
  local problems = problems_of(schema, case, is_status)
  if problems[1] then
    refuse(case, problems)
  end
  local stored = schema:normalize(wanted, is_status and "verbatim" or "create")
  stored.metadata = wanted.metadata
  for _, name in ipairs { "labels", "annotations", "finalizers", "ownerReferences" } do
    if next(stored.metadata[name] or {}) == nil then
      values.remove(stored.metadata, name)
    end
  end
  return stored
end

---@param case klua.Case
---@param changes table To the intent's address.
---@param message klua.Message
---@param body table
---@return klua.Object
local function dry_run(case, changes, message, body)
  local target = address.with(case.intent.target, changes)
  local strictness = intents.parameter(case.intent, "fieldValidation") or "Warn"
  message.query = { "fieldManager", case.intent.manager, "fieldValidation", strictness }
  message.body = json.encode(body)
  return (call.send(address.with(target, { dry_run = true }), message))
end

---@param case klua.Case
---@return klua.Object?
local function as_create(case)
  local body = values.copy(case.wanted)
  clean.drop_server_fields(body.metadata)
  local function create()
    return dry_run(case, { name = false, subresource = false }, { method = "POST" }, body)
  end
  local stored = errors.catch("AlreadyExists", create)
  if stored then
    return stored
  end
  -- That comes after validation and admission. Under another name, it also shows the defaults.
  body.metadata.name, body.metadata.generateName = nil, "plan-"
  stored = errors.catch("Invalid", create)
  local stand_in = stored and stored.metadata.name
  if stand_in then
    stored.metadata.name = nil
    -- It is of no use if the name has found its way into other fields.
    return not json.encode(stored):find(stand_in, 1, true) and stored or nil
  end
end

---By the verb that the script has used, which its role allows.
---@param case klua.Case
---@param live klua.Object
---@return klua.Object
local function as_update(case, live)
  local subresource = case.intent.target.subresource == "status" and "status"
  if case.intent.verb ~= "replace" then
    local message = { method = "PATCH", content_type = send.CONTENT_TYPES.json }
    return dry_run(case, { subresource = subresource }, message, reversal.patch(live, case.wanted))
  end
  return send.until_fresh(case.intent.target, function(unless_stale)
    local body = values.copy(case.wanted)
    local now = call.send(address.with(case.intent.target, { subresource = subresource }), {})
    body.metadata.resourceVersion, body.metadata.managedFields = now.metadata.resourceVersion, nil
    return unless_stale(dry_run, case, { subresource = subresource }, { method = "PUT" }, body)
  end)
end

---Why a dry run of a create does not tell whether the server would allow this update.
---@param case klua.Case
---@return string?
local function doubt_of_update(case)
  local before, after = values.shallow_copy(case.current), values.shallow_copy(case.wanted)
  before.metadata, after.metadata = nil, nil
  if values.equal(before, after) or lifecycle.knows_updates(case.wanted) then
    return nil
  end
  local is_builtin = native_resource.is_builtin_group(case.intent.target.resource.group)
  if is_builtin then
    return "it does not exist yet, so the server has not checked what an update may change"
  end
end

---Why no dry run can judge this write, if none can.
---@param case klua.Case
---@return string?
local function obstacle_of(case)
  local subresource = case.intent.target.subresource
  if subresource and subresource ~= "scale" and not (case.live and subresource == "status") then
    return ("the server cannot judge its %s on top of the plan's earlier writes"):format(
      subresource
    )
  elseif case.current and case.facts.has_transition_rules() then
    return "the server cannot judge its transition rules on top of the plan's earlier writes"
  elseif case.current and not case.live and lifecycle.picked(nil, case.current) then
    return "it does not exist yet"
  end
end

---Whether a refusal of the dry run says nothing of the real write.
---@param case klua.Case
---@param err klua.Error
---@return boolean
local function is_beside_the_point(case, err)
  if err.reason == "Forbidden" then
    -- The scale subresource needs no right to the object itself.
    return case.intent.target.subresource == "scale"
  end
  local is_of_status = (values.dig(err.causes, 1, "field") or ""):find "^status" ~= nil
  return is_of_status
    and case.live ~= nil
    and not values.equal(case.live.status, case.current.status)
end

---Raises what the server would.
---@param case klua.Case
---@return klua.Object stored
---@return string? doubt
function judge.by_server(case)
  local current, obstacle = case.current, obstacle_of(case)
  if obstacle then
    return judge.by_schema(case), obstacle
  end
  local stored, refusal = errors.catch(function(err)
    return is_beside_the_point(case, err)
  end, case.live and as_update or as_create, case, case.live)
  if not stored then
    local why = refusal and "the server cannot judge it on top of the plan's earlier writes"
    return judge.by_schema(case), why or "the server still has the old one"
  end
  local metadata = case.wanted.metadata
  stored.metadata.name, stored.metadata.generateName = metadata.name, metadata.generateName
  local frozen = current and lifecycle.immutable_change(current, stored)
  if frozen then
    local field = fields.describe(frozen):sub(2)
    refuse(
      case,
      { { field = field, reason = "FieldValueForbidden", message = "field is immutable" } }
    )
  end
  return stored, current and not case.live and doubt_of_update(case) or nil
end

return judge
