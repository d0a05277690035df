-- Tells a mistake in a document's type from a type whose schema is just not at hand.
local builtin = require "klua.object.builtin"
local core = require "klua.native.core"
local identity = require "klua.object.identity"
local values = require "klua.base.values"

---@alias klua.Typed { api_version: string, kind: string }|klua.Crd

---@param typed klua.Typed|klua.ManifestEntry
---@return string
local function group_of(typed)
  return (identity.split_api_version(typed.api_version))
end

---Whether two names differ by one letter or one swap at most. Real ones differ by a digit, or by a
---letter of an abbreviation: IPv4Pool and IPv6Pool, VMAgent and VLAgent, the groups ecs and eks.
---@param a string
---@param b string
---@return boolean
local function is_slip(a, b)
  local written = a
  a, b = a:lower(), b:lower()
  local first, from_end = 1, -1
  while first <= #a and a:byte(first) == b:byte(first) do
    first = first + 1
  end
  a, b = a:sub(first), b:sub(first)
  while -from_end <= #a and a:byte(from_end) == b:byte(from_end) do
    from_end = from_end - 1
  end
  a, b = a:sub(1, from_end), b:sub(1, from_end)
  if (a .. b):find "%d" then
    return false
  elseif #a == 1 and #b == 1 then
    return written:sub(math.max(1, first - 3), first + 3):find "%l%l%l%l" ~= nil
  end
  return #a + #b <= 1 or (#a == 2 and a == b:reverse())
end

---@param types klua.Typed[]
---@param kind string
---@return klua.Typed[]
local function of_kind(types, kind)
  return values.filter(types, function(typed)
    return typed.kind == kind
  end)
end

---@param types klua.Typed[]
---@param group string
---@return klua.Typed[]
local function of_group(types, group)
  return values.filter(types, function(typed)
    return group_of(typed) == group
  end)
end

---@param types klua.Typed[]
---@param kind string
---@return klua.Typed?
local function nearest(types, kind)
  local by_kind = {}
  for _, typed in ipairs(types) do
    by_kind[typed.kind:lower()] = by_kind[typed.kind:lower()] or typed
  end
  return by_kind[core.nearest(kind:lower(), by_kind)]
end

---@param entry klua.ManifestEntry
---@param right klua.Typed
---@return string field
---@return string message
local function wrong_version(entry, right)
  local format = 'Invalid value: "%s": %s is served as %s'
  return "apiVersion", format:format(entry.api_version, entry.kind, right.api_version)
end

---@param entry klua.ManifestEntry
---@param cause string
---@param right? klua.Typed
---@return string field
---@return string message
local function wrong_kind(entry, cause, right)
  local message = ('Invalid value: "%s": %s'):format(entry.kind, cause)
  if right then
    local other_group = group_of(right) ~= group_of(entry) and " of " .. right.api_version or ""
    message = ("%s; did you mean '%s'%s?"):format(message, right.kind, other_group)
  end
  return "kind", message
end

---No CRD adds a kind to a built-in group, so this one is wrong.
---@param entry klua.ManifestEntry
---@param known klua.Typed[]
---@param cluster string
---@return string field
---@return string message
local function in_builtin_group(entry, known, cluster)
  local kind = entry.kind --[[@as string]]
  local siblings = of_group(known, group_of(entry))
  local right = of_kind(siblings, kind)[1] or of_kind(known, kind)[1]
  if right then
    return wrong_version(entry, right)
  elseif builtin.REMOVED_KINDS[kind] then
    return wrong_kind(entry, "the kind was " .. builtin.REMOVED_KINDS[kind])
  end
  local cause = ("%s has no such kind in %s"):format(cluster, entry.api_version)
  return wrong_kind(entry, cause, nearest(siblings, kind) or nearest(known, kind))
end

---@param source klua.ClusterTypes
---@param sibling? klua.Typed A served type of the group.
---@return boolean
local function is_builtin(source, sibling)
  local described = sibling and source.find(sibling.api_version, sibling.kind)
  return described ~= nil and described.go_type ~= nil
end

---What is wrong with a type that neither a CRD nor the source has; nothing if it may well exist.
---@param entry klua.ManifestEntry
---@param crds klua.Crd[]
---@param source? klua.ClusterTypes
---@return string? field
---@return string? message
return function(entry, crds, source)
  local group, served = group_of(entry), source and source.types() or {}
  local known = values.append(values.append({}, served), crds)
  local siblings = of_group(served, group)
  if source and (builtin.REMOVED_GROUPS[group] or is_builtin(source, siblings[1])) then
    return in_builtin_group(entry, known, source.name)
  end
  local other_version = of_kind(siblings, entry.kind)[1]
  if other_version then
    return wrong_version(entry, other_version)
  end
  -- Any other group may have CRDs that we were not given, or not installed yet. Theirs has a dot.
  for _, typed in ipairs(known) do
    local other = group_of(typed)
    if other == group and is_slip(typed.kind, entry.kind) then
      return wrong_kind(entry, "no CRD defines it", typed)
    elseif
      typed.kind == entry.kind and (is_slip(other, group) or (source and not group:find "%."))
    then
      return wrong_version(entry, typed)
    end
  end
end
