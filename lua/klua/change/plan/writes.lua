-- One write under a plan: what it would answer, and what it would leave.
local World = require "klua.change.plan.world"
local address = require "klua.resource.address"
local call = require "klua.native.call"
local check_right = require "klua.change.plan.rights"
local errors = require "klua.base.errors"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local judge = require "klua.change.plan.judge"
local lifecycle = require "klua.object.lifecycle"
local native_resource = require "klua.native.resource"
local policy = require "klua.change.policy"
local send = require "klua.resource.send"
local simulate = require "klua.change.simulate"
local sys = require "klua.native.sys"
local time = require "klua.base.time"
local values = require "klua.base.values"

local writes = {}

local RECOVERABLE = { Forbidden = true, NotFound = true, Invalid = true }
local APPROXIMATED = { apply = "an apply", strategic = "a strategic patch" }

---@class klua.Outcome
---@field live? klua.Object The server's object.
---@field now? klua.Object
---@field live_text? string All of `live`, as JSON. The table may then lack its managedFields.
---@field now_text? string Likewise.
---@field is_new? boolean
---@field deleted? klua.Object What a delete has met.
---@field reply? any If it is not `now`.
---@field doubt? string
---@field along? klua.TakenAlong

---@param target klua.Address
---@param reason "NotFound"|"AlreadyExists"
---@param plural? string Default: of the target itself, as is its name.
---@param name? string
---@return klua.Error
function writes.refusal(target, reason, plural, name)
  local R = target.resource
  plural = plural or (R.group == "" and R.plural or R.plural .. "." .. R.group)
  local state = reason == "NotFound" and "not found" or "already exists"
  local message = ("%s %q %s"):format(plural, name or target.name, state)
  return address.failure(target, reason, message, reason == "NotFound" and 404 or 409)
end

---@param intent klua.Intent
---@param current klua.Object
---@param asked table With the uid and the resourceVersion that the write is tied to, if any.
local function check_preconditions(intent, current, asked)
  for _, field in ipairs { "uid", "resourceVersion" } do
    if (asked[field] or "") ~= "" and asked[field] ~= current.metadata[field] then
      local format = "the object has been modified: its %s is not %s"
      error(address.failure(intent.target, "Conflict", format:format(field, asked[field]), 409))
    end
  end
end

---Why the server cannot judge a write, whatever the object's own past. Raises if it has no place.
---@param world klua.World
---@param target klua.Address
---@return string?
local function obstacle_of(world, target)
  local R = target.resource
  local crd = world:crd_entry(R)
  local home = R.namespaced and world:namespace_entry(target.client, target.namespace) or nil
  if crd and not crd.now then
    error(address.failure(target, "UnknownResource", "the plan has deleted its CRD"))
  elseif home and not home.now then
    error(writes.refusal(target, "NotFound", "namespaces", target.namespace))
  elseif crd and world:planned_crd(crd) then
    return crd.is_new and "its CRD is not served yet"
      or "the server still has the old version of its CRD"
  elseif home and home.is_new then
    return "its Namespace does not exist yet"
  end
end

---The planned change for want of which the server has refused a write: a pod's account that is not
---there yet, or a port that is still taken.
---@param world klua.World
---@param err klua.Error
---@return string?
local function missing_forerunner(world, err)
  local words = values.set(values.matches(err.message, '[^%s"/]+'))
  -- A kind may be spelled "service account".
  local letters = err.message:find " found" and err.message:lower():gsub("%s", "") or ""
  for _, entry in ipairs(RECOVERABLE[err.reason] and world:all() or {}) do
    local new, old = entry.is_new and World.decode(entry.now), World.decode(entry.live)
    if new and words[new.metadata.name] and letters:find(new.kind:lower(), 1, true) then
      return intents.name_of(new) .. " does not exist yet"
    elseif old and entry.now ~= entry.live and lifecycle.may_explain(old, err.message) then
      local format = "the server refuses it now, which the change to %s may lift: %s"
      return format:format(intents.name_of(old), err.message)
    end
  end
end

