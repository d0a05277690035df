-- Records each write before it is sent. The write is then tied to the version that was recorded, so
-- that what differs between its before and after is its own doing.
local address = require "klua.resource.address"
local along = require "klua.change.journal.along"
local call = require "klua.native.call"
local cascade = require "klua.change.cascade"
local clusters = require "klua.change.journal.clusters"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local intents = require "klua.change.intent"
local lifecycle = require "klua.object.lifecycle"
local options = require "klua.base.options"
local originals = require "klua.change.originals"
local read = require "klua.resource.read"
local review = require "klua.change.review"
local send = require "klua.resource.send"
local task = require "klua.native.task"
local values = require "klua.base.values"

local NO_CLUSTER = 0
local MOST_TRIES = 5

---@class klua.WriteRecord
---@field write integer Its number.
---@field cluster integer
---@field verb klua.IntentVerb
---@field object klua.Object Only what names it. None for the verb "other".
---@field what? string For the verb "other".
---@field subresource? string
---@field manager? string
---@field before? klua.Object
---@field body? any
---@field time? integer When it was sent, for a write that may create.
---@field with? integer The write that does this to the object, being about another.
---@field stays? boolean That delete takes only an owner from it.
---@field notes? string[] What will not come back.

---@class klua.RecorderOpts
---@field plan? klua.Planner The one that it records under, if any.
---@field is_lenient? boolean It lets a write pass that it cannot record.
---@field most_bytes? integer Past this it stops recording.

---@class klua.Recorder
---@field store klua.JournalStore
---@field clients klua.Client[] By the numbers of their clusters.
---@field count integer Of its writes.
---@field has_changed? boolean Some write has had an effect, or may have.
---@field successors table<string, string> The uids of what its undo has made again.
---@field is_undoing? boolean
---@field is_over_limit? boolean
---@field private _opts klua.RecorderOpts
---@field private _numbers table<string, integer> Of the clusters.
---@field private _describing klua.Turns
---@field private _originals klua.Originals
---@field private _cascade klua.Cascade
local Recorder = {}
Recorder.__index = Recorder

---@param intent klua.Intent
---@return boolean
local function needs_tying(intent)
  return not (intent.verb == "create" or intents.version_of(intent) or intents.is_malformed(intent))
end

---@param write klua.Write
---@param target klua.Address
---@param message klua.Message
---@return klua.Write
local function request_of(write, target, message)
  local action = call.action(target, message)
  return { target = target, message = message, action = action, asker = write.asker }
end

---@private
---@param client klua.Client
---@return integer
function Recorder:_cluster_of(client)
  local key = ("%s %s %s"):format(client.server, client.context, gate.given(client, "as"))
  local _ <close> = self._describing:take()
  if not self._numbers[key] then
    local number = #self.clients + 1
    if self.store.path then
      self.store:add(clusters.describe(client, number))
    end
    self._numbers[key], self.clients[number] = number, client
  end
  return self._numbers[key]
end

---@private
---@param target klua.Address
---@param record table It gets its number and its cluster.
---@param others table[] The records of what it does to other objects.
function Recorder:_add(target, record, others)
  record.cluster = self:_cluster_of(target.client)
  self.count = self.count + #others + 1
  record.write = self.count
  local _, err = errors.catch("Failed", function()
    for position = #others, 1, -1 do
      self.store:add(options.merge(others[position], {
        write = record.write - position,
        cluster = record.cluster,
        object = intents.reference(others[position].before),
        with = record.write,
      }))
    end
    self.store:add(record)
    self.store:sync()
  end)
  if err then
    errors.catch("Failed", self.store.add, self.store, { failed = record.write })
    local message = "not made, since the journal cannot record it: " .. err.message
    error(address.failure(target, "Failed", message))
  end
  self.is_over_limit = self.store.size > (self._opts.most_bytes or math.huge)
end

---@param err klua.Error
---@return boolean
local function is_refusal(err)
  if err.message:find "failed calling webhook" then
    return true
  end
  return err.reason ~= "OutcomeUnknown" and err.reason ~= "Cancelled" and (err.code or 0) < 500
