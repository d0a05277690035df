-- R:watch
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local native = require "klua.native.watch"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local send = require "klua.resource.send"

local M = {}

---@class klua.WatchState
---@field deadline? number Of the script's loop.
---@field where? fun(obj: klua.Object): any
---@field reduce_to? klua.KeptFields The option `only`, when `where` needs whole objects first.
---@field matching? table<string, true> The objects for which `where` last held.
---@field muted? boolean The first list only sets `matching`.
---@field ahead? { [1]: string?, [2]: klua.Object?, [3]: string? } An event that was taken early.

M.OPTIONS = options.merge(read.SELECT_OPTIONS, {
  only = "table",
  metadata_only = "boolean",
  managed_fields = "boolean",
  idle_timeout = "seconds",
})
local WATCH_OPTIONS = options.merge(M.OPTIONS, { initial = "boolean" })

---Like a selector on the server, `where` makes an object appear and disappear.
---@param state klua.WatchState
---@param event string
---@param obj klua.Object
---@return string? event
local function filter(state, event, obj)
  local key, matching = identity.key(obj), state.matching --[[@as table]]
  local matched = matching[key]
  if event ~= "DELETED" and state.where(obj) then
    matching[key] = true
    return matched and "MODIFIED" or "ADDED"
  end
  matching[key] = nil
  return matched and "DELETED"
end

---@param state klua.WatchState
---@param obj klua.Object
---@return klua.Object
local function reduced(state, obj)
  return state.reduce_to and require("klua.object.only").reduce(obj, state.reduce_to) or obj
end

---The object that `receive` gave in this compact form.
---@param watch klua.Watch
---@param compact string
---@return klua.Object
function M.expand(watch, compact)
  return reduced(native.state(watch), native.expand(watch, compact))
end

---The next event, "SYNCED" included; nothing once `deadline` has passed or the watch is closed.
---@param watch klua.Watch
---@param deadline? number
---@return string? event
---@return klua.Object obj
---@return string? compact If the watch was opened with that option.
function M.receive(watch, deadline)
  local state = native.state(watch)
  while true do
    local ahead = state.ahead
    local event, obj, compact
    if ahead then
      state.ahead, event, obj, compact = nil, ahead[1], ahead[2], ahead[3]
    else
      event, obj, compact = native.receive(watch, deadline)
    end
    ---@cast obj klua.Object
    if not (event and obj and state.where) then
      return event, obj, compact
    end
    event = filter(state, event, obj)
    if event and not state.muted then
      return event, reduced(state, obj), compact
    end
  end
end

---@param watch klua.Watch
local function take_first_answer(watch)
  local state = native.state(watch)
  state.ahead = { native.receive(watch, state.deadline) }
  -- A watch that never got an answer must not pass for one with nothing to report.
  if not state.ahead[1] then
    native.fail(watch)
  elseif state.muted then
    M.receive(watch, state.deadline)
    state.muted = false
  end
end

---@param target klua.Address
---@param opts table
---@return klua.Watch
local function start(target, opts)
  local plan = gate.plan_of(target.client)
  if plan then
    plan:notice "watches and caches show the cluster as it is, without the planned writes"
  end
  local watch = native.start(target, {
    deadline = target.deadline,
    idle_timeout = opts.idle_timeout,
    metadata_only = opts.metadata_only,
    only = opts.only and not opts.where and json.encode(opts.only) or nil,
    reduce_to = opts.where and opts.only,
    compact = opts.compact,
    where = opts.where,
    matching = {},
    skip_initial = opts.initial == false and not opts.where,
    muted = opts.initial == false,
  })
  errors.on_error(function()
    watch:close()
  end, take_first_answer, watch)
  return watch
end

---Starts a watch and waits for the server's first answer, so that a mistake raises here.
---@param target klua.Address Of a collection.
---@param opts table Checked options.
---@return klua.Watch
function M.open(target, opts)
  return (send.following_type(start, target, opts))
end

---@param watch klua.Watch
---@return string? event
---@return klua.Object? obj
function M.next(watch)
  local deadline = native.state(watch).deadline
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
  native_resource.check(R)
  local checked = read.check_selection(R.client, opts, WATCH_OPTIONS)
  local watch = M.open(address.of_collection(R, "watch", checked), checked)
  return watch, nil, nil, watch
end

return M
