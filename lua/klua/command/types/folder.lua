-- The folder that `klua types` writes. A file is klua's to replace only if it has klua's header.
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"
local text = require "klua.command.types.text"

local folder = {}

local HEADER = "---@meta _\n-- Written by `klua types`, whose next run replaces it.\n"
-- The language server skips a file of more than 500 kB.
local PART_SIZE = 400 * 1000
local LONGEST_STEM = 200

---Adds the files that hold these blocks.
---@param files table<string, string> Contents by name.
---@param name string
---@param blocks string[]
function folder.add(files, name, blocks)
  local stem = text.name(name):lower():sub(1, LONGEST_STEM)
  local first, number = 1, 1
  while blocks[first] do
    local last, size = first, #blocks[first]
    while blocks[last + 1] and size + #blocks[last + 1] <= PART_SIZE do
      last, size = last + 1, size + #blocks[last + 1]
    end
    local file = stem .. ".lua"
    while files[file] do
      number = number + 1
      file = ("%s.%d.lua"):format(stem, number)
    end
    files[file] = HEADER .. "\n" .. table.concat(blocks, "\n\n", first, last) .. "\n"
    first = last + 1
  end
end

---@param path string
---@return boolean
local function is_generated(path)
  local info = sys.stat(path)
  if not info or info.type ~= "file" then
    return false
  end
  -- A checkout may have changed the line ends.
  return sys.read(path):sub(1, 2 * #HEADER):gsub("\r", ""):sub(1, #HEADER) == HEADER
end

---Makes `files` the generated files of the folder. Nothing there changes until all are on disk.
---@param path string
---@param files table<string, string>
function folder.replace(path, files)
  sys.mkdir(path)
  local stale = {}
  for _, name in ipairs(sys.list(path)) do
    local generated = name:find "%.lua$" and is_generated(path .. "/" .. name)
    if files[name] and not generated then
      errors.raise("Failed", "%s/%s is in the way: klua types did not write it", path, name)
    elseif generated and not files[name] then
      stale[#stale + 1] = name
    end
  end

  local staging = sys.temp_dir(".klua-types", path)
  local _ <close> = errors.finally(function()
    sys.remove(staging)
  end)
  for name, content in pairs(files) do
    sys.write(staging .. "/" .. name, content)
  end
  for name in pairs(files) do
    sys.rename(staging .. "/" .. name, path .. "/" .. name)
  end
  for _, name in ipairs(stale) do
    sys.remove(path .. "/" .. name)
  end
end

return folder
