-- Lists: telling one from an object, and visiting its items.
local values = require "klua.base.values"

local lists = {}

local DEEPEST = 100

---How to look into an object: a table, or a document that knows its lines.
---@class klua.ListReader
---@field text fun(node: any, ...: string): string? Nil unless it is a string that is not empty.
---@field items fun(node: any): any[]? Nil unless `items` is an array or null.

---@class klua.ListItem
---@field node any
---@field api_version? string Its own, or that of the typed List that holds it.
---@field kind? string
---@field list? klua.ListItem The List that holds it.
---@field position? integer In that List.
---@field depth integer How many Lists hold it.
---@field problem? string Why it is no List, although its kind says so.

---@type klua.ListReader
lists.TABLES = {
  text = function(obj, ...)
    local text = values.dig(obj, ...)
    return type(text) == "string" and text ~= "" and text or nil
  end,
  items = function(obj)
    if values.is_null(obj, "items") then
      return {}
    end
    local items = type(obj.items) == "table" and values.shallow_copy(obj.items)
    if items then
      items.n = nil -- as table.pack leaves it
    end
    return values.is_sequence(items) and items or nil
  end,
}

---@param reader klua.ListReader
---@param node any
---@return string?
function lists.name_of(reader, node)
  return reader.text(node, "metadata", "name") or reader.text(node, "metadata", "generateName")
end

---A real Kind may end in "List" too, as AccessList does, but then the object has a name.
---@param reader klua.ListReader
---@param node any
---@param kind? string
---@return boolean
function lists.is_list(reader, node, kind)
  return kind == "List" or (kind or ""):find "List$" ~= nil and not lists.name_of(reader, node)
end

---@param reader klua.ListReader
---@param item klua.ListItem
---@param visit fun(item: klua.ListItem)
local function walk(reader, item, visit)
  item.api_version = reader.text(item.node, "apiVersion") or item.api_version
  item.kind = reader.text(item.node, "kind") or item.kind
  if not lists.is_list(reader, item.node, item.kind) then
    return visit(item)
  end
  local nodes = item.depth < DEEPEST and reader.items(item.node)
  if not nodes then
    item.problem = ("the %s needs the field 'items', an array of objects"):format(item.kind)
    return visit(item)
  end
  for position, node in ipairs(nodes) do
    local inner = { node = node, list = item, position = position, depth = item.depth + 1 }
    if item.kind ~= "List" then
      inner.api_version, inner.kind = item.api_version, item.kind:sub(1, -#"List" - 1)
    end
    walk(reader, inner, visit)
  end
end

---Visits `node` or, if it is a List, what it holds at any depth.
---@param reader klua.ListReader
---@param node any
---@param visit fun(item: klua.ListItem)
function lists.each(reader, node, visit)
  walk(reader, { node = node, depth = 0 }, visit)
end

---The item's table; a copy, if it has to be given the type of its List.
---@param item klua.ListItem
---@return any
function lists.object_of(item)
  local obj = item.node
  if type(obj) == "table" and item.list and item.list.kind ~= "List" then
    obj = values.copy(obj)
    obj.apiVersion, obj.kind = obj.apiVersion or item.api_version, obj.kind or item.kind
  end
  return obj
end

return lists
