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
  type = true, ["for"] = true, ["grace-period"] = true, ["pod-selector"] = true, timeout = true,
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

---Splits as a shell does, but expands nothing.
---@param line string
---@return string[] words
---@return string? unknown What ended the splitting early: a shell's operator, or an open quote.
local function words_of(line)
  local words, word, quote, is_escaped = {}, nil, nil, false
  for character in line:gmatch "." do
    if is_escaped then
      local keeps_backslash = quote and not character:find '[$`"\\]'
      word, is_escaped = (word or "") .. (keeps_backslash and "\\" or "") .. character, false
    elseif character == "\\" and quote ~= "'" then
      is_escaped = true
    elseif character == quote then
      quote = nil
    elseif quote then
      word = word .. character
    elseif character:find "['\"]" then
      quote, word = character, word or ""
    elseif character:find "[|<>&;]" then
      return values.append(words, { word }), character
    elseif character == "#" and not word then
      break
    elseif character:find "%S" then
      word = (word or "") .. character
    else
      words[#words + 1], word = word, nil
    end
  end
  return values.append(words, { word }), quote or is_escaped and "\\" or nil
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

---@param words string[]
---@return klua.TypedCommand
local function command_of(words)
  local command, position = { operands = {}, flags = {} }, PROGRAMS[words[1]] and 2 or 1
  while words[position] and not command.unknown do
    local word = words[position]
    if word == "--" then
      command.flags[word] = table.move(words, position + 1, #words, 1, {})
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
  local word_start = first == "cp" and "^%s+[%w'\"./-]" or "^%s+[%w'\"-]"
  if not first or not (rest:find "^%s*$" or rest:find(word_start)) then
    return nil
  elseif entry.load(source) and not only_looks_like_lua(source, is_variable) then
    return nil
  end
  local verbs = require "klua.command.repl.habits.verbs"
  local words, unknown = words_of(source)
  local command = command_of(words)
  -- `k` is also a common variable.
  if not (verbs[command.verb] or first == "kubectl") then
    return nil
  end
  local verb = verbs[("%s:%s"):format(command.verb, command.operands[1])]
    or verbs[command.verb]
    or {}
  local lua = verb.translate and not (unknown or command.unknown) and verb.translate(command)
  if lua and not next(command.flags) then
    return "klua takes Lua. For that, write:\n  " .. text.one_line(lua)
  end
  local topic = verb.topic and ("help %q"):format(verb.topic) or "help()"
  return ("klua takes Lua, and has no ready line for that; see %s"):format(topic)
end

return habits
