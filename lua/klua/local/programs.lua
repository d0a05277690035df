-- Finds the programs of a control plane, and reads their logs.
local errors = require "klua.base.errors"
local folders = require "klua.local.folders"
local sys = require "klua.native.sys"
local system_programs = require "klua.system.programs"
local values = require "klua.base.values"

local programs = {}

-- The folder in klua's cache that `klua local install` fills.
programs.CACHE_NAME = "control-plane"
local LOG_TAIL_LINES = 5

programs.on_path = system_programs.on_path

---@return string[]
local function own_places()
  local places, cache = { (sys.getenv "KUBEBUILDER_ASSETS") }, folders.cache()
  if cache then
    table.insert(places, ("%s/%s/bin"):format(cache, programs.CACHE_NAME))
  end
  return places
end

---Looks in KUBEBUILDER_ASSETS, klua's cache and PATH.
---@param name string
---@return string?
function programs.find(name)
  return system_programs.find_in(name, own_places()) or programs.on_path(name)
end

---As `find`, but raises Config for a missing program.
---@param name string
---@return string
function programs.need(name)
  local format = "a local cluster needs %s, which is not in %s; run 'klua local install', or name "
    .. "its folder in KUBEBUILDER_ASSETS"
  local places = table.concat(values.append(own_places(), { "PATH" }), " or ")
  return assert(programs.find(name) or errors.raise("Config", format, name, places))
end

---The last lines of a log, each on an indented line of its own.
---@param path string
---@return string
function programs.log_tail(path)
  local lines = {}
  for line in sys.read(path):sub(-4096):gmatch "[^\n]+" do
    lines[#lines + 1] = "\n  " .. line:sub(1, 400)
  end
  return table.concat(lines, "", math.max(1, #lines - LOG_TAIL_LINES + 1))
end

return programs
