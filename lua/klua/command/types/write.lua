-- LuaCATS files from schemas: one for each group and version, or several where that is large.
local Classes = require "klua.command.types.classes"
local folder = require "klua.command.types.folder"
local kind = require "klua.command.types.kind"

local types = {}

---Of two schemas for one kind, the later counts, as it would on a server.
---@param kinds klua.KindSchema[]
---@param path string The folder to write.
---@return integer count How many kinds it now describes.
function types.write(kinds, path)
  local by_name, names = {}, {}
  for _, described in ipairs(kinds) do
    local name = kind.prefix(described) .. " " .. described.kind
    names[#names + 1] = not by_name[name] and name or nil
    by_name[name] = described
  end
  table.sort(names)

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

return types
