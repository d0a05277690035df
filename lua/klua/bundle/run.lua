-- What one apply, diff or delete shares: the deadline, the progress line and the outcome.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local members = require "klua.bundle.members"
local options = require "klua.base.options"
local progress = require "klua.base.progress"
local text = require "klua.base.text"
local values = require "klua.base.values"
local map = require("klua.base.map").map

local M = {}

local CONCURRENCY = 32
-- After one of these, the other objects would fail in the same way, each in its own time.
local HOPELESS =
  { Config = true, ReadOnly = true, Timeout = true, Unauthorized = true, Unreachable = true }

---@class klua.BundleRun
---@field bundle klua.BundleState
---@field client klua.Client
---@field verb string
---@field opts table Checked options.
---@field namespace string For objects that name none, and for the ApplySet's parent.
---@field field_manager string
---@field deadline? number Of the whole run.
---@field wait_deadline? number Of all its waits.
---@field line klua.Progress
---@field types table<string, klua.Resource|false>
---@field steps klua.BundleStep[] In the order of the results.
---@field by_member table<klua.BundleMember, klua.BundleStep>
---@field failed klua.BundleStep[]
---@field set? klua.ApplySet Of a named bundle, once it has been opened.
---@field managers table<string, true> Those that it has met on its objects, besides its own.
---@field written? true Whether it has made a write.
local Run = {}
Run.__index = Run

function Run:__close()
  self.line:close()
end

---@param bundle klua.BundleState
---@param client klua.Client
---@param verb string
---@param opts table Checked options.
---@return klua.BundleRun
function M.start(bundle, client, verb, opts)
  return setmetatable({
    bundle = bundle,
    client = client,
    verb = verb,
    opts = opts,
    namespace = bundle.namespace or address.default_namespace(client),
    field_manager = bundle.name and "klua/" .. bundle.name or client.field_manager,
    deadline = options.deadline(opts),
    line = progress.start(),
    types = {},
    steps = {},
    by_member = {},
    failed = {},
    managers = {},
  }, Run)
end

---Options for a call that shares the run's deadline.
---@param opts? table
---@return table
function Run:options(opts)
  opts = opts or {}
  opts.timeout = options.time_left(self.deadline)
  return opts
end

function Run:note_write()
  if not gate.is_dry_run(self) then
    self.written = true
  end
end

---Calls `fn(run)`. Its error says whether the run had written anything.
---@param fn fun(run: klua.BundleRun)
function Run:perform(fn)
  errors.on_error(function(err)
    if errors.reason(err) then
      err.written = self.written or err.written
    end
  end, fn, self)
end

---@param obj table
---@return string
function Run:name_of(obj)
  return obj.kind .. " " .. members.shown_name(obj, self.bundle.prefix)
end

---@param waves klua.BundleStep[][]
function Run:add(waves)
  for _, wave in ipairs(waves) do
    values.append(self.steps, wave)
  end
end

