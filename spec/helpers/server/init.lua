-- The spec's side of a scripted loopback server. The server itself is in main.lua.
local certificates = require "spec.helpers.certificates"
local files = require "spec.helpers.files"
local klua = require "klua"
local paths = require "spec.helpers.paths"
local process = require "spec.helpers.process"
local scope = require "spec.helpers.scope"
local serialize = require "spec.helpers.server.serialize"

local M = {}

local Server = {}
Server.__index = Server

function Server:requests()
  local requests, log, position = {}, files.read_file(self._folder .. "/requests"), 1
  while true do
    local whole, record, after = pcall(string.unpack, "s4", log, position)
    if not whole then
      return requests
    end
    requests[#requests + 1], position = load("return " .. record)(), after
  end
end

---Lets handlers that are in `reply:wait_for(gate)` go on.
function Server:release(gate)
  files.write_file(self._folder .. "/gate-" .. gate, "")
end

function Server:stop()
  self._job:signal "KILL"
  self._job:wait()
end

---Writes a kubeconfig for this server. Each table adds to or replaces fields of its entry.
---@param fields? { cluster?: table, user?: table, context?: table }
function Server:kubeconfig(fields)
  local entries = {
    cluster = { server = self.url, ["certificate-authority"] = self.ca_file },
    user = fields and fields.user and {} or { token = "test-token" },
    context = { cluster = "test", user = "test" },
  }
  local config = { apiVersion = "v1", kind = "Config", ["current-context"] = "test" }
  for kind, entry in pairs(entries) do
    for name, value in pairs(fields and fields[kind] or {}) do
      entry[name] = value or nil
    end
    config[kind .. "s"] = { { name = "test", [kind] = entry } }
  end
  return files.temp_file(klua.json.encode(config), "kubeconfig")
end

local function tls_settings(opts)
  local pair = opts.certificate or certificates.certificate "server"
  local verify = { require = { "peer", "fail_if_no_peer_cert" }, request = { "peer" } }
  return {
    mode = "server",
    protocol = "any",
    certificate = pair.cert_file,
    key = pair.key_file,
    cafile = certificates.ca().cert_file,
    verify = verify[opts.client_certificate] or "none",
    options = { "no_ticket" },
  }
end

function M.server(handler, opts)
  opts = opts or {}
  local tls = (opts.tls or opts.certificate or opts.client_certificate) and tls_settings(opts)
  local host = opts.ipv6 and "::1" or "127.0.0.1"
  local settings = { handler = handler, host = host, port = opts.port or 0, tls = tls }
  settings.version = not opts.handles_version and "v1.34.0"
  local folder =
    files.temp_dir { requests = "", ["settings.lua"] = "return " .. serialize(settings, "server") }
  local job = process.start(
    { paths.lua, "spec/helpers/server/main.lua", folder },
    { cwd = paths.root }
  )
  local port = tonumber(job:wait_for "listening on (%d+)\n")
  scope.defer(function()
    assert(job:stderr() == "", "the scripted server failed: " .. job:stderr())
  end)
  return setmetatable({
    url = ("%s://%s:%d"):format(tls and "https" or "http", opts.ipv6 and "[::1]" or host, port),
    port = port,
    ca_file = tls and tls.cafile or nil,
    _folder = folder,
    _job = job,
  }, Server)
end

return M
