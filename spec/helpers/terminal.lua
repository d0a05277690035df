-- The command on a real pseudo-terminal, which util-linux's `script` provides.
local helpers = require "spec.helpers"

local Terminal = {}
Terminal.__index = Terminal

local PROMPT = "> $"

---Everything that the command has written, escape sequences included.
function Terminal:raw()
  return self._job:stdout()
end

---What came since the last key was sent, without escape sequences.
function Terminal:recent()
  return (self:raw():sub(self._seen + 1):gsub("\27%[[%d;?]*[%a@]", ""):gsub("[\r\a]", ""))
end

function Terminal:send(keys)
  self._seen = #self:raw()
  self._job:write(keys)
end

---Waits until `recent()` holds the text, or with `is_pattern` matches it, and returns it all.
function Terminal:expect(text, is_pattern)
  return helpers.eventually(function()
    local recent = self:recent()
    assert(recent:find(text, 1, not is_pattern), ("no %q in %q"):format(text, recent))
    return recent
  end)
end

---Sends keys that end a line, waits for the next prompt, and returns what was printed in between.
function Terminal:press(keys)
  self:send(keys)
  local printed = helpers.eventually(function()
    -- Paste marks go off when a line is taken, and on again before the next prompt.
    local since = self:raw():sub(self._seen + 1):gsub("^.*\27%[%?2004l", "")
    local before, prompt = since:match "(.*)\27%[%?2004h(.*)"
    assert(prompt and (prompt:find(PROMPT) or prompt:find "%.%.%. $"), self:recent())
    return before
  end)
  return (printed:gsub("\27%[[%d;]*%a", ""):gsub("\r", ""):gsub("\n$", ""))
end

function Terminal:enter(line)
  return self:press(line .. "\r")
end

function Terminal:prompt()
  return (self:raw():match "[^\n]*$":gsub("\27%[[%d;?]*%a", ""))
end

function Terminal:wait()
  return self._job:wait().status
end

---Ends the input and returns the exit status.
function Terminal:leave()
  self:send "\4"
  return self:wait()
end

---@param args string[] For the command.
---@param opts? { env?: table, columns?: integer, rows?: integer, prompts?: false }
return function(args, opts)
  opts = opts or {}
  local words = {}
  for i, word in ipairs { helpers.build .. "/klua", table.unpack(args) } do
    words[i] = "'" .. word:gsub("'", [['\'']]) .. "'"
  end
  local format = "stty cols %d rows %d; exec %s"
  local command = format:format(opts.columns or 200, opts.rows or 50, table.concat(words, " "))
  local defaults = { TERM = "xterm", SHELL = "/bin/sh", XDG_STATE_HOME = helpers.temp_dir() }
  local env = helpers.private("klua.base.options").merge(defaults, opts.env)
  local job = helpers.start(
    { "script", "-qfec", command, "/dev/null" },
    { stdin = true, env = env }
  )
  local terminal = setmetatable(
    { history = ("%s/klua/history"):format(env.XDG_STATE_HOME), _job = job, _seen = 0 },
    Terminal
  )
  if opts.prompts ~= false then
    terminal:expect(PROMPT, true)
  end
  return terminal
end
