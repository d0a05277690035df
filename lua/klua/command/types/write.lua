-- LuaCATS files from schemas: one for each group and version, or several where that is large.
local Classes = require "klua.command.types.classes"
local folder = require "klua.command.types.folder"
local kind = require "klua.command.types.kind"
local values = require "klua.base.values"

---Of two schemas for one kind, the later counts, as it would on a server.
---@param kinds klua.KindSchema[]
---@param path string The folder to write.
---@return integer count How many kinds it now describes.
return function(kinds, path)
  local by_name = {}
  for _, described in ipairs(kinds) do
    by_name[kind.prefix(described) .. " " .. described.kind] = described
  end
  local names = values.sorted_keys(by_name)

  local classes, files = Classes.new(), {}
  for i, name in ipairs(names) do
    local prefix, following = kind.prefix(by_name[name]), by_name[names[i + 1]]
    kind.write(classes, by_name[name])
    if not following or kind.prefix(following) ~= prefix then
      folder.add(files, prefix, classes.blocks)
      classes.blocks = {}
    end
  end
  folder.replace(path, files)
  return #names
end
