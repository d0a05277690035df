-- What it means for one field manager to succeed others: who owns what then, and what would go.
local clean = require "klua.object.clean"
local fields = require "klua.object.fields"
local owners = require "klua.object.owners"
local secrets = require "klua.object.secrets"
local values = require "klua.base.values"

local succession = {}

---A tree of the steps of field paths, as in `fieldsV1`.
---@alias klua.FieldSet table<string, klua.FieldSet>

---An empty node stands for the field itself; one with parts says so with ".".
---@param node klua.FieldSet
---@return boolean
local function is_member(node)
  return next(node) == nil or node["."] ~= nil
end

---@param set klua.FieldSet
---@param more klua.FieldSet
local function add_all(set, more)
  for step, node in pairs(more) do
    local own = set[step]
    if own then
      local was_member = is_member(own) or is_member(node)
      add_all(own, node)
      if was_member and next(own) then
        own["."] = values.object()
      end
    else
      set[step] = values.copy(node)
    end
  end
end

---@param obj klua.Object
---@param entries table[] Of its managedFields.
---@return klua.FieldSet
local function union(obj, entries)
  local set = values.object()
  for _, entry in ipairs(entries) do
    add_all(set, entry.fieldsV1 or {})
  end
  -- An apply of stringData owns that, although it set the keys of data.
  if secrets.is_secret(obj) and set["f:stringData"] then
    add_all(set, { ["f:data"] = set["f:stringData"] })
    set["f:stringData"] = nil
  end
  return set
end

---@param entry table
---@param manager string
---@return boolean
local function is_apply_of(entry, manager)
  return entry.manager == manager and entry.operation == "Apply" and not entry.subresource
end

---The entries of managedFields that these managers have on the object itself, and all others.
---@param obj klua.Object Read with its managedFields.
---@param managers string[]
---@param heir string Its applies are never among the first.
---@return table[] theirs
---@return table[] others
function succession.entries(obj, managers, heir)
  local theirs, others = {}, {}
  for _, entry in ipairs(obj.metadata.managedFields or {}) do
    local is_named = values.position(managers, entry.manager) and not entry.subresource
    table.insert(is_named and not is_apply_of(entry, heir) and theirs or others, entry)
  end
  return theirs, others
end

---The managedFields in which `heir` has applied all that `managers` own.
---@param obj klua.Object
---@param managers string[]
---@param heir string
---@return table[]
function succession.managed_fields(obj, managers, heir)
  local merged, others = succession.entries(obj, managers, heir)
  local entries, api_version = values.array(), obj.apiVersion
  for _, entry in ipairs(others) do
    if is_apply_of(entry, heir) then
      api_version = entry.apiVersion
      table.insert(merged, entry)
    else
      table.insert(entries, entry)
    end
  end
  table.insert(entries, {
    manager = heir,
    operation = "Apply",
    apiVersion = api_version,
    fieldsType = "FieldsV1",
    fieldsV1 = union(obj, merged),
  })
  return entries
end

---@class klua.AbandonedField
---@field path klua.FieldPath
---@field parts klua.FieldSet

