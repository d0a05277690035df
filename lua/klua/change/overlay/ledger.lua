-- The annotation in which an overlay keeps what it displaced. docs/overlays.md has its format.
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local json = require "klua.native.json"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local secrets = require "klua.object.secrets"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local M = {}

local PREFIX = "klua/overlay-"
-- In memory, this and a key stand for a Secret's value that another run withheld. No value of a
-- Secret or an annotation of kubectl's starts so.
local UNKNOWN = "\0withheld:"

---@class klua.Displaced: klua.Former
---@field effect? true The server changed the field along with the overlay's, as a default.

---@class klua.DisplacedOrder: klua.FormerOrder
---@field rank integer Among the overlays that have changed this order, a later one has a higher.

---@class klua.Ledger
---@field owner klua.FieldOwner The overlay.
---@field key string Of the annotation.
---@field records table<string, klua.Displaced> By the id of the path.
---@field orders table<string, klua.DisplacedOrder> Likewise.

---@param manager string
---@param subresource? string
---@return klua.Ledger
function M.empty(manager, subresource)
  local hash = sys.hash("sha256", manager):sub(1, 16)
  return {
    owner = { manager = manager, operation = "Apply", subresource = subresource },
    key = PREFIX .. hash .. (subresource and "-" .. subresource or ""),
    records = {},
    orders = {},
  }
end

---@return string
function M.random_id()
  return ("%016x"):format(string.unpack("i8", sys.random(8)))
end

---@param value any
---@return boolean
function M.is_unknown(value)
  return type(value) == "string" and value:sub(1, #UNKNOWN) == UNKNOWN
end

---Raises for what no klua up to this one wrote.
---@param text string
---@param memory table<string, any>
---@return klua.Ledger
local function decode(text, memory)
  local stored = json.decode(text)
  assert(stored.version == 1 or stored.version == 2)
  local ledger = M.empty(stored.manager, stored.subresource)
  for _, entry in ipairs(stored.displaced) do
    local record = { path = entry.path, owners = entry.owners, effect = entry.effect }
    record.value = values.member(entry, "value")
    if entry.withheld then
      record.value = memory[entry.withheld] or UNKNOWN .. entry.withheld
    end
    assert(record.value ~= nil or stored.version > 1)
    for _, claim in ipairs(record.owners) do
      claim.path = claim.path or record.path
    end
    ledger.records[fields.id(record.path)] = record
  end
  for _, order in ipairs(stored.orders or {}) do
    assert(values.is_array(order.before) and values.is_array(order.after) and order.rank > 0)
    ledger.orders[fields.id(order.path)] = order
  end
  return ledger
end

---@param value any
---@param memory table<string, any>
---@return string key
local function withhold(value, memory)
  if M.is_unknown(value) then
    return value:sub(#UNKNOWN + 1)
  end
  for key, known in pairs(memory) do
    if known == value then
      return key
    end
  end
  local key = M.random_id()
  memory[key] = value
  return key
end

---@param record klua.Displaced
---@param obj klua.Object
---@param memory table<string, any>
---@return table entry
---@return boolean fits_version_1
local function entry_of(record, obj, memory)
  local path, value = record.path, record.value
  local entry = options.merge(record, { owners = values.array() })
  local is_plain = value ~= nil and value ~= json.null and not record.effect
  for position, claim in ipairs(record.owners) do
    local is_deeper = #claim.path > #path
    entry.owners[position] = owners.claim(claim, is_deeper and claim.path or nil)
    is_plain = is_plain and not is_deeper
  end
  local may_hold_data = path[1] == "f:data" or secrets.may_quote_data((path[3] or ""):sub(3))
  if secrets.is_secret(obj) and may_hold_data and value ~= nil then
    entry.value, entry.withheld = nil, withhold(value, memory)
  end
  return entry, is_plain and not values.is_map(value)
end

---In the oldest version that can hold it. Nil when there is nothing to keep.
---@param ledger klua.Ledger
---@param obj klua.Object
---@param memory table<string, any> Takes the values that are withheld.
---@return string?
function M.encode(ledger, obj, memory)
  local stored = { version = 1, displaced = values.array() }
  stored.manager, stored.subresource = ledger.owner.manager, ledger.owner.subresource
  for _, id in ipairs(values.sorted_keys(ledger.records)) do
    local entry, fits_version_1 = entry_of(ledger.records[id], obj, memory)
    table.insert(stored.displaced, entry)
    stored.version = fits_version_1 and stored.version or 2
  end
  for _, id in ipairs(values.sorted_keys(ledger.orders)) do
    stored.version, stored.orders = 2, values.append(stored.orders or {}, { ledger.orders[id] })
  end
  return (stored.displaced[1] or stored.orders) and json.encode(stored)
end

---@param key string Of an annotation.
---@return boolean
function M.is_key(key)
  return key:sub(1, #PREFIX) == PREFIX
end

---The overlays that can be told on the object: by an annotation, or by a name that klua made up.
---@param obj klua.Object
---@param memory table<string, any>
---@return klua.Ledger[]
function M.all(obj, memory)
  local found, all = {}, {}
  for _, entry in ipairs(obj.metadata.managedFields or {}) do
    if entry.operation == "Apply" and entry.manager:find "^klua%-overlay%-" then
      local ledger = M.empty(entry.manager, entry.subresource)
      found[ledger.key] = ledger
    end
  end
  for key, text in pairs(obj.metadata.annotations or {}) do
    if M.is_key(key) then
      local ok, ledger = pcall(decode, text, memory)
      found[key] = ok and ledger.key == key and ledger or nil
    end
  end
  for position, key in ipairs(values.sorted_keys(found)) do
    all[position] = found[key]
  end
  return all
end

---@param obj klua.Object
---@param manager string
---@param subresource? string
---@param memory table<string, any>
---@return klua.Ledger own
---@return klua.Ledger[] others Of the other overlays on the object, also those that keep nothing.
function M.read(obj, manager, subresource, memory)
  local own, others = M.empty(manager, subresource), {}
  local text = values.dig(obj.metadata.annotations, own.key)
  if text and not pcall(decode, text, memory) then
    local format = "cannot read the annotation %s: it is damaged, or a newer klua wrote it"
    errors.raise("Failed", format, own.key)
  end
  for _, ledger in ipairs(M.all(obj, memory)) do
    if ledger.key == own.key then
      own = ledger
    else
      table.insert(others, ledger)
    end
  end
  return own, others
end

---The fields that the overlay sets.
---@param obj klua.Object
---@param ledger klua.Ledger
---@return klua.Claim[]
function M.claims(obj, ledger)
  return values.filter(owners.claims(obj), function(claim)
    return owners.is_same(claim, ledger.owner)
  end)
end

---The Lua that releases an overlay.
---@param R klua.Resource
---@param obj table
---@param owner klua.FieldOwner
---@return string
function M.release_command(R, obj, owner)
  local ref = (R.namespaced and obj.metadata.namespace .. "/" or "") .. obj.metadata.name
  local status = owner.subresource and ', subresource = "status"' or ""
  local format = "kube:resource(%q):overlay(%q, { field_manager = %q%s }):release()"
  return format:format(tostring(R), ref, owner.manager, status)
end

return M
