-- klua.re, and the methods of what it returns.
local errors = require "klua.base.errors"
local native = require "klua.native.regex"
local values = require "klua.base.values"

local M = {}

M.re = native.compile

---The captures of a match, without its place.
local function captures(from, _, ...)
  if not from then
    return nil
  end
  return ...
end

---@param most any
---@return number
local function check_count(most)
  if most ~= nil and not (type(most) == "number" and math.tointeger(most) and most > 0) then
    errors.invalid("the count must be a whole number above 0, got %s", most)
  end
  return most or math.huge
end

---@param regex klua.Regex
---@param subject string
---@return boolean
function M.test(regex, subject)
  return native.matches(regex, subject)() ~= nil
end

---@param regex klua.Regex
---@param subject string
---@return string|false|nil ...
function M.match(regex, subject)
  return captures(native.matches(regex, subject)())
end

---A `for` loop goes on after false, which a first group that took no part gives.
---@param regex klua.Regex
---@param subject string
---@return fun(): (string|false|nil), ...
function M.gmatch(regex, subject)
  local next_match = native.matches(regex, subject)
  return function()
    return captures(next_match())
  end
end

---@param template string
---@param whole string
---@param groups (string|false)[]
---@return string
local function expand(template, whole, groups)
  return (
    template:gsub("%%(.?)", function(after)
      local group = groups[tonumber(after)]
      if after == "%" then
        return "%"
      elseif after == "0" then
        return whole
      elseif group == nil then
        errors.invalid("'%%%s' in the replacement names no capture; write %%%% for a %%", after)
      end
      return group or ""
    end)
  )
end

---@param replacement string|table|function
---@param whole string
---@param groups (string|false)[]
---@return string
local function replace(replacement, whole, groups)
  local new
  if type(replacement) == "string" then
    new = expand(replacement, whole, groups)
  elseif type(replacement) == "table" then
    new = replacement[groups[1]]
  else
    new = replacement(table.unpack(groups))
  end
  if new and type(new) ~= "string" and type(new) ~= "number" then
    errors.invalid("a replacement must be a string or a number, got %s", type(new))
  end
  return tostring(new or whole)
end

local function place_and_groups(from, to, ...)
  return from, to, { ... }
end

---@param regex klua.Regex
---@param subject string
---@param replacement string|table|function
---@param most? integer
---@return string
---@return integer
function M.gsub(regex, subject, replacement, most)
  local next_match, limit = native.matches(regex, subject), check_count(most)
  if not ("string table function"):find(type(replacement), 1, true) then
    local format = "the replacement must be a string, a table or a function, got %s"
    errors.invalid(format, type(replacement))
  end
  local parts, rest, count = {}, 1, 0
  while count < limit do
    local from, to, groups = place_and_groups(next_match())
    if not from then
      break
    end
    parts[#parts + 1] = subject:sub(rest, from - 1)
    parts[#parts + 1] = replace(replacement, subject:sub(from, to), groups)
    rest, count = to + 1, count + 1
  end
  return table.concat(parts) .. subject:sub(rest), count
end

---@param regex klua.Regex
---@param subject string
---@param most? integer
---@return string[]
function M.split(regex, subject, most)
  local limit, parts, rest = check_count(most), values.array(), 1
  for from, to in native.matches(regex, subject) do
    if #parts + 1 == limit then
      break
    end
    local is_empty_at_an_end = to < from and (from == 1 or to == #subject)
    if not is_empty_at_an_end then
      parts[#parts + 1] = subject:sub(rest, from - 1)
      rest = to + 1
    end
  end
  parts[#parts + 1] = subject:sub(rest)
  return parts
end

return M
