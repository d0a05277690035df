-- klua.fs
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local fs = {}

local MODE = { mode = "string|number" }
local PERMISSIONS = tonumber("777", 8)

-- Folders to remove when the state closes.
---@type string[]
local temporary = setmetatable({}, {
  __gc = function(folders)
    for _, folder in ipairs(folders) do
      errors.catch("Failed", sys.remove, folder)
    end
  end,
})

---@param path any
local function check_path(path)
  if type(path) ~= "string" or path == "" then
    errors.invalid("expected a path, got %s", path == "" and '""' or type(path))
  end
end

---Lua has no octal numbers: 0400 is four hundred. One that looks meant as octal is refused.
---@param opts? table
---@return integer?
local function mode_of(opts)
  local mode = options.check(opts, MODE).mode
  if mode == nil then
    return nil
  elseif type(mode) == "string" and mode:find "^0?[0-7][0-7][0-7]$" then
    return tonumber(mode, 8)
  end
  local bits = type(mode) == "number" and math.tointeger(mode)
  if not bits or bits < 0 or bits > PERMISSIONS or tostring(bits):find "^[45][045][045]$" then
    errors.invalid("option 'mode' must be a string of octal digits, such as \"600\"; got %s", mode)
  end
  return bits --[[@as integer]]
end

---@param path string
---@param opts? klua.ReadFileOpts
---@return string
function fs.read(path, opts)
  check_path(path)
  return sys.read(path, options.check(opts, { max_size = "count" }).max_size)
end

---@param path string
---@param content string
---@param opts? klua.ModeOpts
function fs.write(path, content, opts)
  check_path(path)
  if type(content) ~= "string" then
    errors.invalid("the content of %s must be a string, got %s", path, type(content))
  end
  local mode, present = mode_of(opts), sys.stat(path)
  -- Such a link may lead to a file that the shell has opened, to append to it.
  local is_stream = path:find "^/dev/std%l+$" or path:find "^/dev/fd/"
  if is_stream or (present and present.type ~= "file") then
    errors.raise("Failed", "cannot write %s: it is not a regular file", path)
  elseif present then
    path, mode = sys.realpath(path), mode or present.mode & PERMISSIONS
  end
  sys.write(path, content, mode, mode ~= nil)
end

---@param pattern string
---@return string[]
function fs.glob(pattern)
  check_path(pattern)
  return values.array(require("klua.manifest.paths").glob(pattern))
end

---@param path string
---@param opts? klua.ModeOpts
function fs.mkdir(path, opts)
  check_path(path)
  local mode, parent = mode_of(opts), path:match "^(.*/)[^/]+/*$"
  if mode and parent then
    sys.mkdir(parent)
  end
  sys.mkdir(path, mode)
end

---@param path string
---@return boolean
function fs.exists(path)
  check_path(path)
  return sys.stat(path) ~= nil
end

---@param path string
function fs.remove(path)
  check_path(path)
  -- Such a path is what `folder .. "/" .. name` gives for a name that is empty.
  if path:find "/$" or ("/" .. path):find "/%.%.?$" then
    errors.invalid("will not remove %s: the path must end in a name", path)
  end
  sys.remove(path)
end

---@param opts? klua.TempDirOpts
---@return string
function fs.temp_dir(opts)
  local is_kept = options.check(opts, { keep = "boolean" }).keep
  local folder = sys.temp_dir "klua-"
  if not is_kept then
    table.insert(temporary, folder)
  end
  return folder
end

return fs
