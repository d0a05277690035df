-- klua.run
local command = require "klua.system.command"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local guard = require "klua.system.guard"
local options = require "klua.base.options"
local sys = require "klua.native.sys"
local task = require "klua.native.task"
local values = require "klua.base.values"

local M = {}

local OPTIONS = { env = "table", cwd = "name", dry_run = guard.CHOICES }
local SECONDS_TO_STOP = 2

---@param env table
---@return string[]
local function settings_of(env)
  local settings = {}
  for name, value in pairs(env) do
    if type(name) ~= "string" or not name:find "^[^=\0]+$" then
      errors.invalid "option 'env' must map names to values, as { NAME = \"value\" }"
    end
    table.insert(settings, value and name .. "=" .. command.word(value, "env." .. name) or name)
  end
  return settings
end

---Gives the process group time to clean up. Closing the child then kills what is left of it.
---@param child klua.Child
local function ask_to_stop(child)
  local deadline = core.now() + SECONDS_TO_STOP
  child:terminate()
  while not child:status() and core.now() < deadline do
    child:read(deadline)
  end
end

---@param words string[]
---@param env string[]
---@param name string
---@param opts table
---@return klua.RunResult
local function run(words, env, name, opts)
  if opts.cwd and values.dig(sys.stat(opts.cwd), "type") ~= "folder" then
    errors.raise("Failed", "%s: %s is not a folder", name, opts.cwd)
  end
  if type(opts.stdin) == "function" and not task.can_join() then
    errors.raise("Failed", "%s: stdin cannot be a function where other tasks cannot run", name)
  end
  local deadline = options.deadline(opts)
  local child <close> = sys.start(words, { env = env, cwd = opts.cwd })
  return command.complete {
    name = name,
    opts = opts,
    child = child,
    deadline = deadline,
    stop = ask_to_stop,
  }
end

---@param argv (string|number)[]
---@param opts? klua.RunOpts
---@return klua.RunResult
function M.run(argv, opts)
  local words, checked = command.words(argv, "klua.run", "second"), command.options(opts, OPTIONS)
  local env, name = settings_of(checked.env or {}), "run " .. command.name(words)
  local result = guard.pass({ kind = "run", name = name, dry_run = checked.dry_run }, function()
    return run(words, env, name, checked)
  end)
  return result or command.skipped()
end

return M
