-- Label and field selectors. Text from a table stays text: it never adds a term.
local errors = require "klua.base.errors"

local selector = {}

-- What may follow a label's key. Each captures the operator and its operands.
local LABEL_OPERATIONS =
  { "%s+(in)%s*%((.*)%)", "%s+(notin)%s*%((.*)%)", "%s*([!=]?=)([^,]*)", "%s*([<>])([^,]*)" }

-- The fields that the server does not read from the path of their name, or not as "" when missing.
local DERIVED_FIELDS = {
  ["v1/Pod"] = {
    ["spec.host"] = { "spec.nodeName" },
    ["spec.hostNetwork"] = { "spec.hostNetwork", missing = "false" },
  },
  ["v1/Node"] = { ["spec.unschedulable"] = { "spec.unschedulable", missing = "false" } },
  ["v1/Event"] = { source = { "source.component", "reportingComponent" } },
  ["batch/v1/Job"] = { ["status.successful"] = { "status.succeeded", missing = "0" } },
}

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
local function check_label_key(key)
  if not key:find "^[%w._/-]+$" then
    errors.invalid("labels: %q is not a label key", key)
  end
end

---@param key string
---@param value any
---@return string
local function label_term(key, value)
  check_label_key(key)
  if type(value) ~= "table" then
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

---@param expression any One of a LabelSelector's matchExpressions.
---@return string
local function expression_term(expression)
  if type(expression) ~= "table" or type(expression.key) ~= "string" then
    errors.invalid "labels: each of matchExpressions needs a key and an operator"
  end
  local key, operator, listed = expression.key, expression.operator, expression.values or {}
  if operator == "In" or operator == "NotIn" then
    local term = label_term(key, type(listed) == "table" and listed or { listed })
    return operator == "In" and term or (term:gsub(" in ", " notin "))
  elseif operator ~= "Exists" and operator ~= "DoesNotExist" then
    local format = "labels.%s: the operator must be In, NotIn, Exists or DoesNotExist, got %s"
    errors.invalid(format, key, operator)
  elseif type(listed) ~= "table" or next(listed) ~= nil then
    errors.invalid("labels.%s: %s takes no values", key, operator)
  end
  check_label_key(key)
  return (operator == "Exists" and "" or "!") .. key
end

---A label may be named matchLabels too, but its value is text or a list of texts.
---@param given table
---@return boolean
local function is_label_selector(given)
  local labels, expressions = given.matchLabels, given.matchExpressions
  return type(labels) == "table" and labels[1] == nil
    or type(expressions) == "table" and not text_of(expressions[1])
end

---@param given table
---@return string
local function label_selector_text(given)
  for name, part in pairs(given) do
    if (name ~= "matchLabels" and name ~= "matchExpressions") or type(part) ~= "table" then
      errors.invalid(
        "labels: a LabelSelector has the tables matchLabels and matchExpressions, not %s",
        name
      )
    end
  end
  local terms, expressions = {}, given.matchExpressions or {}
  if next(given.matchLabels or {}) then
    terms[1] = build(given.matchLabels, "labels", label_term)
  end
  if next(expressions) and not expressions[1] then
    errors.invalid "labels: matchExpressions must be an array"
  end
  for _, expression in ipairs(expressions) do
    table.insert(terms, expression_term(expression))
  end
  return table.concat(terms, ",")
end

---@param given string|table
---@return string
function selector.labels(given)
  if type(given) == "table" and is_label_selector(given) then
    given = label_selector_text(given)
  end
  return build(given, "labels", label_term)
end

---@param given string|table
---@return string
function selector.fields(given)
  return build(given, "fields", field_term)
end

---@param matchers (fun(subject: table): boolean)[]
---@return fun(subject: table): boolean
local function all_of(matchers)
  return function(subject)
    for _, matches in ipairs(matchers) do
      if not matches(subject) then
        return false
      end
    end
    return true
  end
end

---@param text? string
---@return integer?
local function integer_of(text)
  local number = text and text:find "^%d+$" and tonumber(text)
  return math.type(number) == "integer" and number --[[@as integer]] or nil
end

