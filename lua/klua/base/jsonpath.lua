-- Reads kubectl's JSONPath into steps. base/path.lua follows them.
local errors = require "klua.base.errors"

local jsonpath = {}

---@class klua.PathStep
---@field kind "name"|"index"|"slice"|"all"|"descend"|"union"|"filter"
---@field name? string
---@field parts? klua.PathStep[] What a quoted name means if no member has it whole.
---@field index? integer From 0; a negative one counts from the end.
---@field from? integer With the next two, a slice.
---@field to? integer
---@field stride? integer
---@field choices? klua.PathStep[] Of a union.
---@field left? klua.PathOperand With the next two, a filter.
---@field operator? string Nil when it asks whether `left` exists.
---@field right? klua.PathOperand

---@alias klua.PathOperand { steps?: klua.PathStep[], value?: any }

local DEEPEST_FILTER = 20
local NAME, NAME_IN_FILTER = "[^%s\\.,[%]$@{}]+", "[^%s\\.,[%]$@{}()!<>=&|]+"
local OPERATORS = { "==", "!=", "<=", ">=", "<", ">" }
local ESCAPES = { n = "\n", r = "\r", t = "\t" }

---@class klua.PathReader
---@field text string
---@field at integer
---@field depth integer How many filters are open.
local Reader = {}
Reader.__index = Reader

---Steps over the pattern if it comes next, and returns what it matched.
---@param pattern string
---@return string?
function Reader:take(pattern)
  local match = self.text:match("^" .. pattern, self.at)
  self.at = self.at + #(match or "")
  return match
end

---@param problem string
function Reader:fail(problem)
  errors.invalid("the path '%s', at character %d: %s", self.text, self.at, problem)
end

---@param symbol string One character.
function Reader:expect(symbol)
  if not self:take("%s*%" .. symbol) then
    self:fail(("expected '%s'"):format(symbol))
  end
end

---Text up to the first character outside `plain` that no backslash protects.
---@param plain string
---@param escapes table<string, string>
---@return string
function Reader:escaped(plain, escapes)
  local pieces = {}
  while true do
    local escape = self:take "\\."
    local piece = escape and (escapes[escape:sub(2)] or escape:sub(2)) or self:take(plain)
    if not piece then
      return table.concat(pieces)
    end
    table.insert(pieces, piece)
  end
end

---@return string?
function Reader:quoted()
  local quote = self:take "['\"]"
  if not quote then
    return nil
  end
  local content = self:escaped("[^\\" .. quote .. "]+", ESCAPES)
  self:expect(quote)
  return content
end

---@return integer?
function Reader:integer()
  local digits = self:take "%-?%d+"
  return digits and (math.tointeger(tonumber(digits)) or self:fail "the number is too large")
end

---@return klua.PathStep?
function Reader:name()
  if self:take "%*" then
    return { kind = "all" }
  end
  local name = self:escaped(self.depth > 0 and NAME_IN_FILTER or NAME, {})
  return name ~= "" and { kind = "name", name = name } or nil
end

---One of the things that brackets hold, with commas between them.
---@return klua.PathStep
function Reader:choice()
  self:take "%s*"
  local start = self.at
  local name = self:quoted()
  if name then
    -- kubectl reads the quoted text as a path, as in ['metadata.name', 'status.phase'].
    local inner = "." .. self.text:sub(start + 1, self.at - 2)
    local parts = name:find ".%.." and errors.catch("Invalid", jsonpath.parse, inner) or nil
    return { kind = "name", name = name, parts = parts }
  elseif self:take "%*" then
    return { kind = "all" }
  end
  local from = self:integer()
  if not self:take ":" then
    local index = from or self:fail "expected an index, a slice, *, a quoted name or ?(...)"
    return { kind = "index", index = index }
  end
  local to = self:integer()
  local stride = self:take ":" and self:integer() or 1
  if stride < 1 then
    self:fail "a slice's step must be above 0"
  end
  return { kind = "slice", from = from, to = to, stride = stride }
end

---@return klua.PathOperand
function Reader:operand()
  self:take "%s*"
  if self.text:find("^[@.]", self.at) then
    self:take "@"
    return { steps = self:steps() }
  end
  local text = self:quoted()
  if text then
    return { value = text }
  end
  local word = self:take "[%w.+-]+" or ""
  if word == "true" or word == "false" then
    return { value = word == "true" }
  end
  return {
    value = tonumber(word) or self:fail "expected @.field, quoted text, a number or a boolean",
  }
end

---@return klua.PathStep
function Reader:filter()
  self.depth = self.depth + 1
  if self.depth > DEEPEST_FILTER then
    self:fail(("filters are nested over the limit of %d levels"):format(DEEPEST_FILTER))
  end
  local step = { kind = "filter", left = self:operand() }
  for _, operator in ipairs(OPERATORS) do
    if self:take("%s*" .. operator) then
      step.operator, step.right = operator, self:operand()
      break
    end
  end
  if not self:take "%s*%)" then
    self:fail "expected ')'; a filter is one comparison, with ==, !=, <, <=, > or >="
  end
  self.depth = self.depth - 1
  return step
end

---@return klua.PathStep
function Reader:brackets()
  local choices = {}
  if self:take "%?%(" then
    choices[1] = self:filter()
  else
    repeat
      table.insert(choices, self:choice())
    until not self:take "%s*,"
  end
  self:expect "]"
  return choices[2] and { kind = "union", choices = choices } or choices[1]
end

---@return klua.PathStep[]
function Reader:steps()
  local steps = {}
  while true do
    self:take "%s*"
    if self:take "%[" then
      table.insert(steps, self:brackets())
    elseif self:take "%." then
      if self:take "%." then
        table.insert(steps, { kind = "descend" })
      end
      -- A dot may stand alone, or before a bracket.
      steps[#steps + 1] = self:name()
    else
      return steps
    end
  end
end

---Raises Invalid, with the position of a mistake.
---@param text string
---@return klua.PathStep[]
function jsonpath.parse(text)
  local reader = setmetatable({ text = text, at = 1, depth = 0 }, Reader)
  local has_braces = reader:take "{%s*"
  local is_loop = reader:take "range%s"
  reader:take "[$@]"
  local steps = reader:steps()
  if has_braces then
    reader:expect "}"
    reader:take "%s*"
  end
  if is_loop or (has_braces and reader.at <= #text) then
    errors.invalid("'%s' is a template, not one path; loop over the matches in Lua", text)
  elseif reader.at <= #text then
    reader:fail "expected '.' or '['"
  end
  return steps
end

return jsonpath
