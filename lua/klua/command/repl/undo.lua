-- undo() at the prompt. Each entry that writes gets a journal of its own, in memory.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local options = require "klua.base.options"

-- For all entries together; the oldest are forgotten first.
local MOST_BYTES = 32 << 20

---@class klua.PromptJournals
---@field private _past klua.Recorder[] Oldest first.
---@field private _current? klua.Recorder|false False while an entry runs that has not written yet.
---@field private _successors table<string, string> The entries' journals share them.
---@field private _is_partly_undone? boolean The last of the past ones.
local Journals = {}
Journals.__index = Journals

---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Journals:observe(write, proceed)
  if self._current == nil or write.asker == "undo" then
    return proceed(write)
  elseif not self._current then
    local opts = { plan = gate.plan_of(), is_lenient = true, most_bytes = MOST_BYTES }
    self._current =
      require "klua.change.journal.record"(require("klua.change.journal.store").in_memory(), opts)
  end
  return self._current:observe(write, proceed)
end

---Records the writes until the result is closed.
---@return table
function Journals:during_entry()
  self._current = false
  return errors.finally(function()
    local recorder, size = self._current, 0
    self._current = nil
    if recorder and recorder.has_changed then
      recorder:rest()
      table.insert(self._past, recorder)
      self._is_partly_undone = false
    end
    for position = #self._past, 1, -1 do
      size = size + self._past[position].store.size
      if size > MOST_BYTES and position < #self._past then
        table.remove(self._past, position)
      end
    end
  end)
end

---@param opts? klua.UndoOpts
---@return klua.Change[]
function Journals:undo(opts)
  local force = options.check(opts, { force = "boolean" }).force
  -- What the last undo has left is for `force` alone; otherwise it would block all earlier entries.
  if self._is_partly_undone and not force then
    table.remove(self._past)
  end
  self._is_partly_undone = false
  local recorder = self._past[#self._past] or errors.invalid "there is nothing to take back"
  if recorder.is_over_limit then
    self._past = {}
    errors.invalid("the last entry wrote more than the prompt keeps, %d MB", MOST_BYTES >> 20)
  end
  recorder.successors = self._successors
  local changes = require("klua.change.journal").take_back(recorder, force)
  for _, change in ipairs(changes) do
    self._is_partly_undone = self._is_partly_undone or change.left ~= nil
  end
  if not self._is_partly_undone then
    table.remove(self._past)
  elseif not force and require("klua.change.review").force_may_help(changes) then
    core.notice(
      "undo { force = true } now also restores what others have written since; "
        .. "undo() leaves that for good, and goes on to the entry before"
    )
  end
  return changes
end

---@return klua.PromptJournals
return function()
  local self = setmetatable({ _past = {}, _successors = {} }, Journals)
  gate.observe_all(function(write, proceed)
    return self:observe(write, proceed)
  end)
  return self
end
