-- Answers a command in kubectl's manner with the Lua that does it. Nothing is run.
local entry = require "klua.command.repl.entry"
local text = require "klua.base.text"
local values = require "klua.base.values"

local habits = {}

local PROGRAMS = values.set { "kubectl", "k", "oc" }

-- Long names, and whether each takes a value.
-- stylua: ignore
local FLAGS = {
  namespace = true, context = true, selector = true, ["field-selector"] = true, output = true,
  filename = true, container = true, tail = true, since = true, replicas = true, patch = true,
  type = true, ["for"] = true, ["grace-period"] = true, ["pod-selector"] = true,
  ["all-namespaces"] = false, all = false, watch = false, follow = false, previous = false,
  timestamps = false, overwrite = false, current = false, stdin = false, tty = false,
  ["all-containers"] = false, ["all-pods"] = false, force = false, ["ignore-daemonsets"] = false,
  ["delete-emptydir-data"] = false, ["disable-eviction"] = false,
}
-- stylua: ignore
local SHORT = {
  n = "namespace", l = "selector", o = "output", f = "filename", c = "container", p = "patch",
  A = "all-namespaces", w = "watch", i = "stdin", t = "tty",
}
local SHORT_OF_LOGS = { f = "follow", p = "previous" }

---The words after `--` count as a flag of that name.
---@class klua.TypedCommand
---@field verb? string
---@field operands string[]
---@field flags table<string, any> By long name. A translation removes those that it has used.
---@field unknown? string The first word that was not understood.

---Splits as a shell does, with quotes but no escapes.
---@param line string
---@return string[]
local function words_of(line)
  local words, quote, word = {}, nil, nil
  for character in (line .. " "):gmatch "." do
    if character == quote then
      quote = nil
    elseif not quote and character:find "['\"]" then
      quote, word = character, word or {}
    elseif quote or character:find "%S" then
      word = values.append(word or {}, { character })
    elseif word then
      table.insert(words, table.concat(word))
      word = nil
    end
  end
  return words
end

---@param word string
---@param verb? string
---@return string? name
---@return string value Empty unless it is part of the word.
local function flag_in(word, verb)
  local name, value = word:match "^%-%-([^=]*)=?(.*)$"
  if not name then
    local letter
    letter, value = word:match "^%-(.?)=?(.*)$"
    name = verb == "logs" and SHORT_OF_LOGS[letter] or SHORT[letter]
  end
  return name, value
end

---@param word string
---@return boolean
local function is_shell_syntax(word)
  return word:find "^[|<>&;]" ~= nil
end

---@param words string[]
---@return klua.TypedCommand
local function command_of(words)
  local command, position = { operands = {}, flags = {} }, PROGRAMS[words[1]] and 2 or 1
  while words[position] and not command.unknown do
    local word = words[position]
    if word == "--" then
      command.flags[word] = table.move(words, position + 1, #words, 1, {})
      command.unknown = values.filter(command.flags[word], is_shell_syntax)[1]
      break
    elseif word == "-it" or word == "-ti" then
      command.flags.stdin, command.flags.tty = true, true
    elseif word:find "^%-" then
      local name, attached = flag_in(word, command.verb)
      local value = attached ~= "" and attached or nil
      if FLAGS[name] and not value then
        position = position + 1
        value = words[position]
      end
      if name and FLAGS[name] == (value ~= nil) and not command.flags[name] then
        command.flags[name] = value or true
      else
        command.unknown = word
      end
    elseif is_shell_syntax(word) then
      command.unknown = word
    elseif command.verb then
      table.insert(command.operands, word)
    else
      command.verb = word
    end
    position = position + 1
  end
  return command
end

---Whether a source that compiles was still not meant as Lua, as `logs -f` and `kubectl --help`.
---@param source string
---@param is_variable fun(name: string): any
---@return boolean
local function only_looks_like_lua(source, is_variable)
  local name, rest = source:match "^%s*(%a+)(.-)%s*$"
  local is_command = rest:find "^%s*%-%-?%a"
    or rest:find "^%s+['\"]"
    or (name == "kubectl" and rest == "")
  return is_command and not is_variable(name) or false
end

---Nil for a source that is meant as Lua.
---@param source string
---@param is_variable fun(name: string): any
---@return string?
function habits.answer(source, is_variable)
  local first, rest = source:match "^%s*(%a[%a-]*)([^\n]*)%s*$"
  if not first or not (rest == "" or rest:find "^%s+[%w'\"-]" or rest:find "^%s+$") then
    return nil
  elseif entry.load(source) and not only_looks_like_lua(source, is_variable) then
    return nil
  end
  local verbs = require "klua.command.repl.habits.verbs"
  local command = command_of(words_of(source))
  -- `k` is also a common variable.
  if not (verbs[command.verb] or first == "kubectl") then
    return nil
  end
  local verb = verbs[command.verb] or {}
  local lua = verb.translate and not command.unknown and verb.translate(command)
  if lua and not next(command.flags) then
    return "klua takes Lua. For that, write:\n  " .. text.one_line(lua)
  end
  local topic = verb.topic and ("help %q"):format(verb.topic) or "help()"
  return ("klua takes Lua, and has no ready line for that; see %s"):format(topic)
end

return habits
