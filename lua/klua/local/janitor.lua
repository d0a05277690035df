-- Removes a folder when its owner is done with it, even if klua is killed: a small shell process
-- waits for the end of its stdin, which only klua holds open.
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"

local janitor = {}

-- Each line is a process to kill first. A dying server may write once more, hence the second try.
local SCRIPT = [[
trap '' HUP INT TERM
while read -r pid; do pids="$pids $pid"; done
[ -z "$pids" ] || kill -KILL $pids
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
]]

---Closable: closing removes the folder.
---@class klua.Janitor
---@field private _folder? string
---@field private _process klua.Process
local Janitor = {}
Janitor.__index = Janitor

---Has a detached process killed too, should klua die.
---@param pid integer
function Janitor:adopt(pid)
  self._process:write(pid .. "\n")
end

---Leaves the folder and the processes as they are, for good.
function Janitor:dismiss()
  if self._folder then
    self._folder = nil
    self._process:kill()
  end
end

---Never waits.
function Janitor:close()
  if self._folder then
    sys.remove(self._folder)
    self:dismiss()
  end
end

Janitor.__close = Janitor.close

---@param folder string An absolute path.
---@return klua.Janitor
function janitor.watch(folder)
  local function remove_folder()
    sys.remove(folder)
  end
  local argv = { "/bin/sh", "-c", SCRIPT, "klua-janitor", folder }
  local env = { "PATH=/usr/bin:/bin:" .. (sys.getenv "PATH" or "/bin") }
  local how = { feed = true, detached = true, cwd = "/", env = env }
  local process = errors.on_error(remove_folder, sys.spawn, argv, how)
  return setmetatable({ _folder = folder, _process = process }, Janitor)
end

return janitor
