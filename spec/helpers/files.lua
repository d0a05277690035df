-- Temporary files. They all live in one folder, which goes even if the run is killed.
local private = require "spec.helpers.private"
local scope = require "spec.helpers.scope"

local sys = private "klua.native.sys"

local files = {}

files.run_folder = sys.temp_dir "klua-spec-"
local janitor = private("klua.local.janitor").watch(files.run_folder)
scope.defer_to_exit(function()
  janitor:close()
end)

files.read_file = sys.read

---@param path string
---@return boolean
function files.exists(path)
  return sys.stat(path) ~= nil
end

---Creates missing folders. A file that starts with "#!" is executable.
---@param path string
---@param content string
---@return string path
function files.write_file(path, content)
  sys.mkdir(path:match "(.*)/" or ".")
  sys.write(path, content, tonumber(content:find "^#!" and "755" or "644", 8))
  return path
end

---@param contents? table<string, string> Files to create, by relative path.
---@return string folder
function files.temp_dir(contents)
  local folder = sys.temp_dir("", files.run_folder)
  scope.defer(function()
    sys.remove(folder)
  end)
  for name, content in pairs(contents or {}) do
    files.write_file(folder .. "/" .. name, content)
  end
  return folder
end

---@param content string
---@param name? string
---@return string path
function files.temp_file(content, name)
  return files.write_file(files.temp_dir() .. "/" .. (name or "file"), content)
end

return files
