-- A REPL session: all but the terminal, which is the command's (runtime/cli/repl.c).
local Scope = require "klua.command.repl.scope"
local commands_of = require "klua.command.repl.commands"
local credentials = require "klua.command.repl.credentials"
local entry = require "klua.command.repl.entry"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local habits = require "klua.command.repl.habits"
local journals = require "klua.command.repl.undo"
local native_client = require "klua.native.client"
local show = require "klua.show"
local text = require "klua.base.text"

local repl = {}

-- The heading, the notes below a table, and the prompts around it.
local LINES_AROUND_ROWS = 5
local USUAL_WIDTH = 80
local FEWEST_ROWS = 10
local WIDEST_CONTEXT = 40

---@class klua.ReplSession
---@field klua table The module, as the script has it.
---@field scope klua.Scope
---@field commands table<string, function>
---@field journals klua.PromptJournals
---@field private _credentials klua.Credentials
local Session = {}
Session.__index = Session

---@param globals table
---@return klua.ReplSession
function repl.open(globals)
  local klua = rawget(globals, "klua")
  local session = setmetatable({
    klua = type(klua) == "table" and klua or {},
    scope = Scope.new(globals),
    journals = journals(),
    _credentials = credentials.watch(),
  }, Session)
  session.commands = commands_of(session)
  for name, command in pairs(session.commands) do
    if rawget(globals, name) == nil then
      rawset(globals, name, command)
    end
  end
  session.scope:declare { name = "_", closes = false }
  return session
end

---@return string
function Session:greeting()
  local ok, err = pcall(native_client.check, self.scope:peek "kube")
  local greeting = ("klua %s. Type help() for help, Tab to complete, Ctrl-D to leave."):format(
    self.klua.version
  )
  return ok and greeting or ("%s\n%s"):format(greeting, err)
end

---@return klua.Client?
function Session:client()
  local kube = self.scope:peek "kube"
  return pcall(native_client.check, kube) and kube or nil
end

---@return string
function Session:prompt()
  local kube = self:client()
  if not kube then
    return "(no cluster)> "
  end
  -- The end of a long name, such as an ARN, is what tells it from others.
  local where = text.one_line(kube.context or kube.server:gsub("^.-://", ""):gsub("^[^/]*@", ""))
  if utf8.len(where) > WIDEST_CONTEXT then
    where = "…" .. where:sub(utf8.offset(where, 1 - WIDEST_CONTEXT))
  end
  local guards = kube.read_only and { "read-only" } or {}
  if kube.dry_run then
    table.insert(guards, gate.is_dry_run { client = kube } and "dry run" or "plan")
  end
  local note = #guards > 0 and (" (%s)"):format(table.concat(guards, ", ")) or ""
  return ("%s/%s%s> "):format(where, text.one_line(kube.namespace), note)
end

---@param source string
---@return boolean
function Session.is_unfinished(_, source)
  return entry.is_unfinished(source)
end

---@param source string
---@return boolean
function Session:is_goodbye(source)
  local word = source:match "^%s*(%a+)%s*$" or source:match "^%s*(%a+)%(%)%s*$"
  return (word == "exit" or word == "quit") and self.scope:peek(word) == nil
end

---@param source string
---@return boolean
function Session:may_remember(source)
  return not self._credentials:appear_in(source)
end

---@return string? text The history must drop the entries that hold it.
function Session:take_credential()
  return self._credentials:take_new()
end

---@param before string
---@param after string
---@return string insertion
---@return string? shown
function Session:complete(before, after)
  -- Completion runs no metamethod, so the module's lazy parts have to be there.
  for _ in pairs(self.klua) do
  end
  local screen = show.screen "stderr"
  screen.width = screen.width or USUAL_WIDTH
  return require "klua.command.repl.complete"(self, before, after, screen)
end

---@private
---@param ... any
function Session:_print(...)
  if rawequal(..., self.commands.help) then
    return self.commands.help()
  elseif ... ~= nil then
    self.scope.env._ = ...
  end
  local height = show.screen("stdout").height
  local opts = {
    client = self:client(),
    most_rows = height and math.max(height - LINES_AROUND_ROWS, FEWEST_ROWS),
  }
  show.print(opts, ...)
end

---@param err any
---@param source string
---@return string
local function describe(err, source)
  if errors.reason(err) == "Cancelled" then
    return err.message
  end
  local ok, message = pcall(show.render, err, {}, {})
  message = ok and message or "an error that cannot be shown"
  return source:find "\n." and message or (message:gsub("^" .. entry.CHUNK_NAME .. ":%d+: ", ""))
end

---Runs an entry and prints its values.
---@param source string
---@return string? problem
function Session:run(source)
  local advice = habits.answer(source, function(name)
    return self.scope:peek(name) ~= nil
  end)
  if advice then
    return advice
  end
  local run, problem = entry.compile(source, self.scope.env, function(variable)
    self.scope:declare(variable)
  end)
  if not run then
    return describe(problem, source)
  end
  local function finish(...)
    if select("#", ...) > 0 then
      self:_print(...)
    end
  end
  local ok, err = pcall(function()
    local _ <close> = self.journals:during_entry()
    finish(run())
  end)
  if not ok then
    return describe(err, source)
  end
end

function Session:close()
  self.scope:close()
end

return repl
