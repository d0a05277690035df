-- What one version of an object has and another cannot hold, and putting that back.
--
-- A remainder is two values: the `original`, and what a round trip made of it, `back`. When the
-- object returns, what is still as in `back` has not been edited, and becomes the original again.
local lineage = require "klua.webhook.lineage"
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

local restore

---@param now any[]
---@param back any[]
---@param original any[]
---@return any[]
local function restore_items(now, back, original)
  local in_back = lineage.after_edit(now, back)
  local in_original = lineage.after_round_trip(back, original)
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
      table.insert(items, math.min(at, #items + 1), item)
    end
  end
  return items
end

---A missing `back` counts as an empty one: all of the original was hidden.
---@param is_of_kind fun(value: any): boolean
---@param now any
---@param back any
---@param original any
---@return boolean
local function all_are(is_of_kind, now, back, original)
  return is_of_kind(now) and is_of_kind(original) and (back == nil or is_of_kind(back))
end

---@param now any A map is changed in place.
---@param back any
---@param original any
---@return any
function restore(now, back, original)
  if all_are(values.is_map, now, back, original) then
    for name in pairs(names_of_both(original, back or {})) do
      local member = values.member
      local value = restore(member(now, name), member(back or {}, name), member(original, name))
      values.remove(now, name)
      now[name] = value
    end
    return now
  elseif values.equal(now, back) then
    return original
  elseif all_are(values.is_array, now, back, original) then
    return restore_items(now, back or {}, original)
  end
  return now
end

---@param obj table It is changed in place.
---@param kept klua.Remainder
function remainder.restore(obj, kept)
  restore(obj, kept.back, kept.original)
end

return remainder
