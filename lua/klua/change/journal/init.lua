-- kube:journal
local History = require "klua.change.journal.history"
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local facts_of = require "klua.change.facts"
local gate = require "klua.resource.gate"
local infer = require "klua.change.journal.infer"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local private = require "klua.base.private"
local recorders = require "klua.change.journal.record"
local stores = require "klua.change.journal.store"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"

local M = {}

---Takes back what a recorder of this run has recorded.
---@param recorder klua.Recorder
---@param force? boolean
---@return klua.Change[]
function M.take_back(recorder, force)
  recorder.is_undoing = true
  local _ <close> = errors.finally(function()
    recorder.is_undoing = false
  end)
  recorder:rest()
  return require "klua.change.journal.undo"(
    History.read(recorder.store, false, recorder.successors),
    recorder.clients,
    force
  )
end

---Raises Conflict, with the changes, if an undo has left anything.
---@param changes klua.Change[]
---@return klua.Change[]
function M.check_complete(changes)
  local left = {}
  for _, change in ipairs(changes) do
    for _, what in ipairs(change.left or {}) do
      table.insert(left, ("%s: %s"):format(change.name, what))
    end
  end
  if left[1] then
    local err =
      core.failure("Conflict", "the rest is taken back, but not " .. text.abridge(left, "; "))
    err.verb, err.changes = "undo", changes
    error(err)
  end
  return changes
end

local Journal = {}

local new_journal, recorder_of = private.class("klua.Journal", Journal, function(self)
  self:close()
end)

---@return klua.Change[]
function Journal:changes()
  local recorder = recorder_of(self)
  return History.read(recorder.store, true):changes(function(write)
    if write.after or not write.before or write.verb == "create" then
      return write.after or write.before or options.merge(values.copy(write.body), write.object)
    end
    local R = recorder.clients[write.cluster]:resource(write.object)
    local target = address.of_ref(R, "get", write.object, {})
    return infer.result(write, target, facts_of(target)) or write.before
  end)
end

---@param opts? klua.UndoOpts
---@return klua.Change[]
function Journal:undo(opts)
  local recorder, checked = recorder_of(self), options.check(opts, { force = "boolean" })
  return M.check_complete(M.take_back(recorder, checked.force))
end

function Journal:close()
  local recorder = recorder_of(self)
  recorder:rest()
  recorder.store:close()
end

---@param client klua.Client
---@param opts? klua.JournalOpts
---@return klua.Journal
function M.journal(client, opts)
  native_client.check(client)
  local path = options.check(opts, { file = "name" }).file
  -- A rehearsal must not use the name up.
  local store = path and not client.dry_run and stores.in_new_file(sys, path) or stores.in_memory()
  local recorder = recorders(store, { plan = gate.plan_of(client) })
  local function observe(write, proceed)
    return recorder:observe(write, proceed)
  end
  return new_journal(recorder, { client = gate.derive(client, {}, { observer = observe }) })
end

return M
