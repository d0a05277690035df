-- An apply that succeeds the object's earlier field managers, so that what it leaves out goes.
-- The server cannot try the handover and the apply in one dry run. So the apply is tried alone, and
-- then a patch that removes what only the earlier managers own, which the server defaults again.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local succession = require "klua.object.succession"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local adopt = {}

---The managers of `kubectl apply`, on the client's side and the server's.
adopt.KUBECTL = { "kubectl-client-side-apply", "kubectl", "kubectl-last-applied" }
---Those of kubectl's other commands that write a whole manifest.
adopt.KUBECTL_WHOLE = { "kubectl-create", "kubectl-replace" }

---@class klua.Predecessors
---@field always string[] Managers that are succeeded, whatever that removes.
---@field if_harmless string[] Managers that are succeeded only if that removes nothing.

---@class klua.Adoption
---@field object klua.Object As from `R:apply`.
---@field spared string[] The managers that were not succeeded, since that would remove `staying`.
---@field staying klua.FieldPath[]
---@field unchecked? string Why a dry run cannot tell the outcome. `object` is then the one given.

---@class klua.AdoptCall
---@field target klua.Address
---@field object table
---@field opts table
---@field heir string

---@param call klua.AdoptCall
---@param more? table
---@return klua.Object
local function apply(call, more)
  local timeout = options.time_left(call.target.deadline)
  local opts = options.merge(call.opts, { timeout = timeout }, more or {})
  return write.apply(call.target.resource, call.object, opts)
end

---Sends a JSON patch. Raises Conflict if the object has changed since `version`.
---@param target klua.Address
---@param version klua.Object
---@param operations table[]
---@return klua.Object
function adopt.patch_version(target, version, operations)
  local path = "/metadata/resourceVersion"
  table.insert(operations, { op = "add", path = path, value = version.metadata.resourceVersion })
  local message = { method = "PATCH", content_type = send.CONTENT_TYPES.json }
  return (send.write(target, message, operations))
end

---@param target klua.Address
---@param version klua.Object
---@param entries table[]
---@return klua.Object
local function set_managed_fields(target, version, entries)
  local operation = { op = "add", path = "/metadata/managedFields", value = entries }
  return adopt.patch_version(target, version, { operation })
end

---Hands what `manager` has applied to `heir`, and none of its other writes. Raises Conflict if the
---object has changed since `live`.
---@param target klua.Address
---@param live klua.Object With its managedFields.
---@param manager string
---@param heir string
---@return klua.Object
function adopt.take_applied(target, live, manager, heir)
  local applies, others, api_version = {}, {}, live.apiVersion
  for _, entry in ipairs(live.metadata.managedFields) do
    table.insert(entry.operation == "Apply" and applies or others, entry)
    if entry.operation == "Apply" and entry.manager == manager then
      api_version = entry.apiVersion
    end
  end
  local applied =
    { apiVersion = api_version, kind = live.kind, metadata = { managedFields = applies } }
  local entries =
    values.append(succession.managed_fields(applied --[[@as table]], { manager }, heir), others)
  return set_managed_fields(target, live, entries)
end

---What the server would store if `live` became `wanted`.
---@param target klua.Address
---@param live klua.Object
---@param wanted klua.Object
---@return klua.Object
local function try_becoming(target, live, wanted)
  local operations = {}
  for _, name in ipairs(values.sorted_keys(options.merge(live, wanted))) do
    local path = "/" .. name:gsub("[~/]", { ["~"] = "~0", ["/"] = "~1" })
    local op = wanted[name] == nil and "remove" or "add"
    table.insert(operations, { op = op, path = path, value = wanted[name] })
  end
  return adopt.patch_version(address.with(target, { dry_run = true }), live, operations)
end

---For `errors.catch`: the server finds fault with the object.
---@param err klua.Error
---@return boolean
local function is_refusal(err)
  return err.code == 400 or err.code == 403 or err.code == 422
end

---`wanted` with the server's defaults, if the server would let `live` become that.
---@param R klua.Resource
---@param live klua.Object
---@param wanted klua.Object
---@param opts table Checked options.
---@return klua.Object?
function adopt.defaulted(R, live, wanted, opts)
  local target = address.of_object(R, "patch", live, opts)
  return (
    errors.catch(function(err)
      return is_refusal(err) or err.reason == "Conflict"
    end, try_becoming, target, live, wanted)
  )
end

---@param cause table Of a conflict.
---@return string? manager
---@return boolean can_be_succeeded It is not so for a write to a subresource.
function adopt.opponent(cause)
  local manager, rest = (cause.message or ""):match '^conflict with "(.-)"(.*)$'
  return manager, manager ~= nil and not rest:find "^ with subresource"
end

