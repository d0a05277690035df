-- The options `probes` and `metrics`: what a kubelet and Prometheus ask a controller.
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"

local endpoints = {}

---The bundle sets this in the pod, where nothing could reach a server on loopback.
endpoints.HOST_VARIABLE = "KLUA_POD_IP"

---@param address string|integer
---@param option string
---@return string host Empty if it names none.
---@return integer port
function endpoints.split(address, option)
  local host, digits = tostring(address):match "^(.-):?(%d+)$"
  local port = digits and math.tointeger(tonumber(digits))
  if not port or port > 65535 or (host ~= "" and not tostring(address):find ":%d+$") then
    errors.invalid("option '%s' must be an address such as \":8080\", got '%s'", option, address)
  end
  return host, port --[[@as integer]]
end

---@param address string|integer
---@param option string
---@return string
local function complete(address, option)
  local host, port = endpoints.split(address, option)
  if host == "" then
    host = sys.getenv(endpoints.HOST_VARIABLE) or ""
    host = host:find ":" and "[" .. host .. "]" or host
  end
  return host .. ":" .. port
end

---Starts the servers. Each goes into `servers` at once, for its caller to close.
---@param session klua.Session
---@param servers table<"probes"|"metrics", klua.Server>
function endpoints.open(session, servers)
  local own, routes = session.members[1].settings, {}
  local function routes_at(option)
    local address = complete(own[option], option)
    routes[address] = routes[address] or {}
    return routes[address]
  end
  if own.probes then
    local probes = routes_at "probes"
    probes["/healthz"] = function()
      return 200, "ok\n"
    end
    probes["/readyz"] = function()
      local reason = session:why_not_ready()
      return reason and 503 or 200, (reason or "ok") .. "\n"
    end
  end
  if own.metrics then
    routes_at("metrics")["/metrics"] = function()
      local page = require("klua.controller.metrics").render(session)
      return 200, page, { ["Content-Type"] = "text/plain; version=0.0.4; charset=utf-8" }
    end
  end
  local started = {}
  for _, option in ipairs { "probes", "metrics" } do
    local address = own[option] and complete(own[option], option)
    if address then
      started[address] = started[address]
        or require("klua.system.serve").serve { address = address, routes = routes[address] }
      servers[option] = started[address]
    end
  end
end

return endpoints
