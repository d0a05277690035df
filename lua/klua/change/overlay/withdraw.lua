-- Takes an overlay off an object in memory. What other overlays still cover is left to them.
local fields = require "klua.object.fields"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local reversal = require "klua.change.reversal"
local values = require "klua.base.values"

local withdraw = {}

---Parts come before their wholes.
---@param ledger klua.Ledger
---@return klua.Displaced[]
local function innermost_first(ledger)
  local records = {}
  for _, id in ipairs(values.sorted_keys(ledger.records)) do
    table.insert(records, 1, ledger.records[id])
  end
  return records
end

---By name alone: a release that was cut short has left its values to the manager's other entry.
---@param claims klua.Claim[]
---@param ledger klua.Ledger
---@return klua.Claim[] ours
---@return klua.Claim[] others
local function divide(claims, ledger)
  local ours, others = {}, {}
  for _, claim in ipairs(claims) do
    table.insert(claim.manager == ledger.owner.manager and ours or others, claim)
  end
  return ours, others
end

---@param obj klua.Object
---@param ledger klua.Ledger
---@param path klua.FieldPath
---@return boolean
function withdraw.is_held(obj, ledger, path)
  return #divide(owners.claims(obj, path), ledger) > 0
end

---Whether nobody has written the field since. A map keeps its owner while its parts change.
---@param obj klua.Object
---@param own klua.Ledger
---@param record klua.Displaced
---@return boolean
local function is_unclaimed(obj, own, record)
  local former = { metadata = {} } --[[@as table]]
  if
    record.effect
    or values.is_map(record.value)
    or values.is_map(fields.get(obj, record.path))
  then
    for _, claim in ipairs(record.owners) do
      owners.add(former, claim)
    end
  end
  local _, others = divide(owners.claims(obj, record.path), own)
  for _, claim in ipairs(others) do
    if not owners.has(former, claim) then
      return false
    end
  end
  return true
end

---@param obj klua.Object
---@param own klua.Ledger
---@param others klua.Ledger[]
---@param record klua.Displaced
local function bequeath(obj, own, others, record)
  local id = fields.id(record.path)
  for _, heir in ipairs(others) do
    -- An overlay that owned the displaced value would restore its own.
    local was_beneath = #divide(record.owners, heir) > 0
    if not heir.records[id] and not was_beneath and withdraw.is_held(obj, heir, record.path) then
      heir.records[id] = record
      -- The server will make these again, for the heir's value.
      for other_id, other in pairs(own.records) do
        heir.records[other_id] = heir.records[other_id] or other.effect and other or nil
      end
      return
    end
  end
end

