-- Checks tables of options at the public boundary.
local core = require "klua.native.core"
local errors = require "klua.base.errors"

local options = {}

---Option names, each with its kind: a key of `kinds`, Lua types joined by "|", or a list of values.
---@alias klua.OptionSpec table<string, string|string[]>

---@type table<string, { wanted: string, accepts: fun(value: any): boolean }>
local kinds = {
  seconds = {
    wanted = "a number of seconds above 0",
    accepts = function(value)
      return type(value) == "number" and value > 0
    end,
  },
  count = {
    wanted = "a whole number above 0",
    accepts = function(value)
      return type(value) == "number" and math.tointeger(value) ~= nil and value > 0
    end,
  },
  whole = {
    wanted = "a whole number, 0 or more",
    accepts = function(value)
      return type(value) == "number" and math.tointeger(value) ~= nil and value >= 0
    end,
  },
  name = {
    wanted = "a string that is not empty",
    accepts = function(value)
      return type(value) == "string" and value ~= ""
    end,
  },
}

---@param value any
---@param kind string|string[]
---@return string? wanted What the value should have been, if it is wrong.
local function mismatch(value, kind)
  if type(kind) == "table" then
    for _, allowed in ipairs(kind) do
      if value == allowed then
        return nil
      end
    end
    return ("one of '%s'"):format(table.concat(kind, "', '"))
  elseif kinds[kind] then
    if not kinds[kind].accepts(value) then
      return kinds[kind].wanted
    end
  elseif not kind:find(type(value), 1, true) then
    return "a " .. kind:gsub("|", " or a ")
  end
end

---Raises Invalid for an unknown option or a wrong value. Returns a copy, empty for nil.
---@param opts any
---@param spec klua.OptionSpec
---@return table<string, any>
function options.check(opts, spec)
  local checked = {}
  if opts ~= nil and type(opts) ~= "table" then
    errors.invalid("options must be a table, got %s", type(opts))
  end
  for name, value in pairs(opts or checked) do
    local kind = spec[name]
    if not kind then
      local hint = errors.suggestion(name, spec)
      if hint == "" then
        hint = "; the options are "
          .. table.concat(require("klua.base.values").sorted_keys(spec), ", ")
      end
      errors.invalid("unknown option '%s'%s", name, hint)
    end
    local wanted = mismatch(value, kind)
    if wanted then
      -- A string could be a token, so only a wrong choice from a list is quoted.
      local shown = (type(value) == "number" or type(kind) == "table") and value or type(value)
      errors.invalid("option '%s' must be %s, got %s", name, wanted, value == "" and '""' or shown)
    end
    checked[name] = value
  end
  return checked
end

---The deadline that the option `timeout` sets, on the clock of `core.now`.
---@param checked table
---@return number?
function options.deadline(checked)
  return checked.timeout and core.now() + checked.timeout
end

---The option `timeout` for a step that shares `deadline`. Once that has passed, the step times out.
---@param deadline? number
---@return number?
function options.time_left(deadline)
  return deadline and math.max(deadline - core.now(), 1e-9)
end

local is_spelled_as_flags = false

---For a subcommand whose flags are named after the options that it passes on.
function options.spell_as_flags()
  is_spelled_as_flags = true
end

---An option as advice should name it: `force = true`, or in such a subcommand `--force`.
---@param name string
---@param value? string|string[] Default: true.
---@return string
function options.spell(name, value)
  local flag, parts = "--" .. name:gsub("_", "-"), {}
  local list = type(value) == "table" and value or { value } ---@type any
  for position, one in ipairs(list) do
    local is_word = is_spelled_as_flags and one:find "^[%w._/:-]+$"
    local shown = is_word and one or ("%q"):format(one)
    parts[position] = is_spelled_as_flags and flag .. " " .. shown or shown
  end
  if is_spelled_as_flags then
    return value and table.concat(parts, " ") or flag
  end
  local format = type(value) == "table" and "%s = { %s }" or "%s = %s"
  return format:format(name, value and table.concat(parts, ", ") or "true")
end

---One table with the entries of all; later ones win.
---@param ... table
---@return table
function options.merge(...)
  local merged = {}
  for _, source in ipairs { ... } do
    for name, value in pairs(source) do
      merged[name] = value
    end
  end
  return merged
end

---Names and values in turn, sorted by name. An array repeats its name.
---@param map table
---@param what string
---@return string[]
function options.flatten(map, what)
  local flat = {}
  for name in pairs(map) do
    if type(name) ~= "string" then
      errors.invalid("the keys of '%s' must be names", what)
    end
  end
  for _, name in ipairs(require("klua.base.values").sorted_keys(map)) do
    local given = map[name]
    for _, value in ipairs(type(given) == "table" and given or { given }) do
      if not ("string number boolean"):find(type(value)) then
        errors.invalid("%s.%s cannot be a %s", what, name, type(value))
      end
      flat[#flat + 1] = name
      flat[#flat + 1] = tostring(math.type(value) and math.tointeger(value) or value)
    end
  end
  return flat
end

return options
