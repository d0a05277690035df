-- klua local
local arguments = require "klua.command.arguments"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local install = require "klua.local.install"
local kept = require "klua.local.kept"
local sys = require "klua.native.sys"

local M = {}

local USAGE = [[
usage: klua local install|up|status|down

A real Kubernetes control plane on this machine, without containers or nodes.

  install  put etcd, kube-apiserver and kubectl in klua's cache, and print their folder
  up       start a cluster that keeps running, and print the path of its kubeconfig
  status   say whether it runs; the exit status is 0 if it does
  down     stop it and delete its data
]]

local CONDITIONS = {
  running = "running",
  silent = "not answering",
  dead = "not running: its servers have ended",
  absent = "not running",
}

---@type table<string, fun(): integer>
local actions = {}

function actions.install()
  sys.print(install.run() .. "\n")
  return 0
end

function actions.up()
  local before = kept.up()
  if before.condition == "silent" then
    errors.raise(
      "Unreachable",
      "the local cluster runs but does not answer; its logs are in %s, and 'klua local down' "
        .. "removes it",
      before.folder
    )
  elseif before.condition == "dead" then
    core.notice "the last local cluster's servers had ended; this is a new, empty one"
  end
  sys.print(before.kubeconfig .. "\n")
  return 0
end

function actions.status()
  local status = kept.status()
  sys.print(CONDITIONS[status.condition] .. "\n")
  if status.condition == "running" then
    sys.print(("server:     %s\nkubeconfig: %s\n"):format(status.server, status.kubeconfig))
  end
  if status.condition ~= "absent" then
    sys.print(("logs:       %s\n"):format(status.folder))
  end
  return status.condition == "running" and 0 or 1
end

function actions.down()
  core.notice(kept.down() and "removed the local cluster" or "no local cluster is running")
  return 0
end

---@param given table<string, string[]>
---@return string? problem
local function misuse(given)
  local args = given.paths
  if not args[1] then
    return "local needs an action"
  elseif not actions[args[1]] then
    return ("unknown action '%s'%s"):format(args[1], errors.suggestion(args[1], actions))
  elseif args[2] then
    return ("unexpected argument '%s'"):format(args[2])
  end
end

M.main = arguments.main({ usage = USAGE, flags = {}, check = misuse }, function(given)
  return actions[given.paths[1]]()
end)

return M
