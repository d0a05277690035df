-- A plan: it stands in for the server, stores nothing, and remembers what would have changed.
local World = require "klua.change.plan.world"
local address = require "klua.resource.address"
local admission = require "klua.change.plan.admission"
local along = require "klua.change.plan.along"
local call = require "klua.native.call"
local cascade = require "klua.change.cascade"
local core = require "klua.native.core"
local crd_type = require "klua.client.crd_type"
local errors = require "klua.base.errors"
local facts_of = require "klua.change.facts"
local gate = require "klua.resource.gate"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local lifecycle = require "klua.object.lifecycle"
local methods = require "klua.crd.methods"
local native_client = require "klua.native.client"
local native_crd = require "klua.native.crd"
local options = require "klua.base.options"
local originals = require "klua.change.originals"
local pager = require "klua.native.pager"
local policy = require "klua.change.policy"
local report = require "klua.change.plan.report"
local review = require "klua.change.review"
local simulate = require "klua.change.simulate"
local types = require "klua.change.plan.types"
local values = require "klua.base.values"
local writes = require "klua.change.plan.writes"

local M = {}

local DOCUMENT_VERSION = 1

---@class klua.Plan: klua.Planner
---@field world klua.World
---@field originals klua.Originals
---@field rights klua.KnownRights
---@field private _cascade klua.Cascade
---@field private _facts table<string, klua.TypeFacts>
---@field private _admission klua.Admission
---@field private _remarks table<string, klua.Change> From an undo, by name.
---@field private _others klua.Change[] The writes that are about no object.
---@field private _versions integer
---@field private _said table<string, true>
local Plan = {}
Plan.__index = Plan

---@param target klua.Address
---@return klua.TypeFacts
function Plan:facts(target)
  local key = ("%s %s %p"):format(
    target.client.server,
    target.resource,
    self.world:crd_entry(target.resource)
  )
  self._facts[key] = self._facts[key] or facts_of(target)
  return self._facts[key]
end

---@param client klua.Client
---@param wanted klua.TypeName
---@return klua.Resource?
function Plan:resolve(client, wanted)
  return types.resolve(self.world, client, wanted)
end

---The type's CRD, if the plan has created or changed that.
---@private
---@param R klua.Resource
---@return klua.CrdState?
function Plan:_crd_of(R)
  local crd = self.world:planned_crd(self.world:crd_entry(R))
  return crd and crd.versions[R.version] and crd
end

---@param R klua.Resource
---@return klua.Resource?
function Plan:refresh(R)
  local crd = self:_crd_of(R)
  return crd and native_crd.retype(R, crd_type.describe(crd, R.version))
end

---@param R klua.Resource
---@return klua.Schema?
function Plan:schema_of(R)
  local crd = self:_crd_of(R)
  return crd and methods.new_schema(crd, R.version)
end

---@param R klua.Resource
---@return table?
function Plan:schema_source_of(R)
  return values.dig(self:_crd_of(R), "versions", R.version, "schema", "openAPIV3Schema")
end

---Says it once.
---@param message string
function Plan:notice(message)
  if not self._said[message] then
    self._said[message] = true
    core.notice("plan: " .. message)
  end
end

---@param target klua.Address
---@param settings klua.PagerSettings
---@param open fun(target: klua.Address, settings: klua.PagerSettings): klua.Pager
---@return klua.Pager
function Plan:pages(target, settings, open)
  if self.world:affects(target.client, target.resource) then
    return self.world:pages(target, settings, open)
  end
  return open(target, settings)
end

---@private
---@param target klua.Address Of a collection.
---@return klua.Object[]
function Plan:_list(target)
  local objects = {}
  local pages <close> = self.world:pages(target, {}, pager.start)
  for obj in pages.next, pages do
    table.insert(objects, obj)
  end
  return objects
end

---@param target klua.Address
---@param message klua.Message
---@param action klua.Action
---@return any reply
---@return integer code
function Plan:read(target, message, action)
  local is_affected = action.plural
    and self.world:affects(target.client, { group = action.group or "", plural = action.plural })
  local intent = is_affected and intents.of(target, message, action)
  if not intent or intent.verb == "other" or (message.accept or ""):find "as=Table" then
    return call.send(target, message)
  elseif intent.verb == "list" then
    return intents.as_asked(intent, intents.list_of(intent, self:_list(intent.target))), 200
  end
  local where = intents.object_address(intent)
  if not self.world:entry(where) and self.world:on_server(where) == where then
    return call.send(target, message)
  end
  local obj = self.world:find(where) or error(writes.refusal(intent.target, "NotFound"))
  if intent.target.subresource == "scale" then
    obj = simulate.scale_of(obj, self:facts(where))
  end
  return intents.as_asked(intent, obj), 200
