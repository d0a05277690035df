-- This process as one of the workers of scripts/busted.lua, with which it shares a folder.
local json = require "dkjson"
local uv = require "luv"

local worker = {}

local results_path = assert(os.getenv "KLUA_SPEC_WORKER", "run the specs with `make test`")
local folder = results_path:match "(.*)/"
local parent = uv.os_getppid()
local taken = {}

---Every worker goes through all the files, and runs those that it is the first to take.
---@param path string
---@return boolean is_ours
function worker.take(path)
  if taken[path] == nil then
    local mark = folder .. "/" .. path:gsub("/", ":")
    local made, problem, code = uv.fs_mkdir(mark, tonumber("700", 8))
    assert(made or code == "EEXIST" or worker.is_dismissed(), problem)
    taken[path] = made or false
  end
  return taken[path]
end

---Whether the run was interrupted or killed.
function worker.is_dismissed()
  return not uv.fs_stat(folder) or uv.os_getppid() ~= parent
end

---Replaces what scripts/busted.lua will print of this worker.
---@param results table
function worker.save(results)
  local file <close> = io.open(results_path, "w")
  if file then
    file:write(json.encode(results))
  end
end

return worker
