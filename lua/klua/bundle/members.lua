-- Relates a bundle's objects to one another: namespaces, repeats, names and order.
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local kinds = require "klua.bundle.kinds"
local move = require "klua.bundle.move"
local values = require "klua.base.values"

local members = {}

-- A stage has room for this many waves, which `depends_on` makes.
local WAVES_IN_STAGE = 1 << 32

---"namespace/name" as reports and keys have it.
---@param obj table
---@param prefix? string
---@return string
function members.shown_name(obj, prefix)
  local namespace = obj.metadata.namespace
  return (namespace and namespace .. "/" or "")
    .. (prefix and prefix .. "-" or "")
    .. obj.metadata.name
end

---Drops the later of two objects that are the same, and raises if their content differs.
---@generic T: { object: table, origin: string, opts: table }
---@param list T[]
---@return T[]
function members.distinct(list)
  local kept, by_identity = {}, {}
  for _, member in ipairs(list) do
    local obj = member.object
    local first = by_identity[identity.of(obj)]
    if not first then
      by_identity[identity.of(obj)], kept[#kept + 1] = member, member
    elseif json.encode(first.object) ~= json.encode(obj) then
      local format = "%s: %s %s is also at %s, with different content"
      errors.invalid(format, member.origin, obj.kind, members.shown_name(obj), first.origin)
    end
  end
  return kept
end

---Every way in which `depends_on` may name the object.
---@param obj table
---@param key? string
---@return string[]
local function spellings(obj, key)
  local list = { key }
  for _, type_name in ipairs { obj.kind, obj.apiVersion .. "/" .. obj.kind } do
    list[#list + 1] = type_name .. "/" .. obj.metadata.name
    list[#list + 1] = obj.metadata.namespace and type_name .. "/" .. members.shown_name(obj)
  end
  return list
end

---@param list klua.BundleMember[]
---@return table<string, klua.BundleMember|false> False for a spelling that several share.
local function index_by_spelling(list)
  local index = {}
  for _, member in ipairs(list) do
    for _, spelling in ipairs(spellings(member.object, member.key)) do
      index[spelling] = index[spelling] == nil and member
    end
  end
  return index
end

---@param member klua.BundleMember
---@param ref any
---@param index table<string, klua.BundleMember|false>
---@return klua.BundleMember
local function dependency(member, ref, index)
  if type(values.dig(ref, "metadata", "name")) == "string" and ref.apiVersion and ref.kind then
    ref = table.remove(spellings(ref))
  end
  local found = index[ref]
  if found == false then
    local format = "%s: depends_on '%s' fits several objects; write Kind/namespace/name"
    errors.invalid(format, member.origin, ref)
  elseif not found then
    local format = "%s: depends_on '%s' is not in the bundle%s"
    local hint = errors.suggestion(ref, index)
    errors.invalid(format, member.origin, ref, hint ~= "" and hint or "; write Kind/name")
  end
  return found --[[@as klua.BundleMember]]
end

---@param list klua.BundleMember[]
local function link_dependencies(list)
  local index
  for _, member in ipairs(list) do
    local refs = member.opts.depends_on or {} ---@type any
    for position, ref in ipairs(values.is_sequence(refs) and refs or { refs }) do
      index = index or index_by_spelling(list)
      member.depends_on[position] = dependency(member, ref, index)
    end
  end
end

---Gives each member its CRD, namespace, key and dependencies, and drops repeats.
---@param list klua.BundleMember[]
---@param checked table The bundle's options.
---@return klua.BundleMember[]
function members.relate(list, checked)
  local crds = {}
  for _, member in ipairs(list) do
    local defined = kinds.defined_by(member.object)
    if defined then
      crds[defined] = crds[defined] or member
    end
  end
  for _, member in ipairs(list) do
    local obj = member.object
    member.crd = crds[identity.group_kind(obj)]
    local is_cluster_wide = kinds.is_cluster_wide(obj, member.crd and member.crd.object)
    if is_cluster_wide then
      obj.metadata.namespace = nil
    else
      obj.metadata.namespace = obj.metadata.namespace or checked.namespace
    end
  end
  if checked.into then
    move.all(list, checked.into)
  end
  for _, member in ipairs(list) do
    local obj, format = member.object, "%s/%s::%s"
    member.key = format:format(obj.apiVersion, obj.kind, members.shown_name(obj, checked.prefix))
  end
  list = members.distinct(list)
  link_dependencies(list)
  return list
end

---Groups steps so that each comes after its stage's forerunners and after all that it `needs`.
---Within a wave they keep their order.
---@param steps klua.BundleStep[]
---@return klua.BundleStep[][]
function members.waves(steps)
  local ranks, trail = {}, {}
  local function rank_of(step)
    trail[#trail + 1] = step.name
    if ranks[step] == false then
      errors.invalid("%s: depends_on makes a cycle: %s", step.origin, table.concat(trail, " -> "))
    elseif not ranks[step] then
      ranks[step] = false
      local rank = kinds.stage(step.object) * WAVES_IN_STAGE
      for _, needed in ipairs(step.needs) do
        rank = math.max(rank, rank_of(needed) + 1)
      end
      ranks[step] = rank
    end
    trail[#trail] = nil
    return ranks[step]
  end

  local waves = values.groups(steps, rank_of)
  table.sort(waves, function(a, b)
    return ranks[a[1]] < ranks[b[1]]
  end)
  return waves
end

return members
