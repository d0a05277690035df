-- What one run writes for its object, and removing what it no longer does.
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local send = require "klua.resource.send"
local takeover = require "klua.controller.takeover"
local values = require "klua.base.values"

local children = {}

---@class klua.Children
---@field client klua.Client Writes under the controller's name, and notes each apply.
---@field private _subject klua.Subject
---@field private _sources klua.Sources
---@field private _schedule klua.Schedule
---@field private _wanted table<string, boolean?> By this run; false until the write has succeeded.
---@field private _kept table[] What the script has given to `ctx:own`.
---@field private _settled table<string, true?> What has nothing left to inherit.
---@field private _unfinished integer Writes of children that have failed, or are under way.
local Children = {}
Children.__index = Children

---@param about { group?: string, plural?: string } A Resource, or what a request does.
---@param metadata { namespace?: string, name?: string }
---@return string
local function key_of(about, metadata)
  local namespace = about.plural ~= "namespaces" and metadata.namespace or ""
  return ("%s/%s/%s/%s"):format(about.group or "", about.plural, namespace, metadata.name)
end

---@private
---@param child? klua.Object
---@return boolean
function Children:_is_ours(child)
  return values.dig(identity.controller_of(child), "uid") == self._subject.object.metadata.uid
end

---@private
---@param existing? klua.Object
function Children:_refuse_stranger(existing)
  if existing and not self:_is_ours(existing) then
    local format, owner = "%s %s exists, and does not belong to this %s", self._subject.object
    errors.raise("AlreadyExists", format, existing.kind, existing.metadata.name, owner.kind)
  end
end

---Pruning tells by this name what `ensure` has created from what the script has.
---@private
---@return string
function Children:_ensurer()
  return self.client.field_manager .. "/ensure"
end

---A failure counts against pruning, even if the script catches it.
---@param fn fun(): ...
---@return any ...
function Children:track(fn)
  self._unfinished = self._unfinished + 1
  local results = table.pack(fn())
  self._unfinished = self._unfinished - 1
  return table.unpack(results, 1, results.n)
end

---@package
---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Children:_observe(write, proceed)
  local target, key = write.target, key_of(write.action, write.action)
  if write.message.content_type ~= send.CONTENT_TYPES.apply then
    return proceed(write)
  end
  self._wanted[key] = false
  local is_as_controller = target.resource and send.manager(target) == self.client.field_manager
  if is_as_controller and not target.subresource then
    if not self._settled[key] then
      takeover.inherit(write, proceed, self._subject.object)
    end
    self._subject.entry.settled[key] = not gate.is_dry_run(target) or nil
  end
  local reply, code = (is_as_controller and takeover.send or proceed)(write, proceed)
  self._wanted[key] = true
  return reply, code
end

---@param owned table
---@return klua.Object
function Children:apply(owned)
  local R, cache = self.client:resource(owned), self._sources:cache_of(owned)
  -- The cache may not cover the child's namespace.
  local cached = cache and errors.catch(errors.any, cache.get, cache, owned)
  if not self:_is_ours(cached) then
    local existing = R:find(owned, { metadata_only = true })
    self:_refuse_stranger(existing)
    if not existing then
      self._settled[key_of(R, owned.metadata)] = true
    end
  end
  return R:apply(owned, { force = true })
end

---@param owned table
---@return klua.Object
---@return boolean created
function Children:ensure(owned)
  local R = self.client:resource(owned)
  local stored, created = R:find(owned), nil
  if not stored then
    created = errors.catch("AlreadyExists", R.create, R, owned, { field_manager = self:_ensurer() })
    stored = created or R:get(owned)
  end
  self:_refuse_stranger(stored)
  self._wanted[key_of(R, stored.metadata)] = true
  return stored, created ~= nil
end

---The script means to write it by a call of its own, which may fail before anything is sent.
---@param child table It may have no kind yet.
function Children:keep(child)
  table.insert(self._kept, child)
end

---@private
---@param R klua.Resource
---@param child klua.Object
---@return boolean
function Children:_is_wanted(R, child)
  for _, kept in ipairs(self._kept) do
    local namespace = kept.metadata.namespace or child.metadata.namespace
    local is_named = kept.metadata.name == child.metadata.name
      and namespace == child.metadata.namespace
    if is_named and (kept.kind or R.kind) == R.kind then
      return true
    end
  end
  return self._wanted[key_of(R, child.metadata)] ~= nil
end

---Whether the run has written all that the object needs, as far as is known now.
---@private
---@return boolean
function Children:_is_complete()
  for _, has_succeeded in pairs(self._wanted) do
    if not has_succeeded then
      return false
    end
  end
  -- After a change that the run has not seen, another is due, which may want more.
  local subject = self._subject
  return self._unfinished == 0
    and not subject.overtaken
    and self._schedule:is_current(subject.entry, subject.object)
end

---@private
---@param live klua.Object With its managedFields.
---@return boolean
function Children:_is_our_work(live)
  local owner = self._subject.object
  return takeover.has_linked(live, owner, self.client.field_manager, "Apply")
    or takeover.has_linked(live, owner, self:_ensurer(), "Update")
end

---The cache may be behind, so the server's copy decides, and only that very copy is deleted.
---@private
---@param R klua.Resource
---@param cached klua.Object
---@return boolean? deleted
function Children:_remove_if_unwanted(R, cached)
  local function is_unwanted()
    return not self:_is_wanted(R, cached) and self:_is_complete()
  end
  local live = is_unwanted() and R:find(cached, { metadata_only = true, managed_fields = true })
  if not live or live.metadata.deletionTimestamp then
    return false
  end
  -- It is asked again, as a task that the run spawned may have begun during that read.
  if self:_is_ours(live) and self:_is_our_work(live) and is_unwanted() then
    -- A change to the child causes another run, which judges it again.
    return (errors.catch("Conflict", require("klua.resource.delete").delete_version, R, live))
  end
end

---Deletes the controller's children of this object that the run has not asked for.
---@param log klua.log
function Children:prune(log)
  for _, source in ipairs(self._sources:owned()) do
    local R = self.client:resource(source.resource)
    for _, child in ipairs(source.cache:list { owner = self._subject.object }) do
      if self:_remove_if_unwanted(R, child) then
        log.info(("pruned %s %s"):format(R.kind, child.metadata.name))
      end
    end
  end
end

---@param subject klua.Subject
---@param member klua.SessionMember
---@return klua.Children
function children.new(subject, member)
  local own, entry = subject.settings, subject.entry
  local self = setmetatable({
    _subject = subject,
    _sources = member.sources,
    _schedule = member.schedule,
    _wanted = {},
    _kept = {},
    _settled = entry.settled or {},
    _unfinished = 0,
  }, Children)
  entry.settled = {}
  self.client = gate.derive(own.resource.client, { field_manager = own.field_manager }, {
    observer = function(write, proceed)
      return self:_observe(write, proceed)
    end,
  })
  return self
end

return children
