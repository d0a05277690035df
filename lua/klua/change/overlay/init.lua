-- R:overlay
local address = require "klua.resource.address"
local clean = require("klua.object.clean").clean
local converge = require "klua.change.overlay.converge"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local ledgers = require "klua.change.overlay.ledger"
local lookup = require "klua.native.lookup"
local options = require "klua.base.options"
local private = require "klua.base.private"
local secrets = require "klua.object.secrets"
local send = require "klua.resource.send"
local text = require "klua.base.text"
local values = require "klua.base.values"
local write = require "klua.resource.write"

local M = {}

local FORCE_ANNOTATION = "pulumi.com/patchForce"
local OPTIONS = options.merge(write.APPLY_OPTIONS, { subresource = { "status" } })
local UPDATE_OPTIONS = { force = "boolean", dry_run = "boolean", timeout = "seconds" }
local RELEASE_OPTIONS = { dry_run = "boolean", timeout = "seconds" }
-- After these, the write may have arrived.
local UNCERTAIN = { Cancelled = true, OutcomeUnknown = true, Timeout = true }

---@class klua.OverlayState
---@field resource klua.Resource
---@field ref table The object's name and namespace and, once it has been read, its uid.
---@field opts table The checked options, with `field_manager`.
---@field memory table<string, any> A Secret's displaced values; kept here so that none is printed.
---@field ledger klua.Ledger An empty one, for its key and owner.
---@field annotation? string Under that key, when the object was last seen.
---@field caveat? string What a release has to warn of.
---@field is_unused? boolean It was not on the object, and has set nothing since.
---@field released? boolean

local Overlay = {}

---A failure to release must not hide the error that is on its way.
---@param self klua.Overlay
local function release_or_warn(self)
  local ok, err = pcall(self.release, self)
  if not ok then
    core.warn(tostring(err))
  end
end

local new, state_of = private.class("klua.Overlay", Overlay, function(self, err)
  if err == nil then
    self:release()
  else
    release_or_warn(self)
  end
end)

---@param state klua.OverlayState
---@param verb string
---@param opts table Checked options.
---@return klua.Address
local function address_of(state, verb, opts)
  local own = state.opts
  local how = { subresource = own.subresource, dry_run = own.dry_run or opts.dry_run }
  return address.of_ref(state.resource, verb, state.ref, options.merge(opts, how))
end

---The fields that `obj` sets.
---@param target klua.Address
---@param obj any
---@return table desired
---@return boolean force Whether its annotation asks for it.
local function desired_of(target, obj)
  if type(obj) ~= "table" or obj[1] ~= nil or type(obj.metadata or {}) ~= "table" then
    address.refuse(target, "expected a partial object")
  end
  lookup.encode(obj, target) -- Refuses what cannot be written, before any step is taken.
  local desired = values.copy(obj)
  desired.apiVersion, desired.kind = write.check_type(target, obj)
  local metadata = desired.metadata or {}
  desired.metadata = metadata
  local namespace = target.resource.namespaced and metadata.namespace or target.namespace
  if (metadata.name or target.name) ~= target.name or namespace ~= target.namespace then
    address.refuse(target, "the object names another; an overlay stays on one object")
  elseif not target.subresource and desired.status and send.has_status(target) then
    address.refuse(target, 'the server would discard the status; pass subresource = "status"')
  end
  secrets.fold_string_data(desired)

  local force = values.dig(metadata, "annotations", FORCE_ANNOTATION)
  if force ~= nil then
    metadata.annotations[FORCE_ANNOTATION] = nil
    metadata.annotations = next(metadata.annotations) and metadata.annotations or nil
  end
  return desired, force == true or force == "true"
end

---@param desired table
---@return boolean sets_status
---@return boolean sets_rest
local function what_is_set(desired)
  local rest = clean(desired)
  local metadata = values.dig(rest, "metadata")
  metadata.name, metadata.namespace = nil, nil
  metadata.ownerReferences = desired.metadata.ownerReferences
  rest.apiVersion, rest.kind, rest.metadata = nil, nil, next(metadata) and metadata or nil
  return desired.status ~= nil, next(rest) ~= nil
end

---@param state klua.OverlayState
---@param target klua.Address
---@param desired table
---@param force? boolean
---@return klua.Object
local function set_fields(state, target, desired, force)
  local sets_status, sets_rest = what_is_set(desired)
  if target.subresource and sets_rest then
    address.refuse(target, "more than status is set, and the server would discard the rest")
  end
  local manager = state.opts.field_manager
  local change = { target = target, manager = manager, force = force, memory = state.memory }
  change.sets_nothing = not (sets_status or sets_rest)
  change.annotation = state.annotation
  local stored = converge(change, desired)
  if not target.dry_run then
    state.annotation = values.dig(stored.metadata.annotations, state.ledger.key)
  end
  if state.is_unused and not change.sets_nothing then
    state.is_unused, state.caveat = false, nil
  end
  if not state.opts.managed_fields then
    stored.metadata.managedFields = nil
  end
  return stored
