-- The `ctx` that a reconcile function gets.
local children = require "klua.controller.children"
local conditions = require "klua.object.conditions"
local core = require "klua.native.core"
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
---@field children klua.Children
---@field is_whole? boolean The script has said that it has applied all that it wants.

local Context = {}
local new, state_of = private.class("klua.Context", Context)

---@param ctx klua.Context
---@param child table
---@return table
local function set_owner(ctx, child)
  local owner = state_of(ctx).subject.object
  if type(child) ~= "table" or type(child.metadata or {}) ~= "table" then
    errors.invalid("expected an object to own, got %s", type(child))
  end
  local metadata, namespace = child.metadata or {}, owner.metadata.namespace
  local other = identity.controller_of(child)
  if namespace and child.kind and not ctx.client:resource(child).namespaced then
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
---@return table
function Context:own(child)
  local owned = set_owner(self, child)
  state_of(self).children:keep(owned)
  return owned
end

---@param child table
---@return klua.Object
function Context:apply(child)
  local written = state_of(self).children
  return written:track(function()
    return written:apply(set_owner(self, values.copy(child)))
  end)
end

---@param child table
---@return klua.Object
---@return boolean created
function Context:ensure(child)
  local written = state_of(self).children
  return written:track(function()
    return written:ensure(set_owner(self, values.copy(child)))
  end)
end

function Context:prune()
  local state = state_of(self)
  if not state.subject.settings.prune then
    errors.invalid "ctx:prune needs the controller's option prune = true"
  end
  state.is_whole = true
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

---Puts its text in the place of each error.
---@param copy any It has no cycle.
---@param original any
---@return any
local function with_error_texts(copy, original)
  if context.is_terminal(original) then
    return original.message
  elseif errors.reason(original) then
    return tostring(original)
  end
  for key, value in pairs(type(copy) == "table" and copy or {}) do
    copy[key] = with_error_texts(value, original[key])
  end
  return copy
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
  local plain = with_error_texts(values.copy(fields), fields)
  subject:edit(function(obj)
    merge_status(obj, plain, given.metadata.generation)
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

---@param reason string
---@param message string|klua.Error
function Context:fail(reason, message)
  state_of(self)
  -- So that it can also be the reason of a condition.
  if type(reason) ~= "string" or not reason:find "^%a[%w_]*$" or message == nil then
    errors.invalid "ctx:fail takes a reason of one word, such as 'InvalidSize', and a message"
  end
  local err = core.failure(reason, tostring(message))
  err.terminal = true
  error(err)
end

---Whether it is the error of `ctx:fail`.
---@param err any
---@return boolean
function context.is_terminal(err)
  return errors.reason(err) ~= nil and err.terminal == true
end

---For after a run that has succeeded. One that asks for another may have stopped early, to wait.
---@param ctx klua.Context
---@param delay? number
---@param log klua.log
function context.prune(ctx, delay, log)
  local state = state_of(ctx)
  if state.is_whole or not delay then
    state.children:prune(log)
  end
end

---@param worker klua.Worker
---@param given klua.Object
---@return klua.Context
function context.new(worker, given)
  local subject, sources = worker.subject, worker.member.sources --[[@as klua.Sources]]
  local written = children.new(subject, worker.member)
  local fields =
    { client = written.client, failures = subject.entry.failures, log = worker.log.with {} }
  return new({ subject = subject, given = given, sources = sources, children = written }, fields)
end

return context
