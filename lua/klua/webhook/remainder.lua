-- What one version of an object has and another cannot hold, and putting that back.
--
-- A remainder is two values: the `original`, and what a round trip made of it, `back`. When the
-- object returns, what is still as in `back` has not been edited, and becomes the original again.
local json = require "klua.native.json"
local options = require "klua.base.options"
local values = require "klua.base.values"

local remainder = {}

---@class klua.Remainder
---@field original table Maps have only the members that differ. Lists are whole.
---@field back table

---@param a table
---@param b table
---@return table<string, true>
local function names_of_both(a, b)
  return options.merge(values.names(a), values.names(b))
end

---@param original any
---@param back any
---@return any original
---@return any back
local function differing(original, back)
  if not (values.is_map(original) and values.is_map(back)) then
    return original, back
  end
  local from_original, from_back = values.object(), values.object()
  for name in pairs(names_of_both(original, back)) do
    local one, other = values.member(original, name), values.member(back, name)
    if not values.equal(one, other) then
      from_original[name], from_back[name] = differing(one, other)
    end
  end
  return from_original, from_back
end

---@param original table
---@param back table
---@return klua.Remainder? remainder Nil when nothing was lost.
function remainder.of(original, back)
  if values.equal(original, back) then
    return nil
  end
  original, back = differing(original, back)
  return { original = original, back = back }
end

---How likely it is that two items that differ are the same one, edited. 0 if they are not.
---@param a any
---@param b any
---@param is_in_place boolean They have the same position, in lists of the same length.
---@return number
local function likeness(a, b, is_in_place)
  local shared = is_in_place and 0.5 or 0
  if not (values.is_map(a) and values.is_map(b)) then
    return shared
  elseif a.name ~= nil and b.name ~= nil then
    return values.equal(a.name, b.name) and math.huge or 0
  end
  local count = 0
  for name in pairs(values.names(a)) do
    count = count + 1
    if values.equal(values.member(a, name), values.member(b, name)) then
      shared = shared + 1
    end
  end
  return (is_in_place or 2 * shared >= count) and shared or 0
end

---For each item of `list`, its position in `earlier`, if it was there.
---@param list any[]
---@param earlier any[]
---@return table<integer, integer?>
local function trace(list, earlier)
  local positions, is_taken, by_text = {}, {}, {}
  for at = #earlier, 1, -1 do
    local text = json.encode(earlier[at])
    by_text[text] = by_text[text] or {}
    table.insert(by_text[text], at)
  end
  for i, item in ipairs(list) do
    positions[i] = table.remove(by_text[json.encode(item)] or {})
    is_taken[positions[i] or 0] = true
  end
  for i, item in ipairs(list) do
    local best = 0.0
    for at = 1, positions[i] and 0 or #earlier do
      local score = is_taken[at] and 0 or likeness(item, earlier[at], at == i and #list == #earlier)
      if score > best then
        best, positions[i] = score, at
      end
    end
    is_taken[positions[i] or 0] = true
  end
  return positions
end

local restore

---@param now any[]
---@param back any[]
---@param original any[]
---@return any[]
local function restore_items(now, back, original)
  local in_back, in_original = trace(now, back), trace(back, original)
  local items = values.array()
  for i, item in ipairs(now) do
    local at = in_original[in_back[i]]
    if at then
      item = restore(item, back[in_back[i]], original[at])
    end
    items[i] = item
  end
  local was_shown = {}
  for _, at in pairs(in_original) do
    was_shown[at] = true
  end
  for at, item in ipairs(original) do
    if not was_shown[at] then
      table.insert(items, item)
    end
  end
  return items
end

---@param now any A map is changed in place.
---@param back any
---@param original any
---@return any
function restore(now, back, original)
  if values.is_map(now) and values.is_map(original) and (back == nil or values.is_map(back)) then
    for name in pairs(names_of_both(original, back or {})) do
      local member = values.member
      local value = restore(member(now, name), member(back or {}, name), member(original, name))
      values.remove(now, name)
      now[name] = value
    end
    return now
  elseif values.equal(now, back) then
    return original
  elseif values.is_array(now) and values.is_array(back) and values.is_array(original) then
    return restore_items(now, back, original)
  end
  return now
end

---@param obj table It is changed in place.
---@param kept klua.Remainder
function remainder.restore(obj, kept)
  restore(obj, kept.back, kept.original)
end

return remainder
