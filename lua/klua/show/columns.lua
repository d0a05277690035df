-- Turns a value into headings and rows of cells.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local paths = require "klua.base.path"
local plain = require "klua.show.plain"

local columns = {}

---@class klua.ShownColumn
---@field heading string
---@field cell fun(row: any, masked: any): any Gets the row, and its plain copy.
---@field path? klua.Path If that is all that the cell is.
---@field wide? boolean Shown only when it is asked for.

local LEADING = { namespace = 1, kind = 2, name = 3 }

---@param heading string
---@param path string
---@param position? integer Stands for the path in a row that is an array.
---@return klua.ShownColumn
function columns.at(heading, path, position)
  local parsed = paths.parse(path)
  local takes_position = position and not (parsed.steps or path:find "^%[")
  return {
    heading = heading,
    path = parsed,
    cell = function(_, masked)
      if takes_position and plain.is_array(masked) then
        return masked[position]
      end
      return parsed:value(masked)
    end,
  }
end

---@param known klua.ShownColumn[]
---@param name string
---@return function?
local function cell_named(known, name)
  for _, column in ipairs(known) do
    if column.heading:lower() == name:lower() then
      return column.cell
    end
  end
end

---The columns that the option `columns` asks for.
---@param wanted any[]
---@param rows any[]
---@param named fun(): klua.ShownColumn[] Those that a plain name may stand for.
---@return klua.ShownColumn[]
function columns.chosen(wanted, rows, named)
  if not plain.is_array(wanted) or #wanted == 0 then
    errors.invalid "option 'columns' must be an array of at least one column"
  end
  local chosen, known = {}, nil
  for i, column in ipairs(wanted) do
    local heading, source = column, column
    if type(column) == "table" then
      heading, source = column[1], column[2]
    end
    if type(heading) ~= "string" or type(source) ~= "string" and type(source) ~= "function" then
      errors.invalid("column %d must be a path, or { heading, path or function }", i)
    elseif type(source) == "function" then
      chosen[i] = {
        heading = heading,
        cell = function(row)
          return plain.copy((source(row)))
        end,
      }
    else
      chosen[i] = columns.at(heading, source, i)
      if plain.is_object(rows[1]) and not source:find "[.[]" then
        -- "status" is a field and, for a pod, a column too; the column is the one that fits a cell.
        local field = rows[1][source]
        if not known and (field == nil or type(field) == "table") then
          known = named()
        end
        local cell = cell_named(known or {}, source)
        if cell then
          chosen[i] = { heading = heading, cell = cell }
        end
      end
    end
  end
  return chosen
end

---@return klua.ShownColumn[]
local function of_resources()
  local list = {}
  for i, field in ipairs { "plural", "short_names", "api_version", "namespaced", "kind" } do
    list[i] = {
      heading = field,
      cell = function(R)
        return native_resource.is(R) and R[field] or false
      end,
    }
  end
  return list
end

---A column for each key of any row.
---@param rows any[]
---@return klua.ShownColumn[]
function columns.of_rows(rows)
  if native_resource.is(rows[1]) then
    return of_resources()
  end
  local keys, seen, has_scalars = {}, {}, false
  for _, row in ipairs(rows) do
    local is_container, is_array = plain.is_container(row), plain.is_array(row)
    has_scalars = has_scalars or not is_container
    for key in pairs(is_container and row or {}) do
      key = is_array and key or plain.key(key)
      if not seen[key] then
        keys[#keys + 1], seen[key] = key, true
      end
    end
  end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then
      return type(a) == "number"
    end
    local rank_a, rank_b = LEADING[a] or math.huge, LEADING[b] or math.huge
    return rank_a < rank_b or rank_a == rank_b and a < b
  end)
  local list = {}
  for i, key in ipairs(keys) do
    list[i] = {
      heading = tostring(key),
      cell = function(_, masked)
        if type(masked) == "table" then
          return masked[key]
        end
      end,
    }
  end
  if has_scalars then
    list[#list + 1] = {
      heading = "value",
      cell = function(_, masked)
        if type(masked) ~= "table" then
          return masked
        end
      end,
    }
  end
  return list
end

---A cell as text: a path's matches and an array of words are joined by commas, and any other table
---is JSON.
---@param cell any
---@return string
function columns.cell_text(cell)
  if cell == nil or cell == json.null then
    return ""
  elseif type(cell) == "string" then
    return cell
  elseif math.type(cell) == "integer" then
    return tostring(cell)
  elseif getmetatable(cell) == paths.SEVERAL then
    local texts = {}
    for i, match in ipairs(cell) do
      texts[i] = columns.cell_text(match)
    end
    return table.concat(texts, ",")
  elseif plain.is_array(cell) then
    for _, item in ipairs(cell) do
      if type(item) ~= "string" or item:find(",", 1, true) then
        return json.encode(cell)
      end
    end
    return table.concat(cell, ",")
  end
  return json.encode(cell)
end

---Headings, and a row of cells under them for each item.
---@class klua.Sheet
---@field headings string[]
---@field rows any[][]

---@param list klua.ShownColumn[]
---@param rows any[]
---@return klua.Sheet
function columns.fill(list, rows)
  local sheet, shown = { headings = {}, rows = {} }, {}
  for _, column in ipairs(list) do
    if not column.wide then
      shown[#shown + 1] = column
      sheet.headings[#shown] = column.heading
    end
  end
  for i, row in ipairs(rows) do
    local cells, masked = {}, plain.copy(row)
    for j, column in ipairs(shown) do
      cells[j] = column.cell(row, masked)
    end
    sheet.rows[i] = cells
  end
  return sheet
end

return columns