---@param intent klua.Intent
---@param current klua.Object
---@return klua.Outcome
function writes.deletion_of(intent, current)
  local outcome = { deleted = current }
  outcome.reply =
    { apiVersion = "v1", kind = "Status", status = "Success", metadata = values.object() }
  if values.dig(current.metadata.finalizers, 1) and not lifecycle.is_holder(current) then
    outcome.now = values.copy(current)
    outcome.now.metadata.deletionTimestamp = current.metadata.deletionTimestamp
      or time.format(time.now())
    outcome.reply = intent.verb == "evict" and outcome.reply or nil
  end
  return outcome
end

---The server's object at a version; failing that, as it is now.
---@param plan klua.Plan
---@param intent klua.Intent
---@param version? string
---@param is_lean boolean The table has no managedFields.
---@return klua.Object
---@return string text
local function original_of(plan, intent, version, is_lean)
  local where = intents.object_address(intent)
  local live, text = plan.originals:recent(where)
  if not (live and text and live.metadata.resourceVersion == version) then
    text = json.encode(plan.originals:fresh(where) or error(writes.refusal(where, "NotFound")))
  elseif is_lean then
    return live, text
  end
  return json.decode(text, nil, is_lean), text
end

---The first write to an object: the server does it all. As most objects get no other, the plan
---keeps the server's own texts, and makes no tables of managedFields that nothing would read.
---@param plan klua.Plan
---@param intent klua.Intent
---@return klua.Outcome
local function by_dry_run(plan, intent)
  local is_deletion, is_scale = intents.is_deletion(intent), intent.target.subresource == "scale"
  local is_lean = not (is_deletion or is_scale or intent.target.managed_fields or policy.is_set())
  local target, message = intents.request(intent)
  message.reply = "text"
  local text, code = call.send(address.with(target, { dry_run = true }), message)
  local reply = text ~= "" and json.decode(text, "the reply", is_lean) or nil
  if code == 201 and not is_deletion then
    return { now = reply, now_text = text, is_new = true }
  end
  local version = values.dig(reply, "metadata", "resourceVersion")
  local live, live_text = original_of(plan, intent, version, is_lean)
  local outcome = { now = reply, now_text = text }
  if is_deletion then
    outcome = writes.deletion_of(intent, live)
  elseif is_scale then
    local facts = plan:facts(intent.target)
    outcome = { now = simulate.write(live, intent, facts), reply = reply, doubt = facts.doubt }
    simulate.take_ownership(live, outcome.now, intent)
  end
  outcome.live, outcome.live_text = live, live_text
  return outcome
end

---What a create starts from: an object that has only what the server gives it.
---@param target klua.Address
---@return klua.Object
local function newborn(target)
  local obj = intents.reference_to(target)
  obj.metadata.uid = ("%08x-%04x-%04x-%04x-%012x"):format(("I4I2I2I2I6"):unpack(sys.random(16)))
  obj.metadata.creationTimestamp = time.format(time.now())
  return obj
end

---Gives what was judged the parts that the judge could not know.
---@param stored klua.Object
---@param case klua.Case
---@param base klua.Object
---@return klua.Object
local function complete(stored, case, base)
  local target = case.intent.target
  if target.subresource == "status" then
    stored, case.wanted.status = case.wanted, stored.status
  elseif case.current and send.has_status(target) then
    stored.status = case.current.status
  end
  local metadata = stored.metadata
  metadata.managedFields = case.wanted.metadata.managedFields
  for _, name in ipairs { "uid", "creationTimestamp", "deletionTimestamp", "resourceVersion" } do
    metadata[name] = base.metadata[name]
  end
  if base.metadata.generation then
    metadata.generation = base.metadata.generation
      + (values.equal(base.spec, stored.spec) and 0 or 1)
  end
  simulate.take_ownership(base, stored, case.intent)
  return stored
end

