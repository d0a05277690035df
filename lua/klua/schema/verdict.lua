-- What crd:validate and R:validate share.
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local values = require "klua.base.values"

local verdict = {}

---@param a klua.LocatedProblem
---@param b klua.LocatedProblem
---@return boolean
local function precedes(a, b)
  if a.line ~= b.line then
    return (a.line or 0) < (b.line or 0)
  elseif a.field ~= b.field then
    return a.field < b.field
  end
  return a.message < b.message
end

---@param obj any
function verdict.check_object(obj)
  if type(obj) ~= "table" or obj[1] ~= nil then
    errors.invalid("expected an object, got %s", type(obj) == "table" and "an array" or type(obj))
  end
end

---@param what string
---@param stored any
---@param wanted any
local function check_same(what, stored, wanted)
  if stored and wanted and stored ~= wanted then
    errors.invalid("`old` is another object: its %s is '%s', not '%s'", what, stored, wanted)
  end
end

---@param old table
---@param obj table
---@param typed klua.Crd|klua.Resource
local function check_old(old, obj, typed)
  verdict.check_object(old)
  if type(old.metadata) ~= "table" then
    errors.invalid "`old` has no metadata; give the whole object as it is stored"
  end
  check_same("kind", old.kind, typed.kind)
  check_same(
    "group",
    old.apiVersion and identity.split_api_version(tostring(old.apiVersion)),
    typed.group
  )
  for _, key in ipairs { "name", "namespace" } do
    check_same(key, old.metadata[key], values.dig(obj, "metadata", key))
  end
end

---@param checked klua.ValidateOpts
---@param obj table
---@param typed klua.Crd|klua.Resource
function verdict.check_options(checked, obj, typed)
  if checked.old and checked.partial then
    errors.invalid "`old` needs the whole object, so it cannot go with `partial`"
  elseif checked.old then
    check_old(checked.old, obj, typed)
  end
end

---@param found klua.LocatedProblem[] What a schema gives.
---@return klua.LocatedProblem[] problems
---@return klua.LocatedProblem[] gaps What was not checked, and why.
function verdict.split(found)
  local problems, gaps = values.array(), {}
  for _, entry in ipairs(found) do
    table.insert(entry.reason == "Unchecked" and gaps or problems, entry)
  end
  return problems, gaps
end

---@param schema klua.Schema
---@param subject table|klua.Document
---@param partial? boolean
---@param old? table
---@return boolean ok
---@return klua.LocatedProblem[] problems
---@return integer unchecked
---@return klua.LocatedProblem[] gaps
function verdict.of(schema, subject, partial, old)
  local found, unchecked = schema:validate(subject, partial and "patch" or "create", old)
  local problems, gaps = verdict.split(found)
  table.sort(problems, precedes)
  return #problems == 0, problems, unchecked, gaps
end

return verdict