end

---The object as a write has left it, if that can be known.
---@private
---@param record klua.WriteRecord
---@param target klua.Address
---@param reply any
---@return klua.Object?
function Recorder:_after(record, target, reply)
  if record.subresource == "scale" then
    local where = address.with(target, { subresource = false })
    local obj = errors.catch(errors.any, self._originals.fresh, self._originals, where)
    local version = values.dig(reply, "metadata", "resourceVersion")
    return obj and obj.metadata.resourceVersion == version and obj or nil
  elseif record.object and not intents.is_deletion(record) then
    return values.dig(reply, "kind") == record.object.kind and reply or nil
  end
end

---Sends a recorded write, and records how it ended. Without that record, undo looks for itself.
---@private
---@param record klua.WriteRecord
---@param proceed klua.Proceed
---@param write klua.Write
---@return any reply
---@return integer code
function Recorder:_send(record, proceed, write)
  local ok, reply, code = pcall(proceed, write)
  local ending
  if ok then
    ending = { done = record.write, after = self:_after(record, write.target, reply) }
  elseif errors.reason(reply) and is_refusal(reply) then
    ending = { failed = record.write }
  end
  if ending then
    errors.catch("Failed", self.store.add, self.store, ending)
  end
  local is_idle = ending
    and (
      ending.failed
      or (ending.after and intents.version_for(ending.after) == intents.version_for(record.before))
    )
  self.has_changed = self.has_changed or not is_idle
  if not ok then
    error(reply, 0)
  end
  return reply, code
end

---@private
---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Recorder:_write_other(write, proceed)
  local record = { verb = "other", what = review.name_of_request(write.target) }
  self:_add(write.target, record, {})
  return self:_send(record, proceed, write)
end

---@private
---@param intent klua.Intent
---@param before? klua.Object
---@return klua.Along
function Recorder:_along(intent, before)
  local is_lenient = self._opts.is_lenient
  if not before or intent.verb == "create" then
    return { records = {} }
  elseif not intents.is_deletion(intent) then
    return along.with_change(intent, before)
  elseif is_lenient and not (intent.target.resource.namespaced or lifecycle.is_holder(before)) then
    -- Somebody at the prompt is not to wait for a list of the whole cluster.
    return { records = {}, note = "what it owned is not recorded" }
  end
  local found, err = errors.catch(function(err)
    return is_lenient and errors.any(err)
  end, along.with_delete, self._cascade, intent, before)
  if found and found.is_blind and not is_lenient then
    error(address.failure(intent.target, "Forbidden", "refused under a journal: " .. found.note))
  end
  return found
    or { records = {}, note = "what goes with it is not recorded: " .. assert(err).message }
end

---@private
---@param intent klua.Intent
---@param before? klua.Object
---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Recorder:_attempt(intent, before, write, proceed)
  local record = {
    verb = intent.verb,
    object = intents.reference_to(intent.target),
    subresource = intent.target.subresource,
    manager = intent.manager,
    before = before,
    body = intent.body,
  }
  local others = self:_along(intent, before)
  record.notes, record.time = others.note and { others.note }, not before and os.time() or nil
  self:_add(intent.target, record, others.records)

  local body = needs_tying(intent) and intents.pinned(intent, intents.version_for(before)) or nil
  local target, message = intents.request(intent, body)
  -- Sent twice, it would meet its own first write as a conflict.
  message.repeatable = nil
  return self:_send(record, proceed, request_of(write, target, message))
end

---@private
---@param intent klua.Intent
---@return klua.Object?
function Recorder:_before(intent)
  local where, asked = intents.object_address(intent), intents.version_of(intent)
  local recent = intent.verb ~= "create" and self._originals:recent(where)
  if recent and (not asked or asked == intents.version_for(recent)) then
    return recent
  end
  return self._originals:fresh(where)
end

