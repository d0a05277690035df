-- --plan, --ask, --journal and --undo-on-error, around one run of the command.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local show = require "klua.show"
local text = require "klua.base.text"
local values = require "klua.base.values"
local system = require("klua.sandbox.host").system

local M = {}

---@class klua.SafetyFlags
---@field plan boolean
---@field plan_full boolean
---@field plan_file? string
---@field ask boolean
---@field journal? string
---@field undo_on_error boolean
---@field stores_nothing boolean
---@field is_subcommand boolean

---@type klua.SafetyFlags, klua.Plan?, klua.Recorder?, klua.Asker?
local flags, plan, recorder, asker

---@param watcher klua.Recorder|klua.Asker
local function observe_all(watcher)
  gate.observe_all(function(write, proceed)
    return watcher:observe(write, proceed)
  end)
end

local function start_journal()
  local stores = require "klua.change.journal.store"
  local store = flags.journal and stores.in_new_file(system, flags.journal) or stores.in_memory()
  recorder = require "klua.change.journal.record"(store, {})
  observe_all(recorder)
end

---@return klua.Asker
local function new_asker()
  local terminal = errors.catch("Failed", system.open, "/dev/tty", "terminal")
    or errors.invalid "--ask needs a terminal; --plan shows the changes without one"
  return require "klua.command.ask"(terminal, show.screen "stderr")
end

---@param call klua.OutsideCall
local function hear_of(call)
  if plan then
    plan:add_request(call.name)
  end
  if asker then
    asker:confirm(call.name)
  end
  if recorder then
    recorder:note_outside(call.name)
  end
end

---@param changes klua.Change[]
---@param is_incomplete boolean
local function write_plan(changes, is_incomplete)
  local document = require("klua.change.plan").document(changes, is_incomplete)
  system.write(flags.plan_file, json.encode(document, 2) .. "\n")
end

---With its value forgotten, the flag takes the script's name.
---@param path string
local function claim_plan_file(path)
  local file = system.stat(path)
  local old = file
    and file.type == "file"
    and errors.catch("Invalid", json.decode, system.read(path))
  if file and not (file.type == "file" and (file.size == 0 or values.dig(old, "changes"))) then
    errors.invalid("--plan-file would overwrite %s, which is not a plan", path)
  end
  write_plan(values.array(), true)
end

---@param given klua.SafetyFlags
function M.begin(given)
  flags = given
  if flags.plan_file then
    claim_plan_file(flags.plan_file)
  end
  if flags.plan then
    plan = require("klua.change.plan").new()
    gate.plan_all(plan)
  elseif not flags.stores_nothing then
    -- The question comes before the record; and a run without a terminal must not leave a file.
    asker = flags.ask and new_asker() or nil
    if flags.journal or flags.undo_on_error then
      start_journal()
    end
    if asker then
      observe_all(asker)
    end
  end
  if plan or asker or recorder then
    require("klua.system.guard").listen(hear_of)
  end
end

---@param finished klua.Plan
---@param has_failed boolean
local function report_plan(finished, has_failed)
  local changes = finished:changes(not flags.plan_file)
  finished:close()
  show.show(changes, { full = flags.plan_full })
  if flags.plan_file then
    write_plan(changes, has_failed)
  end
  if has_failed and not flags.is_subcommand then
    core.notice "plan: the run does not succeed; these are its changes up to there"
  end
end

---@param finished klua.Recorder
local function take_back(finished)
  if asker then
    asker.allows_all = true
  end
  core.notice "taking back what the script has written"
  local changes = require("klua.change.journal").take_back(finished)
  core.notice(show.render(changes, {}, {}) --[[@as string]])
end

---@param has_failed boolean
function M.finish(has_failed)
  if plan then
    report_plan(plan, has_failed)
  elseif not (recorder and has_failed) then
    return
  elseif recorder.count > 0 and flags.undo_on_error then
    take_back(recorder)
  elseif recorder.count > 0 then
    local format = "to take back what the script has written: klua undo %s"
    core.notice(format:format(text.one_line(flags.journal)))
  elseif flags.journal then
    -- So that the corrected command can have the name.
    system.remove(flags.journal)
  end
end

return M
