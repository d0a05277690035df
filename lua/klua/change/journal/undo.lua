-- Takes a journal's writes back, newest first. Each step looks at the object as it is, so an undo
-- can be interrupted and repeated.
local History = require "klua.change.journal.history"
local Step = require "klua.change.journal.step"
local address = require "klua.resource.address"
local cascade = require "klua.change.cascade"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local facts_of = require "klua.change.facts"
local gate = require "klua.resource.gate"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local options = require "klua.base.options"
local progress = require "klua.base.progress"
local remake = require "klua.change.journal.remake"
local revert = require "klua.change.journal.revert"
local review = require "klua.change.review"
local task = require "klua.native.task"
local unmake = require "klua.change.journal.unmake"
local values = require "klua.base.values"

-- A request whose sender has just gone may still be on its way through the server.
local LATE_ARRIVAL = 0.5
-- For all that is still being deleted, together.
local PATIENCE = 60
local MOST_TRIES = 10
local WORTH_REPEATING = values.set { "Conflict", "AlreadyExists", "OutcomeUnknown" }
local FATAL = values.set { "Cancelled", "Unreachable", "Timeout", "Unauthorized", "ReadOnly" }

---@class klua.Undo
---@field history klua.History
---@field force? boolean
---@field cascade klua.Cascade
---@field patience number
---@field completed table<string, true> The uids of what is back, with its status and its managers.
---@field is_finishing? boolean It is at the steps that were postponed.
---@field private _clients klua.Client[]
---@field private _facts table<string, klua.TypeFacts>
---@field private _postponed { write: klua.PastWrite, report: klua.UndoReport }[]
local Undo = {}
Undo.__index = Undo

---@param step klua.UndoStep
---@return klua.TypeFacts
function Undo:facts(step)
  local key = ("%d %s"):format(step.write.cluster, step.target.resource)
  self._facts[key] = self._facts[key] or facts_of(step.target)
  return self._facts[key]
end

---Has the step taken once more after all others. If that is now, it only notes why it falls short.
---@param step klua.UndoStep
---@param why string
---@return boolean is_complete
function Undo:postpone(step, why)
  if self.is_finishing then
    step:note("%s", why)
  else
    table.insert(self._postponed, step)
  end
  return self.is_finishing == true
end

---Whether the write is of no account, since an earlier one's undo deletes the object. Its
---finalizers would hold that up.
---@private
---@param write klua.PastWrite
---@return boolean
function Undo:_is_moot(write)
  local before = write.before
  if not before then
    return intents.is_deletion(write)
  elseif write.verb == "create" then
    -- It has met an object, and so was refused, unless that went just then.
    return not write.after
  end
  local finalizers = values.dig(write.after, "metadata", "finalizers")
  return self.history.created[before.metadata.uid] == true
    and (intents.is_deletion(write) or values.equal(before.metadata.finalizers, finalizers))
end

---@private
---@param write klua.PastWrite
---@param report klua.UndoReport
---@return boolean is_complete
function Undo:_take_back(write, report)
  local R, absence = discovery.find(self._clients[write.cluster], write.object)
  if not R then
    return not write.before or error(absence, 0)
  end
  local how = { managed_fields = true, namespace = write.object.metadata.namespace }
  local target = address.of_ref(R, "undo", write.object, how)
  local step = setmetatable({ undo = self, write = write, target = target, report = report }, Step)
  self.history:with_present_owners(write.before)
  self.history:with_present_owners(write.after)
  if intents.is_deletion(write) then
    return remake(step)
  elseif write.before and write.verb ~= "create" then
    return revert.take_back(step)
  end
  return unmake(step)
end

---Whether the object's CRD or Namespace is missing, which an earlier write's undo may bring back.
---@param err klua.Error
---@return boolean
local function is_homeless(err)
  local is_terminating = values.dig(err.causes, 1, "reason") == "NamespaceTerminating"
  return err.reason == "UnknownResource" or err.reason == "NotFound" or is_terminating
end

---@private
---@param write klua.PastWrite
---@param report klua.UndoReport
function Undo:_insist(write, report)
  for tries = 1, MOST_TRIES do
    local is_complete, err = errors.catch(function(err)
      return not FATAL[err.reason]
    end, self._take_back, self, write, report)
    if is_complete then
      self.history:mark { undone = write.write }
    end
    if not err then
      return
    elseif is_homeless(err) and not self.is_finishing then
      return table.insert(self._postponed, { write = write, report = report })
    elseif tries == MOST_TRIES or not (WORTH_REPEATING[err.reason] or (err.code or 0) >= 500) then
      return table.insert(report.left, err.message)
    end
    task.sleep(0.01 * tries)
  end
end

---@param text? string|false
---@return klua.Object?
local function decoded(text)
  return text and json.decode(text) or nil
end

---@param report klua.UndoReport
---@return klua.Change?
local function change_of(report)
  local write = report.write
  local change = review.change(decoded(report.first), decoded(report.last), "restored")
  if not change and (report.left[1] or report.notes[1]) then
    change = write.what and review.of_request(write.what)
      or review.change(write.object, write.object, "")
    change.action, change.unchecked = "unchanged", nil
  end
  if change then
    change = options.merge(change, report.along or {})
    change.left = report.left[1] and values.distinct(report.left)
    change.notes = report.notes[1] and values.distinct(report.notes)
  end
  return change
end

---@return klua.Change[]
function Undo:run()
  local line <close> = progress.start()
  local reports, by_key = {}, {}
  for write in self.history:newest_first() do
    local key = History.key_of(write)
    if not by_key[key] then
      local subject = { object = write.object, what = write.what, cluster = write.cluster }
      by_key[key] = { write = subject, left = {}, notes = {} }
      table.insert(reports, by_key[key])
    end
    local report = by_key[key]
    report.written = report.written or (write.after and json.encode(write.after))
    line:update(("taking back write %d"):format(write.write))
    if not write.object then
      table.insert(report.left, "klua cannot take that back")
    elseif self:_is_moot(write) then
      self.history:mark { undone = write.write }
    else
      self:_insist(write, report)
    end
  end
  self.is_finishing = true
  for _, step in ipairs(values.distinct(self._postponed)) do
    self:_insist(step.write, step.report)
  end

  local changes, name_of_cluster = review.changes(), review.cluster_namer()
  for _, report in ipairs(reports) do
    local change = change_of(report)
    if change then
      local client = self._clients[report.write.cluster]
      change.cluster = client and name_of_cluster(client)
      table.insert(changes, change)
    end
  end
  return changes
end

---@param history klua.History
---@param clients klua.Client[] By the numbers of the journal's clusters.
---@param force? boolean
---@return klua.Change[]
return function(history, clients, force)
  local undoing = {}
  for number, client in pairs(clients) do
    undoing[number] = gate.derive(client, { field_manager = revert.MANAGER }, { asker = "undo" })
  end
  if history.has_doubts then
    task.sleep(LATE_ARRIVAL)
  end
  return setmetatable({
    history = history,
    force = force,
    cascade = cascade.new(),
    patience = PATIENCE,
    completed = {},
    _clients = undoing,
    _facts = {},
    _postponed = {},
  }, Undo):run()
end