---A write that builds on the plan: klua works out the object, and has that judged.
---@param plan klua.Plan
---@param intent klua.Intent
---@param current? klua.Object
---@param live? klua.Object If `current` is that object.
---@param obstacle? string
---@return klua.Outcome
local function by_simulation(plan, intent, current, live, obstacle)
  local target, verb, facts = intent.target, intent.verb, plan:facts(intent.target)
  if verb == "strategic" and not native_resource.is_builtin_group(target.resource.group) then
    error(address.failure(target, "UnsupportedMediaType", "the patch's type is not supported", 415))
  elseif not values.is_map(intent.body) and verb ~= "json" then
    error(address.failure(target, "BadRequest", "the body is not an object", 400))
  elseif intents.is_malformed(intent) then
    local message = verb == "json" and "the body is not an array"
      or "an update needs a resourceVersion"
    error(address.failure(target, "Invalid", message, 422))
  end
  local base = current or newborn(target)
  local wanted = simulate.write(base, intent, facts)
  if current then
    check_preconditions(intent, current, wanted.metadata)
  elseif verb == "apply" and wanted.metadata.uid ~= base.metadata.uid then
    check_preconditions(intent, base, { uid = wanted.metadata.uid })
  end
  if current and (wanted.metadata.name or target.name) ~= target.name then
    error(
      address.failure(target, "BadRequest", "the name of the object does not match the URL", 400)
    )
  end
  wanted.apiVersion, wanted.kind = base.apiVersion, base.kind
  wanted.metadata.name, wanted.metadata.namespace = target.name, base.metadata.namespace

  local case = { intent = intent, wanted = wanted, current = current, live = live, facts = facts }
  local stored, doubt
  if obstacle then
    stored, doubt = judge.by_schema(case), obstacle
  else
    stored, doubt = judge.by_server(case)
  end
  local now = assert(plan.world:as_read(target.resource, complete(stored, case, base)))
  local has_directive = verb == "strategic" and intent.message.body:find '"%$'
  if current and APPROXIMATED[verb] and (has_directive or not values.equal(now, current)) then
    doubt = doubt or APPROXIMATED[verb] .. " on top of an earlier write is klua's estimate"
  end
  return { now = now, is_new = not current or nil, doubt = doubt or facts.doubt }
end

---@param plan klua.Plan
---@param intent klua.Intent
---@param obstacle? string
---@return klua.Outcome
local function on_planned_state(plan, intent, obstacle)
  local world, target, verb = plan.world, intent.target, intent.verb
  local entry, R = world:entry(target), target.resource
  local live, current
  if entry then
    live, current = World.decode(entry.live), World.decode(entry.now)
  else
    live = world:read_live(intents.object_address(intent))
    current = values.copy(live)
  end
  current = world:as_read(R, current)
  local is_served = live and not (entry and entry.is_new)
  local may_create = verb == "create" or (verb == "apply" and not target.subresource)
  if current and verb == "create" then
    error(writes.refusal(target, "AlreadyExists"))
  elseif not (current or may_create) then
    error(writes.refusal(target, "NotFound"))
  end

  local outcome
  if current and intents.is_deletion(intent) then
    check_preconditions(intent, current, intents.delete_options(intent).preconditions or {})
    if is_served and not obstacle then
      -- For the rights and the webhooks. The version that the script has seen is only the plan's.
      local where, message = intents.request(intent, intents.pinned(intent, nil))
      call.send(address.with(where, { dry_run = true }), message)
    end
    outcome = writes.deletion_of(intent, current)
  else
    outcome = by_simulation(plan, intent, current, current and is_served and live or nil, obstacle)
  end
  -- A new Namespace or CRD may bring its own rights.
  if world:on_server(target) then
    check_right(intent, plan.rights)
  end
  if entry and entry.now and World.decode(entry.now).apiVersion ~= R.api_version then
    outcome.doubt = outcome.doubt or "it is written in two versions, and klua does not convert them"
  end
  outcome.live = live
  return outcome
end

---Raises what the real write would.
---@param plan klua.Plan
---@param intent klua.Intent About one object, which has a name.
---@return klua.Outcome
function writes.evaluate(plan, intent)
  local world = plan.world
  local obstacle, entry = obstacle_of(world, intent.target), world:entry(intent.target)
  local is_untouched = not entry or entry.now == entry.live
  local outcome, refusal = errors.catch(function(err)
    return not obstacle and missing_forerunner(world, err)
  end, (is_untouched and not obstacle) and by_dry_run or on_planned_state, plan, intent, obstacle)
  if refusal then
    outcome = on_planned_state(plan, intent, missing_forerunner(world, refusal))
  end
  local now = outcome.now
  local picked = now and lifecycle.picked(not outcome.is_new and outcome.live or nil, now)
  outcome.doubt = outcome.doubt or picked and ("the server picks " .. picked)
  if now and now.metadata.deletionTimestamp and not values.dig(now.metadata.finalizers, 1) then
    outcome.reply, outcome.now = outcome.reply or now, nil
  end
  return outcome
end

return writes
