-- What a delete takes along: all in a Namespace, all of a CRD, or what an object owns.
local contents = require "klua.client.contents"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local intents = require "klua.change.intent"
local lifecycle = require "klua.object.lifecycle"
local task = require "klua.native.task"
local values = require "klua.base.values"

-- No index leads from an owner to its dependents, so finding them takes a list of every type. One
-- such scan serves the deletes of the next second, or of five times as long as it took.
local SHORTEST_REUSE, REUSE_FACTOR = 1, 5

local cascade = {}

---For what goes along: enough to count it, and all that can be made again.
cascade.NAMES_ONLY = { metadata_only = true, except = lifecycle.DESCRIBING_KINDS }
cascade.WHOLE = { managed_fields = true, except = lifecycle.EVENT_KINDS }

---@class klua.OwnerScan
---@field by_owner table<string, klua.Object[]> By uid, or by silent owner. They have only metadata.
---@field living table<string, true> By uid.
---@field unlisted string[]
---@field good_until number

---@class klua.Cascade
---@field private _scans table<string, klua.OwnerScan?>
---@field private _deleted table<string, true> By uid.
---@field private _scanning klua.Turns
local Cascade = {}
Cascade.__index = Cascade

---@param target klua.Address
---@return string
local function scope_of(target)
  return ("%s %s"):format(target.client.server, target.resource.namespaced and target.namespace)
end

---@param obj klua.Object
---@return string[] As in a scan's `by_owner`.
local function owners_of(obj)
  local owners = { lifecycle.silent_owner(obj) }
  for _, owner in ipairs(obj.metadata.ownerReferences or {}) do
    table.insert(owners, owner.uid)
  end
  return owners
end

---@param scan klua.OwnerScan
---@param obj klua.Object
local function index(scan, obj)
  scan.living[obj.metadata.uid or obj] = not obj.metadata.deletionTimestamp or nil
  for _, owner in ipairs(owners_of(obj)) do
    scan.by_owner[owner] = values.append(scan.by_owner[owner] or {}, { obj })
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
  scan = { by_owner = {}, living = {}, unlisted = unlisted, good_until = core.now() + good_for }
  for _, obj in ipairs(objects) do
    index(scan, obj)
  end
  self._scans = { [scope_of(target)] = scan }
  return scan
end

---Tells of a write, after which a scan may no longer be true.
---@param reply any
function Cascade:note(reply)
  if values.is_map(values.dig(reply, "metadata")) and owners_of(reply)[1] then
    self._scans = {}
  end
end

---What goes with one object, as far as it could be listed.
---@class klua.Entourage
---@field going klua.Object[] Each after its owners.
---@field shared klua.Object[] They only lose an owner, having others.
---@field unlisted string[] Kinds.

---Tells of a delete that has been made.
---@param obj klua.Object
function Cascade:note_deleted(obj)
  self._deleted[obj.metadata.uid] = true
end

---What the object owns. These have only metadata. An owner outside the namespace counts as gone.
---@param target klua.Address
---@param obj klua.Object
---@return klua.Entourage
function Cascade:dependents(target, obj)
  local scan = self:_scan(target)
  local going, touched, gone = { obj }, {}, { [obj.metadata.uid] = true }
  local function is_living(named)
    return scan.living[named.uid] and not (gone[named.uid] or self._deleted[named.uid])
  end
  for _, owner in ipairs(going) do
    for _, candidate in ipairs(scan.by_owner[owner.metadata.uid] or {}) do
      table.insert(touched, candidate)
      local is_held = values.filter(candidate.metadata.ownerReferences, is_living)[1]
      if is_living(candidate.metadata) and not is_held then
        gone[candidate.metadata.uid] = true
        table.insert(going, candidate)
      end
    end
  end
  table.remove(going, 1)
  local shared = values.filter(values.distinct(touched), function(candidate)
    return is_living(candidate.metadata)
  end)
  return { going = going, shared = shared, unlisted = scan.unlisted }
end

---The Secrets that a controller deletes with a ServiceAccount, although no reference says so.
---@private
---@param target klua.Address
---@param account klua.Object
---@return klua.Object[]
function Cascade:_tokens_of(target, account)
  local R, tokens = target.client:resource "v1/Secret", {}
  for _, named in ipairs(self:_scan(target).by_owner[identity.of(account)] or {}) do
    -- A scan does not tell the type.
    local secret = not identity.is_owned_by(named, account.metadata.uid)
      and errors.catch("Forbidden", R.find, R, named)
    if secret and secret.type == "kubernetes.io/service-account-token" then
      table.insert(tokens, secret)
    end
  end
  return tokens
end

---@param intent klua.Intent A delete or an eviction.
---@param obj klua.Object What it deletes.
---@param opts klua.ContentsOpts For a holder's contents.
---@return klua.Entourage
function Cascade:of(intent, obj, opts)
  local client = intent.target.client
  if lifecycle.is_holder(obj) then
    local going, unlisted = contents.of(client, obj, opts)
    return { going = going, shared = {}, unlisted = unlisted }
  end
  local found = self:dependents(intent.target, obj)
  if intents.orphans(intent) then
    local owned = values.filter(values.append(found.going, found.shared), function(candidate)
      return identity.is_owned_by(candidate, obj.metadata.uid)
    end)
    found = { going = {}, shared = owned, unlisted = found.unlisted }
  end
  local silent = lifecycle.silent_dependent(obj)
  if silent then
    local R = client:resource(silent)
    found.going[#found.going + 1] = errors.catch("Forbidden", R.find, R, silent)
  elseif identity.group_kind(obj) == "ServiceAccount" then
    values.append(found.going, self:_tokens_of(intent.target, obj))
  end
  return found
end

---@return klua.Cascade
function cascade.new()
  return setmetatable({ _scans = {}, _deleted = {}, _scanning = task.turns() }, Cascade)
end

return cascade
