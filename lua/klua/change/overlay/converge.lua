-- Makes an overlay set exactly the given fields, and gives back those that it no longer sets.
--
-- Every write is tied to the version that the one before it left, and the order is such that a run
-- which stops anywhere has lost nothing: a value is in the ledger before it is displaced, and is
-- back in its field before it leaves the ledger.
local address = require "klua.resource.address"
local fields = require "klua.object.fields"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local ledgers = require "klua.change.overlay.ledger"
local options = require "klua.base.options"
local patch = require "klua.resource.patch"
local send = require "klua.resource.send"
local values = require "klua.base.values"
local write = require "klua.resource.write"

---One attempt at a change.
---@class klua.OverlayChange
---@field target klua.Address For the object, with the deadline.
---@field manager string
---@field force? boolean
---@field memory table<string, any> The withheld values.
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

---Writes the ledger if it has changed, and `managed_fields` if given.
---@param change klua.OverlayChange
---@param ledger klua.Ledger
---@param managed_fields? table[]
local function store(change, ledger, managed_fields)
  local live, text = change.live, ledgers.encode(ledger)
  if managed_fields or text ~= values.dig(live.metadata.annotations, ledger.key) then
    local metadata = {
      resourceVersion = live.metadata.resourceVersion,
      annotations = { [ledger.key] = text or json.null },
      -- The server ignores an empty list, and takes this for one.
      managedFields = managed_fields and (managed_fields[1] and managed_fields or { {} }),
    }
    local opts = write_options(change, { field_manager = ledger.owner.manager })
    change.live = patch.patch(change.target.resource, live, { metadata = metadata }, opts)
  end
end

---`desired`, with the displaced value of each field that the overlay alone holds and now gives up.
---@param change klua.OverlayChange
---@param own klua.Ledger
---@param desired table
---@return table body
---@return klua.Displaced[] returning
local function with_returning(change, own, desired)
  local body, returning = values.copy(desired), {}
  for _, record in pairs(own.records) do
    local owns, others = fields.owners(change.live, record.path, own.owner)
    if owns and #others == 0 and fields.get(desired, record.path) == nil then
      local value = record.withheld and change.memory[record.withheld] or record.value
      if value == nil then
        local format = "cannot restore %s: a Secret's value is known only to the overlay that "
          .. "displaced it, in that run. Set the value by another write, then release again"
        error(address.failure(change.target, "Failed", format:format(fields.describe(record.path))))
      end
      fields.set(body, record.path, value)
      returning[#returning + 1] = record
    end
  end
  return body, returning
end

---Makes the former owners own the restored fields, so that their next apply meets no conflict.
---@param change klua.OverlayChange
---@param own klua.Ledger
---@param returning klua.Displaced[]
local function hand_back(change, own, returning)
  local live = change.live
  for _, record in ipairs(returning) do
    own.records[fields.id(record.path)] = nil
    fields.disown(live, record.path, own.owner)
    for _, owner in ipairs(record.owners) do
      fields.own(live, record.path, owner)
    end
  end
  store(change, own, live.metadata.managedFields)
end

---@param change klua.OverlayChange
---@param desired table
---@return klua.Object
local function attempt(change, desired)
  local target = change.target
  local own, others = ledgers.read(change.live, change.manager, target.subresource)
  local body, returning = with_returning(change, own, desired)
  local preview = apply(change, body, true)
  if gate.is_dry_run(target) then
    return preview
  end

  local records = ledgers.records_after(own, others, change.live, preview, desired, change.memory)
  for _, other in ipairs(others) do
    if ledgers.bequeath(own, other, desired, records) then
      store(change, other)
    end
  end
  own.records = options.merge(own.records, records)
  store(change, own)
  change.live, own.records = apply(change, body), records
  if #returning == 0 then
    store(change, own)
    return change.live
  end
  hand_back(change, own, returning)
  return apply(change, desired)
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
