-- R:cache
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local native_watch = require "klua.native.watch"
local options = require "klua.base.options"
local private = require "klua.base.private"
local selector = require "klua.object.selector"
local task = require "klua.native.task"
local watching = require "klua.resource.watch"

local M = {}

---`on_event` must not change the objects, whose labels the cache keeps, nor wait.
---@class klua.CacheHooks
---@field on_event? fun(event: string, obj: klua.Object, old?: klua.Object)
---@field on_error? fun(err: any) The watch has ended for good.

---@class klua.CacheState
---@field resource klua.Resource
---@field namespace? string Nil when it holds all.
---@field watch klua.Watch
---@field objects table<string, string> In the watch's compact form, by key.
---@field labels table<string, table?> By key.
---@field label_sets table<string, table> By their JSON. Objects with the same labels share a table.
---@field by_owner table<string, table<string, true>> By the owner's uid, then by key.
---@field hooks klua.CacheHooks
---@field feeder? klua.Task
---@field failure? any
---@field closed? boolean

local Cache = {}
local new, state_of = private.class("klua.Cache", Cache, function(self)
  Cache.close(self)
end)

-- The feeder keeps a cache's state alive. Each of these goes with its cache, and ends the feeder.
local tethers = setmetatable({}, { __mode = "k" })

---@param state klua.CacheState
---@param key string
---@param obj? klua.Object
---@param present boolean
local function index_owners(state, key, obj, present)
  for _, owner in ipairs(obj and obj.metadata.ownerReferences or {}) do
    local owned = state.by_owner[owner.uid] or {}
    owned[key] = present or nil
    state.by_owner[owner.uid] = next(owned) and owned or nil
  end
end

---@param state klua.CacheState
---@param labels? table
---@return table?
local function shared_labels(state, labels)
  if not labels then
    return nil
  end
  local text = json.encode(labels)
  local shared = state.label_sets[text] or labels
  state.label_sets[text] = shared
  return shared
end

---@param state klua.CacheState
---@param key string
---@return klua.Object?
local function copy_of(state, key)
  local compact = state.objects[key]
  return compact and watching.expand(state.watch, compact)
end

---@param state klua.CacheState
---@param event string
---@param obj klua.Object
---@param compact? string
local function record(state, event, obj, compact)
  local key = identity.key(obj)
  local old, present = copy_of(state, key), event ~= "DELETED"
  index_owners(state, key, old, false)
  index_owners(state, key, obj, present)
  state.labels[key] = present and shared_labels(state, obj.metadata.labels) or nil
  state.objects[key] = present and compact or nil
  if state.hooks.on_event then
    -- Of an object that went while the watch was away, only the cache still has the whole.
    local is_partial = not present and identity.is_partial(obj)
    state.hooks.on_event(event, is_partial and old or obj, old)
  end
end

---Takes events until the watch ends or, with `until_synced`, has reported a whole list.
---@param state klua.CacheState
---@param until_synced? boolean
---@param deadline? number
---@return boolean synced
local function follow(state, until_synced, deadline)
  for event, obj, compact in
    function()
      return watching.receive(state.watch, deadline)
    end
  do
    if event ~= "SYNCED" then
      record(state, event, obj, compact)
    elseif until_synced then
      return true
    end
  end
  return false
end

---@param state klua.CacheState
local function keep_current(state)
  local _ <close> = state.watch
  local ok, err = pcall(follow, state)
  if not ok and errors.reason(err) ~= "Cancelled" then
    state.failure = err
    if state.hooks.on_error then
      state.hooks.on_error(err)
    end
  end
end

---A copy that is no longer kept current must not answer.
---@param cache any
---@return klua.CacheState
local function live_state(cache)
  local state = state_of(cache)
  if state.closed then
    errors.raise("Failed", "the cache is closed")
  elseif state.failure then
    error(state.failure, 0)
  elseif state.feeder.done then
    -- A feeder that was ended before it started has left the watch open.
    state.watch:close()
    errors.raise(
      "Failed",
      "the cache is no longer kept current, as the run that made it has ended or a limit was "
        .. "reached; make a new one"
    )
  elseif select(3, native_watch.trouble(state.watch)) then
    native_watch.fail(state.watch)
  end
  return state
