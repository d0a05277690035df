-- Reads a script's arguments by its syntax. Wrong usage raises Invalid.
local errors = require "klua.base.errors"
local syntax = require "klua.command.args.syntax"
local values = require "klua.base.values"

local BOOLEANS = { ["true"] = true, ["false"] = false }

---@param word string
---@return number?
local function decimal(word)
  local number = not word:find "[^%d.eE+-]" and tonumber(word) or nil
  return number and math.abs(number + 0.0) < math.huge and number or nil
end

---@type table<string, { wanted: string, read: fun(word: string): any }>
local TYPES = {
  string = { wanted = "a value", read = tostring },
  number = { wanted = "a number", read = decimal },
  integer = {
    wanted = "a whole number",
    read = function(word)
      local number = decimal(word)
      return math.type(number) == "integer" and number or nil
    end,
  },
  duration = {
    wanted = "a time such as 90s or 1h30m",
    read = function(word)
      return decimal(word) or errors.catch("Invalid", require("klua.base.units").duration, word)
    end,
  },
  boolean = {
    wanted = "true or false",
    read = function(word)
      return BOOLEANS[word]
    end,
  },
}

---@param word string
---@return boolean
local function is_flag(word)
  return word:find "^%-[^%d.]" ~= nil
end

---@param result table<string, any>
---@param parameter klua.Parameter
---@param word? string
local function store(result, parameter, word)
  -- An empty word is usually an unset shell variable.
  if not word or (word == "" and parameter.default ~= "") then
    errors.invalid("%s needs a value", parameter.name)
  end
  local kind = TYPES[parameter.type]
  local value = kind.read(word --[[@as string]])
  if value == nil then
    errors.invalid("%s needs %s, not '%s'", parameter.name, kind.wanted, word)
  elseif parameter.choices and not values.position(parameter.choices, value) then
    local choices = table.concat(parameter.choices, ", ")
    errors.invalid("%s needs one of %s, not '%s'", parameter.name, choices, word)
  end
  if parameter.many then
    value = values.append(result[parameter.key] or values.array(), { value })
  end
  result[parameter.key] = value
end

---@param described klua.ScriptSyntax
---@param word string
---@return klua.Parameter flag
---@return string? value Unless that is the next word.
local function flag_in(described, word)
  local name, value = word:match "^([^=]+)=(.*)$"
  name = name or word
  local flag = described.spellings[name]
  if flag then
    return flag, value or (flag.type == "boolean" and "true" or nil)
  end
  local negated = described.spellings[word:gsub("^%-%-no%-", "--")]
  if not (negated and negated.type == "boolean") then
    errors.invalid("unknown flag %s%s", name, errors.suggestion(name, described.spellings))
  end
  ---@cast negated -nil
  return negated, "false"
end

---@param described klua.ScriptSyntax
---@param words string[]
---@param result table<string, any>
local function store_operands(described, words, result)
  local last = described.operands[#described.operands]
  for position, word in ipairs(words) do
    local operand = described.operands[position]
      or (last and last.many and last)
      or errors.invalid("unexpected argument '%s'", word)
    store(result, operand, word)
  end
end

---@param described klua.ScriptSyntax
---@param result table<string, any>
local function fill_defaults(described, result)
  local missing = {}
  for _, parameter in ipairs(syntax.parameters(described)) do
    if result[parameter.key] == nil then
      if parameter.required then
        table.insert(missing, parameter.name)
      end
      result[parameter.key] = parameter.many and values.array { parameter.default }
        or parameter.default
    end
  end
  if missing[1] then
    errors.invalid("missing %s", table.concat(missing, ", "))
  end
end

---@param described klua.ScriptSyntax
---@param words string[]
---@param flaggable integer How many of them stood before any `--`.
---@return table<string, any>
return function(described, words, flaggable)
  local result, operands, position = {}, {}, 1
  while words[position] do
    local word = words[position]
    if position <= flaggable and is_flag(word) then
      local flag, value = flag_in(described, word)
      if not value and position < flaggable and not is_flag(words[position + 1]) then
        position = position + 1
        value = words[position]
      end
      store(result, flag, value)
    else
      table.insert(operands, word)
    end
    position = position + 1
  end
  store_operands(described, operands, result)
  fill_defaults(described, result)
  return result
end