---Whether a map or an item that nobody else owns is older than the overlay. An item is, only if its
---key is: its defaults came with it.
---@param path klua.FieldPath
---@param restored klua.Displaced[]
---@return boolean
local function was_there(path, restored)
  for _, record in ipairs(restored) do
    if record.value ~= nil and fields.is_within(record.path, path) then
      if
        not path[#path]:find "^k:"
        or (#record.path == #path + 1 and fields.is_key_of_item(record.path))
      then
        return true
      end
    end
  end
  return false
end

---Removes the maps and lists that were there only for a field that has gone.
---@param obj klua.Object
---@param own klua.Ledger
---@param path klua.FieldPath
local function remove_if_hollow(obj, own, path)
  for depth = #path - 1, 1, -1 do
    local outer = { table.unpack(path, 1, depth) }
    local holder = fields.get(obj, outer)
    local _, others = divide(owners.claims(obj, outer), own)
    if type(holder) ~= "table" or next(values.names(holder)) or #others > 0 then
      return
    end
    reversal.restore(obj, { path = outer, owners = {} })
  end
end

---If a later overlay has changed the order again, that one is to restore ours.
---@param obj klua.Object
---@param others klua.Ledger[]
---@param order klua.DisplacedOrder
local function restore_order(obj, others, order)
  local heir
  for _, other in ipairs(others) do
    local later = other.orders[fields.id(order.path)]
    if later and later.rank > order.rank and not (heir and heir.rank < later.rank) then
      heir = later
    end
  end
  if heir then
    local known = values.set(order.before)
    local newer_items = values.filter(heir.before, function(step)
      return not known[step]
    end)
    heir.before = values.append(values.copy(order.before), newer_items)
  elseif reversal.orders_agree(reversal.present_order(obj, order), order.after) then
    reversal.restore_order(obj, order)
  end
end

---Edits `obj`, and the ledgers of the others.
---@param obj klua.Object
---@param own klua.Ledger
---@param others klua.Ledger[]
---@param desired table What the overlay goes on setting.
---@return klua.Displaced[] restored
function withdraw.from(obj, own, others, desired)
  local original, restored = values.copy(obj), {}
  for _, record in ipairs(innermost_first(own)) do
    local is_due = record.effect
      or record.value == nil
      or withdraw.is_held(original, own, record.path)
    if is_due and fields.get(desired, record.path) == nil then
      if is_unclaimed(obj, own, record) then
        reversal.restore(obj, record)
        table.insert(restored, record)
        remove_if_hollow(obj, own, record.path)
      else
        bequeath(obj, own, others, record)
      end
    end
  end

  for _, claim in ipairs(owners.claims(obj)) do
    local path = claim.path
    if owners.is_same(claim, own.owner) and fields.get(desired, path) == nil then
      local _, sharers = divide(owners.claims(obj, path), own)
      local is_ours_alone = #sharers == 0
        and owners.has(obj, claim)
        and not was_there(path, restored)
      owners.remove(obj, claim)
      if is_ours_alone and not fields.is_key_of_item(path) then
        reversal.restore(obj, { path = path, owners = {} })
        remove_if_hollow(obj, own, path)
      end
    end
  end

  for _, order in pairs(own.orders) do
    if fields.get(desired, order.path) == nil then
      restore_order(obj, others, order)
    end
  end
  return restored
end

---An overlay that took a field from this one would give it back. From now on it is to restore what
---this one would have.
---@param live klua.Object
---@param own klua.Ledger
---@param others klua.Ledger[]
function withdraw.from_ledgers(live, own, others)
  for _, other in ipairs(others) do
    local beneath, records, has_ours = values.copy(live), innermost_first(other), false
    for _, record in ipairs(records) do
      reversal.restore(beneath, record)
      has_ours = has_ours or #divide(record.owners, own) > 0
    end
    if has_ours then
      withdraw.from(beneath, own, others, {})
      for _, record in ipairs(records) do
        local former = reversal.former(beneath, record.path)
        other.records[fields.id(record.path)] = options.merge(former, { effect = record.effect })
      end
    end
  end
end

---What the overlay has to keep, when its write turns the object into `applied`.
---@param base klua.Object The object without the overlay.
---@param applied klua.Object
---@param own klua.Ledger
---@param others klua.Ledger[]
---@return klua.Ledger
function withdraw.ledger_for(base, applied, own, others)
  local ledger = options.merge(own, { records = {}, orders = {} })
  local formers, orders = reversal.between(base, applied)
  for _, order in ipairs(orders) do
    local id, rank = fields.id(order.path), 0
    for _, other in ipairs(others) do
      rank = math.max(rank, other.orders[id] and other.orders[id].rank or 0)
    end
    ledger.orders[id] = options.merge(order, { rank = rank + 1 })
  end
  local additions, has_effects = {}, false
  for _, former in ipairs(formers) do
    local effect = not withdraw.is_held(applied, own, former.path) or nil
    local record = options.merge(former, { effect = effect })
    has_effects = has_effects or effect == true
    if record.value == nil and not effect then
      table.insert(additions, record)
    else
      ledger.records[fields.id(record.path)] = record
    end
  end

  for _, claim in ipairs(owners.claims(applied)) do
    local path, id = claim.path, fields.id(claim.path)
    local is_same = owners.is_same(claim, own.owner)
      and values.equal(fields.get(applied, path), fields.get(base, path))
    local claims = is_same and owners.claims(applied, path)
    if claims and #claims == 1 then
      -- A default, or a value that it has put back: being the only owner, it would take that away.
      ledger.records[id] = ledger.records[id] or reversal.former(base, path)
    elseif claims then
      ledger.records[id] = ledger.records[id] or own.records[id]
    end
  end

  -- An addition goes with its owner, and needs a record only if the server has added to it, or
  -- perhaps beside it: an overlay that comes to share it inherits those effects with the record.
  local without = values.copy(applied)
  for _, claim in ipairs(owners.claims(applied)) do
    -- Another overlay may come to share a map, which would keep the defaults in it alive.
    local value = fields.get(applied, claim.path)
    if values.is_map(value) and next(value) and #owners.claims(applied, claim.path) == 1 then
      owners.remove(without, claim)
    end
  end
  withdraw.from(without, ledger, {}, {})
  for _, record in ipairs(additions) do
    if has_effects or fields.get(without, record.path) ~= nil then
      ledger.records[fields.id(record.path)] = record
    end
  end
  return ledger
end

return withdraw
