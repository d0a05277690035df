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

---Hidden folders are left out, and so are linked ones, which could lead in a circle.
---@param folder string
---@param name string
---@return boolean
local function is_subfolder(folder, name)
  local info = not name:find "^%." and sys.stat(join(folder, name))
  return info and info.type == "folder" and not info.link or false
end

---@param folder string
---@param found string[]
local function add_folder(folder, found)
  for _, name in ipairs(names_in(folder)) do
    if is_subfolder(folder, name) then
      add_folder(join(folder, name), found)
    elseif EXTENSIONS[name:lower():match "^[^.].*%.(%l+)$"] then
      found[#found + 1] = join(folder, name)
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

---@param path string What the segments before `position` have matched.
---@param segments string[]
---@param position integer
---@param found string[]
local function add_matches(path, segments, position, found)
  local segment = segments[position]
  if not segment then
    local info = sys.stat(path == "" and "." or path)
    if info and info.type == "folder" then
      add_folder(path, found)
    elseif info then
      found[#found + 1] = path
    end
  elseif segment == "**" then
    add_matches(path, segments, position + 1, found)
    for _, name in ipairs(segments[position + 1] and names_in(path) or {}) do
      if is_subfolder(path, name) then
        add_matches(join(path, name), segments, position, found)
      end
    end
  elseif segment:find(WILDCARD) then
    local pattern = to_pattern(segment)
    for _, name in ipairs(names_in(path)) do
      if name:find(pattern) and (segment:find "^%." or not name:find "^%.") then
        add_matches(join(path, name), segments, position + 1, found)
      end
    end
  else
    add_matches(join(path, segment), segments, position + 1, found)
  end
end

---@param path string
---@return string[]
local function expand(path)
  local found = {}
  local info, cause = sys.stat(path)
  if path == "-" or (info and info.type ~= "folder") then
    return { path }
  elseif info then
    add_folder(path, found)
  elseif path:find(WILDCARD) then
    local segments = {}
    for segment in path:gmatch "[^/]+" do
      segments[#segments + 1] = segment
    end
    segments[#segments + 1] = path:find "/$" and "" or nil -- only a folder matches this step
    add_matches(path:match "^/?", segments, 1, found)
    table.sort(found)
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
---@return string[]
function paths.expand(given)
  given = type(given) == "string" and { given } or given
  if not values.is_sequence(given) then
    errors.invalid("expected a path or an array of paths, got %s", type(given))
  end
  local files, seen = {}, {}
  for _, path in
    ipairs(given --[[@as table]])
  do
    if type(path) ~= "string" or path == "" then
      errors.invalid("expected a path, got %s", path == "" and '""' or type(path))
    end
    for _, file in ipairs(expand(path)) do
      local info = file ~= "-" and sys.stat(file)
      local identity = info and info.type == "file" and sys.realpath(file) or file
      if not seen[identity] then
        seen[identity], files[#files + 1] = true, file
      end
    end
  end
  return files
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
