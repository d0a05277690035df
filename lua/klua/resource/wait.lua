-- R:wait, and the `wait` of a delete.
local address = require "klua.resource.address"
local core = require "klua.native.core"
local goal = require "klua.resource.goal"
local native_watch = require "klua.native.watch"
local options = require "klua.base.options"
local progress = require "klua.base.progress"
local read = require "klua.resource.read"
local selector = require "klua.object.selector"
local watching = require "klua.resource.watch"

local M = {}

local DEFAULT_TIMEOUT = 300
local PROGRESS_INTERVAL = 1
local OPTIONS = options.merge(goal.OPTIONS, {
  deleted = "boolean",
  namespace = "name",
  dry_run = "boolean",
  timeout = "seconds",
})

---@param request klua.ResourceRequest About one object.
---@param deadline number
---@return klua.Watch
local function watch_one(request, deadline)
  local collection = address.to_read(request)
  collection.name, collection.deadline = nil, deadline
  collection.query = { "fieldSelector", selector.fields { ["metadata.name"] = request.name } }
  return watching.open(collection, {})
end

---@param obj klua.Object
---@return string
local function describe_remains(obj)
  local finalizers = table.concat(obj.metadata.finalizers or {}, ", ")
  if not obj.metadata.deletionTimestamp then
    return "it exists, and is not being deleted"
  end
  return finalizers == "" and "it is being deleted" or "held by the finalizers " .. finalizers
end

---Judges the object as it is now; `obj` is nil when there is none.
---@param request klua.ResourceRequest
---@param opts table
---@param obj? klua.Object
---@return "met"|"failed"|"pending" verdict
---@return string? why
local function judge(request, opts, obj)
  if opts.deleted then
    request.uid = request.uid or obj and obj.metadata.uid
  end
  if obj and obj.metadata.uid == (request.uid or obj.metadata.uid) then
    if opts.deleted then
      return "pending", describe_remains(obj)
    end
    return goal.judge(opts, obj)
  elseif opts.deleted then
    return "met"
  end
  return request.uid and "failed" or "pending",
    request.uid and "it was deleted" or "it does not exist"
end

---@param request klua.ResourceRequest
---@param opts table
---@return klua.Object?
local function wait_for(request, opts)
  local started = core.now()
  local deadline = request.deadline or started + DEFAULT_TIMEOUT
  local watch <close> = watch_one(request, deadline)
  local line <close> = progress.start()
  local wanted, last_seen, exists = goal.describe(opts), nil, false
  repeat
    local event, obj = watching.receive(watch, math.min(deadline, core.now() + PROGRESS_INTERVAL))
    if event and not (event == "SYNCED" and exists) then
      exists = event ~= "SYNCED" and event ~= "DELETED"
      local verdict, why = judge(request, opts, exists and obj or nil)
      if verdict == "met" then
        return obj
      elseif verdict == "failed" then
        address.raise(request, "Failed", why or "failed")
      end
      last_seen = why
    end
    local waited = core.now() - started
    if waited >= PROGRESS_INTERVAL then
      local state = native_watch.trouble(watch) or last_seen or "no answer yet"
      line:update(
        ("waiting %d s for %s of %s: %s"):format(waited // 1, wanted, request.object, state)
      )
    end
  until core.now() >= deadline

  local trouble = native_watch.trouble(watch)
  local message = ("timed out after %.3g s waiting for %s; last seen: %s%s"):format(
    core.now() - started,
    wanted,
    last_seen or "nothing",
    trouble and "; " .. trouble or ""
  )
  address.raise(request, "Timeout", message)
end

---Says so, and returns true, when the write that would be waited for was not made.
---@param request klua.ResourceRequest
---@return boolean
local function is_skipped(request)
  local dry_run = request.dry_run or request.resource.client.dry_run
  if dry_run then
    core.notice("dry run: not waiting for " .. request.object)
  end
  return dry_run
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.WaitOpts
---@return klua.Object|true
function M.wait(R, ref, opts)
  local checked = options.check(opts, OPTIONS)
  goal.check(checked)
  local request = address.of_ref(R, "wait for", ref, checked)
  if not is_skipped(request) then
    local obj = wait_for(request, checked)
    return checked.deleted or obj --[[@as klua.Object]]
  elseif checked.deleted then
    return true
  end
  local metadata = { name = request.name, namespace = R.namespaced and request.namespace or nil }
  local stand_in = { apiVersion = R.api_version, kind = R.kind, metadata = metadata }
  return type(ref) == "table" and ref or read.find(R, stand_in) or stand_in
end

---@param request klua.ResourceRequest The delete, which has succeeded.
---@param reply any The object, or a Status when it went at once.
function M.after_delete(request, reply)
  if type(reply) == "table" and reply.kind ~= "Status" and not is_skipped(request) then
    request.uid = reply.metadata and reply.metadata.uid
    wait_for(request, { deleted = true })
  end
end

---@param R klua.Resource
---@param objects klua.Object[] They have been deleted.
---@param dry_run? boolean
---@param deadline? number
function M.until_all_gone(R, objects, dry_run, deadline)
  deadline = deadline or core.now() + DEFAULT_TIMEOUT
  require("klua.base.map").map(objects, function(obj)
    M.wait(R, obj, { deleted = true, dry_run = dry_run, timeout = options.time_left(deadline) })
  end)
end

return M