---The outermost fields that only `managers` own. As the server has it, a member stays while
---somebody owns a part of it, and a list's item only while somebody owns the item.
---@param obj klua.Object
---@param managers string[]
---@param heir string
---@return klua.AbandonedField[]
function succession.abandoned(obj, managers, heir)
  local found = {}
  local function visit(theirs, others, path)
    for _, step in ipairs(values.sorted_keys(theirs)) do
      local parts, kept = theirs[step], others[step]
      local is_item = step:find "^[kv]:" ~= nil
      local stays = kept and (not is_item or is_member(kept))
      -- The server's own members of metadata are in nobody's set.
      if stays or (is_item and not is_member(parts)) or (#path == 0 and step == "f:metadata") then
        visit(parts, kept or {}, fields.below(path, step))
      elseif step ~= "." then
        table.insert(found, { path = fields.below(path, step), parts = parts })
      end
    end
  end
  local theirs, others = succession.entries(obj, managers, heir)
  visit(union(obj, theirs), union(obj, others), {})
  return found
end

---A copy without these fields, and without managedFields.
---@param obj klua.Object
---@param abandoned klua.AbandonedField[]
---@return klua.Object
function succession.without(obj, abandoned)
  local copy = values.copy(obj)
  copy.metadata.managedFields = nil
  for _, field in ipairs(abandoned) do
    fields.set(copy, field.path, nil)
  end
  return copy
end

---kubectl's copy of the manifest is bookkeeping, which nobody misses.
---@param obj klua.Object
---@param path klua.FieldPath
---@return any
local function content_at(obj, path)
  local value = fields.get(obj, path)
  if path[#path] == "f:" .. clean.LAST_APPLIED then
    value = nil
  elseif type(value) == "table" and value[clean.LAST_APPLIED] then
    value = values.shallow_copy(value)
    value[clean.LAST_APPLIED] = nil
  end
  if type(value) == "table" and next(value) == nil then
    return nil
  end
  return value
end

---Those of the abandoned fields that differ between two versions, each down to a value or an item.
---One that the server has defaulted to what it was is not among them.
---@param abandoned klua.AbandonedField[]
---@param before klua.Object
---@param after klua.Object
---@return klua.FieldPath[]
function succession.lost(abandoned, before, after)
  local lost = {}
  local function visit(path, parts)
    if values.equal(content_at(before, path), content_at(after, path)) then
      return
    end
    local count = #lost
    for _, step in ipairs(path[#path]:find "^f:" and values.sorted_keys(parts) or {}) do
      if step ~= "." then
        visit(fields.below(path, step), parts[step])
      end
    end
    if #lost == count then
      table.insert(lost, path)
    end
  end
  for _, field in ipairs(abandoned) do
    visit(field.path, field.parts)
  end
  return lost
end

---Those of the fields that `manager` owns, wholly or in part.
---@param obj klua.Object
---@param manager string
---@param heir string
---@param paths klua.FieldPath[]
---@return klua.FieldPath[]
function succession.owned_by(obj, manager, heir, paths)
  local set = union(obj, (succession.entries(obj, { manager }, heir)))
  return values.filter(paths, function(path)
    return values.dig(set, table.unpack(path))
  end)
end

---The outermost fields that `heir` applied and `wanted` lacks, but another manager has set too.
---@param live klua.Object
---@param wanted table
---@param heir string
---@param former? string A manager whose fields count as if `heir` had applied them.
---@return table<string, klua.FieldPath[]> By that manager.
function succession.still_shared(live, wanted, heir, former)
  local applies, found = { manager = heir, operation = "Apply" }, {}
  for _, entry in ipairs(live.metadata.managedFields or {}) do
    if entry.manager ~= heir and not entry.subresource then
      local paths = found[entry.manager] or {}
      local theirs = { metadata = { managedFields = { entry } } } --[[@as table]]
      for _, claim in ipairs(owners.claims(theirs)) do
        local was_ours = entry.manager == former
          or owners.has(live, owners.claim(applies, claim.path))
        local is_dropped = was_ours and fields.get(wanted, claim.path) == nil
        if is_dropped and not (paths[1] and fields.is_within(claim.path, paths[#paths])) then
          table.insert(paths, claim.path)
        end
      end
      found[entry.manager] = paths[1] and paths
    end
  end
  return found
end

---Whether `heir` has applied the object before, and its next apply takes a field that one of
---`managers` has set on its own since.
---@param before klua.Object
---@param after klua.Object From a forced apply.
---@param managers string[]
---@param heir string
---@return boolean
function succession.overrules(before, after, managers, heir)
  local applies, has_applied, takes = { manager = heir, operation = "Apply" }, false, false
  for _, claim in ipairs(owners.claims(before)) do
    local heirs = owners.claim(applies, claim.path)
    if owners.is_same(claim, applies) then
      has_applied = true
    elseif values.position(managers, claim.manager) and not owners.has(before, heirs) then
      takes = takes or (owners.has(after, heirs) and not owners.has(after, claim))
    end
  end
  return has_applied and takes
end

return succession
