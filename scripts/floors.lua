-- Checks that imports point down and form no circle, in the C and Lua files on the command line.
-- Their paths are relative to the top of the tree, and all the sources must be among them.

-- From the ground up. A file belongs to the longest prefix that it has, and may import from that
-- prefix and from earlier lines. Prefixes on one line may not import each other.
local FLOORS = {
  "runtime/data/",
  "runtime/data/json/",
  "runtime/data/cel/",
  "runtime/data/yaml/ runtime/data/schema/",
  "runtime/net/",
  "runtime/kube/options.h",
  "runtime/kube/config/",
  "runtime/kube/request/",
  "runtime/kube/discovery/",
  "runtime/kube/watch/",
  "runtime/task/",
  "runtime/include/",
  "bindings/ runtime/host/ runtime/cli/ runtime/static/",

  "lua/meta/",
  "lua/klua/base/",
  "lua/klua/sandbox/",
  "lua/klua/object/",
  "lua/klua/schema/",
  "lua/klua/manifest/",
  "lua/klua/system/",
  "lua/klua/resource/",
  "lua/klua/client/",
  "lua/klua/crd/",
  "lua/klua/change/",
  "lua/klua/bundle/",
  "lua/klua/workload/",
  "lua/klua/webhook/",
  "lua/klua/controller/",
  "lua/klua/show/",
  "lua/klua/local/",
  "lua/klua/command/",
}

-- The headers that a folder may not include, as patterns.
local LUA_HEADERS = { "lua%.h$", "lauxlib%.h$", "lualib%.h$", "luaconf%.h$" }
local BARRED_HEADERS = {
  ["runtime/data/"] = LUA_HEADERS,
  ["runtime/net/"] = LUA_HEADERS,
  ["runtime/kube/"] = LUA_HEADERS,
  ["bindings/"] = { "^curl/", "^openssl/" },
}

-- Keys of the Lua registry, which only look like the names of modules.
local REGISTRY_KEYS =
  { ["klua.require"] = true, ["klua.arguments"] = true, ["klua.script_flags"] = true }

local is_source, imports, problems = {}, {}, {}

local function report(where, format, ...)
  table.insert(problems, where .. ": " .. format:format(...))
end

local function starts_with(text, prefix)
  return text:sub(1, #prefix) == prefix
end

---@return integer? level
---@return string prefix
local function floor_of(path)
  local found, longest = nil, ""
  for level, line in ipairs(FLOORS) do
    for prefix in line:gmatch "%S+" do
      if starts_with(path, prefix) and #prefix > #longest then
        found, longest = level, prefix
      end
    end
  end
  return found, longest
end

local function first_source(candidates)
  for _, path in ipairs(candidates) do
    if is_source[path] then
      return path
    end
  end
end

local function find_module(name)
  local path = name:gsub("^klua%.native%.", "meta.native."):gsub("%.", "/")
  return first_source { "lua/" .. path .. ".lua", "lua/" .. path .. "/init.lua" }
end

local function find_header(name)
  return first_source { "runtime/" .. name, "runtime/include/" .. name, "bindings/" .. name }
end

---x.c and x.h are one unit.
local function unit_of(path)
  return (path:gsub("%.[ch]$", ""))
end

local function add_import(where, path, name, target)
  if not target then
    return report(where, "%s does not exist", name)
  end
  local level, prefix = floor_of(path)
  local target_level, target_prefix = floor_of(target)
  if level and target_level and prefix ~= target_prefix and target_level >= level then
    report(where, "%s may not import %s", prefix, name)
  elseif unit_of(path) ~= unit_of(target) then
    table.insert(imports[unit_of(path)], { unit = unit_of(target), where = where })
  end
end

local function check_lua_line(where, path, line)
  if line:find "^%s*%-%-" then
    return
  end
  for name in line:gmatch "%f[%w_]require[%s(,]*[\"']([%w_.]+)" do
    add_import(where, path, name, find_module(name))
  end
end

local function check_c_line(where, path, line)
  local opener, header = line:match '^%s*#%s*include%s*([<"])([^>"]+)'
  if not header then
    for name in line:gmatch '"(klua%.%l[%l%d_.]*)"' do
      if not REGISTRY_KEYS[name] and not find_module(name) then
        report(where, "%s does not exist", name)
      end
    end
    return
  end
  if opener == '"' or find_header(header) then
    add_import(where, path, header, find_header(header))
  end
  for folder, patterns in pairs(BARRED_HEADERS) do
    for _, pattern in ipairs(patterns) do
      if starts_with(path, folder) and header:find(pattern) then
        report(where, "%s may not include %s", folder, header)
      end
    end
  end
end

local function check_file(path)
  if not floor_of(path) then
    report(path, "its folder has no floor in scripts/floors.lua")
  end
  local check_line = path:find "%.lua$" and check_lua_line or check_c_line
  local number = 0
  for line in io.lines(path) do
    number = number + 1
    check_line(path .. ":" .. number, path, line)
  end
end

local trail, place_in_trail, is_explored = {}, {}, {}

local function find_circles(unit)
  if is_explored[unit] then
    return
  end
  is_explored[unit] = true
  table.insert(trail, unit)
  place_in_trail[unit] = #trail
  for _, import in ipairs(imports[unit]) do
    local start = place_in_trail[import.unit]
    if start then
      report(import.where, "a circle: %s -> %s", table.concat(trail, " -> ", start), import.unit)
    end
    find_circles(import.unit)
  end
  place_in_trail[table.remove(trail)] = nil
end

table.sort(arg)
for _, path in ipairs(arg) do
  is_source[path], imports[unit_of(path)] = true, {}
end
for _, path in ipairs(arg) do
  check_file(path)
end
for _, path in ipairs(arg) do
  find_circles(unit_of(path))
end
for _, problem in ipairs(problems) do
  io.stderr:write(problem, "\n")
end
os.exit(#problems == 0)