---@param step klua.BundleStep
---@param err klua.Error
function Run:fail(step, err)
  step.error = err
  self.failed[#self.failed + 1] = step
end

---Calls `fn(run, ...)`, and returns its failure, if any. Cancellation and limits pass through.
---@param fn function
---@param ... any
---@return klua.Error?
function Run:try(fn, ...)
  local _, err = errors.catch(errors.any, fn, self, ...)
  return err
end

---Calls `fn` for the steps, concurrently, and records their failures.
---@param steps klua.BundleStep[]
---@param fn fun(run: klua.BundleRun, step: klua.BundleStep)
function Run:each(steps, fn)
  local done, hopeless = 0, false
  for _, step in ipairs(self.steps) do
    done = done + (step.result and 1 or 0)
    hopeless = hopeless or HOPELESS[errors.reason(step.error)]
  end
  map(steps, function(step)
    if hopeless or step.result then
      return
    end
    self.line:update(("%s %d/%d: %s"):format(self.verb, done, #self.steps, step.name))
    local err = self:try(fn, step)
    if err then
      hopeless = hopeless or HOPELESS[err.reason]
      self:fail(step, err)
    end
    done = done + 1
  end, { concurrency = CONCURRENCY })
end

---@param step klua.BundleStep
---@return string
local function cause_of(step)
  local message = step.error.message
  if message:find '^namespaces "[^"]*" not found$' then
    message = ("%s; %s creates it"):format(message, options.spell "create_namespace")
  end
  local bare = core.failure(step.error.reason, message)
  bare.where, bare.causes = nil, step.error.causes
  -- The text of an error with causes is cut after these words.
  return (tostring(bare):gsub("\n", "\n    "):gsub(" is invalid: ", " is invalid; "))
end

---The same for objects that fail alike. The server names the object first, as `Kind "name"`.
---@param step klua.BundleStep
---@return string
local function cause_without_name(step)
  local name = ('"%s" is '):format(values.dig(step.object, "metadata", "name"))
  return (cause_of(step):gsub("^%S+ " .. name:gsub("%p", "%%%0"), ""))
end

---One text for each cause.
---@param failed klua.BundleStep[]
---@return string[]
local function describe_failures(failed)
  local texts = {}
  for position, alike in ipairs(values.groups(failed, cause_without_name)) do
    local first, names = alike[1], {}
    for index, step in ipairs(alike) do
      names[index] = step.name .. (step.origin and " (" .. step.origin .. ")" or "")
    end
    if alike[2] then
      local format = "%d objects: %s\n    they are: %s"
      texts[position] = format:format(#alike, cause_without_name(first), text.abridge(names))
    else
      texts[position] = ("%s: %s"):format(names[1], cause_of(first))
    end
  end
  return texts
end

---Raises if anything has failed, saying what was done, what failed and what was not tried.
function Run:check()
  if #self.failed == 0 then
    return
  end
  local applied, failed, not_tried = values.array(), values.array(), values.array()
  local done_names, failed_steps, left_names = {}, {}, {}
  for _, step in ipairs(self.steps) do
    -- What is unhealthy has still been applied, but what has not gone is not deleted.
    if step.result and not (step.error and step.result.action == "deleted") then
      applied[#applied + 1], done_names[#done_names + 1] = step.result, step.name
    end
    if step.error then
      failed[#failed + 1] = { object = step.object, name = step.name, error = step.error }
      table.insert(failed_steps, step)
    elseif not step.result then
      not_tried[#not_tried + 1] = { object = step.object, name = step.name }
      left_names[#left_names + 1] = step.name
    end
  end
  local done = self.verb == "delete" and "deleted" or "applied"
  if gate.is_dry_run(self) then
    done = "checked"
  end
  local function listing(title, names)
    return ("%s (%d): %s"):format(title, #names, names[1] and text.abridge(names) or "nothing")
  end
  local first = failed[1].error
  local lines = {
    ("%d of %d objects failed"):format(#failed, #self.steps),
    "failed: " .. text.abridge(describe_failures(failed_steps), "\n  failed: "),
    listing(done, done_names),
    listing("not tried", left_names),
    "once the cause is gone, running it again finishes the job",
  }
  local err = core.failure(first.reason, table.concat(lines, "\n  "))
  err.verb, err.object = self.verb, self.bundle.name and "bundle " .. self.bundle.name or "bundle"
  err.code, err.causes, err.context = first.code, first.causes, self.client.context
  err.applied, err.failed, err.not_tried = applied, failed, not_tried
  error(err)
end

---The results, once every step has succeeded. A notice names those that went unchecked.
---@param unchecked string How the notice starts.
---@return klua.BundleResult[]
function Run:finish(unchecked)
  self:check()
  self.line:close()
  local results, names = values.array(), {}
  for _, step in ipairs(self.steps) do
    results[#results + 1] = step.result
    if step.result.unchecked and (step.result.health or "Unknown") == "Unknown" then
      table.insert(names, step.name)
    elseif step.result.unchecked then
      core.notice(("%s: %s"):format(step.name, step.result.unchecked))
    end
  end
  if names[1] then
    core.notice(("%s: %s"):format(unchecked, text.abridge(names)))
  end
  return results
end

return M