end

---Nil would say that the object does not exist, which the cache cannot know.
---@param state klua.CacheState
---@param namespace? string
local function check_covered(state, namespace)
  if
    state.resource.namespaced
    and state.namespace
    and (namespace or state.namespace) ~= state.namespace
  then
    errors.invalid("the cache holds only the namespace '%s', not '%s'", state.namespace, namespace)
  end
end

---@param ref klua.Ref
---@param opts? { namespace?: string }
---@return klua.Object?
function Cache:get(ref, opts)
  local state, checked = live_state(self), options.check(opts, { namespace = "name" })
  local target = address.of_ref(state.resource, "look up", ref, checked, state.namespace)
  check_covered(state, target.namespace)
  return copy_of(state, address.key(target))
end

---@param state klua.CacheState
---@param owner? string|table
---@return table<string, any> By key.
local function candidates(state, owner)
  if owner == nil then
    return state.objects
  end
  local uid = type(owner) == "string" and owner or (owner.metadata or owner).uid
  if type(uid) ~= "string" then
    errors.invalid "option 'owner' must be an object that was read from the server, or its uid"
  end
  return state.by_owner[uid] or {}
end

---@param opts? klua.CacheListOpts
---@return klua.Object[]
function Cache:list(opts)
  local state = live_state(self)
  local checked =
    options.check(opts, { labels = "string|table", owner = "string|table", namespace = "name" })
  check_covered(state, checked.namespace)
  local matches = checked.labels and selector.label_matcher(checked.labels)
  local keys, found = {}, {}
  for key in pairs(candidates(state, checked.owner)) do
    local in_namespace = not checked.namespace or key:match "[^/]*" == checked.namespace
    if in_namespace and (not matches or matches(state.labels[key] or found)) then
      keys[#keys + 1] = key
    end
  end
  table.sort(keys)
  for i, key in ipairs(keys) do
    found[i] = copy_of(state, key)
  end
  local query = { namespace = state.namespace, all_namespaces = not state.namespace or nil }
  return setmetatable(found, { __jsontype = "array", __resource = state.resource, __query = query })
end

function Cache:close()
  local state = state_of(self)
  state.closed, state.objects, state.labels, state.by_owner = true, {}, {}, {}
  state.watch:close()
  if state.feeder then
    state.feeder:cancel()
  end
end

---`cache` for the library's own callers, which are told of each event.
---@param R klua.Resource
---@param opts? klua.CacheOpts
---@param hooks klua.CacheHooks
---@return klua.Cache
function M.start(R, opts, hooks)
  local checked = options.check(opts, watching.OPTIONS)
  checked.compact = true
  if checked.only then
    local only = require "klua.object.only"
    only.resolve(checked)
    only.add(checked.only, { "metadata", "labels" })
    only.add(checked.only, { "metadata", "ownerReferences" })
  end
  local target = address.of_collection(R, "cache", checked)
  ---@type klua.CacheState
  local state = {
    resource = R,
    namespace = target.namespace,
    watch = watching.open(target, checked),
    objects = {},
    labels = {},
    label_sets = setmetatable({}, { __mode = "v" }),
    by_owner = {},
    hooks = hooks,
  }
  errors.on_error(function()
    state.watch:close()
  end, function()
    if not follow(state, true, target.deadline) then
      error(address.failure(target, "Timeout", "timed out before the first list was complete"))
    end
  end)
  state.feeder = task.spawn_background(keep_current, state)
  return new(state)
end

---@param R klua.Resource
---@param opts? klua.CacheOpts
---@return klua.Cache
function M.cache(R, opts)
  local cache = M.start(R, opts, {})
  tethers[cache] = task.tether(state_of(cache).feeder)
  return cache
end

return M
