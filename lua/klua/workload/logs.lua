-- kube:logs
local address = require "klua.resource.address"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local send = require "klua.resource.send"
local stream = require "klua.workload.log_stream"
local targets = require "klua.workload.targets"
local units = require "klua.base.units"
local values = require "klua.base.values"

local M = {}

local DEFAULT_MAX_STREAMS = 100
local OPTIONS = {
  namespace = "name",
  container = "name",
  all_containers = "boolean",
  follow = "boolean",
  previous = "boolean",
  timestamps = "boolean",
  since = "number|string",
  tail = "whole",
  max_streams = "count",
  timeout = "seconds",
}
local SELECTOR_OPTIONS = options.merge(OPTIONS, { labels = "string|table" })

---@class klua.LogReader
---@field next fun(self): string?, string?, string?
---@field close fun(self)

---The part of a `klua.LogSource` that all the containers of a call share.
---@param client klua.Client
---@param opts table Checked options.
---@return table
local function settings_of(client, opts)
  local since = opts.since
  local settings = {
    patience = opts.timeout or client.timeout,
    previous = opts.previous,
    timestamps = opts.timestamps,
    tail = opts.tail,
  }
  if type(since) == "string" and since:find "^%d+%-%d+%-%d+T" then
    settings.since_time = since
  elseif since then
    settings.since_seconds = type(since) == "string" and units.duration(since) or since
    if not (settings.since_seconds > 0 and settings.since_seconds < 2 ^ 53) then
      errors.invalid "option 'since' must be above 0"
    end
  end
  return settings
end

---@param source klua.LogSource
---@return klua.LogReader
local function read_once(source)
  local lines = stream.start(source)
  return {
    next = function()
      local line = lines:next(core.now() + source.patience)
      return line and stream.text_of(line)
    end,
    close = function()
      lines:close()
    end,
  }
end

---@param source klua.FollowedSource
---@param follows boolean
---@return klua.LogReader
local function read_pod(source, follows)
  if not source.container then
    -- A role may grant the log and not the pod. The server then takes the only container.
    local pod = errors.catch("Forbidden", send.request, stream.address(source))
    source.container = pod and targets.default_container(pod)
  end
  return follows and require("klua.workload.log_follower").start(source) or read_once(source)
end

---One log after the other.
---@param sources klua.LogSource[]
---@return klua.LogReader
local function read_in_turn(sources)
  local reader, position, current = {}, 1, nil
  function reader.next()
    while position <= #sources do
      local source = sources[position]
      current = current or read_once(source)
      local line, absence = errors.catch("NotFound", current.next)
      if line then
        return line, source.place.name, source.container
      elseif absence then
        core.warn(("%s went before its log could be read"):format(source.place.object))
      end
      current:close()
      position, current = position + 1, nil
    end
  end
  function reader.close()
    position = #sources + 1
    if current then
      current:close()
    end
  end
  return reader
end

---A source for each container of the pod that the call is about.
---@param Pod klua.Resource
---@param pod klua.Object
---@param settings table
---@param opts table Checked options.
---@return klua.FollowedSource[]
local function sources_of(Pod, pod, settings, opts)
  local place, names = address.of_ref(Pod, "read logs of", pod, {}), targets.containers(pod)
  if opts.container and not values.position(names, opts.container) then
    core.warn(("%s has no container '%s'"):format(place.object, opts.container))
    names = {}
  elseif not opts.all_containers then
    names = { opts.container or targets.default_container(pod) }
  end
  local sources = {}
  for position, name in ipairs(names) do
    sources[position] =
      options.merge(settings, { place = place, container = name, uid = place.uid })
  end
  return sources
end

---@param pods klua.Address
---@param listed klua.Object[]
---@param container string
local function check_any_has(pods, listed, container)
  for _, pod in ipairs(listed) do
    if values.position(targets.containers(pod), container) then
      return
    end
  end
  targets.container(pods, listed[1], container)
end

---@param client klua.Client
---@param place? klua.Address Of the target, unless it is a selector.
---@param target any
---@param settings table
---@param opts table Checked options.
---@return klua.LogReader
local function read_several(client, place, target, settings, opts)
  local Pod = discovery.resolve(client, "v1/Pod", options.deadline(opts))
  local selection = { namespace = opts.namespace, labels = opts.labels, timeout = opts.timeout }
  local listed
  if place and targets.is_pod(target) then
    selection.namespace, selection.fields = place.namespace, { ["metadata.name"] = place.name }
    listed = { (send.request(place)) }
  elseif place then
    selection.namespace, selection.labels = place.namespace, targets.selector(place, target)
  end
  selection.namespace = selection.namespace or address.default_namespace(client, "Pod")
  listed = listed or read.list(Pod, selection)
  local pods = address.of_collection(Pod, "read logs of", selection)
  if opts.container and listed[1] then
    check_any_has(pods, listed, opts.container)
  end

  if opts.follow and not opts.previous then
    local kind = place and place.resource.kind
    return require "klua.workload.log_merge" {
      pods = pods,
      subject = (kind == "Job" or kind == "Pod") and place or nil,
      max_streams = opts.max_streams or DEFAULT_MAX_STREAMS,
      sources_of = function(pod)
        return sources_of(Pod, pod, settings, opts)
      end,
    }
  end
  local sources = {}
  for _, pod in ipairs(listed) do
    for _, source in ipairs(sources_of(Pod, pod, settings, opts)) do
      if stream.has_log(source, pod) then
        table.insert(sources, source)
      end
    end
  end
  if not sources[1] then
    core.notice(("%s: no container has such a log yet"):format((place or pods).object))
  end
  return read_in_turn(sources)
end

---The values for a `for`. Nothing is read until its first turn.
---@param target any
---@param open fun(): klua.LogReader
---@return fun(): string?, string?, string?
---@return nil
---@return nil
---@return table closer
local function iterate(target, open)
  local reader, is_closed
  local function close()
    is_closed = true
    if reader then
      reader:close()
    end
  end
  -- Locked, as a finalizer that a sandboxed script had replaced would run without limits.
  local closer = setmetatable(
    { close = close },
    { __close = close, __gc = close, __metatable = false }
  )
  local function next_line()
    if not (reader or is_closed) then
      reader = open()
    end
    if is_closed then
      closer:close()
      return nil
    end
    return reader:next()
  end
  return targets.explained(target, next_line), nil, nil, closer
end

---@param client klua.Client
---@param target klua.Ref|klua.LogSelector
---@param opts? klua.LogsOpts
---@return fun(): string?, string?, string?
---@return nil
---@return nil
---@return table
function M.logs(client, target, opts)
  native_client.check(client)
  local checked, place = options.check(opts, OPTIONS), nil
  if type(target) == "table" and target.labels ~= nil and not (target.kind or target.metadata) then
    checked = options.merge(options.check(target, SELECTOR_OPTIONS), checked)
  else
    place = targets.address(client, "read logs of", target, checked)
  end
  if checked.container and checked.all_containers then
    errors.invalid "the options container and all_containers contradict each other"
  end
  local settings = settings_of(client, checked)
  return iterate(target, function()
    if place and targets.is_pod(target) and not checked.all_containers then
      local source = options.merge(settings, { place = place, container = checked.container })
      return read_pod(source, checked.follow and not checked.previous)
    end
    return read_several(client, place, target, settings, checked)
  end)
end

return M