end

---Finds out what a write that is kept means beyond its own object. Waits.
---@private
---@param intent klua.Intent
---@param outcome klua.Outcome
function Plan:_survey(intent, outcome)
  local client = intent.target.client
  if outcome.deleted then
    outcome.along = along.with_delete(self._cascade, intent, outcome.deleted)
  elseif outcome.now and outcome.live and not outcome.is_new then
    outcome.along = along.with_change(client, outcome.live, outcome.now)
  end
  outcome.doubt = self._admission:doubt(client, outcome) or outcome.doubt
end

---Gives the object a new version if it differs from `before`, so that a write which is tied to an
---earlier one fails, as it would for real.
---@private
---@param outcome klua.Outcome With a `now`.
---@param before? klua.PlanSnapshot Unless it is known to differ.
---@return klua.PlanSnapshot
function Plan:_snapshot(outcome, before)
  local text = outcome.now_text
  if before and values.equal(World.decode(before), text and json.decode(text) or outcome.now) then
    return before
  end
  self._versions = self._versions + 1
  local version = ("planned-%p-%d"):format(self, self._versions)
  outcome.now.metadata.resourceVersion = version
  return { text = text or json.encode(outcome.now), version = version }
end

---@private
---@param intent klua.Intent
---@param outcome klua.Outcome
function Plan:_store(intent, outcome)
  local world, target, now = self.world, intent.target, outcome.now
  local earlier = world:entry(target)
  local entry =
    options.merge(earlier or world:new_entry(target.client, outcome.live, outcome.live_text))
  local before = entry.now
  local differs = not earlier and report.prepare(entry, outcome.live, now)
  entry.now = now and self:_snapshot(outcome, not differs and before or nil)
  if entry.now ~= before then
    entry.writes = entry.writes + 1
    self._admission:note(target.client, outcome.deleted or outcome.live, now)
  end
  if entry.is_inherited or outcome.is_new or not now then
    entry.unchecked = nil
  end
  entry.unchecked, entry.along = entry.unchecked or outcome.doubt, outcome.along or entry.along
  entry.is_new, entry.is_inherited = entry.is_new or outcome.is_new, nil
  world:of_type(target.client, target.resource)[address.key(target)] = entry

  self._cascade:note(now)
  if outcome.deleted then
    self._cascade:note_deleted(outcome.deleted)
  end
  if outcome.deleted and lifecycle.is_holder(outcome.deleted) then
    world:sweep(target.client, outcome.deleted)
  end
end

---Raises if the host's review would refuse the real write.
---@private
---@param intent klua.Intent
---@param outcome klua.Outcome
function Plan:_check_policy(intent, outcome)
  local entry, before = self.world:entry(intent.target), outcome.live
  if entry then
    before = World.decode(entry.now)
  end
  if intent.target.subresource == "scale" then
    policy.check_scale(intent, self:facts(intent.target))
  end
  policy.check(intent, before, not outcome.deleted and outcome.now or nil, true)
end

---@private
---@param intent klua.Intent About one object.
---@param is_kept boolean
---@return any reply
function Plan:_write_one(intent, is_kept)
  local is_named = intent.target.name ~= nil
  intent = is_named and intent
    or intents.with_generated_name(intent)
    or error(address.failure(intent.target, "Invalid", "name or generateName is required", 422))
  local outcome
  repeat
    -- Another task may write the object while this one waits.
    local entry = self.world:entry(intent.target)
    outcome = writes.evaluate(self, intent)
    if is_kept then
      self:_survey(intent, outcome)
    end
  until self.world:entry(intent.target) == entry
  if policy.is_set() then
    self:_check_policy(intent, outcome)
  end
  outcome.doubt = not is_named and "its name is random" or outcome.doubt
  if is_kept then
    self:_store(intent, outcome)
  end
  if intent.target.subresource == "scale" and outcome.now then
    return simulate.scale_of(outcome.now, self:facts(intent.target))
  end
  return outcome.reply or outcome.now
end

