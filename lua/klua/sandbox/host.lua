-- Turns a whole state into a sandbox. The library runs in it too, on the script's values.
local environment = require "klua.sandbox.environment"
local errors = require "klua.base.errors"
local native = require "klua.native.sandbox"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

-- The command's journal, questions and usage errors need the system also for a confined script.
local host = { system = values.shallow_copy(sys), exit = os.exit }

local MEMBERS = "api_version args array bundle cel certificate clean condition controller copy "
  .. "diff dig duration map null object quantity query random re set set_condition "
  .. "sha256 show sleep spawn version"

-- These load at first use. The script gets a copy, unless the module's metatable is its interface.
local SUBMODULES = "base64 catalog crd health json log time yaml"

local HARMLESS_SYSTEM_CALLS = "can_show_progress hash isatty print random show_progress "
  .. "terminal_size"
local DISPLAY_VARIABLES = { COLUMNS = true, NO_COLOR = true, TERM = true }

local function refuse()
  errors.raise("Forbidden", "files, processes and the network are not available in the sandbox")
end

local function disarm_system()
  local getenv, kept = sys.getenv, environment.pick(sys, HARMLESS_SYSTEM_CALLS, {})
  function kept.getenv(name)
    return DISPLAY_VARIABLES[name] and getenv(name) or nil
  end
  for name in pairs(sys) do
    sys[name] = kept[name] or refuse
  end
  local library = _ENV
  library.io = setmetatable({}, { __index = refuse })
  library.os = environment.new_os()
  library.dofile, library.loadfile, library.package = nil, nil, nil
end

---No hook runs in a finalizer, and the library copies metatables that a script may have given one.
local function without_finalizers(stock_setmetatable)
  return function(t, meta)
    return stock_setmetatable(t, meta and rawset(meta, "__gc", nil))
  end
end

---@param script_string table
local function bound_library(script_string)
  local library = _ENV
  library.setmetatable = without_finalizers(setmetatable)
  library.table = native.new_table()
  library.string = environment.new_string()
  -- Functions that the script adds to `string` become methods, but replace none.
  debug.getmetatable("").__index =
    setmetatable(environment.new_string(), { __index = script_string })
end

---@param klua table
---@return table
local function allowed_part(klua)
  local is_submodule = {}
  for name in SUBMODULES:gmatch "%S+" do
    is_submodule[name] = true
  end
  local meta = {}
  function meta.__index(part, name)
    if is_submodule[name] then
      local module = klua[name]
      rawset(part, name, getmetatable(module) and module or values.shallow_copy(module))
    end
    return rawget(part, name)
  end
  function meta.__pairs(part)
    return next, environment.pick(part, SUBMODULES, part)
  end
  return setmetatable(environment.pick(klua, MEMBERS, {}), meta)
end

---Call it before any script runs.
---@param klua table The whole module.
---@return table globals For the scripts.
function host.confine(klua)
  local globals, modules = environment.new()
  disarm_system()
  bound_library(globals.string)
  globals.print = print
  globals.klua = allowed_part(klua)
  modules.klua = globals.klua
  return globals
end

return host
