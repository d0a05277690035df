-- R:watch
local address = require "klua.resource.address"
local native = require "klua.native.watch"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local send = require "klua.resource.send"

local M = {}

---@class klua.WatchRequest
---@field where? fun(obj: klua.Object): any
---@field matching? table<string, true> The objects for which `where` last held.
---@field muted? boolean The first list only sets `matching`.
---@field ahead? { [1]: string?, [2]: klua.Object? } An event that was taken early.

M.OPTIONS = options.merge(read.SELECT_OPTIONS, {
  metadata_only = "boolean",
  managed_fields = "boolean",
  idle_timeout = "seconds",
})
local WATCH_OPTIONS = options.merge(M.OPTIONS, { initial = "boolean" })

---@param obj table
---@return string
function M.key_of(obj)
  return (obj.metadata.namespace or "") .. "/" .. obj.metadata.name
end

---Like a selector on the server, `where` makes an object appear and disappear.
---@param request klua.WatchRequest
---@param event string
---@param obj klua.Object
---@return string? event
local function filter(request, event, obj)
  local key, matching = M.key_of(obj), request.matching --[[@as table]]
  local was, is = matching[key], event ~= "DELETED" and request.where(obj) and true or nil
  matching[key] = is
  return is and (was and "MODIFIED" or "ADDED") or was and "DELETED" or nil
end

---The next event, "SYNCED" included; nothing once `deadline` has passed or the watch is closed.
---@param watch klua.Watch
---@param deadline? number
---@return string? event
---@return klua.Object obj
function M.receive(watch, deadline)
  local request = native.request(watch)
  while true do
    local ahead = request.ahead
    local event, obj
    if ahead then
      request.ahead, event, obj = nil, ahead[1], ahead[2]
    else
      event, obj = native.receive(watch, deadline)
    end
    ---@cast obj klua.Object
    if not (event and obj and request.where) then
      return event, obj
    end
    event = filter(request, event, obj)
    if event and not request.muted then
      return event, obj
    end
  end
end

---@param request klua.WatchRequest
---@return klua.Watch
local function start_and_reach(request)
  local watch = native.start(request)
  local ok, event, obj = pcall(native.receive, watch, request.deadline)
  -- A watch that never got an answer must not pass for one with nothing to report.
  if ok and not event then
    ok, event = pcall(native.fail, watch)
  end
  if not ok then
    watch:close()
    error(event, 0)
  end
  request.ahead = { event, obj }
  return watch
end

---Starts a watch and waits for the server's first answer, so that a mistake raises here.
---@param request klua.ResourceRequest For a collection.
---@param opts table Checked options.
---@return klua.Watch
function M.open(request, opts)
  ---@cast request klua.WatchRequest
  request.idle_timeout, request.metadata_only = opts.idle_timeout, opts.metadata_only
  request.where, request.matching = opts.where, {}
  request.skip_initial = opts.initial == false and not opts.where
  request.muted = opts.initial == false
  local watch = send.following_type(request, start_and_reach)
  if request.muted then
    local ok, err = pcall(M.receive, watch, request.deadline)
    if not ok then
      watch:close()
      error(err, 0)
    end
    request.muted = false
  end
  return watch
end

---@param watch klua.Watch
---@return string? event
---@return klua.Object? obj
function M.next(watch)
  local deadline = native.request(watch).deadline
  local event, obj
  repeat
    event, obj = M.receive(watch, deadline)
  until event ~= "SYNCED"
  if not event then
    local _ <close> = watch
    if select(2, native.trouble(watch)) then
      native.fail(watch)
    end
  end
  return event, obj
end

---@param R klua.Resource
---@param opts? klua.WatchOpts
---@return klua.Watch
---@return nil
---@return nil
---@return klua.Watch
function M.watch(R, opts)
  local checked = options.check(opts, WATCH_OPTIONS)
  local watch = M.open(address.of_collection(R, "watch", checked), checked)
  return watch, nil, nil, watch
end

return M
