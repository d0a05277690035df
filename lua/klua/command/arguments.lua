-- The command line of a subcommand.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local sys = require "klua.native.sys"

local arguments = {}

---@class klua.CommandSyntax
---@field usage string Its first line is shown after a mistake.
---@field flags table<string, string> The list for each flag's values. Other words go to `paths`.
---@field switches? table<string, string> Likewise, for flags without a value.
---@field check fun(given: table<string, string[]>): string? What is wrong with them, if anything.

---@param args string[]
---@param syntax klua.CommandSyntax
---@return table<string, string[]>? given Nil when help is asked for.
---@return string? problem
local function parse(args, syntax)
  local flags, switches = syntax.flags, syntax.switches or {}
  local known = options.merge(flags, switches)
  local given, position, takes_flags = { paths = {} }, 1, true
  for _, list in pairs(known) do
    given[list] = {}
  end
  while args[position] do
    local word = args[position]
    local flag, value = word:match "^(%-%-[^=]+)=(.*)$"
    flag = flag or word
    if not takes_flags or not word:find "^%-." then
      table.insert(given.paths, word)
    elseif flag == "--" then
      takes_flags = false
    elseif flag == "--help" or flag == "-h" then
      return nil
    elseif switches[flag] then
      if value then
        return given, flag .. " takes no value"
      end
      table.insert(given[switches[flag]], flag)
    elseif flags[flag] then
      if not value then
        position = position + 1
        value = args[position] or ""
      end
      if value == "" or known[value] then
        return given, flag .. " needs a value"
      end
      table.insert(given[flags[flag]], value)
    else
      return given, ("unknown flag %s%s"):format(flag, errors.suggestion(flag, known))
    end
    position = position + 1
  end
  return given
end

---A subcommand's `main`: it answers --help and wrong usage, and otherwise calls `run`.
---@param syntax klua.CommandSyntax
---@param run fun(given: table<string, string[]>): integer
---@return fun(args: string[]): integer status
function arguments.main(syntax, run)
  return function(args)
    local given, problem = parse(args, syntax)
    if not given then
      sys.print(syntax.usage)
      return 0
    end
    problem = problem or syntax.check(given)
    if problem then
      core.notice(problem .. "\n" .. syntax.usage:match "[^\n]*")
      return 2
    end
    return run(given)
  end
end

return arguments
