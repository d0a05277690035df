-- A journal read back: which writes it has, and how far they have been taken back. It holds the
-- places of the records, not the records.
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local intents = require "klua.change.intent"
local review = require "klua.change.review"
local values = require "klua.base.values"

---A write that was made, or may have been.
---@class klua.PastWrite: klua.WriteRecord
---@field after? klua.Object
---@field is_certain boolean The server has confirmed it.
---@field left? klua.FieldPath[] The fields that an earlier undo has left; it has restored the rest.

---@class klua.History
---@field clusters klua.ClusterRecord[]
---@field created table<string, true> The uids of what the run has made.
---@field missing table<string, true> The uids of what it has deleted, and is not back yet.
---@field managers table<string, true> Those that it wrote as.
---@field has_doubts boolean Some write has no known outcome.
---@field private _store klua.JournalStore
---@field private _numbers integer[] Of the writes, oldest first.
---@field private _places table<integer, integer>
---@field private _endings table<integer, integer|false> Where its "done" is; false if it failed.
---@field private _undone table<integer, klua.FieldPath[]>
---@field private _successors table<string, string> The uid that each remade object has now.
---@field private _replies table<string, integer[]> By uid: where each "done" with that object is.
---@field private _in_doubt table<string, true> The uids that a write of unknown outcome is about.
---@field private _is_rehearsal boolean Its marks are not stored.
local History = {}
History.__index = History

---@private
---@param place integer
---@param record table
function History:_note(place, record)
  if record.write then
    table.insert(self._numbers, record.write)
    self._places[record.write] = place
  elseif record.done then
    self._endings[record.done] = place
    local uid = values.dig(record.after, "metadata", "uid")
    if uid then
      self._replies[uid] = values.append(self._replies[uid] or {}, { place })
    end
  elseif record.failed then
    self._endings[record.failed] = false
  elseif record.undone then
    self._undone[record.undone] = record.left or {}
  elseif record.remade and record.remade ~= record.as then
    self.missing[record.remade] = nil
    self._successors[record.remade] = record.as
  elseif record.cluster then
    table.insert(self.clusters, record)
  end
end

---Nil if it is known not to have been made, or has been taken back.
---@private
---@param number integer
---@return klua.PastWrite?
function History:_write(number)
  local left = self._undone[number]
  if self._endings[number] == false or (left and not left[1]) then
    return nil
  end
  local write = self._store:at(self._places[number])
  local main = write.with or number
  local ending = self._endings[main]
  if ending == false or not self._places[main] then
    return nil
  end
  if ending and not write.with then
    write.after = self._store:at(ending).after
  end
  write.is_certain, write.left = ending ~= nil, left
  return write
end

---@param first integer
---@param step integer
---@return fun(): klua.PastWrite?
function History:_walk(first, step)
  local position = first - step
  return function()
    local write
    while not write and self._numbers[position + step] do
      position = position + step
      write = self:_write(self._numbers[position])
    end
    return write
  end
end

---@return fun(): klua.PastWrite?
function History:newest_first()
  return self:_walk(#self._numbers, -1)
end

---An object as each of the run's writes has left it, newest first. Together they may be huge.
---@param uid string
---@return fun(): klua.Object?
---@return boolean are_all The run has made it, and knows how each write to it ended.
function History:versions(uid)
  local places = values.append({}, self._replies[uid] or {})
  local function earlier()
    return places[1] and self._store:at(table.remove(places)).after
  end
  return earlier, self.created[uid] == true and not self._in_doubt[uid]
end

---The uid that an object has now, which is another if an undo has made it again.
---@param uid string
---@return string
function History:present_uid(uid)
  while self._successors[uid] do
    uid = self._successors[uid]
  end
  return uid
end

---Edits an object so that it names its owners as they are now.
---@generic T
---@param obj T
---@return T
function History:with_present_owners(obj)
  local metadata = values.dig(obj, "metadata") or {}
  for _, owner in ipairs(metadata.ownerReferences or {}) do
    owner.uid = self:present_uid(owner.uid)
  end
  for _, entry in ipairs(metadata.managedFields or {}) do
    local claimed = values.dig(entry.fieldsV1, "f:metadata", "f:ownerReferences") or {}
    for _, step in ipairs(values.sorted_keys(claimed)) do
      local node = claimed[step]
      claimed[step] = nil
      claimed[step:gsub("[%x-]+", function(word)
        return self:present_uid(word)
      end)] =
        node
    end
  end
  return obj
end

---Adds an "undone" or a "remade" record. Without room for it, a repeated undo looks for itself.
---@param record table
function History:mark(record)
  self:_note(0, record)
  if not self._is_rehearsal then
    errors.catch("Failed", self._store.add, self._store, record)
  end
end

---@param write klua.WriteRecord
---@return string
function History.key_of(write)
  return write.object and write.cluster .. identity.of(write.object) or tostring(write.write)
end

---What the writes that still stand have changed, by object.
---@param after_of fun(write: klua.PastWrite): klua.Object?
---@return klua.Change[]
function History:changes(after_of)
  local spans, by_key = {}, {}
  for write in self:_walk(1, 1) do
    local key = History.key_of(write)
    if not by_key[key] then
      by_key[key] = { before = write.before, what = write.what }
      table.insert(spans, by_key[key])
    end
    local span = by_key[key]
    if write.stays then
      span.after = write.before
    else
      span.after = write.object and not intents.is_deletion(write) and after_of(write) or nil
    end
    span.unchecked = not write.is_certain and "the outcome of a write is unknown" or span.unchecked
  end
  local changes = review.changes()
  for _, span in ipairs(spans) do
    local change = span.what and review.of_request(span.what)
      or review.change(span.before, span.after, "written")
    if change then
      change.unchecked = change.unchecked or span.unchecked
      table.insert(changes, change)
    end
  end
  return changes
end

---@param store klua.JournalStore
---@param is_rehearsal boolean
---@param successors? table<string, string> Shared with the journals that are undone before it.
---@return klua.History
function History.read(store, is_rehearsal, successors)
  local self = setmetatable({
    clusters = {},
    created = {},
    missing = {},
    managers = {},
    _store = store,
    _numbers = {},
    _places = {},
    _endings = {},
    _undone = {},
    _successors = successors or {},
    _replies = {},
    _in_doubt = {},
    _is_rehearsal = is_rehearsal,
  }, History)
  local open, unanswered, deletes = {}, {}, {}
  for place, record in store:records() do
    ---@cast record table
    self:_note(place, record)
    local ended = record.done or record.failed or record.undone
    if record.write and not record.with then
      open[record.write] = record.before and "changes" or "creates"
      self.managers[record.manager or ""] = true
    elseif ended then
      if record.after and open[ended] == "creates" then
        self.created[record.after.metadata.uid] = true
      end
      open[ended] = nil
    end
    local uid = values.dig(record.before, "metadata", "uid")
    if record.done or record.failed then
      unanswered[record.done or record.failed] = nil
    elseif uid and intents.is_deletion(record) and not record.stays then
      table.insert(deletes, { uid = uid, number = record.with or record.write })
    elseif uid and not record.with then
      unanswered[record.write] = uid
    end
  end
  for _, delete in ipairs(deletes) do
    if self._endings[delete.number] ~= false and not self._successors[delete.uid] then
      self.missing[delete.uid] = true
    end
  end
  for _, uid in pairs(unanswered) do
    self._in_doubt[uid] = true
  end
  self.has_doubts = next(open) ~= nil
  return self
end

return History
