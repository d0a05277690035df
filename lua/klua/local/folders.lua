-- klua's own folders, by the XDG base directory rules.
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"
local task = require "klua.native.task"

local folders = {}

folders.PRIVATE = tonumber("700", 8)
local LOCK_INTERVAL = 0.1

---@param variable string
---@param below_home string
---@return string?
local function own_folder(variable, below_home)
  local base, home = sys.getenv(variable), sys.getenv "HOME"
  if base and base:sub(1, 1) == "/" then
    return base .. "/klua"
  end
  return home and ("%s/%s/klua"):format(home, below_home)
end

---Nil when there is no home folder.
---@return string?
function folders.cache()
  return own_folder("XDG_CACHE_HOME", ".cache")
end

---Nil when there is no home folder.
---@return string?
function folders.state()
  return own_folder("XDG_STATE_HOME", ".local/state")
end

---Creates one of those folders, and waits until no other klua works in it.
---@param folder string?
---@return string folder
---@return klua.Lock
function folders.claim(folder)
  if not folder then
    errors.raise("Config", "HOME is not set, so klua has no folder of its own")
  end
  ---@cast folder string
  sys.mkdir(folder, folders.PRIVATE)
  while true do
    local lock = sys.try_lock(folder .. "/lock")
    if lock then
      return sys.realpath(folder), lock
    end
    task.sleep(LOCK_INTERVAL)
  end
end

return folders
