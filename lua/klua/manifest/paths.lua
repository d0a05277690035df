-- Expands files, folders and globs into the manifest files that they name.
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local paths = {}

local EXTENSIONS = { yaml = true, yml = true, json = true }
local WILDCARD = "[*?[]"

---@param folder string Empty for the working folder.
---@param name string
---@return string
local function join(folder, name)
  return (folder == "" or folder:find "/$") and folder .. name or folder .. "/" .. name
end

---@param folder string
---@return string[]
local function names_in(folder)
  local path = folder == "" and "." or folder
  local info = sys.stat(path)
  return info and info.type == "folder" and sys.list(path) or {}
end

---What one path has given so far.
---@class klua.PathWalk
---@field files string[]
---@field broken_links string[]
---@field visited table<string, true> Links may lead to a folder twice, or in a circle.
---@field takes_folders? boolean A folder that matches is a result, and is not searched.

---@param walk klua.PathWalk
---@param folder string
---@param purpose string|integer
---@return boolean
local function is_first_visit(walk, folder, purpose)
  local key = ("%s:%s"):format(purpose, sys.realpath(folder == "" and "." or folder))
  local is_first = not walk.visited[key]
  walk.visited[key] = true
  return is_first
end

---Hidden folders are left out, and so is a link to a folder that holds the link.
---@param walk klua.PathWalk
---@param folder string
---@param name string One that the folder lists.
---@return boolean
local function is_subfolder(walk, folder, name)
  if name:find "^%." then
    return false
  end
  local path = join(folder, name)
  local info = sys.stat(path)
  if not info then
    table.insert(walk.broken_links, path)
    return false
  elseif info.type == "folder" and info.link then
    local here, there = sys.realpath(join(folder, ".")), sys.realpath(path)
    return join(here, ""):find(join(there, ""), 1, true) ~= 1
  end
  return info.type == "folder"
end

---@param walk klua.PathWalk
---@param folder string
local function add_folder(walk, folder)
  for _, name in ipairs(is_first_visit(walk, folder, "all") and names_in(folder) or {}) do
    if is_subfolder(walk, folder, name) then
      add_folder(walk, join(folder, name))
    elseif EXTENSIONS[name:lower():match "^[^.].*%.(%l+)$"] then
      table.insert(walk.files, join(folder, name))
    end
  end
end

---@param segment string One step of a glob.
---@return string
local function to_pattern(segment)
  local parts, at = { "^" }, 1
  while at <= #segment do
    local negated, class, after = segment:match("^%[([!^]?)([^%]]+)%]()", at)
    local c = segment:sub(at, at)
    if class then
      parts[#parts + 1] = (negated ~= "" and "[^" or "[") .. class:gsub("[%%^]", "%%%0") .. "]"
    else
      parts[#parts + 1] = c == "*" and ".*" or c == "?" and utf8.charpattern or c:gsub("%p", "%%%0")
    end
    at = after or segment:match("^%*+()", at) or at + 1
  end
  return table.concat(parts) .. "$"
end

---@param walk klua.PathWalk
---@param path string What the segments before `position` have matched.
---@param segments string[]
---@param position integer
local function add_matches(walk, path, segments, position)
  local segment, info = segments[position], sys.stat(path == "" and "." or path)
  if not info then
    -- A folder that may be entered but not listed just has no match.
    local names = errors.catch("Failed", names_in, path:match "^(.-)[^/]*$")
    if values.position(names or {}, path:match "[^/]*$") then
      table.insert(walk.broken_links, path)
    end
  elseif not segment and info.type == "folder" and not walk.takes_folders then
    add_folder(walk, path)
  elseif not segment then
    table.insert(walk.files, path)
  elseif segment == "**" then
    add_matches(walk, path, segments, position + 1)
    local goes_deeper = segments[position + 1] and is_first_visit(walk, path, position)
    for _, name in ipairs(goes_deeper and names_in(path) or {}) do
      if is_subfolder(walk, path, name) then
        add_matches(walk, join(path, name), segments, position)
      end
    end
  elseif segment:find(WILDCARD) then
    local pattern = to_pattern(segment)
    for _, name in ipairs(names_in(path)) do
      if name:find(pattern) and (segment:find "^%." or not name:find "^%.") then
        add_matches(walk, join(path, name), segments, position + 1)
      end
    end
  else
    add_matches(walk, join(path, segment), segments, position + 1)
  end
end

---@param walk klua.PathWalk
---@param glob string
local function add_glob(walk, glob)
  local segments = values.matches(glob, "[^/]+")
  if glob:find "/$" then
    table.insert(segments, "") -- only a folder matches this step
  end
  add_matches(walk, glob:match "^/?", segments, 1)
  table.sort(walk.files)
end

---The files and folders of any kind that a glob matches, sorted.
---@param glob string
---@return string[]
function paths.glob(glob)
  local walk = { files = {}, broken_links = {}, visited = {}, takes_folders = true }
  add_glob(walk, ("/" .. glob):find "/%*%*$" and glob .. "/*" or glob)
  return values.filter(values.sorted_keys(values.set(walk.files)), function(path)
    return path ~= ""
  end)
end

---@param path string
---@param broken_links string[] Is added to.
---@return string[]
local function expand(path, broken_links)
  local found = {}
  local walk = { files = found, broken_links = broken_links, visited = {} }
  local info, cause = sys.stat(path)
  if path == "-" or (info and info.type ~= "folder") then
    return { path }
  elseif info then
    add_folder(walk, path)
  elseif path:find(WILDCARD) then
    add_glob(walk, path)
  else
    errors.invalid("cannot read %s: %s", path, cause)
  end
  if #found == 0 then
    errors.invalid(info and "%s holds no .yaml, .yml or .json file" or "%s matches no file", path)
  end
  return found
end

---Each file once, in the order given. Raises Invalid for a path that gives none. A folder gives the
---YAML and JSON files at any depth; `**` in a glob is any run of folders; `-` stays as it is.
---@param given string|string[]
---@return string[] files
---@return string[] broken_links Those on the way that lead nowhere.
function paths.expand(given)
  given = type(given) == "string" and { given } or given
  if not values.is_sequence(given) then
    errors.invalid("expected a path or an array of paths, got %s", type(given))
  end
  local files, seen, broken_links = {}, {}, {}
  for _, path in
    ipairs(given --[[@as table]])
  do
    if type(path) ~= "string" or path == "" then
      errors.invalid("expected a path, got %s", path == "" and '""' or type(path))
    end
    for _, file in ipairs(expand(path, broken_links)) do
      local info = file ~= "-" and sys.stat(file)
      local identity = info and info.type == "file" and sys.realpath(file) or file
      if not seen[identity] then
        seen[identity], files[#files + 1] = true, file
      end
    end
  end
  return files, broken_links
end

---@param file string One that `expand` gave.
---@return string text
---@return string name For messages.
function paths.read(file)
  if file == "-" then
    return io.stdin:read "a" or "", "stdin"
  end
  return sys.read(file), file
end

return paths
