-- The columns of the results that name a view in their metatable.
local columns = require "klua.show.columns"
local health = require "klua.object.health"
local identity = require "klua.object.identity"
local objects = require "klua.show.objects"
local plain = require "klua.show.plain"
local values = require "klua.base.values"

---@type table<string, fun(rows: any[], query?: table): klua.ShownColumn[]>
local views = {}

---@param list klua.ShownColumn[]
---@param rows any[]
---@param path string To a row's namespace, which is shown if the rows have several.
---@return klua.ShownColumn[]
local function with_namespace(list, rows, path)
  local column = columns.at("Namespace", path)
  column.wide = #values.groups(rows, function(row)
    return column.cell(row, row) or false
  end) < 2
  return values.append({ column }, list)
end

---@param result 1|2 Which of those of `health.of`.
---@return fun(obj: any): string?
local function health_cell(result)
  return function(obj)
    if plain.is_object(obj) and not identity.is_partial(obj) then
      return (select(result, health.of(obj)))
    end
  end
end

function views.objects(rows, query)
  local list = with_namespace({
    columns.at("Kind", "kind"),
    columns.at("Name", "metadata.name"),
    { heading = "Health", cell = health_cell(1) },
    { heading = "Age", cell = objects.age_of },
    { heading = "Message", cell = health_cell(2) },
  }, rows, "metadata.namespace")
  list[1].wide = list[1].wide and not values.dig(query, "all_namespaces")
  return list
end

---The lines that lead to each row from its owner.
---@param rows klua.TreeRow[]
---@return table<klua.TreeRow, string>
local function branches(rows)
  local drawn, goes_on = {}, {}
  for position = #rows, 1, -1 do
    local depth, parts = rows[position].depth, {}
    for level = 1, depth - 1 do
      parts[level] = goes_on[level] and "│ " or "  "
    end
    if depth > 0 then
      parts[depth] = goes_on[depth] and "├─" or "└─"
    end
    drawn[rows[position]] = table.concat(parts)
    goes_on[depth], goes_on[depth + 1] = true, nil
  end
  return drawn
end

function views.tree(rows)
  local drawn = branches(rows)
  local function name_of(row)
    return ("%s%s/%s"):format(drawn[row], row.object.kind, row.object.metadata.name)
  end
  local function age_of(row)
    return objects.age_of(row.object)
  end
  return with_namespace({
    { heading = "Name", cell = name_of },
    columns.at("Health", "health"),
    { heading = "Age", cell = age_of },
    columns.at("Message", "message"),
  }, rows, "object.metadata.namespace")
end

function views.drain()
  return {
    columns.at("Namespace", "namespace"),
    columns.at("Name", "name"),
    columns.at("Action", "action"),
    columns.at("Why", "why"),
  }
end

function views.blame(rows)
  local subresource = columns.at("Subresource", "subresource")
  subresource.wide = not values.filter(rows, function(row)
    return row.subresource
  end)[1]
  return {
    columns.at("Field", "field"),
    columns.at("Manager", "manager"),
    columns.at("Operation", "operation"),
    subresource,
    columns.at("Time", "time"),
  }
end

return views
