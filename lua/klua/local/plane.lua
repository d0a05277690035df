-- A control plane: etcd, the API server and two controllers, running in one private folder.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local janitor = require "klua.local.janitor"
local json = require "klua.base.json"
local programs = require "klua.local.programs"
local progress = require "klua.base.progress"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local plane = {}

plane.CONTEXT = "klua-local"
local SECRET_MODE = tonumber("600", 8)
local START_TIMEOUT = 120
local PROBE_INTERVAL, PROBE_TIMEOUT = 0.05, 5
local PORT_ATTEMPTS = 3
local TOKENS, CERTIFICATE = "/tokens.csv", "/certs/apiserver.crt"
local ETCD, API_SERVER, CONTROLLERS = "etcd", "kube-apiserver", "kube-controller-manager"

-- Sockets in the folder keep other users out of etcd. Their paths are relative because a socket's
-- path is limited to 107 bytes.
local ETCD_URL, PEER_URL = "unix://etcd.sock:0", "unix://peer.sock:0"
local FLAGS = {
  [ETCD] = {
    "--data-dir=etcd",
    "--listen-client-urls=" .. ETCD_URL,
    "--advertise-client-urls=" .. ETCD_URL,
    "--listen-peer-urls=" .. PEER_URL,
    "--initial-advertise-peer-urls=" .. PEER_URL,
    "--initial-cluster=default=" .. PEER_URL,
    "--unsafe-no-fsync",
  },
  [API_SERVER] = {
    "--etcd-servers=" .. ETCD_URL,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--cert-dir=certs",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://127.0.0.1",
    "--service-account-key-file=sa.key",
    "--service-account-signing-key-file=sa.key",
    "--service-cluster-ip-range=10.0.0.0/24",
    "--disable-admission-plugins=ServiceAccount",
  },
  [CONTROLLERS] = {
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--controllers=garbage-collector-controller,namespace-controller",
  },
}

---@class klua.PlaneAccess
---@field server string
---@field ca_file string
---@field token string

---@class klua.Plane: klua.PlaneAccess
---@field folder string
---@field kubeconfig string
---@field port integer
---@field processes table<string, klua.Process> By program name.
---@field janitor klua.Janitor
---@field private _detached boolean
local Plane = {}
Plane.__index = Plane

---@param name string
---@return string
function Plane:log_path(name)
  return ("%s/%s.log"):format(self.folder, name)
end

---@param name string
---@param extra_flag? string
function Plane:launch(name, extra_flag)
  local argv, log = { programs.need(name), table.unpack(FLAGS[name]) }, self:log_path(name)
  argv[#argv + 1] = extra_flag
  sys.remove(log)
  local process = sys.spawn(argv, {
    cwd = self.folder,
    -- Unset: etcd refuses to start when a variable repeats one of its flags, and obeys any other.
    env = values.matches("\0" .. sys.read "/proc/self/environ", "\0(ETCD_[^=\0]*)"),
    stdout = log,
    stderr = log,
    detached = self._detached,
  })
  self.processes[name] = process
  if self._detached then
    self.janitor:adopt(process.pid)
  end
end

---Ends a server at once, as a crash would.
---@param name string
function Plane:kill(name)
  local process = self.processes[name]
  if process then
    self.processes[name] = nil
    process:kill()
  end
end

---How to reach a plane that another klua started.
---@param folder string
---@param server string
---@return klua.PlaneAccess
function plane.access(folder, server)
  local token = sys.read(folder .. TOKENS):match "[^,]*"
  return { server = server, ca_file = folder .. CERTIFICATE, token = token }
end

---Whether the API server answers a GET of `path` with success.
---@param access klua.PlaneAccess
---@param path string
---@return boolean
function plane.answers(access, path)
  local ok = errors.pcall(function()
    local ca = sys.read(access.ca_file)
    sys.fetch(access.server .. path, { ca = ca, token = access.token, timeout = PROBE_TIMEOUT })
  end)
  return ok
end

---Starts the API server on `self.port`, and waits until it is ready.
function Plane:start_api_server()
  self:launch(API_SERVER, "--secure-port=" .. self.port)
  local line <close> = progress.start()
  local started_at = core.now()
  -- The server is "ready" a moment before it has made the default namespace.
  while
    not (plane.answers(self, "/readyz") and plane.answers(self, "/api/v1/namespaces/default"))
  do
    local elapsed = core.now() - started_at
    line:update(("starting a local cluster (%d s)"):format(elapsed // 1))
    for name, patience in pairs { [ETCD] = 0, [API_SERVER] = PROBE_INTERVAL } do
      local status = self.processes[name]:wait(patience)
      if status then
        local tail = programs.log_tail(self:log_path(name))
        errors.raise("Failed", "the local cluster's %s ended with status %d%s", name, status, tail)
      end
    end
    if elapsed > START_TIMEOUT then
      local tail = programs.log_tail(self:log_path(API_SERVER))
      errors.raise("Timeout", "the local cluster was not ready after %d s%s", START_TIMEOUT, tail)
    end
  end
end

---Another program may take the port before the server does.
---@private
function Plane:_start_on_free_port()
  for attempt = 1, PORT_ATTEMPTS do
    self.port = sys.free_port()
    self.server = "https://127.0.0.1:" .. self.port
    local _, port_taken = errors.catch(function(err)
      return attempt < PORT_ATTEMPTS and tostring(err):find "address already in use"
    end, self.start_api_server, self)
    if not port_taken then
      return
    end
    self:kill(API_SERVER)
  end
end

---@private
function Plane:_write_kubeconfig()
  local name = plane.CONTEXT
  local cluster = { server = self.server, ["certificate-authority"] = self.ca_file }
  local config = {
    apiVersion = "v1",
    kind = "Config",
    clusters = { { name = name, cluster = cluster } },
    users = { { name = name, user = { token = self.token } } },
    contexts = { { name = name, context = { cluster = name, user = name } } },
    ["current-context"] = name,
  }
  sys.write(self.kubeconfig, json.encode(config, { indent = 2 }) .. "\n", SECRET_MODE)
end

---@package
function Plane:_boot()
  sys.write(self.folder .. TOKENS, self.token .. ",admin,1,system:masters\n", SECRET_MODE)
  sys.write(self.folder .. "/sa.key", sys.new_key(), SECRET_MODE)
  self:launch(ETCD)
  self:_start_on_free_port()
  self:_write_kubeconfig()
  if programs.find(CONTROLLERS) then
    self:launch(CONTROLLERS)
  end
end

---Kills the servers and removes the folder. Nothing there is worth a clean shutdown. Never waits.
function Plane:stop()
  for _, name in ipairs { CONTROLLERS, API_SERVER, ETCD } do
    self:kill(name)
  end
  self.janitor:close()
end

---Waits until the plane is ready. It owns the folder from now on, also if it fails.
---@param folder string Empty, private and absolute.
---@param detached? boolean The servers outlive klua, once the janitor is dismissed.
---@return klua.Plane
function plane.start(folder, detached)
  local self = setmetatable({
    janitor = janitor.watch(folder),
    folder = folder,
    kubeconfig = folder .. "/kubeconfig",
    ca_file = folder .. CERTIFICATE,
    token = sys.hash("sha256", sys.random(32)),
    processes = {},
    _detached = detached or false,
  }, Plane)
  errors.on_error(function()
    self:stop()
  end, self._boot, self)
  return self
end

return plane
