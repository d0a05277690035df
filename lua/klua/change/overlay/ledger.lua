-- The annotation in which an overlay keeps the values that it displaced. docs/overlays.md has its
-- format.
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local json = require "klua.native.json"
local secrets = require "klua.object.secrets"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local M = {}

local PREFIX = "klua/overlay-"
local FORMAT_VERSION = 1

---@class klua.Displaced
---@field path klua.FieldPath
---@field owners klua.FieldOwner[] Who owned the field; nobody, for a default.
---@field value? any
---@field withheld? string In place of a Secret's value: its key in the memory of the Overlay.

---@class klua.Ledger
---@field owner klua.FieldOwner The overlay.
---@field key string Of the annotation.
---@field records table<string, klua.Displaced> By the id of the path.

---@param manager string
---@param subresource? string
---@return klua.Ledger
local function empty(manager, subresource)
  local hash = sys.hash("sha256", manager):sub(1, 16)
  return {
    owner = { manager = manager, operation = "Apply", subresource = subresource },
    key = PREFIX .. hash .. (subresource and "-" .. subresource or ""),
    records = {},
  }
end

---@return string
function M.random_id()
  return ("%016x"):format(string.unpack("i8", sys.random(8)))
end

---Raises for what this version did not write.
---@param text string
---@return klua.Ledger
local function decode(text)
  local stored = json.decode(text)
  assert(stored.version == FORMAT_VERSION)
  local ledger = empty(stored.manager, stored.subresource)
  for _, record in ipairs(stored.displaced) do
    assert(type(record.owners) == "table" and (record.value ~= nil or record.withheld))
    ledger.records[fields.id(record.path)] = record
  end
  return ledger
end

---Nil when there is nothing to keep.
---@param ledger klua.Ledger
---@return string?
function M.encode(ledger)
  local displaced = {}
  for i, id in ipairs(values.sorted_keys(ledger.records)) do
    displaced[i] = ledger.records[id]
  end
  return displaced[1]
    and json.encode {
      version = FORMAT_VERSION,
      manager = ledger.owner.manager,
      subresource = ledger.owner.subresource,
      displaced = displaced,
    }
end

---@param obj klua.Object
---@param manager string
---@param subresource? string
---@return klua.Ledger own
---@return klua.Ledger[] others Of the other overlays on the object.
function M.read(obj, manager, subresource)
  local own, others = empty(manager, subresource), {}
  for key, text in pairs(obj.metadata.annotations or {}) do
    if key:sub(1, #PREFIX) == PREFIX then
      local ok, ledger = pcall(decode, text)
      if key == own.key and not ok then
        local format = "cannot read the annotation %s: it is damaged, or a newer klua wrote it"
        errors.raise("Failed", format, key)
      elseif key == own.key then
        own = ledger
      elseif ok and ledger.key == key then
        others[#others + 1] = ledger
      end
    end
  end
  return own, others
end

---@param obj klua.Object
---@param path klua.FieldPath
---@return boolean
local function is_confidential(obj, path)
  return secrets.is_secret(obj)
    and (path[1] == "f:data" or secrets.may_quote_data((path[3] or ""):sub(3)))
end

---What another overlay, which sets the same value, displaced.
---@param others klua.Ledger[]
---@param path klua.FieldPath
---@param live klua.Object
---@return klua.Displaced?
local function shared_record(others, path, live)
  for _, other in ipairs(others) do
    local record = other.records[fields.id(path)]
    if record and fields.owners(live, path, other.owner) then
      return record
    end
  end
end

---The records after a write that turns `live` into `preview`.
---@param own klua.Ledger
---@param others klua.Ledger[]
---@param live klua.Object
---@param preview klua.Object
---@param desired table What the overlay is to set.
---@param memory table<string, any> Takes the values that are withheld.
---@return table<string, klua.Displaced>
function M.records_after(own, others, live, preview, desired, memory)
  local records = {}
  for _, path in ipairs(fields.leaves(preview, own.owner)) do
    local id, value, sent = fields.id(path), fields.get(live, path), fields.get(desired, path)
    local owned, owners = fields.owners(live, path, own.owner)
    local _, sharers = fields.owners(preview, path, own.owner)
    -- `spec = {}` owns the map, and nothing in it.
    local is_bare_map = type(sent) == "table"
      and next(sent) == nil
      and json.encode(value or {}) == json.encode(fields.get(preview, path) or {})
    if sent == nil or (owned and #owners == #sharers) then
      records[id] = own.records[id]
    elseif #sharers > 0 then
      records[id] = shared_record(others, path, live)
    elseif value ~= nil and not is_bare_map then
      local record = { path = path, owners = owners, value = values.copy(value) }
      if is_confidential(live, path) then
        record.withheld, record.value = M.random_id(), nil
        memory[record.withheld] = value
      end
      records[id] = record
    end
  end
  return records
end

---When `other` took a field from `own`, and `own` no longer wants it back, `other` has to restore
---what `own` would have. Returns whether `other` changed.
---@param own klua.Ledger
---@param other klua.Ledger
---@param desired table What `own` is to set from now on.
---@param taken table<string, klua.Displaced> Its records from now on.
---@return boolean
function M.bequeath(own, other, desired, taken)
  local changed = false
  for id, record in pairs(other.records) do
    local is_retaken = taken[id] ~= nil and taken[id] ~= own.records[id]
    for position, owner in ipairs(record.owners) do
      local is_ours = fields.is_same_owner(owner, own.owner)
      if is_ours and (is_retaken or fields.get(desired, record.path) == nil) then
        table.remove(record.owners, position)
        other.records[id] = #record.owners > 0 and record or own.records[id]
        changed = true
      end
    end
  end
  return changed
end

return M
