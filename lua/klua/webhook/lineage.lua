-- Which item of an earlier list each item of a list comes from.
local json = require "klua.native.json"
local values = require "klua.base.values"

local lineage = {}

---By an item's position, its earlier one. A new item has none.
---@alias klua.Lineage table<integer, integer?>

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

---@param list any[]
---@param earlier any[]
---@return klua.Lineage
local function unchanged_items(list, earlier)
  local positions, by_text = {}, {}
  for at = #earlier, 1, -1 do
    local text = json.encode(earlier[at])
    by_text[text] = by_text[text] or {}
    table.insert(by_text[text], at)
  end
  for i, item in ipairs(list) do
    positions[i] = table.remove(by_text[json.encode(item)] or {})
  end
  return positions
end

---@param list any[]
---@param earlier any[]
---@return klua.Lineage
function lineage.after_edit(list, earlier)
  local positions, is_taken = unchanged_items(list, earlier), {}
  for _, at in pairs(positions) do
    is_taken[at] = true
  end

  local function closest_free(i)
    local best, best_at = 0.0, nil
    for at, item in ipairs(earlier) do
      local score = is_taken[at] and 0 or likeness(list[i], item, at == i and #list == #earlier)
      if score > best then
        best, best_at = score, at
      end
    end
    return best_at, best
  end

  local changed = {}
  for i = 1, #list do
    if not positions[i] then
      local at, score = closest_free(i)
      table.insert(changed, { i = i, at = at, score = score })
    end
  end
  -- The closest match chooses first, or a new item could take the place of one that it resembles.
  table.sort(changed, function(a, b)
    return a.score > b.score or (a.score == b.score and a.i < b.i)
  end)
  for _, item in ipairs(changed) do
    local at = is_taken[item.at] and closest_free(item.i) or item.at
    if at and not is_taken[at] then
      positions[item.i], is_taken[at] = at, true
    end
  end
  return positions
end

---Whether they are equal wherever both have a value.
---@param a any
---@param b any
---@return boolean
local function agree(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key, value in pairs(a) do
    if b[key] ~= nil and not agree(value, b[key]) then
      return false
    end
  end
  return true
end

---An item that has lost fields may look like another, so here positions count for more.
---@param back any[]
---@param original any[]
---@return klua.Lineage
function lineage.after_round_trip(back, original)
  if #back ~= #original or not agree(back, original) then
    return lineage.after_edit(back, original)
  end
  local positions = {}
  for i = 1, #back do
    positions[i] = i
  end
  return positions
end

return lineage
