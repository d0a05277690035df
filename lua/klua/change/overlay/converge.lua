-- Makes an overlay set exactly the given fields, and gives back those that it no longer sets.
--
-- Every write is tied to the version that the one before it left, and the order is such that a run
-- which stops anywhere has lost nothing: a value is in the ledger before it is displaced, and is
-- back in its field before it leaves the ledger.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local ledgers = require "klua.change.overlay.ledger"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local patch = require "klua.resource.patch"
local reversal = require "klua.change.reversal"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local withdraw = require "klua.change.overlay.withdraw"
local write = require "klua.resource.write"

---One attempt at a change.
---@class klua.OverlayChange
---@field target klua.Address For the object, with the deadline.
---@field manager string
---@field force? boolean
---@field sets_nothing boolean It is being released, or updated to no field at all.
---@field memory table<string, any> The withheld values.
---@field annotation? string The ledger as this overlay last saw it.
---@field live klua.Object As the last read or write left it, with managedFields.

---@param change klua.OverlayChange
---@param extra table
---@return table
local function write_options(change, extra)
  local timeout = options.time_left(change.target.deadline)
  local usual = { field_manager = change.manager, managed_fields = true, timeout = timeout }
  return options.merge(usual, extra)
end

---The uid keeps the apply from creating the object.
---@param change klua.OverlayChange
---@param body table
---@param dry_run? boolean
---@return klua.Object
local function apply(change, body, dry_run)
  body = values.shallow_copy(body)
  body.metadata = values.shallow_copy(body.metadata)
  for _, field in ipairs { "name", "namespace", "uid", "resourceVersion" } do
    body.metadata[field] = change.live.metadata[field]
  end
  local how = { force = change.force, dry_run = dry_run, subresource = change.target.subresource }
  return write.apply(change.target.resource, body, write_options(change, how))
end

---@param change klua.OverlayChange
---@param ledger klua.Ledger
---@param text? string
local function annotate(change, ledger, text)
  local live = change.live
  local metadata = {
    resourceVersion = live.metadata.resourceVersion,
    annotations = { [ledger.key] = text or json.null },
  }
  local how = { field_manager = ledger.owner.manager, dry_run = change.target.dry_run }
  change.live =
    patch.patch(change.target.resource, live, { metadata = metadata }, write_options(change, how))
end

---Puts back a ledger that somebody's write has dropped while the overlay held its fields.
---@param change klua.OverlayChange
local function recover(change)
  local own = ledgers.empty(change.manager, change.target.subresource)
  local is_lost = change.annotation and not values.dig(change.live.metadata.annotations, own.key)
  if is_lost and ledgers.claims(change.live, own)[1] then
    annotate(change, own, change.annotation)
  end
end

---Writes the ledgers that have changed.
---@param change klua.OverlayChange
---@param ... klua.Ledger
local function store(change, ...)
  for _, ledger in ipairs { ... } do
    local live = change.live
    local text = ledgers.encode(ledger, live, change.memory)
    if text ~= values.dig(live.metadata.annotations, ledger.key) then
      annotate(change, ledger, text)
    end
  end
end

---@param change klua.OverlayChange
---@return klua.Ledger own
---@return klua.Ledger[] others
local function read_ledgers(change)
  local own, others =
    ledgers.read(change.live, change.manager, change.target.subresource, change.memory)
  withdraw.from_ledgers(change.live, own, others)
  return own, others
end

---A map that the overlay had replaced, and has now made a map again, is recorded by its parts. No
---record holds the claims on the map itself, so they go back at once.
---@param change klua.OverlayChange
---@param base klua.Object The object without the overlay.
---@param ledger klua.Ledger
local function return_maps(change, base, ledger)
  local function is_recorded(path)
    for _, record in pairs(ledger.records) do
      if fields.is_within(path, record.path) then
        return true
      end
    end
    return false
  end
  local wanted = values.copy(change.live)
  for _, claim in ipairs(owners.claims(base)) do
    local is_lost = not owners.has(wanted, claim) and not is_recorded(claim.path)
    if is_lost and values.is_map(fields.get(wanted, claim.path)) then
      owners.add(wanted, claim)
    end
  end
  change.live = reversal.write(change.target, change.live, wanted)
end

---Applies `body`, and keeps what that displaces.
---@param change klua.OverlayChange
---@param body table
local function hold(change, body)
  local own, others = read_ledgers(change)
  local base = values.copy(change.live)
  withdraw.from(base, own, others, {})
  local ledger = withdraw.ledger_for(base, apply(change, body, true), own, others)
  own.records = options.merge(own.records, ledger.records)
  own.orders = options.merge(own.orders, ledger.orders)
  store(change, own, table.unpack(others))
  change.live = apply(change, body)
  return_maps(change, base, ledger)
  store(change, ledger)
end

---An overlay that empties its map has no part left to hold it by, and a record that is not held
---counts as overwritten.
---@param live klua.Object
---@param wanted klua.Object
---@param own klua.Ledger
---@param desired table
local function keep_holding(live, wanted, own, desired)
  local owner = options.merge(own.owner, { apiVersion = live.apiVersion })
  for _, record in pairs(own.records) do
    local path = record.path
    local value = fields.get(desired, path)
    if
      value ~= nil
      and withdraw.is_held(live, own, path)
      and not withdraw.is_held(wanted, own, path)
    then
      if fields.get(wanted, path) == nil then
        fields.set(wanted, path, values.copy(value))
      end
      owners.add(wanted, owners.claim(owner, path))
    end
  end
