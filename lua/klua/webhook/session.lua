-- One run of the webhooks that share a port: serving, registering, renewing, and ending.
local admission = require "klua.webhook.admission"
local certificates = require "klua.webhook.certificates"
local conversion = require "klua.webhook.conversion"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local probes = require "klua.webhook.probe"
local registration = require "klua.webhook.registration"
local serve = require "klua.system.serve"
local settling = require "klua.resource.settling"
local task = require "klua.native.task"

local session = {}

-- Not the script's own: its next apply of a CRD would take the conversion over, and drop it.
local FIELD_MANAGER = "klua-webhook"
-- Two objects of 3 MiB, where JSON can spend six bytes on one. A list is converted in one request.
local LARGEST_ADMISSION, LARGEST_CONVERSION = 40 << 20, 128 << 20
-- These fit in the 5 s that a cancelled task has left.
local TIME_TO_REMOVE, TIME_TO_LEAVE_SERVICE = 3, 2

---@class klua.WebhookSession
---@field site klua.Site
---@field server? klua.Server
---@field is_over? boolean
---@field private _client klua.Client For what the script asks, which `--ask` and journals see.
---@field private _own_client klua.Client For klua's housekeeping.
---@field private _converters klua.Converter[]
---@field private _source klua.PairSource
---@field private _served? klua.Pair
---@field private _trusted? klua.Pair The next to be served.
---@field private _probe? klua.Probe
---@field private _has_registered? boolean
---@field private _keeper? klua.Task Renews the certificate, and cleans up however the script ends.
---@field private _is_started? boolean
---@field private _ended klua.Signal
local Session = {}
Session.__index = Session

---@private
function Session:_listen()
  local site, routes = self.site, self._probe and self._probe.routes or {}
  for _, hook in ipairs(site.hooks) do
    local converter = hook.verb == "convert" and conversion.new(hook)
    if converter then
      converter:refresh()
      table.insert(self._converters, converter)
    end
    routes["POST /" .. hook.name] = converter and converter:handler() or admission.handler(hook)
  end
  self.server = serve.serve {
    address = serve.join_address(site.host, site.port),
    routes = routes,
    max_size = self._converters[1] and LARGEST_CONVERSION or LARGEST_ADMISSION,
    tls = function()
      return self._served.cert, self._served.key
    end,
  }
end

---Serves what was trusted a whole interval ago, and has the newest trusted.
---@private
function Session:_renew()
  self._served = self._trusted or self._served
  local newest = self._source()
  if newest.trust and self.site.registers then
    registration.add_trust(self.site, self._own_client, newest.trust)
  else
    self._served = newest
  end
  self._trusted = newest
  for _, converter in ipairs(self._converters) do
    converter:refresh()
  end
end

---@private
function Session:_unregister()
  local deadline = core.now() + TIME_TO_REMOVE
  local client = self._own_client:with { timeout = TIME_TO_REMOVE }
  local had_conversions = registration.remove(self.site, client)
  -- The port stays open until the server has stopped calling it.
  if had_conversions then
    task.sleep(settling.TAKE_UP)
  end
  if self._is_started then
    self._probe:await(client, false, deadline)
  end
end

---@private
function Session:_end()
  local _ <close> = errors.finally(function()
    if self.server then
      self.server:close()
    end
    self.is_over = true
    self._ended:notify()
  end)
  if self._has_registered and not self.site.is_kept then
    local _, err = errors.catch(errors.any, self._unregister, self)
    if err then
      core.warn(("the webhook %s may still be registered: %s"):format(self.site.configuration, err))
    end
  end
end

---@private
function Session:_keep()
  local _ <close> = errors.finally(function()
    self:_end()
  end)
  while true do
    task.sleep(certificates.interval(self.site))
    if self._is_started then
      local ok, err = errors.pcall(self._renew, self)
      if not ok then
        core.warn(("cannot renew the webhook %s yet: %s"):format(self.site.name, err))
      end
    end
  end
end

---@private
---@param trust? string
function Session:_register(trust)
  local site, probe = self.site, self._probe
  self._has_registered = true
  if probe then
    probe:describe(site)
  end
  registration.add_admission(site, self._client, trust, probe)
  if probe and not probe:await(self._own_client, true, core.now() + site.client.timeout) then
    errors.raise("Timeout", "the API server does not call the webhook %s yet", site.configuration)
  end
  if registration.add_conversions(site, self._client, trust) then
    task.sleep(settling.TAKE_UP)
  end
end

---A registration that leads nowhere would block writes.
---@private
function Session:_check_service()
  local service = self.site.service
  if service and not self._client:resource("v1/Service"):find { metadata = service } then
    local format = "the API server would call the Service %s/%s, which does not exist; "
      .. "webhook:needs gives it"
    errors.raise("Config", format, service.namespace, service.name)
  end
end

---A dry run or a plan shows what would be stored for good, apart from the certificate.
---@private
function Session:_rehearse()
  core.notice(("dry run: not serving the webhook %s"):format(self.site.name))
  if self.site.is_kept then
    registration.add_admission(self.site, self._client)
    registration.add_conversions(self.site, self._client)
  end
  self.is_over = true
end

function Session:start()
  local site = self.site
  if site.registers and site.client.dry_run then
    return self:_rehearse()
  end
  self._keeper = task.spawn_background(self._keep, self)
  task.sleep(0)
  local is_at_own_url = not (site.service or site.url)
  if is_at_own_url then
    site.url = "https://" .. serve.join_address(serve.reachable_host(site.host), site.port)
  end
  if site.registers then
    self:_check_service()
    self._probe = not site.is_kept and probes.new(site) or nil
  end
  local newest, previous = self._source()
  self._served = previous or newest
  self:_listen()
  if is_at_own_url then
    site.url = self.server.url
  end
  if site.registers then
    self:_register(previous and previous.trust .. newest.trust or newest.trust)
  end
  self._is_started = true
end

function Session:wait()
  while not self.is_over do
    self._ended:wait(core.now() + certificates.interval(self.site))
  end
end

function Session:close()
  if self.is_over or not self._keeper then
    self.is_over = true
    return
  end
  local _ <close> = errors.finally(function()
    self._keeper:cancel()
    self:wait()
  end)
  -- A Service goes on sending requests for a moment after its pod is told to stop.
  if self._is_started and self.site.is_in_pod and self.site.service then
    serve.prepare_to_close(self.server)
    task.sleep(TIME_TO_LEAVE_SERVICE)
  end
end

---@param site klua.Site
---@return klua.WebhookSession
function session.new(site)
  local client = site.client:with { field_manager = FIELD_MANAGER }
  local own_client = gate.derive(client, {}, { asker = "klua" })
  return setmetatable({
    site = site,
    _client = client,
    _own_client = own_client,
    _converters = {},
    _source = certificates.source(site, own_client),
    _ended = task.signal(),
  }, Session)
end

return session
