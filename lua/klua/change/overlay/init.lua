-- R:overlay
local address = require "klua.resource.address"
local clean = require("klua.object.clean").clean
local converge = require "klua.change.overlay.converge"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local ledgers = require "klua.change.overlay.ledger"
local options = require "klua.base.options"
local secrets = require "klua.object.secrets"
local send = require "klua.resource.send"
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
---@field target table The object's name and namespace and, once it has been read, its uid.
---@field opts table The checked options, with `field_manager`.
---@field memory table<string, any> A Secret's displaced values; kept here so that none is printed.
---@field released? boolean

---@type table<table, klua.OverlayState>
local states = setmetatable({}, { __mode = "k" })

local Overlay = {}
local meta = { __name = "klua.Overlay", __index = Overlay }

---@param self any
---@return klua.OverlayState
local function state_of(self)
  return states[self] or errors.invalid "expected a klua.Overlay; call methods with ':', not '.'"
end

---@param state klua.OverlayState
---@param verb string
---@param opts table Checked options.
---@return klua.ResourceRequest
local function request_for(state, verb, opts)
  local own = state.opts
  local how = { subresource = own.subresource, dry_run = own.dry_run or opts.dry_run }
  return address.of_ref(state.resource, verb, state.target, options.merge(opts, how))
end

---The fields that `obj` sets.
---@param request klua.ResourceRequest
---@param obj any
---@return table desired
---@return boolean force Whether its annotation asks for it.
local function desired_of(request, obj)
  if type(obj) ~= "table" or obj[1] ~= nil or type(obj.metadata or {}) ~= "table" then
    address.refuse(request, "expected a partial object")
  end
  local desired = values.copy(obj)
  desired.apiVersion, desired.kind = write.check_type(request, obj)
  local metadata = desired.metadata or {}
  desired.metadata = metadata
  local namespace = request.resource.namespaced and metadata.namespace or request.namespace
  if (metadata.name or request.name) ~= request.name or namespace ~= request.namespace then
    address.refuse(request, "the object names another; an overlay stays on one object")
  elseif not request.subresource and desired.status and send.has_status(request) then
    address.refuse(request, 'the server would discard the status; pass subresource = "status"')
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
---@param request klua.ResourceRequest
---@param desired table
---@param force? boolean
---@return klua.Object
local function set_fields(state, request, desired, force)
  if request.subresource and select(2, what_is_set(desired)) then
    address.refuse(request, "more than status is set, and the server would discard the rest")
  end
  local manager = state.opts.field_manager
  local change = { request = request, manager = manager, force = force, memory = state.memory }
  local stored = converge(change, desired)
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
  local request = request_for(state, "overlay", checked)
  if state.released then
    address.refuse(request, "the overlay has been released")
  end
  local desired, annotated = desired_of(request, obj)
  local force = checked.force
  if force == nil then
    force = annotated or state.opts.force
  end
  self.object = set_fields(state, request, desired, force)
  return self.object
end

---@param opts? klua.OverlayReleaseOpts
function Overlay:release(opts)
  local state, checked = state_of(self), options.check(opts, RELEASE_OPTIONS)
  if state.released then
    return
  end
  local request = request_for(state, "release the overlay on", checked)
  -- It sets only what it alone holds, at one version. Unforced, a stale version would be reported
  -- as a conflict with whoever came between.
  local ok, result = pcall(set_fields, state, request, { metadata = {} }, true)
  if ok then
    self.object = result
  else
    -- An object that has gone took the overlay with it, also if another now has its name.
    local found, now = pcall(send.request, address.to_read(request))
    local is_gone = found and now.metadata.uid ~= request.uid or send.is_absent(request, now)
    if not is_gone and errors.reason(now) ~= "UnknownResource" then
      error(result, 0)
    end
  end
  state.released = not checked.dry_run
end

---A failure to release must not hide the error that is on its way.
---@param self klua.Overlay
local function release_or_warn(self)
  local ok, err = pcall(self.release, self)
  if not ok then
    core.warn(("the overlay %s is still in place: %s"):format(self.field_manager, err))
  end
end

---@param self klua.Overlay
---@param err any
function meta.__close(self, err)
  if err == nil then
    self:release()
  else
    release_or_warn(self)
  end
end

---@param R klua.Resource
---@param obj table|string
---@param opts? klua.OverlayOpts
---@return klua.Overlay
function M.overlay(R, obj, opts)
  local checked = options.check(opts, OPTIONS)
  local request = address.of_ref(R, "overlay", obj, checked)
  local desired, annotated = desired_of(request, type(obj) == "table" and obj or {})
  local live = send.request(address.to_read(request))
  send.check_uid(request, live)
  request.uid = live.metadata.uid

  local is_random = not checked.field_manager
  checked.field_manager = checked.field_manager or ("klua-overlay-" .. ledgers.random_id())
  checked.force = checked.force or checked.force == nil and annotated
  local self = setmetatable({ field_manager = checked.field_manager, object = live }, meta)
  local target = { name = request.name, namespace = request.namespace, uid = request.uid }
  states[self] = { resource = R, target = { metadata = target }, opts = checked, memory = {} }

  local sets_status, sets_rest = what_is_set(desired)
  if sets_status or sets_rest then
    local ok, result = pcall(set_fields, states[self], request, desired, checked.force)
    if not ok then
      -- Nobody else could ever release it.
      if is_random and UNCERTAIN[errors.reason(result)] then
        release_or_warn(self)
      end
      error(result, 0)
    end
    self.object = result
  end
  return self
end

return M
