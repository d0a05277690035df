-- Finds programs.
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local programs = {}

---@param name string
---@param places string[]
---@return string?
function programs.find_in(name, places)
  for _, place in ipairs(places) do
    local info = sys.stat(place .. "/" .. name)
    if info and info.executable then
      -- It may start in another folder. A link keeps its name, which a program may look at.
      return sys.realpath(place) .. "/" .. name
    end
  end
end

---@param name string
---@return string?
function programs.on_path(name)
  return programs.find_in(name, values.matches(sys.getenv "PATH" or "", "[^:]+"))
end

return programs