---@private
---@param intent klua.Intent
---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Recorder:_write_one(intent, write, proceed)
  local before, unreadable = errors.catch("Forbidden", self._before, self, intent)
  if unreadable and self._opts.is_lenient then
    return self:_write_other(write, proceed)
  elseif unreadable then
    local message = "refused: the journal has to read it first: " .. unreadable.message
    error(address.failure(intent.target, "Forbidden", message, unreadable.code))
  end
  local deadline = intent.target.deadline or core.now() + intent.target.client.timeout
  local tries = 0
  while true do
    local ok, reply, code = pcall(self._attempt, self, intent, before, write, proceed)
    if ok then
      self._cascade:note(reply)
      if before and intents.is_deletion(intent) then
        self._cascade:note_deleted(before)
      end
      return reply, code
    end
    local reason, tried = errors.reason(reply), intents.version_for(before)
    local may_be_overtaken = reason == "Conflict" and needs_tying(intent)
    local may_repeat = reason == "OutcomeUnknown" and intent.message.repeatable
    tries = tries + 1
    if core.now() >= deadline or not (may_be_overtaken or (may_repeat and tries < MOST_TRIES)) then
      error(reply, 0)
    end
    before = self._originals:fresh(intents.object_address(intent))
    if may_be_overtaken and intents.version_for(before) == tried then
      -- The conflict is the script's own.
      error(reply, 0)
    end
  end
end

---One at a time, since one request would also delete what was made after the list.
---@private
---@param intent klua.Intent
---@param write klua.Write
---@param proceed klua.Proceed
---@return table list
function Recorder:_delete_all(intent, write, proceed)
  local selected = send.request(address.with(intent.target, { managed_fields = false }), {
    accept = read.METADATA_LIST,
  })
  local deleted = {}
  for _, obj in ipairs(selected.items or {}) do
    local one = intents.delete_of(intent, obj)
    local _, absence = errors.catch(function(err)
      return err.reason == "NotFound" or err.reason == "Conflict"
    end, self._write_one, self, one, request_of(write, one.target, one.message), proceed)
    deleted[#deleted + 1] = not absence and obj or nil
  end
  return intents.list_of(intent, deleted)
end

---@private
---@param write klua.Write
---@return boolean
function Recorder:_concerns(write)
  local client = write.target.client
  local is_own_undo = write.asker == "undo" and self.is_undoing
  if
    self.is_over_limit
    or is_own_undo
    or write.asker == "klua"
    or write.action.subresource == "token"
  then
    return false
  end
  return gate.plan_of(client) == self._opts.plan
    and not (gate.is_dry_run(write.target) or client.read_only)
end

---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Recorder:observe(write, proceed)
  local intent = self:_concerns(write) and intents.of(write.target, write.message, write.action)
    or nil
  if intent and intent.verb == "create" and not intent.target.name then
    -- Without a name it would not be found, if its reply were lost.
    intent = intents.with_generated_name(intent)
  end
  if not intent or intent.dry_run then
    return proceed(write)
  elseif intent.verb == "other" then
    return self:_write_other(write, proceed)
  elseif intent.verb == "delete_all" then
    -- A role may allow it as a whole, and not its parts.
    local list = errors.catch(function(err)
      return self._opts.is_lenient and err.reason == "Forbidden"
    end, self._delete_all, self, intent, write, proceed)
    if not list then
      return self:_write_other(write, proceed)
    end
    return intents.as_asked(intent, list), 200
  end
  local reply, code = self:_write_one(intent, write, proceed)
  return intents.as_asked(intent, reply), code
end

---Notes what is about to be done outside the cluster, for an undo to mention.
---@param what string
function Recorder:note_outside(what)
  self.count = self.count + 1
  self.store:add { write = self.count, cluster = NO_CLUSTER, verb = "other", what = what }
  self.store:add { done = self.count }
end

---Lets go of what it has read ahead.
function Recorder:rest()
  self._originals:close()
end

---@param store klua.JournalStore
---@param opts klua.RecorderOpts
---@return klua.Recorder
return function(store, opts)
  return setmetatable({
    store = store,
    clients = {},
    count = 0,
    successors = {},
    _opts = opts,
    _numbers = {},
    _describing = task.turns(),
    _originals = originals(gate.send),
    _cascade = cascade.new(),
  }, Recorder)
end