---@param term string
---@return string? key
---@return string operator Of a bare key: "" or "!".
---@return string operands With commas between them.
local function split_label_term(term)
  local negation, key = term:match "^%s*(!?)%s*([%w._/-]+)%s*$"
  if key then
    return key, negation, ""
  end
  for _, form in ipairs(LABEL_OPERATIONS) do
    local found, operator, operands = term:match("^%s*([%w._/-]+)" .. form .. "%s*$")
    if found then
      return found, operator, operands
    end
  end
  return nil, "", ""
end

---@param term string
---@return fun(labels: table<string, string>): boolean
local function label_term_matcher(term)
  local key, operator, operands = split_label_term(term)
  if not key then
    errors.invalid("labels: cannot read the selector term %q", term)
  end
  local listed = {}
  for operand in (operands .. ","):gmatch "([^,]*)," do
    local value = operand:match "^%s*([%w._/-]*)%s*$"
      or errors.invalid("labels.%s: %q is not a label value", key, operand)
    listed[value] = true
  end

  if operator == "" or operator == "!" then
    return function(labels)
      return (labels[key] == nil) == (operator == "!")
    end
  elseif operator == "<" or operator == ">" then
    local bound = integer_of((next(listed)))
      or errors.invalid("labels.%s: '%s' needs an integer, got %q", key, operator, operands)
    return function(labels)
      local number = integer_of(labels[key])
      return number ~= nil and number ~= bound and (number < bound) == (operator == "<")
    end
  end
  local excludes = operator == "!=" or operator == "notin"
  return function(labels)
    return (listed[labels[key]] == nil) == excludes
  end
end

---A test of an object's labels that agrees with the server's. A key or a value that no label can
---have, such as a long name, is not refused: no object has it.
---@param given string|table
---@return fun(labels: table<string, string>): boolean
function selector.label_matcher(given)
  local matchers, text, position = {}, selector.labels(given) .. ",", 1
  while position <= #text do
    local term, after = text:match("^([^,(]*%b()%s*),()", position)
    if not term then
      term, after = text:match("^([^,]*),()", position)
    end
    matchers[#matchers + 1], position = label_term_matcher(term), after
  end
  return all_of(matchers)
end

---@param obj table
---@param path string
---@return string
local function text_at(obj, path)
  local value = obj ---@type any
  for key in path:gmatch "[^.]+" do
    if type(value) ~= "table" then
      return ""
    end
    value = value[key]
  end
  return type(value) == "boolean" and tostring(value) or text_of(value) or ""
end

---@param obj table
---@param field string
---@return string
local function field_text(obj, field)
  local of_kind = DERIVED_FIELDS[("%s/%s"):format(obj.apiVersion, obj.kind)]
  local paths = of_kind and of_kind[field] or { field }
  for _, path in ipairs(paths) do
    local text = text_at(obj, path)
    if text ~= "" then
      return text
    end
  end
  return paths.missing or ""
end

---Splits at each comma that no backslash escapes.
---@param text string
---@return string[]
local function split_field_terms(text)
  local terms, start = {}, 1
  for backslashes, comma in text:gmatch "(\\*)()," do
    if #backslashes % 2 == 0 then
      table.insert(terms, text:sub(start, comma - 1))
      start = comma + 1
    end
  end
  table.insert(terms, text:sub(start))
  return terms
end

---@param term string
---@return fun(obj: table): boolean
local function field_term_matcher(term)
  local field, operator, escaped = term:match "^(.-)([!=]?=)(.*)$"
  if not field or escaped:gsub("\\[\\,=]", ""):find "[\\=]" then
    errors.invalid("fields: cannot read the selector term %q", term)
  end
  local wanted = escaped:gsub("\\(.)", "%1")
  return function(obj)
    return (field_text(obj, field) == wanted) == (operator ~= "!=")
  end
end

---A test of an object that agrees with the server's. Only the server knows which fields a type can
---be selected by, so this refuses none.
---@param given string|table
---@return fun(obj: table): boolean
function selector.field_matcher(given)
  local matchers = {}
  for _, term in ipairs(split_field_terms(selector.fields(given))) do
    if term ~= "" then
      table.insert(matchers, field_term_matcher(term))
    end
  end
  return all_of(matchers)
end

return selector
