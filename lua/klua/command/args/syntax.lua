-- What a spec of klua.args means, and its --help.
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local text = require "klua.base.text"
local values = require "klua.base.values"

local syntax = {}

local OPTIONS = {
  "name",
  default = "string|number|boolean",
  help = "string",
  type = { "string", "integer", "number", "duration", "boolean" },
  choices = "table",
}
local FLAG_OPTIONS =
  options.merge(OPTIONS, { short = "name", required = "boolean", many = "boolean" })
local WIDEST_TERM = 28

---A flag or an operand.
---@class klua.Parameter: klua.Arg
---@field key string In the result.
---@field name string For messages: `--max-age`, or `FILE`.
---@field placeholder string
---@field shown_default? any As the spec has it.

---@class klua.ScriptSyntax
---@field description? string
---@field operands klua.Parameter[]
---@field flags klua.Parameter[]
---@field spellings table<string, klua.Parameter?> The flags, by their long and short names.

---@param label string
---@param format string
---@param ... any
local function refuse(label, format, ...)
  errors.invalid("klua.args: %s: %s", label, format:format(...))
end

---@param label string
---@param given table
---@param allowed klua.OptionSpec
---@return any parameter
local function parameter_of(label, given, allowed)
  local parameter, err = errors.catch("Invalid", options.check, given, allowed)
  if err then
    refuse(label, "%s", err.message)
  end
  local default = parameter.default
  parameter.type = parameter.type
    or (math.type(default) == "integer" and "integer")
    or (default ~= nil and type(default))
    or "string"
  if parameter.type == "duration" and type(default) == "string" then
    parameter.default = require("klua.base.units").duration(default)
  end
  parameter.shown_default = default
  if parameter.choices and not (parameter.choices[1] and values.is_sequence(parameter.choices)) then
    refuse(label, "choices must be an array of at least one value")
  end
  return parameter
end

---@param given any "FILE", "[FILE]", "FILE..." or "[FILE...]", or a table that starts with one.
---@return klua.Parameter
local function operand_of(given)
  given = type(given) == "table" and given or { given }
  local written = tostring(given[1])
  local optional = written:match "^%[(.*)%]$"
  local name, dots = (optional or written):match "^(%u[%u%d_-]*)(%.*)$"
  if dots ~= "" and dots ~= "..." then
    refuse(written, 'an operand is written "NAME", "[NAME]", "NAME..." or "[NAME...]"')
  end
  local operand = parameter_of(written, given, OPTIONS)
  operand.name, operand.key = name, name:lower():gsub("%-", "_")
  operand.required, operand.many = not optional and operand.default == nil, dots == "..."
  operand.placeholder = (operand.required and "%s%s" or "[%s%s]"):format(name, dots)
  return operand
end

---@param key string
---@param given any
---@return klua.Parameter
local function flag_of(key, given)
  if not key:find "^%a[%w_-]*$" then
    refuse(key, "a flag's name has letters, digits and underscores")
  elseif type(given) == "string" and given:find "^%u[^%l]*$" then
    given = { given, required = true }
  elseif type(given) == "string" then
    refuse(key, "a string names the value, in capitals; a default is { default = %q }", given)
  elseif type(given) ~= "table" then
    given = { default = given }
  end
  local flag = parameter_of(key, given, FLAG_OPTIONS)
  flag.key, flag.name = key, "--" .. key:gsub("_", "-")
  flag.placeholder = flag[1] or key:upper()
  if flag.short and not flag.short:find "^%a$" then
    refuse(key, "short must be one letter")
  elseif flag.type == "boolean" and flag.default == nil then
    flag.default = false
  end
  return flag
end