end

---@param obj table
---@param opts? klua.OverlayUpdateOpts
---@return klua.Object
function Overlay:update(obj, opts)
  local state, checked = state_of(self), options.check(opts, UPDATE_OPTIONS)
  local target = address_of(state, "overlay", checked)
  if state.released then
    address.refuse(target, "the overlay has been released")
  end
  local desired, annotated = desired_of(target, obj)
  local force = checked.force
  if force == nil then
    force = annotated or state.opts.force
  end
  self.object = set_fields(state, target, desired, force)
  return self.object
end

---An object that has gone took the overlay with it, also if another now has its name.
---@param target klua.Address
---@return boolean
local function is_gone(target)
  local now, err = errors.catch(errors.any, send.current, target)
  if err then
    return send.is_absent(err) or err.reason == "UnknownResource"
  end
  return now.metadata.uid ~= target.uid
end

---@param opts? klua.OverlayReleaseOpts
function Overlay:release(opts)
  local state, checked = state_of(self), options.check(opts, RELEASE_OPTIONS)
  if state.released then
    return
  end
  local target = address_of(state, "release the overlay on", checked)
  local function say_how_to_finish(err)
    if errors.reason(err) then
      local command = ledgers.release_command(state.resource, state.ref, state.ledger.owner)
      err.message = ("%s\n  the overlay is still in place; to finish, run: %s"):format(
        err.message,
        command
      )
    end
  end
  local stored = errors.on_error(say_how_to_finish, errors.catch, function(err)
    return errors.any(err) and is_gone(target)
  end, set_fields, state, target, { metadata = {} }, true)
  self.object = stored or self.object
  state.released = not checked.dry_run
  if stored and state.caveat then
    address.warn(target, state.caveat)
  end
end

---Notes what an earlier run has left under the manager's name. Without an annotation, an overlay
---that only added fields looks the same as one whose annotation somebody has dropped.
---@param state klua.OverlayState
---@param live klua.Object With its managedFields.
local function take_up(state, live)
  state.annotation = values.dig(live.metadata.annotations, state.ledger.key)
  if state.annotation then
    return
  end
  local held, present = {}, {}
  for position, claim in ipairs(ledgers.claims(live, state.ledger)) do
    held[position] = fields.describe(claim.path)
  end
  if held[1] then
    local format = "no annotation tells of earlier values for %s; if there were any, set them again"
    state.caveat = format:format(text.abridge(held))
    return
  end
  for position, ledger in ipairs(ledgers.all(live, {})) do
    present[position] = ("%q%s"):format(
      ledger.owner.manager,
      ledger.owner.subresource and " (status)" or ""
    )
  end
  local others = present[1] and "; it has " .. text.abridge(present) or ""
  state.is_unused = true
  state.caveat = ("it has no overlay %q%s"):format(state.ledger.owner.manager, others)
end

---@param R klua.Resource
---@param obj table|string
---@param opts? klua.OverlayOpts
---@return klua.Overlay
function M.overlay(R, obj, opts)
  local checked = options.check(opts, OPTIONS)
  local target = address.of_ref(R, "overlay", obj, checked)
  local desired, annotated = desired_of(target, type(obj) == "table" and obj or {})
  local live = send.current(address.with(target, { managed_fields = true }))
  send.check_uid(target, live)
  target = address.with(target, { uid = live.metadata.uid })

  local is_random = not checked.field_manager
  checked.field_manager = checked.field_manager or ("klua-overlay-" .. ledgers.random_id())
  checked.force = checked.force or checked.force == nil and annotated
  local metadata = { name = target.name, namespace = target.namespace, uid = target.uid }
  local state = { resource = R, ref = { metadata = metadata }, opts = checked, memory = {} }
  state.ledger = ledgers.empty(checked.field_manager, checked.subresource)
  if not is_random then
    take_up(state, live)
  end
  if not checked.managed_fields then
    live.metadata.managedFields = nil
  end
  local self = new(state, { field_manager = checked.field_manager, object = live })

  local function release_if_lost(err)
    -- Nobody else could ever release it.
    if is_random and UNCERTAIN[errors.reason(err)] then
      release_or_warn(self)
    end
  end
  local sets_status, sets_rest = what_is_set(desired)
  if sets_status or sets_rest then
    self.object =
      errors.on_error(release_if_lost, set_fields, state, target, desired, checked.force)
  end
  return self
end

return M
