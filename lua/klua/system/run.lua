-- klua.run
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local guard = require "klua.system.guard"
local options = require "klua.base.options"
local output = require "klua.system.output"
local sys = require "klua.native.sys"
local task = require "klua.native.task"
local values = require "klua.base.values"

local M = {}

local OPTIONS = {
  stdin = "string|function",
  stdout = "function",
  stderr = "function",
  on_line = "function",
  env = "table",
  cwd = "name",
  check = "boolean",
  timeout = "seconds",
  max_size = "count",
  dry_run = guard.CHOICES,
}

local DEFAULT_MAX_SIZE = 256 << 20
local SECONDS_TO_STOP = 2
local QUOTED_STDERR = 2000
local NAMED_WORDS = 3

---@param value any
---@param what string
---@return string
local function as_word(value, what)
  if type(value) == "number" then
    return tostring(math.tointeger(value) or value)
  elseif type(value) ~= "string" then
    errors.invalid("%s must be a string or a number, got %s", what, type(value))
  elseif value:find("\0", 1, true) then
    errors.invalid("%s cannot hold a NUL character", what)
  end
  return value
end

---@param argv any
---@return string[]
local function words_of(argv)
  if type(argv) ~= "table" or (argv[1] or "") == "" then
    errors.invalid 'klua.run needs an array such as { "git", "status" }; it uses no shell'
  elseif not values.is_sequence(argv) then
    errors.invalid "the command has a nil word or a named field; options are the second argument"
  end
  local words = {}
  for position, word in ipairs(argv) do
    words[position] = as_word(word, ("word %d of the command"):format(position))
  end
  return words
end

---@param env table
---@return string[]
local function settings_of(env)
  local settings = {}
  for name, value in pairs(env) do
    if type(name) ~= "string" or not name:find "^[^=\0]+$" then
      errors.invalid "option 'env' must map names to values, as { NAME = \"value\" }"
    end
    table.insert(settings, value and name .. "=" .. as_word(value, "env." .. name) or name)
  end
  return settings
end

---The program and its subcommands. Any other word may be a credential.
---@param words string[]
---@return string
local function name_of(words)
  local count = 1
  while count < math.min(#words, NAMED_WORDS) and words[count + 1]:find "^%l[%l-]*$" do
    count = count + 1
  end
  return ("run %s%s"):format(table.concat(words, " ", 1, count), count < #words and " …" or "")
end

---One call.
---@class klua.Running
---@field name string
---@field opts table
---@field child klua.Child
---@field deadline? number
---@field last_stderr string
---@field input_failure? { error: any }

---Runs as a task, since the function may wait for what the child prints.
---@param running klua.Running
local function feed(running)
  local child = running.child
  local ok, err = pcall(function()
    for piece in running.opts.stdin do
      if type(piece) ~= "string" then
        errors.invalid("the function 'stdin' must return a string or nil, got %s", type(piece))
      end
      child:send(piece)
      child:flush()
      if piece == "" then
        task.sleep(0) -- nothing else would let the timeout, or any other task, have a turn
      end
    end
    child:end_input()
  end)
  if not ok then
    running.input_failure = { error = err }
    child:close()
  end
end

---@param running klua.Running
---@return table<string, klua.Sink>
local function sinks_of(running)
  local opts, sinks = running.opts, {}
  local max_size = opts.max_size or DEFAULT_MAX_SIZE
  for _, stream in ipairs { "stdout", "stderr" } do
    local what = ("%s: its %s"):format(running.name, stream)
    sinks[stream] = opts[stream] and output.pieces(opts[stream]) or output.kept(what, max_size)
  end
  if opts.on_line then
    sinks.stdout = output.lines(running.name .. ": a line", max_size, opts.on_line)
  end
  return sinks
end

---@param running klua.Running
---@param reason string
---@param problem string
---@return klua.Error
local function failure(running, reason, problem)
  local message = ("%s: %s"):format(running.name, problem)
  local said = running.last_stderr:match "%S.*"
  return core.failure(reason, said and message .. ": " .. said:match ".*%S" or message)
end

---@param running klua.Running
---@return klua.RunResult
local function read_to_end(running)
  local child, sinks = running.child, sinks_of(running)
  while not child:status() do
    if running.deadline and core.now() >= running.deadline then
      error(failure(running, "Timeout", ("not finished after %g s"):format(running.opts.timeout)))
    end
    local piece, stream = child:read(running.deadline)
    if stream == "stderr" then
      running.last_stderr = (running.last_stderr .. piece):sub(-QUOTED_STDERR)
    end
    if piece then
      sinks[stream].take(piece)
    end
  end
  return { status = child:status(), stdout = sinks.stdout.finish(), stderr = sinks.stderr.finish() }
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
  local is_fed = type(opts.stdin) == "function"
  if is_fed and not task.can_join() then
    errors.raise("Failed", "%s: stdin cannot be a function where other tasks cannot run", name)
  end
  local deadline = options.deadline(opts)
  local child <close> = sys.start(words, { env = env, cwd = opts.cwd })
  ---@type klua.Running
  local running = { name = name, opts = opts, child = child, deadline = deadline, last_stderr = "" }
  local _ <close> = is_fed and task.spawn_background(feed, running)
  if not is_fed then
    child:send(opts.stdin or "")
    child:end_input()
  end
  local result = errors.on_error(function()
    if running.input_failure then
      error(running.input_failure.error, 0)
    end
    errors.catch("Failed", ask_to_stop, child)
  end, read_to_end, running)
  if result.status ~= 0 and opts.check ~= false then
    local err = failure(running, "Failed", ("exit status %d"):format(result.status))
    err.result = result
    error(err)
  end
  return result
end

---@param argv (string|number)[]
---@param opts? klua.RunOpts
---@return klua.RunResult
function M.run(argv, opts)
  local words, checked = words_of(argv), options.check(opts, OPTIONS)
  if checked.stdout and checked.on_line then
    errors.invalid "give option 'stdout' or 'on_line', not both"
  end
  local env, name = settings_of(checked.env or {}), name_of(words)
  local result = guard.pass({ kind = "run", name = name, dry_run = checked.dry_run }, function()
    return run(words, env, name, checked)
  end)
  return result or { status = 0, stdout = "", stderr = "", skipped = true }
end

return M
