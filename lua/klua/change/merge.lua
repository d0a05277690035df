-- Carries an edit over to a later version of the object.
local fields = require "klua.object.fields"
local options = require "klua.base.options"
local reversal = require "klua.change.reversal"
local values = require "klua.base.values"

local merge = {}

---A field that the edit and somebody else have both changed, to different values.
---@class klua.Clash
---@field path klua.FieldPath
---@field theirs any

---A change inside a list's item becomes one of the whole item, if somebody has removed that.
---@param path klua.FieldPath
---@param base table
---@param live table
---@return klua.FieldPath
local function up_to_removed_item(path, base, live)
  for depth, step in ipairs(path) do
    local outer = table.move(path, 1, depth, 1, {})
    if step:find "^k:" and fields.get(base, outer) and not fields.get(live, outer) then
      return outer
    end
  end
  return path
end

---@param base klua.Object
---@param edited klua.Object
---@param live klua.Object
---@param changes { path: klua.FieldPath }[]
---@param orders klua.FormerOrder[]
---@return klua.Clash[]
local function replay(base, edited, live, changes, orders)
  local clashes = {}
  local function carry(path)
    local old, ours, theirs =
      fields.get(base, path), fields.get(edited, path), fields.get(live, path)
    if values.equal(ours, old) or values.equal(ours, theirs) then
      return
    elseif values.is_map(ours) and values.is_map(theirs) and (old == nil or values.is_map(old)) then
      local names = options.merge(values.names(ours), values.names(old or {}))
      for _, name in ipairs(values.sorted_keys(names)) do
        carry(fields.below(path, "f:" .. name))
      end
      return
    elseif not values.equal(theirs, old) then
      table.insert(clashes, { path = path, theirs = theirs })
    end
    fields.set(live, path, values.copy(ours))
  end
  for _, change in ipairs(changes) do
    carry(up_to_removed_item(change.path, base, live))
  end
  for _, order in ipairs(orders) do
    reversal.restore_order(live, order)
  end
  return clashes
end

---Makes in `live` the changes that lead from `base` to `edited`. In a clash, the edit wins.
---@param base klua.Object With managedFields, which tell which lists have keys.
---@param edited klua.Object With the same metadata of the server's as `base`.
---@param live klua.Object
---@return klua.Clash[]
function merge.into(base, edited, live)
  local changes, orders = reversal.between(edited, base)
  local trial = values.copy(base)
  replay(base, edited, trial, changes, orders)
  if reversal.patch(trial, edited)[1] then
    -- The keys do not tell the edited items apart, so each list counts as one value.
    return replay(base, edited, live, { { path = {} } }, {})
  end
  return replay(base, edited, live, changes, orders)
end

return merge