end

---Restores what `desired` does not set.
---@param change klua.OverlayChange
---@param desired table
---@param with_effects boolean
local function give_back(change, desired, with_effects)
  local own, others = read_ledgers(change)
  for id, record in pairs(own.records) do
    if record.effect and not with_effects then
      own.records[id] = nil
    end
  end
  -- Once for the others' ledgers, which have to be stored first, and once on what that leaves.
  withdraw.from(values.copy(change.live), own, others, desired)
  store(change, table.unpack(others))
  local wanted = values.copy(change.live)
  withdraw.from(wanted, own, {}, desired)
  keep_holding(change.live, wanted, own, desired)
  local target = address.with(change.target, { field_manager = change.manager })
  change.live = reversal.write(target, change.live, wanted)
end

---Removes the ledger, and the manager's claim on the map that held it.
---@param change klua.OverlayChange
local function forget(change)
  store(change, options.merge((read_ledgers(change)), { records = {}, orders = {} }))
  local wanted = values.copy(change.live)
  for _, claim in ipairs(owners.claims(wanted, { "f:metadata", "f:annotations" })) do
    if claim.manager == change.manager and #claim.path == 2 then
      owners.remove(wanted, claim)
    end
  end
  change.live = reversal.write(change.target, change.live, wanted)
end

---@param desired table
---@param path klua.FieldPath
---@return boolean
local function leaves_room_for(desired, path)
  for depth = 1, #path - 1 do
    local outer = fields.get(desired, { table.unpack(path, 1, depth) })
    if
      outer ~= nil
      and (type(outer) ~= "table" or values.is_map(outer) ~= (path[depth + 1]:find "^f:" ~= nil))
    then
      return false
    end
  end
  return true
end

---@param value any
---@return boolean
local function is_empty(value)
  return type(value) == "table" and next(values.names(value)) == nil
end

---An apply that takes the last part out of a map that stays leaves a null there, and is refused.
---@param body table
---@param path klua.FieldPath Of a field that is given up.
---@param live klua.Object
---@param without klua.Object What is to be left.
local function keep_last_part(body, path, live, without)
  for depth = #path - 1, 1, -1 do
    local outer = { table.unpack(path, 1, depth) }
    local left, wanted = fields.get(without, outer), fields.get(body, outer)
    if is_empty(left == nil and wanted or left) and leaves_room_for(body, path) then
      return fields.set(body, path, values.copy(fields.get(live, path)))
    end
  end
end

---`desired` with the values that come back, so that one write changes them all: the object may not
---be valid in between. Nil if the overlay gives nothing up.
---@param change klua.OverlayChange
---@param desired table
---@return table? body
local function with_returning(change, desired)
  local own, live = read_ledgers(change), change.live
  local body, without, gives_up = values.copy(desired), values.copy(live), false
  for _, record in ipairs(withdraw.from(without, own, {}, desired)) do
    if ledgers.is_unknown(record.value) then
      local format = "cannot restore %s: a Secret's value is known only to the overlay that "
        .. "displaced it, in that run. Set the value by another write, then release again"
      error(address.failure(change.target, "Failed", format:format(fields.describe(record.path))))
    elseif record.value ~= nil and not record.effect and leaves_room_for(desired, record.path) then
      fields.set(body, record.path, values.copy(record.value))
    end
    gives_up = gives_up or not record.effect
  end
  for _, claim in ipairs(owners.claims(live)) do
    if owners.is_same(claim, own.owner) and not owners.has(without, claim) then
      gives_up = true
      keep_last_part(body, claim.path, live, without)
    end
  end
  -- The server would take the order of these items for the one that is wanted.
  for _, order in ipairs(select(2, reversal.between(live, body))) do
    reversal.restore_order(body, order)
  end
  return gives_up and body or nil
end

---@param change klua.OverlayChange
---@param desired table
---@return klua.Object
local function attempt(change, desired)
  recover(change)
  local transition = with_returning(change, desired)
  if gate.is_dry_run(change.target) then
    return apply(change, transition or desired, true)
  end
  if transition and not change.sets_nothing then
    hold(change, transition)
  end
  if transition or change.sets_nothing then
    -- What the server chose may be somebody else's by now, such as a Service's port.
    local _, refusal = errors.catch("Invalid", give_back, change, desired, true)
    if refusal then
      give_back(change, desired, false)
    end
  end
  if change.sets_nothing then
    forget(change)
  else
    hold(change, desired)
  end
  return change.live
end

---Returns the stored object. Raises NotFound when there is none, and Conflict when it is not the
---one that the target's uid names.
---@param change klua.OverlayChange Without `live`.
---@param desired table
---@return klua.Object
return function(change, desired)
  local read = address.with(change.target, { managed_fields = true })
  return send.until_fresh(change.target, function(unless_stale)
    change.live = send.current(read)
    send.check_uid(change.target, change.live)
    return unless_stale(attempt, change, desired)
  end)
end
