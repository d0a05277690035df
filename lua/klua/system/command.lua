-- What klua.run and kube:exec share: a command's words, options, input and result.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local output = require "klua.system.output"
local task = require "klua.native.task"
local values = require "klua.base.values"

local command = {}

local OPTIONS = {
  stdin = "string|function",
  stdout = "function",
  stderr = "function",
  on_line = "function",
  check = "boolean",
  timeout = "seconds",
  max_size = "count",
}

local DEFAULT_MAX_SIZE = 256 << 20
local QUOTED_STDERR = 2000
local NAMED_WORDS, LONGEST_SUBCOMMAND = 3, 40

---@param value any
---@param what string
---@return string
function command.word(value, what)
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
---@param caller string
---@param options_position "second"|"third"
---@return string[]
function command.words(argv, caller, options_position)
  if type(argv) ~= "table" or (argv[1] or "") == "" then
    errors.invalid('%s needs an array such as { "git", "status" }; it uses no shell', caller)
  elseif not values.is_sequence(argv) then
    errors.invalid(
      "the command has a nil word or a named field; options are the %s argument",
      options_position
    )
  end
  local words = {}
  for position, word in ipairs(argv) do
    words[position] = command.word(word, ("word %d of the command"):format(position))
  end
  return words
end

---@param opts any
---@param more klua.OptionSpec The caller's own options.
---@return table
function command.options(opts, more)
  local checked = options.check(opts, options.merge(OPTIONS, more))
  if checked.stdout and checked.on_line then
    errors.invalid "give option 'stdout' or 'on_line', not both"
  end
  return checked
end

---@param word string
---@return boolean
local function is_subcommand(word)
  return #word <= LONGEST_SUBCOMMAND and word:find "^%l[%l-]*$" ~= nil
end

---The program and its subcommands. Any other word may be a credential.
---@param words string[]
---@return string
function command.name(words)
  local count = 1
  while count < math.min(#words, NAMED_WORDS) and is_subcommand(words[count + 1]) do
    count = count + 1
  end
  return ("%s%s"):format(table.concat(words, " ", 1, count), count < #words and " …" or "")
end

---One call.
---@class klua.Running
---@field name string
---@field opts table
---@field child klua.Child
---@field stop? fun(child: klua.Child) For when the call fails before the command has ended.
---@field deadline? number
---@field last_stderr? string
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

---Feeds and reads a command that has started, until it ends.
---@param running klua.Running
---@return klua.RunResult
function command.complete(running)
  local child, opts = running.child, running.opts
  local is_fed = type(opts.stdin) == "function"
  running.last_stderr = ""
  local _ <close> = is_fed and task.spawn_background(feed, running)
  if not is_fed then
    child:send(opts.stdin or "")
    child:end_input()
  end
  local result = errors.on_error(function()
    if running.input_failure then
      error(running.input_failure.error, 0)
    end
    if running.stop then
      errors.catch("Failed", running.stop, child)
    end
  end, read_to_end, running)
  if result.status ~= 0 and opts.check ~= false then
    local err = failure(running, "Failed", ("exit status %d"):format(result.status))
    err.result = result
    error(err)
  end
  return result
end

---The result of a command that a dry run has left out.
---@return klua.RunResult
function command.skipped()
  return { status = 0, stdout = "", stderr = "", skipped = true }
end

return command
