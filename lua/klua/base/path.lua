-- klua.query, and what a path matches. One that starts with "." or "{" is kubectl's JSONPath; any
-- other is plain: it counts from 1, and its keys may hold dots.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local values = require "klua.base.values"

local M = {}

local DEEPEST, MOST_MATCHES = 512, 4000000
local SELECTS_SEVERAL = { all = true, slice = true, union = true, descend = true }

---A value, and where it was found.
---@class klua.Match
---@field value any
---@field key? string|integer
---@field parent? klua.Match

---The metatable of what `Path:value` makes of several matches.
M.SEVERAL = { __jsontype = "array" }

---@param found klua.Match[]
---@param match klua.Match
local function add(found, match)
  if #found >= MOST_MATCHES then
    errors.invalid "the path has over 4,000,000 matches"
  end
  table.insert(found, match)
end

---Nil where there is nothing; a null is something.
---@param parent klua.Match
---@param key any
---@return klua.Match?
local function child(parent, key)
  if type(parent.value) ~= "table" then
    return nil
  end
  local value = values.member(parent.value, key)
  return value ~= nil and { value = value, key = key, parent = parent } or nil
end

---An array's items, or a map's members by name.
---@param parent klua.Match
---@return klua.Match[]
local function children(parent)
  local value, keys, found = parent.value, {}, {}
  if values.is_array(value) then
    for position = 1, #value do
      keys[position] = position
    end
  elseif type(value) == "table" then
    for name in pairs(values.names(value)) do
      if type(name) == "string" then
        table.insert(keys, name)
      end
    end
    table.sort(keys)
  end
  for _, key in ipairs(keys) do
    found[#found + 1] = child(parent, key)
  end
  return found
end

---For each kind of step: adds to `found` what it selects in one value.
---@type table<string, fun(step: klua.PathStep, from: klua.Match, found: klua.Match[])>
local SELECT = {}

---@param steps klua.PathStep[]
---@param start klua.Match
---@return klua.Match[]
local function follow_steps(steps, start)
  local matches = { start }
  for _, step in ipairs(steps) do
    local found = {}
    -- As in kubectl, all of a union's first choice come before any of its second.
    for _, choice in ipairs(step.choices or { step }) do
      for _, from in ipairs(matches) do
        SELECT[choice.kind](choice, from, found)
      end
    end
    matches = found
  end
  return matches
end

function SELECT.name(step, from, found)
  local member = child(from, step.name)
  if member then
    add(found, member)
  elseif step.parts then
    values.append(found, follow_steps(step.parts, from))
  end
end

function SELECT.all(_, from, found)
  for _, match in ipairs(children(from)) do
    add(found, match)
  end
end

---@param index integer From 0, or from the end.
---@param array any[]
---@return integer
local function from_start(index, array)
  return index < 0 and index + #array or index
end

function SELECT.index(step, from, found)
  local item = values.is_array(from.value) and child(from, from_start(step.index, from.value) + 1)
  if item then
    add(found, item)
  end
end

function SELECT.slice(step, from, found)
  local items = values.is_array(from.value) and children(from) or {}
  local first = math.max(from_start(step.from or 0, items), 0)
  local stop = math.min(from_start(step.to or #items, items), #items)
  for index = first, stop - 1, step.stride do
    add(found, items[index + 1])
  end
end

function SELECT.descend(_, from, found)
  local function visit(match, depth)
    if depth > DEEPEST then
      errors.invalid("cannot search the value: nesting is over the limit of %d levels", DEEPEST)
    elseif type(match.value) == "table" then
      add(found, match)
      for _, inner in ipairs(children(match)) do
        visit(inner, depth + 1)
      end
    end
  end
  visit(from, 1)
end

---@param a any
---@param operator string
---@param b any
---@return boolean
local function compare(a, operator, b)
  if operator == "==" or operator == "!=" then
    return (a == b) == (operator == "==")
  elseif type(a) ~= type(b) or (type(a) ~= "number" and type(a) ~= "string") then
    return false
  elseif a == b then
    return operator == "<=" or operator == ">="
  end
  return (a < b) == (operator == "<" or operator == "<=")
end

---@param step klua.PathStep
---@param item klua.Match
---@return boolean
local function passes(step, item)
  local function matches_of(operand)
    return operand.steps and follow_steps(operand.steps, item) or { operand }
  end
  local lefts = matches_of(step.left)
  if not step.operator then
    return lefts[1] ~= nil
  end
  for _, right in ipairs(matches_of(step.right)) do
    for _, left in ipairs(lefts) do
      if compare(left.value, step.operator, right.value) then
        return true
      end
    end
  end
  return false
end

function SELECT.filter(step, from, found)
  for _, item in ipairs(values.is_array(from.value) and children(from) or {}) do
    if passes(step, item) then
      add(found, item)
    end
  end
end

---Adds to `found` what the rest of a plain path matches.
---@param from? klua.Match
---@param rest string
---@param found klua.Match[]
local function follow_plain(from, rest, found)
  if not from then
    return
  end
  local whole = rest == "" and from or child(from, rest)
  if whole then
    return add(found, whole)
  end
  local index, after = rest:match "^(%b[])%.?(.*)$"
  if index == "[*]" then
    for _, item in ipairs(children(from)) do
      follow_plain(item, after, found)
    end
    return
  elseif index then
    local key = index:match '^%["(.*)"%]$' or tonumber(index:sub(2, -2)) or index
    return follow_plain(child(from, key), after, found)
  end
  for position, mark in rest:gmatch "()([.[])" do
    local at = position --[[@as integer]]
    local inner = child(from, rest:sub(1, at - 1))
    if inner and type(inner.value) == "table" then
      return follow_plain(inner, rest:sub(mark == "." and at + 1 or at), found)
    end
  end
end

---@class klua.Path
---@field text string
---@field steps? klua.PathStep[] Of a JSONPath.
---@field selects_several boolean
---@field counts_from_zero? boolean A plain path with `[0]`.
local Path = {}
Path.__index = Path

---@param value any
---@return klua.Match[]
function Path:matches(value)
  local root, found = { value = value }, {}
  if value == nil then
    return found
  elseif not self.steps or child(root, self.text) then
    -- A key may start with a dot too, as a Secret's .dockerconfigjson does.
    follow_plain(root, self.text, found)
    return found
  elseif values.dig(self.steps, 1, "name") == "items" and values.is_sequence(value) then
    -- What kubectl has as a List, klua has as an array.
    root.value = { items = value }
  end
  return follow_steps(self.steps, root)
end

---The one match, or an array if there can be several. Nil for none.
---@param value any
---@return any
function Path:value(value)
  local matches = self:matches(value)
  if not matches[1] then
    return nil
  elseif not (self.selects_several or matches[2]) then
    return matches[1].value
  end
  local several = setmetatable({}, M.SEVERAL)
  for position, match in ipairs(matches) do
    several[position] = match.value
  end
  return several
end

---The fields that it leads through, as far as it names them, in the form that `explain` takes.
---@return string
function Path:fields()
  if not self.steps then
    return (self.text:gsub('%["(.-)"%]', ".%1"):gsub("%b[]", ""))
  end
  local names = {}
  for _, step in ipairs(self.steps) do
    if step.kind == "descend" or step.kind == "union" then
      break
    end
    names[#names + 1] = step.name
  end
  return table.concat(names, ".")
end

---@type table<string, true?>
local warned = {}

---Raises Invalid for a JSONPath with a mistake.
---@param text any
---@return klua.Path
function M.parse(text)
  if type(text) ~= "string" then
    errors.invalid('a path is a string such as ".spec.replicas", got %s', type(text))
  end
  local path = setmetatable({ text = text }, Path)
  if text:find "^[.{]" or text:find "^%$[.[]" then
    path.steps, path.selects_several = require("klua.base.jsonpath").parse(text), false
    for _, step in ipairs(path.steps) do
      path.selects_several = path.selects_several or SELECTS_SEVERAL[step.kind] == true
    end
    return path
  elseif text:find "%[%?%(" then
    errors.invalid("the path '%s' has a filter, so it must start with a dot", text)
  end
  path.selects_several = text:find "%[%*%]" ~= nil
  path.counts_from_zero = text:find "%[0%]" ~= nil
  if path.counts_from_zero and not warned[text] then
    warned[text] = true
    local format =
      "the path '%s' counts from 1; with a dot in front, it counts from 0 as in kubectl"
    core.warn(format:format(text))
  end
  return path
end

---@param value any
---@param path string
---@return any[]
function M.query(value, path)
  local found = setmetatable({}, json.array_shape)
  for position, match in ipairs(M.parse(path):matches(value)) do
    found[position] = match.value
  end
  return found
end

return M
