-- kube:logs
local address = require "klua.resource.address"
local call = require "klua.native.call"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local units = require "klua.base.units"
local values = require "klua.base.values"

local M = {}

local OPTIONS = {
  namespace = "name",
  container = "name",
  follow = "boolean",
  previous = "boolean",
  timestamps = "boolean",
  since = "number|string",
  tail = "whole",
  timeout = "seconds",
}

---@param since number|string
---@return string name
---@return string value
local function since_parameter(since)
  if type(since) == "string" and since:find "^%d+%-%d+%-%d+T" then
    return "sinceTime", since
  end
  local seconds = type(since) == "string" and units.duration(since) or since
  if not (seconds > 0 and seconds < 2 ^ 53) then
    errors.invalid "option 'since' must be above 0"
  end
  return "sinceSeconds", ("%d"):format(math.ceil(seconds --[[@as number]]))
end

---@param client klua.Client
---@param pod klua.Ref
---@param opts? klua.LogsOpts
---@return fun(): string?
---@return nil
---@return nil
---@return klua.Lines
function M.logs(client, pod, opts)
  native_client.check(client)
  local checked = options.check(opts, OPTIONS)
  checked.subresource = "log"
  local Pod = discovery.resolve(client, "v1/Pod", options.deadline(checked))
  local target = address.of_ref(Pod, "read logs of", pod, checked)
  local query = {}
  if checked.container then
    values.append(query, { "container", checked.container })
  end
  if checked.tail then
    values.append(query, { "tailLines", ("%d"):format(checked.tail) })
  end
  for _, flag in ipairs { "follow", "previous", "timestamps" } do
    if checked[flag] then
      values.append(query, { flag, "true" })
    end
  end
  if checked.since then
    values.append(query, { since_parameter(checked.since) })
  end

  local lines, patience = call.lines(target, { query = query }), checked.timeout or client.timeout
  local function next_line()
    -- A log that is followed may be silent for any length of time.
    local line = lines:next(not checked.follow and core.now() + patience or nil)
    return line and line:sub(-1) == "\r" and line:sub(1, -2) or line
  end
  return next_line, nil, nil, lines
end

return M