---@private
---@param intent klua.Intent
---@param is_kept boolean
---@return table list
function Plan:_delete_all(intent, is_kept)
  local where = self.world:on_server(intent.target)
  if where then
    call.send(address.with(where, { dry_run = true }), intent.message)
  end
  local objects = self:_list(address.with(intent.target, { managed_fields = true }))
  for _, obj in ipairs(policy.is_set() and objects or {}) do
    policy.check(intents.delete_of(intent, obj), obj, nil, true)
  end
  for _, obj in ipairs(is_kept and objects or {}) do
    local delete = intents.delete_of(intent, obj)
    local outcome = writes.deletion_of(delete, obj)
    outcome.live = obj
    self:_survey(delete, outcome)
    self:_store(delete, outcome)
  end
  return intents.list_of(intent, objects)
end

---@private
---@param write klua.Write
---@param is_kept boolean
---@return any reply
function Plan:_write_other(write, is_kept)
  local target, action = write.target, write.action
  local reply, absence = errors.catch(function(err)
    return err.reason == "NotFound" and not target.path and self.world:entry(target)
  end, call.send, address.with(target, { dry_run = true }), write.message)
  if is_kept and action.subresource ~= "token" then
    self:add_request(review.name_of_request(target))
  end
  if absence then
    core.warn(
      ("%s is only planned, so its %s has no reply"):format(target.object, action.subresource)
    )
    return json.decode(write.message.body or "{}")
  end
  return reply
end

---@param write klua.Write
---@return any reply
---@return integer code
function Plan:write(write)
  local intent = intents.of(write.target, write.message, write.action)
  local is_kept = not (intent.dry_run or gate.is_dry_run(write.target) or write.asker == "klua")
  if intent.verb == "other" and policy.is_set() then
    policy.refuse_other(intent)
  elseif intent.verb == "other" then
    return self:_write_other(write, is_kept), 200
  elseif intent.verb == "delete_all" then
    return intents.as_asked(intent, self:_delete_all(intent, is_kept)), 200
  end
  return intents.as_asked(intent, self:_write_one(intent, is_kept)), 200
end

---@param target klua.Address
---@param is_deletion boolean
function Plan:skip_wait(target, is_deletion)
  self:notice "waits return at once"
  if is_deletion then
    self.world:finish_deletion(target)
  end
end

---Lists something that klua cannot look into.
---@param what string
function Plan:add_request(what)
  table.insert(self._others, review.of_request(what))
end

---Has the plan of an undo say what that would leave, and what it notes.
---@param changes klua.Change[]
function Plan:add_remarks(changes)
  for _, change in ipairs(changes) do
    if change.action == "unchanged" then
      table.insert(self._others, change)
    end
    self._remarks[change.name] = change
  end
end

---One for each object, in the order of their first writes.
---@param is_brief? boolean For printing: each `object` only says which one it is.
---@return klua.Change[]
function Plan:changes(is_brief)
  local changes = review.changes()
  for _, entry in ipairs(self.world:all()) do
    local change = not entry.is_inherited and report.change_of(entry, is_brief)
    if change then
      local remarks = self._remarks[change.name] or {}
      change.left, change.notes = remarks.left, remarks.notes or change.notes
      table.insert(changes, change)
    end
  end
  return values.append(changes, self._others)
end

function Plan:close()
  self.originals:close()
end

Plan.__close = Plan.close

---@param outer? klua.Planner The plan of the client that it is made from.
---@param dependents? klua.Cascade One that has served other plans.
---@return klua.Plan
function M.new(outer, dependents)
  return setmetatable({
    world = World.new(outer and (outer --[[@as klua.Plan]]).world),
    originals = originals(call.send, true),
    rights = setmetatable({}, { __mode = "k" }),
    _cascade = dependents or cascade.new(),
    _facts = {},
    _admission = admission(),
    _remarks = {},
    _others = {},
    _said = {},
    _versions = 0,
  }, Plan)
end

---A plan as it is given to other programs.
---@param changes klua.Change[]
---@param is_incomplete boolean
---@return table
function M.document(changes, is_incomplete)
  return { version = DOCUMENT_VERSION, changes = changes, incomplete = is_incomplete or nil }
end

---kube:plan
---@param client klua.Client
---@param fn fun(client: klua.Client)
---@return klua.Change[]
function M.plan(client, fn)
  native_client.check(client)
  if type(fn) ~= "function" then
    errors.invalid("kube:plan needs a function, got %s", type(fn))
  end
  local plan <close> = M.new(gate.plan_of(client))
  errors.on_error(function(err)
    if errors.reason(err) then
      err.changes = plan:changes()
    end
  end, fn, gate.with_plan(client, plan))
  return plan:changes()
end

return M