---@param conflict? klua.Error
---@param managers string[]
---@return boolean
local function is_only_with(conflict, managers)
  for _, cause in ipairs(conflict and conflict.causes or {}) do
    local manager, can_be_succeeded = adopt.opponent(cause)
    if not (can_be_succeeded and values.position(managers, manager)) then
      return false
    end
  end
  return true
end

---@param live klua.Object
---@param managers string[]
---@param heir string
---@return string[]
local function present(live, managers, heir)
  return values.filter(managers, function(manager)
    return #succession.entries(live, { manager }, heir) > 0
  end)
end

---@class klua.AdoptPlan: klua.Adoption
---@field managers string[] Those to succeed. With none, it is a plain apply.

---Succeeds as many of `optional` as it can without a loss.
---@param call klua.AdoptCall
---@param live klua.Object
---@param applied klua.Object What a forced apply alone would store.
---@param always string[]
---@param optional string[]
---@return klua.AdoptPlan
local function choose(call, live, applied, always, optional)
  local plan = { spared = {}, staying = {} }
  while true do
    plan.managers = values.append({ table.unpack(always) }, optional)
    local abandoned = succession.abandoned(applied, plan.managers, call.heir)
    local stripped = succession.without(applied, abandoned)
    local stored, refusal = stripped, nil
    if #abandoned > 0 then
      stored, refusal = errors.catch(is_refusal, try_becoming, call.target, live, stripped)
    end
    local lost = succession.lost(abandoned, applied, stored or stripped)
    local harmless = {}
    for _, manager in ipairs(optional) do
      local own = succession.owned_by(applied, manager, call.heir, lost)
      table.insert(own[1] and plan.spared or harmless, manager)
      values.append(plan.staying, own)
    end
    if #harmless < #optional then
      optional = harmless
    elseif refusal and #always > 0 then
      error(refusal, 0)
    else
      plan.object, plan.managers = stored, stored and plan.managers or {}
      return plan
    end
  end
end

---@param call klua.AdoptCall
---@param live klua.Object
---@param from klua.Predecessors
---@return klua.AdoptPlan
local function make_plan(call, live, from)
  local always = present(live, from.always, call.heir)
  local optional = values.filter(present(live, from.if_harmless, call.heir), function(manager)
    return not values.position(always, manager)
  end)
  local plain = { managers = {}, spared = {}, staying = {} }
  if #always + #optional == 0 then
    return plain
  end
  local conflict
  local function try_apply()
    local applied
    local trial = { dry_run = true, managed_fields = true }
    applied, conflict = errors.catch(write.is_field_conflict, apply, call, trial)
    return applied or apply(call, options.merge(trial, { force = true }))
  end
  local applied = errors.catch(is_refusal, try_apply)
  local plan
  if applied then
    local overrules = conflict and succession.overrules(live, applied, optional, call.heir)
    plan = choose(call, live, applied, always, overrules and {} or optional)
  else
    -- The earlier fields may be what the server objects to, as `value` beside `valueFrom`.
    local unchecked = "the server refuses it until its earlier fields have been adopted"
    plan = options.merge(plain, { managers = always, object = call.object, unchecked = unchecked })
  end
  if not is_only_with(conflict, { call.heir, table.unpack(plan.managers) }) then
    plan.managers = {}
  end
  return plan
end

---`R:apply`, after the fields of earlier managers have been handed to its own. If the apply fails,
---they are handed back.
---@param R klua.Resource
---@param obj table
---@param live? klua.Object What the server has, read with its managedFields.
---@param from klua.Predecessors
---@param opts table Checked options of `R:apply`.
---@return klua.Adoption
function adopt.apply(R, obj, live, from, opts)
  local target = address.of_object(R, "apply", obj, opts)
  local heir = opts.field_manager or R.client.field_manager
  local call = { target = target, object = obj, opts = opts, heir = heir }
  if not live then
    return { object = apply(call), spared = {}, staying = {} }
  end

  local handed_over
  local function prepare()
    local plan = make_plan(call, live, from)
    if #plan.managers > 0 and not gate.is_dry_run(target) then
      local entries = succession.managed_fields(live, plan.managers, heir)
      handed_over = set_managed_fields(target, live, entries)
    end
    return plan
  end
  local plan = send.until_fresh(target, function(unless_stale)
    local prepared = unless_stale(prepare)
    if not prepared then
      live = send.current(address.with(target, { managed_fields = true }))
    end
    return prepared
  end)

  local function hand_back()
    if handed_over then
      errors.catch(errors.any, set_managed_fields, target, handed_over, live.metadata.managedFields)
    end
  end
  if handed_over or #plan.managers == 0 then
    plan.object, plan.unchecked = errors.on_error(hand_back, apply, call), nil
  end
  return plan
end

return adopt
