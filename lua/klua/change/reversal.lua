-- Taking a change back, for overlays and journals: what differs between two versions of an object,
-- putting that back in memory, and writing the result with its field owners.
local address = require "klua.resource.address"
local adopt = require "klua.resource.adopt"
local clean = require "klua.object.clean"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local reversal = {}

---How one field was before a change.
---@class klua.Former
---@field path klua.FieldPath
---@field value? any Nil if it was absent.
---@field owners klua.Claim[] On the field and its parts.

---How the items of a keyed list stood before a change, and after it.
---@class klua.FormerOrder
---@field path klua.FieldPath
---@field before string[]
---@field after string[]

---What a write can change. Labels and annotations are always there, so they differ only by key.
---@param obj klua.Object
---@return table
local function content_of(obj)
  local content, metadata = values.shallow_copy(obj), values.shallow_copy(obj.metadata)
  clean.drop_server_fields(metadata)
  metadata.labels, metadata.annotations = metadata.labels or {}, metadata.annotations or {}
  content.metadata, content.apiVersion, content.kind = metadata, nil, nil
  return content
end

---@param steps string[]
---@param among string[]
---@return string
local function sequence_among(steps, among)
  local is_among = values.set(among)
  return fields.id(values.filter(steps, function(step)
    return is_among[step]
  end))
end

---Whether the items that two orders share stand in the same sequence.
---@param a string[]
---@param b string[]
---@return boolean
function reversal.orders_agree(a, b)
  return sequence_among(a, b) == sequence_among(b, a)
end

---The parts of a map or a keyed list by their steps, and for a list their order. Nothing for what
---is one value.
---@param value any
---@param known? table The steps that claims take into it.
---@return table<string, any>? parts
---@return string[]? order
local function parts_of(value, known)
  local parts = {}
  if values.is_array(value) then
    local order = fields.item_steps(value, known or {})
    for position, step in ipairs(order or {}) do
      parts[step] = value[position]
    end
    return order and parts, order
  elseif values.is_map(value) and not (known and next(known) == nil) then
    for name in pairs(values.names(value)) do
      parts["f:" .. name] = values.member(value, name)
    end
    return parts
  end
end

---@param obj klua.Object
---@param path klua.FieldPath
---@return klua.Former
function reversal.former(obj, path)
  return {
    path = path,
    value = values.copy(fields.get(obj, path)),
    owners = owners.claims(obj, path),
  }
end

