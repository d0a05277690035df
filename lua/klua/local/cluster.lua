-- klua.local_cluster
local client = require "klua.client"
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local plane = require "klua.local.plane"
local sys = require "klua.native.sys"

local M = {}

-- A cluster runs until it is stopped or the state closes, even if only its clients are kept.
---@type table<table, true>
local running = {}

local Cluster = { __name = "klua.LocalCluster" }
Cluster.__index = Cluster

---@param self any
---@return klua.Plane
local function plane_of(self)
  if getmetatable(self) ~= Cluster then
    errors.invalid("expected a klua.LocalCluster; call methods with ':', not '.'")
  end
  return self._plane
end

---@param opts? table
function Cluster:connect(opts)
  local own = { kubeconfig = plane_of(self).kubeconfig, context = plane.CONTEXT }
  if not running[self] then
    errors.raise("Failed", "the local cluster has been stopped")
  elseif opts ~= nil and type(opts) ~= "table" then
    errors.invalid("options must be a table, got %s", type(opts))
  end
  for _, name in ipairs { "kubeconfig", "context", "server" } do
    if opts and opts[name] ~= nil then
      errors.invalid("option '%s' would lead away from the local cluster; use klua.connect", name)
    end
  end
  return client.connect(options.merge(own, opts))
end

function Cluster:stop()
  plane_of(self):stop()
  running[self] = nil
end

Cluster.__close = Cluster.stop
Cluster.__gc = Cluster.stop

---@param opts? table There are none yet.
---@return klua.LocalCluster
function M.local_cluster(opts)
  if opts ~= nil and (type(opts) ~= "table" or next(opts) ~= nil) then
    errors.invalid "klua.local_cluster takes no options; give them to its connect method"
  end
  local started = plane.start(sys.temp_dir "klua-cluster-")
  local cluster = setmetatable({ kubeconfig = started.kubeconfig, _plane = started }, Cluster)
  running[cluster] = true
  return cluster
end

return M
