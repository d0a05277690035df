-- Label and field selectors. Text from a table stays text: it never adds a term.
local errors = require "klua.base.errors"

local selector = {}

local EXCLUDES = { ["="] = false, ["=="] = false, ["in"] = false, ["!="] = true, notin = true }

---@param value any
---@return string?
local function text_of(value)
  local whole = math.type(value) and math.tointeger(value)
  return type(value) == "string" and value or whole and tostring(whole) or nil
end

---@param key string
---@param value any
---@return string
local function label_value(key, value)
  local text = text_of(value)
  if not text then
    local hint = type(value) == "boolean" and (": %q, or a selector string"):format(tostring(value))
    errors.invalid("labels.%s must be a string%s", key, hint or (", got " .. type(value)))
  elseif text:find "[^%w._-]" then
    errors.invalid("labels.%s: %q is not a label value", key, text)
  end
  return text --[[@as string]]
end

---@param key string
---@param value any
---@return string
local function label_term(key, value)
  if not key:find "^[%w._/-]+$" then
    errors.invalid("labels: %q is not a label key", key)
  elseif type(value) ~= "table" then
    return key .. "=" .. label_value(key, value)
  elseif #value == 0 then
    errors.invalid("labels.%s: the list of values is empty", key)
  end
  local values = {}
  for i, one in ipairs(value) do
    values[i] = label_value(key, one)
  end
  return ("%s in (%s)"):format(key, table.concat(values, ","))
end

---@param key string
---@param value any
---@return string
local function field_term(key, value)
  local text = type(value) == "boolean" and tostring(value) or text_of(value)
  if not key:find "^[%w._/-]+$" then
    errors.invalid("fields: %q is not the path of a field", key)
  elseif not text then
    local hint = type(value) == "table" and '; write a path as ["status.phase"]' or ""
    errors.invalid("fields.%s must be a string, got %s%s", key, type(value), hint)
  end
  return key .. "=" .. tostring(text):gsub("[\\,=]", "\\%0")
end

---@param given string|table
---@param what string
---@param term fun(key: string, value: any): string
---@return string
local function build(given, what, term)
  local text = given
  if type(given) == "table" then
    local terms = {}
    for key, value in pairs(given) do
      if type(key) ~= "string" then
        errors.invalid("%s must map names to values, or be one selector string", what)
      end
      terms[#terms + 1] = term(key, value)
    end
    table.sort(terms)
    text = table.concat(terms, ",")
  end
  ---@cast text string
  if not text:find "%w" then
    errors.invalid("the selector '%s' is empty and would match everything; is a value nil?", what)
  end
  return text
end

---@param given string|table
---@return string
function selector.labels(given)
  return build(given, "labels", label_term)
end

---@param given string|table
---@return string
function selector.fields(given)
  return build(given, "fields", field_term)
end

---@param term string
---@return fun(labels: table<string, string>): boolean
local function term_matcher(term)
  local key, operator, listed = term:match "^%s*([%w._/-]+)%s+(%a+)%s*%((.*)%)%s*$"
  if not key then
    key, operator, listed = term:match "^%s*([%w._/-]+)%s*([!=]?=)%s*([%w._-]*)%s*$"
  end
  local negated, bare_key = term:match "^%s*(!?)%s*([%w._/-]+)%s*$"
  if bare_key then
    return function(labels)
      return (labels[bare_key] == nil) == (negated == "!")
    end
  end
  local excludes = EXCLUDES[operator]
  if excludes == nil then
    errors.invalid("labels: cannot read the selector term %q", term)
  end
  local wanted = {}
  for value in (listed .. ","):gmatch "%s*([^,%s]*)%s*," do
    wanted[value] = true
  end
  return function(labels)
    return not wanted[labels[key]] == excludes
  end
end

---A test of an object's labels that agrees with the server's.
---@param given string|table
---@return fun(labels: table<string, string>): boolean
function selector.label_matcher(given)
  local matchers, rest = {}, selector.labels(given) .. ","
  while rest ~= "" do
    local term, after = rest:match "^([^,(]*%b()%s*),()"
    if not term then
      term, after = rest:match "^([^,]*),()"
    end
    matchers[#matchers + 1], rest = term_matcher(term), rest:sub(after)
  end
  return function(labels)
    for _, matches in ipairs(matchers) do
      if not matches(labels) then
        return false
      end
    end
    return true
  end
end

return selector
