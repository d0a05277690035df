-- What differs between two versions of an object, as a person would review it.
local clean = require "klua.object.clean"
local diff = require "klua.native.diff"
local intents = require "klua.change.intent"
local secrets = require "klua.object.secrets"
local values = require "klua.base.values"
local yaml = require "klua.native.yaml"

local review = {}

local MASK = "***"
local CHANGES = { __jsontype = "array", __changes = true }

---The object without the server's noise. It shares its parts with `obj`.
---@param obj klua.Object
---@param with_status? boolean
---@return table
function review.essence(obj, with_status)
  local cleaned = values.shallow_copy(obj)
  cleaned.metadata = clean.quiet_metadata(obj.metadata)
  values.remove(cleaned, "status")
  if not cleaned.metadata.ownerReferences then
    values.remove(cleaned.metadata, "ownerReferences")
  end
  cleaned.status = with_status and obj.status or nil
  return cleaned
end

---A Secret with masks for values, which still show which of them differ from `other`.
---@generic T
---@param obj T Anything else is returned as it is.
---@param other? klua.Object
---@param side? string
---@return T
function review.masked(obj, other, side)
  ---@cast obj table?
  if not (obj and secrets.is_secret(obj)) then
    return obj
  end
  local copy = values.copy(obj)
  for key in pairs(values.is_map(obj.stringData) and obj.stringData or {}) do
    copy.stringData[key] = MASK
  end
  for key, value in pairs(obj.data or {}) do
    local differs = (values.dig(other, "data", key) or value) ~= value
    copy.data[key] = differs and ("%s (%s)"):format(MASK, side) or MASK
  end
  for key in pairs(copy.metadata.annotations or {}) do
    if secrets.may_quote_data(key) then
      copy.metadata.annotations[key] = MASK
    end
  end
  return copy
end

---@param hunks string
---@param from string The name of the old side.
---@param to string
---@return string
local function with_names(hunks, from, to)
  return hunks ~= "" and ("--- %s\n+++ %s\n"):format(from, to) .. hunks or ""
end

---@class klua.DiffStyle
---@field name string
---@field after string What the new side is called, such as "planned".
---@field with_status? boolean
---@field headings? boolean Each hunk names the field that it is in.

---@param before? klua.Object
---@param after? klua.Object
---@param style klua.DiffStyle
---@return string
function review.unified(before, after, style)
  local function text(obj, other, side)
    return obj and yaml.encode(review.essence(review.masked(obj, other, side), style.with_status))
      or ""
  end
  return with_names(
    diff.hunks(text(before, after, "before"), text(after, before, "after"), style.headings),
    style.name .. (before and " (live)" or " (absent)"),
    ("%s (%s)"):format(style.name, after and style.after or "deleted")
  )
end

---A change whose `object` only says which one it is. Nil for one that is on neither side.
---@param before? klua.Object
---@param after? klua.Object
---@param label string What the diff calls the new side.
---@return klua.Change?
function review.brief_change(before, after, label)
  local obj = after or before
  if not obj then
    return nil
  end
  local name = intents.name_of(obj)
  local text = review.unified(
    before,
    after,
    { name = name, after = label, with_status = true, headings = true }
  )
  local action = text == "" and "unchanged" or "changed"
  if not (before and after) then
    action = after and "created" or "deleted"
  elseif before.metadata.uid ~= after.metadata.uid then
    action = "replaced"
  end
  return { action = action, name = name, object = intents.reference(obj), diff = text }
end

---The same with the whole object.
---@param before? klua.Object
---@param after? klua.Object The later one that is given loses its managedFields.
---@param label string
---@return klua.Change?
function review.change(before, after, label)
  local change, obj = review.brief_change(before, after, label), after or before
  if change and obj then
    obj.metadata.managedFields = nil
    change.object = review.masked(obj)
  end
  return change
end

---Names clusters by their contexts. One whose name another has taken also gets its server.
---@return fun(client: klua.Client): string
function review.cluster_namer()
  local servers = {}
  return function(client)
    local server = client.server:gsub("//[^/]*@", "//")
    local name = client.context or server
    servers[name] = servers[name] or server
    return servers[name] == server and name or ("%s (%s)"):format(name, server)
  end
end

---The words for a write that is about no object.
---@param target klua.Address
---@return string
function review.name_of_request(target)
  return ("%s %s"):format(target.verb, target.object)
end

---@param name string
---@return klua.Change
function review.of_request(name)
  local object = { kind = "Request", metadata = { name = name } }
  return {
    action = "changed",
    name = name,
    object = object,
    diff = "",
    unchecked = "klua cannot tell what it changes",
  }
end

---Whether an undo has left part of an object. No force takes back a mere request.
---@param changes klua.Change[]
---@return boolean
function review.force_may_help(changes)
  for _, change in ipairs(changes) do
    if change.left and change.object.apiVersion then
      return true
    end
  end
  return false
end

---An array that `klua.show` prints as a plan.
---@return klua.Change[]
function review.changes()
  return setmetatable({}, CHANGES)
end

---@param a any
---@param b any
---@return string
function review.diff(a, b)
  local function text(value)
    return value == nil and "" or yaml.encode(value)
  end
  return with_names(diff.hunks(text(a), text(b), true), "a", "b")
end

return review