---@param described klua.ScriptSyntax
---@param operand klua.Parameter
local function add_operand(described, operand)
  local previous = described.operands[#described.operands]
  if previous and (previous.many or operand.required and not previous.required) then
    refuse(operand.name, "it cannot follow %s", previous.placeholder)
  end
  table.insert(described.operands, operand)
end

---@param described klua.ScriptSyntax
---@param flag klua.Parameter
---@param is_kluas fun(flag: string): boolean
local function add_flag(described, flag, is_kluas)
  for _, spelling in ipairs { flag.name, flag.short and "-" .. flag.short } do
    if spelling == "--help" or spelling == "-h" or is_kluas(spelling) then
      local advice = flag.key == "namespace" and "; its value is kube.namespace" or ""
      refuse(flag.key, "%s is klua's own flag%s", spelling, advice)
    elseif described.spellings[spelling] then
      refuse(flag.key, "%s is there twice", spelling)
    end
    described.spellings[spelling] = flag
  end
  table.insert(described.flags, flag)
end

---Raises Invalid for a mistake in the spec.
---@param spec any
---@param is_kluas fun(flag: string): boolean
---@return klua.ScriptSyntax
function syntax.of(spec, is_kluas)
  if type(spec) ~= "table" or (spec[1] ~= nil and type(spec[1]) ~= "string") then
    errors.invalid 'klua.args takes a table such as { "What it does", "FILE", force = false }'
  end
  local described = { description = spec[1], operands = {}, flags = {}, spellings = {} }
  local named, keys = {}, {}
  for position = 2, #spec do
    add_operand(described, operand_of(spec[position]))
  end
  for key, given in pairs(spec) do
    if type(key) == "string" then
      named[key] = given
    end
  end
  for _, key in ipairs(values.sorted_keys(named)) do
    add_flag(described, flag_of(key, named[key]), is_kluas)
  end
  for _, parameter in ipairs(syntax.parameters(described)) do
    if keys[parameter.key] then
      refuse(parameter.key, "the name is there twice")
    end
    keys[parameter.key] = true
  end
  return described
end

---@param described klua.ScriptSyntax
---@return klua.Parameter[]
function syntax.parameters(described)
  return values.append(values.append({}, described.operands), described.flags)
end

---@param flag klua.Parameter
---@return string
local function term_of(flag)
  if flag.type ~= "boolean" then
    return flag.name .. " " .. flag.placeholder
  end
  return flag.default and "--no" .. flag.name:sub(2) or flag.name
end

---@param described klua.ScriptSyntax
---@param program string
---@return string
function syntax.usage(described, program)
  local words = { "usage:", program, "[flags]" }
  for _, flag in ipairs(described.flags) do
    if flag.required then
      table.insert(words, term_of(flag))
    end
  end
  for _, operand in ipairs(described.operands) do
    table.insert(words, operand.placeholder)
  end
  return table.concat(words, " ")
end

---@param parameter klua.Parameter
---@return string
local function explanation_of(parameter)
  local notes = {}
  if parameter.choices then
    table.insert(notes, "one of " .. table.concat(parameter.choices, ", "))
  end
  if parameter.shown_default ~= nil and parameter.type ~= "boolean" then
    table.insert(notes, ("default %s"):format(parameter.shown_default))
  end
  if parameter.many then
    table.insert(notes, "may be repeated")
  end
  local parts = { parameter.help }
  if notes[1] then
    table.insert(parts, ("(%s)"):format(table.concat(notes, "; ")))
  end
  return table.concat(parts, " ")
end

---@param described klua.ScriptSyntax
---@param program string
---@return string
function syntax.help(described, program)
  local rows, width = {}, 0
  for _, operand in ipairs(described.operands) do
    if explanation_of(operand) ~= "" then
      table.insert(rows, { operand.name, explanation_of(operand) })
    end
  end
  for _, flag in ipairs(described.flags) do
    local short = flag.short and ("-%s, "):format(flag.short) or ""
    table.insert(rows, { short .. term_of(flag), explanation_of(flag) })
  end
  table.insert(rows, { "-h, --help", "print this" })
  for _, row in ipairs(rows) do
    width = math.max(width, math.min(#row[1], WIDEST_TERM))
  end
  local lines = { syntax.usage(described, program), "" }
  if described.description then
    values.append(lines, { described.description, "" })
  end
  for _, row in ipairs(rows) do
    table.insert(
      lines,
      row[2] == "" and "  " .. row[1] or ("  %s  %s"):format(text.pad(row[1], width), row[2])
    )
  end
  return table.concat(lines, "\n") .. "\n"
end

return syntax
