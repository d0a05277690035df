-- Who owns which field: reading and editing metadata.managedFields.
local fields = require "klua.object.fields"
local lifecycle = require "klua.object.lifecycle"
local values = require "klua.base.values"

local owners = {}

---What tells one entry of managedFields from another.
---@class klua.FieldOwner
---@field manager string
---@field operation string
---@field apiVersion? string
---@field subresource? string

---One owner's hold on one field.
---@class klua.Claim: klua.FieldOwner
---@field path klua.FieldPath

---One manager's applies are one entry; its other writes have an entry for each apiVersion.
---@param a klua.FieldOwner
---@param b klua.FieldOwner
---@return boolean
function owners.is_same(a, b)
  return a.manager == b.manager
    and a.operation == b.operation
    and a.subresource == b.subresource
    and (a.operation == "Apply" or a.apiVersion == b.apiVersion)
end

---@param owner klua.FieldOwner
---@param path? klua.FieldPath
---@return klua.Claim
function owners.claim(owner, path)
  return {
    manager = owner.manager,
    operation = owner.operation,
    apiVersion = owner.apiVersion,
    subresource = owner.subresource,
    path = path,
  }
end

---@param obj klua.Object
---@param owner klua.FieldOwner
---@return table? entry
---@return integer? position
local function entry_of(obj, owner)
  for position, entry in ipairs(obj.metadata.managedFields or {}) do
    if owners.is_same(entry, owner) then
      return entry, position
    end
  end
end

---When the owner last changed any of its fields.
---@param obj klua.Object
---@param owner klua.FieldOwner
---@return string?
function owners.last_write(obj, owner)
  return values.dig(entry_of(obj, owner), "time")
end

---A node with children is owned itself only if it has a ".".
---@param node? table
---@return boolean
local function is_owned(node)
  return node ~= nil and (next(node) == nil or node["."] ~= nil)
end

---@param obj klua.Object Read with its managedFields, as all objects here.
---@param claim klua.Claim
---@return boolean
function owners.has(obj, claim)
  return is_owned(values.dig(entry_of(obj, claim), "fieldsV1", table.unpack(claim.path)))
end

---The claims on a field and on its parts, each before those on its own parts.
---@param obj klua.Object
---@param path? klua.FieldPath Default: the whole object.
---@return klua.Claim[]
function owners.claims(obj, path)
  local claims = values.array()
  local function visit(entry, node, at)
    if #at > 0 and is_owned(node) then
      table.insert(claims, owners.claim(entry, at))
    end
    for _, step in ipairs(values.sorted_keys(node)) do
      if step ~= "." then
        visit(entry, node[step], fields.below(at, step))
      end
    end
  end
  for _, entry in ipairs(obj.metadata.managedFields or {}) do
    local node = values.dig(entry.fieldsV1, table.unpack(path or {}))
    if node then
      visit(entry, node, path or {})
    end
  end
  return claims
end

---Whether the manager looks after the object, rather than writing for a person. Besides those of
---Kubernetes, a controller is known by writing the status, which kubectl and scripts may do too.
---@param obj klua.Object
---@param manager string
---@return boolean
function owners.is_controller(obj, manager)
  local is_tool = manager:find "^kubectl" or manager:find "^klua"
  for _, entry in ipairs(not is_tool and obj.metadata.managedFields or {}) do
    if entry.manager == manager and values.dig(entry.fieldsV1, "f:status") then
      return true
    end
  end
  return lifecycle.is_cluster_manager(manager)
end

---@param obj klua.Object
---@param claim klua.Claim
function owners.add(obj, claim)
  local entry = entry_of(obj, claim)
  if not entry then
    entry = owners.claim(claim) --[[@as table]]
    entry.fieldsType = "FieldsV1"
    obj.metadata.managedFields = values.append(obj.metadata.managedFields or {}, { entry })
  end
  entry.fieldsV1 = entry.fieldsV1 or values.object()
  local node = entry.fieldsV1
  for depth, step in ipairs(claim.path) do
    local child, is_last = node[step], depth == #claim.path
    if child and (next(child) == nil) ~= is_last then
      child["."] = values.object()
    end
    node[step] = child or values.object()
    node = node[step]
  end
end

---The claims on the field's parts stay.
---@param obj klua.Object
---@param claim klua.Claim
function owners.remove(obj, claim)
  local function remove(node, depth)
    local step = claim.path[depth] or "."
    if step == "." or remove(node[step], depth + 1) then
      node[step] = nil
      return next(node) == nil
    elseif node[step]["."] and next(node[step], next(node[step])) == nil then
      node[step]["."] = nil
    end
    return false
  end
  local entry, position = entry_of(obj, claim)
  if entry and owners.has(obj, claim) and remove(entry.fieldsV1, 1) then
    table.remove(obj.metadata.managedFields, position)
  end
end

---Leaves each owner one entry. A write to scale can split one in two, and the server would keep
---only the last of those.
---@param obj klua.Object
function owners.join_entries(obj)
  local entries = obj.metadata.managedFields or {}
  for position = #entries, 1, -1 do
    if select(2, entry_of(obj, entries[position])) < position then
      local twin = { metadata = { managedFields = { table.remove(entries, position) } } }
      for _, claim in ipairs(owners.claims(twin)) do
        owners.add(obj, claim)
      end
    end
  end
end

---Every step that anybody's claim takes in any of the objects, as one tree.
---@param ... klua.Object
---@return table
function owners.outline(...)
  local function merge(into, node)
    for step, child in pairs(node) do
      if step ~= "." then
        into[step] = merge(into[step] or {}, child)
      end
    end
    return into
  end
  local outline = {}
  for _, obj in ipairs { ... } do
    for _, entry in ipairs(obj.metadata.managedFields or {}) do
      merge(outline, entry.fieldsV1 or {})
    end
  end
  return outline
end

return owners
