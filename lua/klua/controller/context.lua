-- The `ctx` that a reconcile function gets.
local conditions = require "klua.object.conditions"
local errors = require "klua.base.errors"
local events = require "klua.controller.events"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local private = require "klua.base.private"
local values = require "klua.base.values"

local context = {}

---@class klua.ContextState
---@field subject klua.Subject
---@field given klua.Object The script's copy of the object.
---@field sources klua.Sources

local Context = {}
local new, state_of = private.class("klua.Context", Context)

---@param child table
---@return table
function Context:own(child)
  local owner = state_of(self).subject.object
  if type(child) ~= "table" or type(child.metadata or {}) ~= "table" then
    errors.invalid("expected an object to own, got %s", type(child))
  end
  local metadata, namespace = child.metadata or {}, owner.metadata.namespace
  local other = identity.controller_of(child)
  if namespace and child.kind and not self.client:resource(child).namespaced then
    errors.invalid("a %s is in a namespace, so it cannot own a %s", owner.kind, child.kind)
  elseif namespace and (metadata.namespace or namespace) ~= namespace then
    local format = "an owner in '%s' cannot own an object in '%s'; use a finalizer"
    errors.invalid(format, namespace, metadata.namespace)
  elseif other and other.uid ~= owner.metadata.uid then
    errors.invalid("the object is already controlled by %s %s", other.kind, other.name)
  end
  local references = values.filter(metadata.ownerReferences or {}, function(reference)
    return reference.uid ~= owner.metadata.uid
  end)
  references[#references + 1] = {
    apiVersion = owner.apiVersion,
    kind = owner.kind,
    name = owner.metadata.name,
    uid = owner.metadata.uid,
    controller = true,
    blockOwnerDeletion = true,
  }
  metadata.ownerReferences, metadata.namespace = references, metadata.namespace or namespace
  child.metadata = metadata
  return child
end

---@param child table
---@return klua.Object
function Context:apply(child)
  local state = state_of(self)
  local owned, owner = Context.own(self, values.copy(child)), state.subject.object
  local cache, R = state.sources:cache_of(owned)
  local function is_ours(obj)
    return values.dig(identity.controller_of(obj), "uid") == owner.metadata.uid
  end
  -- The cache may not cover the child's namespace.
  local cached = cache and errors.catch(errors.any, cache.get, cache, owned)
  if not is_ours(cached) then
    local existing = R:find(owned, { metadata_only = true })
    if existing and not is_ours(existing) then
      local format = "%s %s exists, and does not belong to this %s"
      errors.raise("AlreadyExists", format, R.kind, owned.metadata.name, owner.kind)
    end
  end
  return R:apply(owned, { force = true })
end

---@param name klua.ResourceName
---@return klua.Cache
function Context:cache(name)
  local cache, R = state_of(self).sources:cache_of(name)
  if not cache then
    errors.invalid("the controller does not follow %s; add it to owns or watches", R)
  end
  return cache --[[@as klua.Cache]]
end

---@param name klua.ResourceName
---@return klua.Object[]
function Context:owned(name)
  return Context.cache(self, name):list { owner = state_of(self).subject.object }
end

---@param obj klua.Object
---@param fields table
---@param generation? integer The one that the script's function has seen.
local function merge_status(obj, fields, generation)
  obj.status = obj.status or {}
  for name, value in pairs(fields) do
    if value == json.null then
      obj.status[name] = nil
    elseif name ~= "conditions" then
      obj.status[name] = values.copy(value)
    end
  end
  for _, condition in ipairs(values.dig(fields, "conditions") or {}) do
    local observed = options.merge({ observedGeneration = generation }, condition)
    conditions.set_condition(obj, observed)
  end
end

---@param fields table
function Context:set_status(fields)
  local state = state_of(self)
  if type(fields) ~= "table" or fields[1] ~= nil then
    errors.invalid "ctx:set_status takes a table of status fields"
  elseif not values.is_sequence(values.dig(fields, "conditions") or {}) then
    errors.invalid "the field 'conditions' must be an array"
  end
  local subject, given = state.subject, state.given
  subject:edit(function(obj)
    merge_status(obj, fields, given.metadata.generation)
  end, native_resource.subresource(subject.settings.resource, "status") and "status")
  given.status = values.copy(subject.object.status)
  if not subject.overtaken then
    given.metadata.resourceVersion = subject.object.metadata.resourceVersion
  end
end

---@param condition klua.NewCondition
function Context:set_condition(condition)
  if type(condition) ~= "table" then
    errors.invalid("ctx:set_condition takes a condition, got %s", type(condition))
  end
  Context.set_status(self, { conditions = { condition } })
end

---@param reason string
---@param message string
---@param opts? klua.EventOpts
function Context:event(reason, message, opts)
  local subject = state_of(self).subject
  local checked = options.check(opts, { type = { "Normal", "Warning" } })
  if type(reason) ~= "string" or reason == "" or message == nil then
    errors.invalid "ctx:event takes a reason, such as 'Created', and a message"
  end
  events.record(subject, checked.type or "Normal", reason, tostring(message))
end

---@param subject klua.Subject
---@param given klua.Object
---@param followed klua.Sources
---@return klua.Context
function context.new(subject, given, followed)
  local fields = { client = subject.settings.resource.client, failures = subject.entry.failures }
  return new({ subject = subject, given = given, sources = followed }, fields)
end

return context
