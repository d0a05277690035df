-- Runs Argo CD's health scripts, which were written for Lua 5.1.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local sandbox = require "klua.sandbox"
local sys = require "klua.native.sys"

local argo = {}

local TIME_LIMIT = 1
local SCRIPT_MAX_SIZE = 1 << 20

-- What Lua 5.1 had and 5.4 lacks; and clocks in UTC, as where the scripts usually run. It goes on
-- the script's first line, so that it runs under the sandbox's limits and line numbers stay true.
local PRELUDE = string.gsub(
  [[
unpack, string.gfind, math.mod = table.unpack, string.gmatch, math.fmod
function table.getn(t) return #t end
function math.pow(x, y) return x ^ y end
do
  local time, date = os.time, os.date
  function os.date(format, at) return date((format or "%c"):gsub("^!?", "!", 1), at) end
  function os.time(t)
    if not t then return time() end
    local guess = time { year = t.year, month = t.month, day = t.day, hour = t.hour, min = t.min,
      sec = t.sec, isdst = false }
    return 2 * guess - time(date("!*t", guess))
  end
end;]],
  "\n",
  " "
)

---The object as a script expects it: no nulls, no metatables, and whole numbers as integers.
---@param value any
---@return any
local function plain(value)
  if type(value) ~= "table" then
    return math.type(value) == "float" and math.tointeger(value) or value
  end
  local copy = {}
  for _, item in ipairs(value) do
    if item ~= json.null then
      copy[#copy + 1] = plain(item)
    end
  end
  for key, member in pairs(value) do
    if type(key) == "string" and member ~= json.null then
      copy[key] = plain(member)
    end
  end
  return copy
end

---Like Argo CD, it takes a script that fails for one that does not know.
---@param path string
---@return klua.HealthCheck
local function check_from(path)
  local text = sys.read(path, SCRIPT_MAX_SIZE):gsub("^\xEF\xBB\xBF", "")
  local source = PRELUDE .. text
  return function(obj)
    local ok, result =
      errors.pcall(sandbox.run, source, "@" .. path, { obj = plain(obj) }, TIME_LIMIT)
    if not ok then
      return "Unknown", "its health script failed: " .. tostring(result.message or result)
    end
    result = type(result) == "table" and result or {}
    return rawget(result, "status"), rawget(result, "message")
  end
end

---Adds "group/Kind" for each script in the folder, and "Kind" for one of the core group.
---@param folder string
---@param prefix string
---@param found string[]
local function find_scripts(folder, prefix, found)
  for _, name in ipairs(sys.list(folder)) do
    local path = folder .. "/" .. name
    if sys.stat(path .. "/health.lua") then
      found[#found + 1] = prefix .. name
    end
    if prefix == "" and (sys.stat(path) or {}).type == "folder" then
      find_scripts(path, name .. "/", found)
    end
  end
end

---@param folder any
---@return table<string, klua.HealthCheck> exact
---@return fun(group_kind: string): klua.HealthCheck? find_wildcard
---@return integer count
function argo.load(folder)
  if type(folder) ~= "string" then
    errors.invalid("klua.health.load needs the path of a folder, got %s", type(folder))
  end
  local names, exact, wildcards = {}, {}, {}
  find_scripts(folder, "", names)
  if #names == 0 then
    errors.invalid("%s holds no GROUP/Kind/health.lua", folder)
  end
  for _, name in ipairs(names) do
    local check = check_from(("%s/%s/health.lua"):format(folder, name))
    if name:find "_" then
      local pattern = "^" .. name:gsub("[^%w_]", "%%%0"):gsub("_", "[^/]*") .. "$"
      wildcards[#wildcards + 1] = { pattern = pattern, check = check }
    else
      exact[name] = check
    end
  end
  local function find_wildcard(group_kind)
    for _, wildcard in ipairs(wildcards) do
      if group_kind:find(wildcard.pattern) then
        return wildcard.check
      end
    end
  end
  return exact, find_wildcard, #names
end

return argo
