-- Runs one untrusted chunk, in any state.
local environment = require "klua.sandbox.environment"
local errors = require "klua.base.errors"
local native = require "klua.native.sandbox"

local sandbox = {}

local MAX_MEGABYTES = 64

local function ignore() end

---@param fields table
---@param into table
local function overlay(fields, into)
  for name, value in pairs(fields) do
    local library = into[name]
    if type(library) == "table" and type(value) == "table" then
      overlay(value, library)
    else
      into[name] = value
    end
  end
end

---Runs `source` in a new environment and returns its first result. It raises Timeout after
---`seconds`, and Failed for anything else. The result is the script's: read it with `rawget`, since
---its metamethods would run with no limit.
---@param source string
---@param chunk_name string As for `load`, such as "@health.lua".
---@param globals table Added to the environment. One named like a library adds to that library.
---@param seconds number
---@return any
function sandbox.run(source, chunk_name, globals, seconds)
  local env = environment.new()
  env.print = ignore
  overlay(globals, env)

  local function run()
    local chunk, problem = native.load(source, chunk_name, env)
    if not chunk then
      return problem
    end
    local ok, outcome = pcall(chunk)
    return ok and { outcome } or tostring(outcome)
  end

  -- Methods of strings must be the bounded ones too, and only while the script runs.
  local shared = debug.getmetatable ""
  local strings = {}
  overlay(shared, strings)
  strings.__index = env.string
  local ok, outcome, limit = native.call_limited(run, seconds, MAX_MEGABYTES << 20, strings)

  if limit then
    local where = outcome or chunk_name:gsub("^[@=]", "")
    if limit == "time" then
      errors.raise("Timeout", "%s: reached the time limit of %g s", where, seconds)
    end
    errors.raise("Failed", "%s: reached the memory limit of %d MiB", where, MAX_MEGABYTES)
  elseif not ok or type(outcome) == "string" then
    errors.raise("Failed", "%s", type(outcome) == "string" and outcome or "the script failed")
  end
  return outcome[1]
end

return sandbox
