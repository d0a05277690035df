-- --plan, --ask, --journal and --undo-on-error, around one run of the command.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local show = require "klua.show"
local system = require("klua.sandbox.host").system
local text = require "klua.base.text"

local M = {}

local PLAN_VERSION = 1

---@class klua.SafetyFlags
---@field plan boolean
---@field plan_full boolean
---@field plan_file? string
---@field ask boolean
---@field journal? string
---@field undo_on_error boolean
---@field stores_nothing boolean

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

---@param given klua.SafetyFlags
function M.begin(given)
  flags = given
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
end

---@param finished klua.Plan
---@param has_failed boolean
local function report_plan(finished, has_failed)
  local changes = finished:changes()
  finished:close()
  if flags.plan_file then
    local document = { version = PLAN_VERSION, changes = changes, incomplete = has_failed or nil }
    system.write(flags.plan_file, json.encode(document, 2) .. "\n")
  end
  show.show(changes, { full = flags.plan_full })
  if has_failed then
    core.notice "plan: the run does not succeed; these are its changes up to there"
  end
end

---@param finished klua.Recorder
local function take_back(finished)
  if asker then
    asker.answer = "all"
  end
  core.notice "taking back what the script has written"
  local changes = require("klua.change.journal").take_back(finished)
  core.notice(show.render(changes, {}, {}) --[[@as string]])
end

---@param has_failed boolean
function M.finish(has_failed)
  if plan then
    report_plan(plan, has_failed)
  elseif recorder and has_failed and recorder.count > 0 then
    if flags.undo_on_error then
      take_back(recorder)
    else
      core.notice(
        ("to take back what the script has written: klua undo %s"):format(
          text.one_line(flags.journal)
        )
      )
    end
  end
end

return M