---What it takes to get from `after` back to `before`, each as far out as the two differ. What
---`before` had as an empty map or list is one field, and so is one that it lacked; but if others
---have changed that by `now`, each of its parts is.
---@param before klua.Object With managedFields, which tell what is keyed. So have the others.
---@param after klua.Object
---@param now? klua.Object
---@return klua.Former[]
---@return klua.FormerOrder[]
function reversal.between(before, after, now)
  local formers, orders = {}, {}
  local function compare(path, old, new, known)
    if values.equal(old, new) then
      return
    end
    local old_parts, old_order = parts_of(old, known)
    local new_parts, new_order = parts_of(new, known)
    local is_given = #path == 0 or path[1] == "f:metadata" and #path <= 2 and values.is_map(new)
    local was_empty = old == nil or old_parts and next(old_parts) == nil
    local is_divided = new_parts and old_parts and (old_order == nil) == (new_order == nil)
    if was_empty and not is_given then
      local is_member = path[#path]:find "^f:"
      is_divided = new_parts and now and is_member and not values.equal(fields.get(now, path), new)
    end
    if not is_divided then
      return table.insert(formers, reversal.former(before, path))
    end
    old_parts, new_parts = old_parts or {}, new_parts or {}
    for _, step in ipairs(values.sorted_keys(options.merge(old_parts, new_parts))) do
      compare(fields.below(path, step), old_parts[step], new_parts[step], values.dig(known, step))
    end
    if old_order and new_order and sequence_among(new_order, old_order) ~= fields.id(old_order) then
      table.insert(orders, { path = path, before = old_order, after = new_order })
    end
  end
  local outline = owners.outline(before, after, now)
  -- Whoever owns these as a whole, their keys stay apart.
  for _, step in ipairs { "f:labels", "f:annotations" } do
    values.remove(outline["f:metadata"] or {}, step)
  end
  if next(outline["f:metadata"] or {}) == nil then
    outline["f:metadata"] = nil
  end
  compare({}, content_of(before), content_of(after), next(outline) and outline)
  return formers, orders
end

---Gives the field its value and its owners.
---@param obj klua.Object
---@param former klua.Former
function reversal.restore(obj, former)
  fields.set(obj, former.path, values.copy(former.value))
  for _, claim in ipairs(owners.claims(obj, former.path)) do
    owners.remove(obj, claim)
  end
  for _, claim in ipairs(former.owners) do
    owners.add(obj, claim)
  end
end

---The steps to the items of the list that an order is about, as it is in `obj`.
---@param obj table
---@param order klua.FormerOrder
---@return string[]
function reversal.present_order(obj, order)
  local list = fields.get(obj, order.path)
  return values.is_array(list) and fields.item_steps(list, values.set(order.before)) or {}
end

---Sorts the items that were there before among the places that they have. Others keep theirs.
---@param obj table
---@param order klua.FormerOrder
function reversal.restore_order(obj, order)
  local list, was_there = fields.get(obj, order.path), values.set(order.before)
  local places, items = {}, {}
  for position, step in ipairs(reversal.present_order(obj, order)) do
    if was_there[step] then
      items[step] = list[position]
      table.insert(places, position)
    end
  end
  local filled = 0
  for _, step in ipairs(order.before) do
    if items[step] ~= nil then
      filled = filled + 1
      list[places[filled]] = items[step]
    end
  end
end

---Adds the JSON patch operations that give `from` the members of `to`.
---@param operations table[]
---@param pointer string Of both.
---@param from table
---@param to table
local function add_operations(operations, pointer, from, to)
  for _, name in ipairs(values.sorted_keys(options.merge(values.names(from), values.names(to)))) do
    local value = values.member(to, name)
    if not values.equal(values.member(from, name), value) then
      local path = pointer .. "/" .. name:gsub("[~/]", { ["~"] = "~0", ["/"] = "~1" })
      table.insert(
        operations,
        { op = value == nil and "remove" or "add", path = path, value = value }
      )
    end
  end
end

---Whether two versions differ in nothing that a write can change, but perhaps their status.
---@param a klua.Object
---@param b klua.Object
---@return boolean
function reversal.are_alike(a, b)
  a, b = content_of(a), content_of(b)
  a.status, b.status = nil, nil
  return values.equal(a, b)
end

---The JSON patch that gives `live` the content of `wanted`. Unlike a merge patch, it can store a
---null.
---@param live klua.Object
---@param wanted klua.Object
---@return table[]
function reversal.patch(live, wanted)
  local operations, from, to = values.array(), content_of(live), content_of(wanted)
  add_operations(operations, "/metadata", from.metadata, to.metadata)
  from.metadata, to.metadata = nil, nil
  add_operations(operations, "", from, to)
  return operations
end

---A role may allow a script to update, and not to patch. Some subresources take no patch.
---@param err klua.Error
---@return boolean
local function refuses_patches(err)
  return err.code == 405 or (err.reason == "Forbidden" and err.message:find "cannot patch" ~= nil)
end

---@param target klua.Address
---@param live klua.Object
---@param operations table[]
---@param wanted klua.Object What the operations make of it.
---@return klua.Object
local function write_at_version(target, live, operations, wanted)
  local stored = errors.catch(refuses_patches, adopt.patch_version, target, live, operations)
  if stored then
    return stored
  end
  wanted.metadata.resourceVersion = live.metadata.resourceVersion
  return (send.write(target, { method = "PUT" }, wanted))
end

---Writes the values of `wanted`. Raises Conflict unless the object is still as `live`.
---@param target klua.Address
---@param live klua.Object
---@param wanted klua.Object
---@return klua.Object
function reversal.write_values(target, live, wanted)
  local operations = reversal.patch(live, wanted)
  return operations[1] and write_at_version(target, live, operations, values.copy(wanted)) or live
end

---Writes the values of `wanted` and then its managedFields, since the server gives each field that
---a write changes to the writer. Raises Conflict unless the object is still as `live`.
---@param target klua.Address The values go to its subresource.
---@param live klua.Object
---@param wanted klua.Object
---@return klua.Object
function reversal.write(target, live, wanted)
  target = address.with(target, { managed_fields = true })
  live = reversal.write_values(target, live, wanted)
  local entries = wanted.metadata.managedFields or {}
  if values.equal(owners.claims(live), owners.claims(wanted)) then
    return live
  end
  local owned = values.copy(live)
  -- The server ignores an empty list, and takes this for one.
  owned.metadata.managedFields = entries[1] and entries or { values.object() }
  local operation =
    { op = "add", path = "/metadata/managedFields", value = owned.metadata.managedFields }
  return write_at_version(address.with(target, { subresource = false }), live, { operation }, owned)
end

return reversal
