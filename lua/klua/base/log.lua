-- klua.log
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local text = require "klua.base.text"
local values = require "klua.base.values"

local OWN_KEYS = { ts = true, level = true, msg = true }

---Kinds are none of this floor's business, but a credential must not reach a log.
---@param t table
---@return table
local function without_secret(t)
  if rawget(t, "kind") ~= "Secret" or not (t.data or t.stringData or t.metadata) then
    return t
  end
  return { kind = "Secret", name = values.dig(t, "metadata", "name") }
end

---A copy in which, at any depth, an error is its text and a Secret is its name.
---@param value any It has no cycle.
---@return any
local function loggable(value)
  if core.is_failure(value) then
    return tostring(value)
  elseif type(value) ~= "table" then
    return value
  end
  local copy = values.shallow_copy(without_secret(value))
  for key, member in next, copy do
    copy[key] = loggable(member)
  end
  return copy
end

---A log call must not fail for what it is given, so a value that has no JSON is written as text.
---@param value any
---@return string
local function encode(value)
  local has_json = errors.catch(errors.any, json.encode, value)
  if has_json then
    return json.encode(loggable(value))
  end
  return json.encode(text.printable(tostring(value)))
end

---@param name string
---@param value any
---@return string
local function as_member(name, value)
  return encode(OWN_KEYS[name] and "fields." .. name or name) .. ":" .. encode(value)
end

---@param name string
---@param value any
---@return string
local function as_word(name, value)
  local is_plain = type(value) == "string" and value:find "^[%w_./:@+-]+$"
  return (" %s=%s"):format(text.one_line(name), is_plain and value or encode(value))
end

---@param level string
---@param message any
---@param fields table<string, any>
local function write(level, message, fields)
  local is_json, parts, below = core.logs_json(), {}, ""
  for _, name in ipairs(values.sorted_keys(fields)) do
    if is_json then
      table.insert(parts, as_member(name, fields[name]))
    elseif name == "traceback" then
      below = "\n\t" .. tostring(fields[name]):gsub("\n", "\n\t")
    else
      table.insert(parts, as_word(name, fields[name]))
    end
  end
  if is_json then
    core.log(level, text.printable(tostring(message)), table.concat(parts, ","))
  else
    core.log(level, text.one_line(tostring(message)), table.concat(parts) .. below)
  end
end

---@param fields any
---@return table<string, any>
local function checked(fields)
  if fields ~= nil and type(fields) ~= "table" then
    errors.invalid("a log's fields are a table, got %s; call it with '.', not ':'", type(fields))
  end
  for name in pairs(fields or {}) do
    if type(name) ~= "string" then
      errors.invalid "a log's fields need names, as in { size = 3 }"
    end
  end
  return without_secret(fields or {})
end

---@param common table<string, any>
---@return klua.log
local function new(common)
  local log = {}
  for _, level in ipairs { "info", "warn", "error" } do
    log[level] = function(message, fields)
      write(level, message, options.merge(common, checked(fields)))
    end
  end
  function log.with(fields)
    return new(options.merge(common, checked(fields)))
  end
  return log
end

return new {}
