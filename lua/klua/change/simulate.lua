-- What a write makes of an object, worked out without the server: before defaults and admission.
local address = require "klua.resource.address"
local clean = require "klua.object.clean"
local fields = require "klua.object.fields"
local merging = require "klua.schema.merging"
local owners = require "klua.object.owners"
local patches = require "klua.object.patches"
local reversal = require "klua.change.reversal"
local secrets = require "klua.object.secrets"
local values = require "klua.base.values"

local simulate = {}

---@param obj klua.Object
---@param facts klua.TypeFacts
---@return table
function simulate.scale_of(obj, facts)
  local metadata = values.object()
  for _, name in ipairs { "name", "namespace", "uid", "resourceVersion", "creationTimestamp" } do
    metadata[name] = obj.metadata[name]
  end
  local replicas = fields.get(obj, facts.replicas_path())
  return {
    apiVersion = "autoscaling/v1",
    kind = "Scale",
    metadata = metadata,
    spec = values.object { replicas = replicas ~= 0 and replicas or nil },
    status = { replicas = values.dig(obj, "status", "replicas") or 0 },
  }
end

---What of a body an apply can own.
---@param intent klua.Intent
---@return table
local function claimable(intent)
  if intent.target.subresource == "status" then
    return { status = intent.body.status }
  end
  local content, metadata = values.shallow_copy(intent.body), values.object()
  for _, name in ipairs { "labels", "annotations", "finalizers", "ownerReferences" } do
    metadata[name] = values.dig(intent.body, "metadata", name)
  end
  content.apiVersion, content.kind, content.metadata = nil, nil, next(metadata) and metadata or nil
  return content
end

---@param intent klua.Intent
---@param operation string
---@return klua.FieldOwner
local function writer_of(intent, operation)
  local target = intent.target
  local owner =
    { manager = intent.manager, operation = operation, subresource = target.subresource }
  owner.apiVersion = target.resource.api_version
  return owner
end

---@param intent klua.Intent
---@param taken klua.Claim[]
local function raise_conflict(intent, taken)
  local causes = values.array()
  for position, claim in ipairs(taken) do
    local message = ("conflict with %q"):format(claim.manager)
    causes[position] =
      { reason = "FieldManagerConflict", message = message, field = fields.describe(claim.path) }
  end
  local err = address.failure(intent.target, "Conflict", "Apply failed with conflicts", 409)
  err.causes = causes
  error(err)
end

---@param current klua.Object
---@param intent klua.Intent
---@param source klua.SchemaSource
---@return klua.Object
local function apply(current, intent, source)
  local applier, content = writer_of(intent, "Apply"), claimable(intent)
  local applied, claimed = merging.merge(current, intent.body, source, false), {}
  local paths = next(content) and merging.paths(content, source) or {}
  for _, path in ipairs(paths) do
    claimed[fields.id(path)] = true
  end

  local taken, dropped = {}, {}
  for _, claim in ipairs(owners.claims(current)) do
    local path, is_claimed = claim.path, claimed[fields.id(claim.path)]
    if owners.is_same(claim, applier) then
      owners.remove(applied, claim)
      if fields.get(content, path) == nil then
        table.insert(dropped, path)
      end
    elseif is_claimed and not path[#path]:find "^k:" then
      local old, new = fields.get(current, path), fields.get(applied, path)
      local is_bare_map = values.is_map(new) and next(fields.get(content, path) or {}) == nil
      if not (is_bare_map or values.equal(old, new)) then
        table.insert(taken, claim)
        owners.remove(applied, claim)
      end
    end
  end
  if taken[1] and not intent.force then
    raise_conflict(intent, taken)
  end
  for _, path in ipairs(paths) do
    owners.add(applied, owners.claim(applier, path))
  end
  for _, path in ipairs(dropped) do
    -- With it go the maps that were there for it alone, and their defaults.
    for depth = path[1] == "f:metadata" and 2 or 1, #path do
      local outer = { table.unpack(path, 1, depth) }
      if
        #owners.claims(applied, outer) == 0
        and fields.get(content, outer) == nil
        and not fields.is_key_of_item(outer)
      then
        fields.set(applied, outer, nil)
      end
    end
  end
  return applied
end

---@param current klua.Object
---@param intent klua.Intent
---@param facts klua.TypeFacts
---@return klua.Object
local function edited(current, intent, facts)
  local verb, body = intent.verb, intent.body
  if verb == "merge" then
    return values.copy(patches.merge(current, body))
  elseif verb == "json" then
    local patched, position = patches.json(current, body)
    local message = ("operation %s of the JSON patch fails"):format(position)
    return patched or error(address.failure(intent.target, "Invalid", message, 422))
  elseif verb == "strategic" then
    return merging.merge(current, body, facts.source(), true)
  elseif verb == "apply" then
    return apply(current, intent, facts.source())
  end
  return values.copy(body)
end

---Gives the writer the fields that it has changed.
---@param current klua.Object
---@param wanted klua.Object
---@param intent klua.Intent
function simulate.take_ownership(current, wanted, intent)
  if intent.verb == "apply" then
    return
  end
  local function take(path, value)
    if values.is_map(value) and next(value) then
      for name, member in pairs(value) do
        take(fields.below(path, "f:" .. name), member)
      end
    elseif value ~= nil then
      owners.add(wanted, owners.claim(writer_of(intent, "Update"), path))
    end
  end
  for _, former in ipairs((reversal.between(current, wanted))) do
    for _, claim in ipairs(owners.claims(wanted, former.path)) do
      owners.remove(wanted, claim)
    end
    take(former.path, fields.get(wanted, former.path))
  end
end

---Raises as the server would for a patch that fails, or an apply that conflicts. The result has the
---uid and resourceVersion that the write asks for, if it does.
---@param current klua.Object It is left alone.
---@param intent klua.Intent A create, a replace or a patch.
---@param facts klua.TypeFacts
---@return klua.Object
function simulate.write(current, intent, facts)
  local subresource = intent.target.subresource
  local whole = subresource == "scale" and simulate.scale_of(current, facts) or current
  local result = edited(whole, intent, facts)
  if not values.is_map(values.dig(result, "metadata")) then
    error(address.failure(intent.target, "BadRequest", "the object would have no metadata", 400))
  end
  local wanted = result
  if subresource == "status" or subresource == "scale" then
    wanted = values.copy(current)
    wanted.metadata.resourceVersion = result.metadata.resourceVersion
  end
  if subresource == "status" then
    wanted.status, wanted.metadata.managedFields = result.status, result.metadata.managedFields
  elseif subresource == "scale" then
    fields.set(wanted, facts.replicas_path(), values.dig(result, "spec", "replicas") or 0)
  elseif not secrets.problem(wanted) then
    secrets.fold_string_data(wanted)
  end
  local entries = wanted.metadata.managedFields or values.copy(current.metadata.managedFields)
  for _, name in ipairs(clean.SET_BY_SERVER) do
    wanted.metadata[name] = current.metadata[name]
  end
  wanted.metadata.managedFields = values.dig(entries, 1, "manager") and entries or nil
  return wanted
end

return simulate
