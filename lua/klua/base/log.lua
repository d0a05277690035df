-- klua.log
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local text = require "klua.base.text"
local values = require "klua.base.values"

local OWN_KEYS = { ts = true, level = true, msg = true }

---A log call must not fail for what it is given, so a value that has no JSON is written as text.
---@param value any
---@return string
local function encode(value)
  if type(value) == "table" and not core.is_failure(value) then
    -- Kinds are none of this floor's business, but a credential must not reach a log.
    if rawget(value, "kind") == "Secret" then
      value = { kind = "Secret", name = values.dig(value, "metadata", "name") }
    end
  elseif type(value) ~= "number" and type(value) ~= "boolean" and value ~= json.null then
    value = tostring(value)
  end
  return errors.catch(errors.any, json.encode, value)
    or json.encode(text.printable(tostring(value)))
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
  return fields or {}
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
