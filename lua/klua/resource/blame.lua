-- R:blame
local core = require "klua.native.core"
local fields = require "klua.object.fields"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local paths = require "klua.base.path"
local read = require "klua.resource.read"
local values = require "klua.base.values"

local M = {}

local OPTIONS = { namespace = "name", timeout = "seconds" }

---Whoever makes a map or an item owns it too, which says nothing beside the claims on its parts.
---@param obj klua.Object
---@return klua.Claim[]
local function innermost_claims(obj)
  local claims, innermost = owners.claims(obj), {}
  for position, claim in ipairs(claims) do
    local after = claims[position + 1]
    if
      not (after and owners.is_same(after, claim) and fields.is_within(after.path, claim.path))
    then
      table.insert(innermost, claim)
    end
  end
  return innermost
end

---@param match? klua.Match
---@return any[]
local function keys_of(match)
  local keys = {}
  while match and match.parent do
    table.insert(keys, 1, match.key)
    match = match.parent
  end
  return keys
end

---The claims on what the path matches, on its parts, and on a whole that it is part of.
---@param obj klua.Object
---@param claims klua.Claim[]
---@param matches klua.Match[]
---@return klua.Claim[]
local function claims_at(obj, claims, matches)
  local outline, places = owners.outline(obj), {}
  for position, match in ipairs(matches) do
    places[position] = keys_of(match)
  end
  return values.filter(claims, function(claim)
    local keys = fields.keys(obj, claim.path)
    if not keys then
      return false
    end
    local is_whole = next(values.dig(outline, table.unpack(claim.path))) == nil
    for _, place in ipairs(places) do
      if fields.is_within(keys, place) or (is_whole and fields.is_within(place, keys)) then
        return true
      end
    end
    return false
  end)
end

---@param R klua.Resource
---@param ref klua.Ref
---@param path? string
---@param opts? klua.SubjectOpts
---@return klua.Blame[]
function M.blame(R, ref, path, opts)
  if type(path) == "table" and opts == nil then
    path, opts = nil, path
  end
  local parsed, checked = path ~= nil and paths.parse(path), options.check(opts, OPTIONS)
  local obj = read.get(R, ref, options.merge(checked, { managed_fields = true }))
  local claims = innermost_claims(obj)
  if parsed then
    local matches = parsed:matches(obj)
    if not matches[1] then
      core.warn(("%s %s has nothing at '%s'"):format(R.kind, obj.metadata.name, path))
    end
    claims = claims_at(obj, claims, matches)
  end
  local rows = {}
  for position, claim in ipairs(claims) do
    rows[position] = {
      field = fields.describe(claim.path),
      manager = claim.manager or "",
      operation = claim.operation,
      subresource = claim.subresource,
      time = owners.last_write(obj, claim),
    }
  end
  table.sort(rows, function(a, b)
    if a.field ~= b.field then
      return a.field < b.field
    end
    return a.manager .. "\0" .. a.operation < b.manager .. "\0" .. b.operation
  end)
  return setmetatable(rows, { __jsontype = "array", __view = "blame" })
end

return M
