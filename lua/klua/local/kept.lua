-- The one cluster that `klua local up` keeps running, and its record on disk.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local folders = require "klua.local.folders"
local json = require "klua.base.json"
local plane = require "klua.local.plane"
local sys = require "klua.native.sys"
local task = require "klua.native.task"
local values = require "klua.base.values"

local kept = {}

local FORMAT = 1
local STOP_TIMEOUT, STOP_INTERVAL = 30, 0.02

---@class klua.KeptProcess
---@field pid integer
---@field started string With the folder, it tells the process from a later one with the same id.

---@class klua.KeptState
---@field format integer
---@field server string
---@field processes table<string, klua.KeptProcess> By program name.

---When a live process that works in `folder` started, in ticks since boot.
---@param pid integer
---@param folder string
---@return string?
local function start_time(pid, folder)
  local alive, started = pcall(function()
    local fields = sys.read(("/proc/%d/stat"):format(pid)):match ".*%)(.*)"
    return sys.realpath(("/proc/%d/cwd"):format(pid)) == folder
      and fields:match("^" .. (" %S+"):rep(19) .. " (%d+)")
  end)
  return alive and started or nil
end

---@param state any
---@return boolean
local function is_whole(state)
  local has_head = values.dig(state, "format") == FORMAT and type(state.server) == "string"
  if not has_head or type(state.processes) ~= "table" then
    return false
  end
  for _, process in pairs(state.processes) do
    if math.type(values.dig(process, "pid") or false) ~= "integer" then
      return false
    end
  end
  return true
end

---@param folder string
---@return klua.KeptState?
local function read_state(folder)
  local path = folder .. "/state.json"
  if not sys.stat(path) then
    return nil
  end
  local _, state = pcall(json.decode, sys.read(path))
  if type(state) == "table" and math.type(state.format) == "integer" and state.format > FORMAT then
    local format =
      "%s has format %d, but this klua reads format %d; use the newer klua that wrote it"
    errors.raise("Config", format, path, state.format, FORMAT)
  elseif not is_whole(state) then
    local format =
      "%s is damaged; end the cluster's etcd and kube-* processes, and remove that folder"
    errors.raise("Config", format, path)
  end
  return state
end

---@param state klua.KeptState?
---@param folder string
---@return table<string, integer> pids By program name.
local function survivors(state, folder)
  local pids = {}
  for name, process in pairs(state and state.processes or {}) do
    local started = start_time(process.pid, folder)
    if started and started == process.started then
      pids[name] = process.pid
    end
  end
  return pids
end

---@class klua.KeptStatus
---@field condition "running"|"silent"|"dead"|"absent" Silent servers run, but do not answer.
---@field server? string
---@field kubeconfig string
---@field folder string

---@param folder string
---@return klua.KeptStatus
local function inspect(folder)
  local state = read_state(folder)
  local pids = survivors(state, folder)
  local condition = state and "dead" or "absent"
  if state and pids.etcd and pids["kube-apiserver"] then
    local access = plane.access(folder, state.server)
    condition = plane.answers(access, "/readyz") and "running" or "silent"
  end
  return {
    condition = condition,
    server = state and state.server,
    kubeconfig = folder .. "/kubeconfig",
    folder = folder,
  }
end

---@param folder string
local function tear_down(folder)
  local state, deadline = read_state(folder), core.now() + STOP_TIMEOUT
  while next(survivors(state, folder)) do
    for name, pid in pairs(survivors(state, folder)) do
      sys.kill(pid, "KILL")
      if core.now() > deadline then
        errors.raise("Timeout", "the local cluster's %s (process %d) does not end", name, pid)
      end
    end
    task.sleep(STOP_INTERVAL)
  end
  sys.remove(folder)
end

---@param folder string
local function start(folder)
  sys.mkdir(folder, folders.PRIVATE)
  local started = plane.start(folder, true)
  local state = { format = FORMAT, server = started.server, processes = {} }
  for name, process in pairs(started.processes) do
    state.processes[name] = { pid = process.pid, started = start_time(process.pid, folder) }
  end
  -- Should this fail, the janitor ends the servers when klua exits.
  sys.write(folder .. "/state.json", json.encode(state, { indent = 2 }) .. "\n")
  started.janitor:dismiss()
end

---@return string folder
---@return klua.Lock
local function claim()
  local parent, lock = folders.claim(folders.state())
  return parent .. "/cluster", lock
end

---@return klua.KeptStatus
function kept.status()
  local folder, _ <close> = claim()
  return inspect(folder)
end

---Starts the cluster unless its servers are there. Returns how things stood before.
---@return klua.KeptStatus
function kept.up()
  local folder, _ <close> = claim()
  local before = inspect(folder)
  if before.condition == "absent" or before.condition == "dead" then
    tear_down(folder)
    start(folder)
  end
  return before
end

---@return boolean existed
function kept.down()
  local folder, _ <close> = claim()
  local existed = read_state(folder) ~= nil
  tear_down(folder)
  return existed
end

return kept
