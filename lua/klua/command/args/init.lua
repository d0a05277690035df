-- klua.args
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local global_kube = require "klua.client.global"
local parse = require "klua.command.args.parse"
local syntax = require "klua.command.args.syntax"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"

local M = {}

local EXIT_USAGE = 2
local OWN_FLAGS =
  "\nklua's own flags work too, such as --context, -n and --plan; see klua --help.\n"

---Where the words come from. The command's is in runtime/cli/script_flags.c. Its `take` applies
---klua's flags. It gives the other words from 0 on, how many stood before `--`, and whether new
---clients will differ; or nothing, after it has printed a usage error.
---@class klua.ScriptFlags
---@field kube? klua.Client The global, as the script found it.
---@field has fun(flag: string): boolean Whether it is one of klua's.
---@field take fun(): string[]?, integer, boolean?

---@type klua.ScriptFlags
local OUTSIDE_THE_COMMAND = {
  has = function()
    return false
  end,
  take = function()
    local words =
      values.shallow_copy(debug.getregistry()["klua.arguments"] or rawget(_G, "arg") or {})
    local dashes = values.position(words, "--")
    if dashes then
      table.remove(words, dashes)
    end
    return words, dashes and dashes - 1 or #words
  end,
}

-- It stays so, since a second call finds the flags gone.
local is_too_late = false

---@param status integer
local function exit(status)
  require("klua.sandbox.host").exit(status)
end

---@param source klua.ScriptFlags
---@return string[] words
---@return integer flaggable
local function take_words(source)
  local has_connected = global_kube.has_connected(source.kube) or gate.has_clients()
  local words, flaggable, has_changed = source.take()
  is_too_late = is_too_late or (has_changed == true and has_connected)
  if not words then
    exit(EXIT_USAGE)
  elseif is_too_late then
    errors.invalid(
      "klua.args comes after the first use of a client, too late for -n, --as and "
        .. "--request-timeout; call it first, or put the flag before the script"
    )
  end
  return words or {}, flaggable
end

---@param spec klua.ArgsSpec
---@return table<string, any>
function M.args(spec)
  local command = debug.getregistry()["klua.script_flags"]
  local source = command or OUTSIDE_THE_COMMAND
  local described = syntax.of(spec, source.has)
  local words, flaggable = take_words(source)
  local program = text.one_line((words[0] or "script"):match "[^/]*$")
  for position = 1, flaggable do
    if words[position] == "--help" or words[position] == "-h" then
      sys.print(syntax.help(described, program) .. (command and OWN_FLAGS or ""))
      exit(0)
    end
  end
  local result, err = errors.catch("Invalid", parse, described, words, flaggable)
  if err then
    core.notice(text.one_line(err.message) .. "\n" .. syntax.usage(described, program))
    exit(EXIT_USAGE)
  end
  if command then
    require("klua.command.stray_flags").release()
  end
  return result
end

return M
