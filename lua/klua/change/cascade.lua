-- What a delete takes along: all in a Namespace, all of a CRD, or what an object owns.
local contents = require "klua.client.contents"
local core = require "klua.native.core"
local intents = require "klua.change.intent"
local lifecycle = require "klua.object.lifecycle"
local turns = require "klua.base.turns"
local values = require "klua.base.values"

-- No index leads from an owner to its dependents, so finding them takes a list of every type. One
-- such scan serves the deletes of the next second, or of ten times as long as it took.
local SHORTEST_REUSE, REUSE_FACTOR = 1, 10

local cascade = {}

---For what goes along: enough to count it, and all that can be made again.
cascade.NAMES_ONLY = { metadata_only = true, except = lifecycle.DESCRIBING_KINDS }
cascade.WHOLE = { managed_fields = true, except = lifecycle.EVENT_KINDS }

---@class klua.OwnerScan
---@field by_owner table<string, klua.Object[]> By uid. They have only metadata.
---@field unlisted string[]
---@field good_until number

---@class klua.Cascade
---@field private _scans table<string, klua.OwnerScan?>
---@field private _scanning klua.Turns
local Cascade = {}
Cascade.__index = Cascade

---@param target klua.Address
---@return string
local function scope_of(target)
  return ("%s %s"):format(target.client.server, target.resource.namespaced and target.namespace)
end

---@param scan klua.OwnerScan
---@param obj klua.Object
local function index(scan, obj)
  for _, owner in ipairs(obj.metadata.ownerReferences or {}) do
    scan.by_owner[owner.uid] = values.append(scan.by_owner[owner.uid] or {}, { obj })
  end
end

---@private
---@param target klua.Address
---@return klua.OwnerScan
function Cascade:_scan(target)
  local _ <close> = self._scanning:take()
  local scan, started = self._scans[scope_of(target)], core.now()
  if scan and started < scan.good_until then
    return scan
  end
  local namespace = target.resource.namespaced and target.namespace or nil
  local objects, unlisted = contents.in_namespace(target.client, namespace, cascade.NAMES_ONLY)
  local good_for = math.max(SHORTEST_REUSE, (core.now() - started) * REUSE_FACTOR)
  scan = { by_owner = {}, unlisted = unlisted, good_until = core.now() + good_for }
  for _, obj in ipairs(objects) do
    index(scan, obj)
  end
  self._scans = { [scope_of(target)] = scan }
  return scan
end

---Tells of a write, after which a scan may no longer be true.
---@param reply any
function Cascade:note(reply)
  if values.dig(reply, "metadata", "ownerReferences") then
    self._scans = {}
  end
end

---The objects that have no owner left once `obj` has gone, each after its owners.
---@param scan klua.OwnerScan
---@param obj klua.Object
---@return klua.Object[]
local function dependents(scan, obj)
  local going, gone = { obj }, { [obj.metadata.uid] = true }
  for _, owner in ipairs(going) do
    for _, candidate in ipairs(scan.by_owner[owner.metadata.uid] or {}) do
      local others = values.filter(candidate.metadata.ownerReferences, function(reference)
        return not gone[reference.uid]
      end)
      if #others == 0 and not gone[candidate.metadata.uid] then
        gone[candidate.metadata.uid] = true
        table.insert(going, candidate)
      end
    end
  end
  table.remove(going, 1)
  return going
end

---@param intent klua.Intent A delete or an eviction.
---@param obj klua.Object What it deletes.
---@param opts klua.ContentsOpts For a holder's contents. Dependents have only metadata.
---@return klua.Object[] objects
---@return string[] unlisted The kinds that could not be looked at.
function Cascade:of(intent, obj, opts)
  if lifecycle.is_holder(obj) then
    return contents.of(intent.target.client, obj, opts)
  end
  if intents.orphans(intent) then
    return {}, {}
  end
  local scan = self:_scan(intent.target)
  return dependents(scan, obj), scan.unlisted
end

---@return klua.Cascade
function cascade.new()
  return setmetatable({ _scans = {}, _scanning = turns.new() }, Cascade)
end

return cascade
