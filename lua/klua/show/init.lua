-- klua.show, and how the REPL prints a value.
local columns = require "klua.show.columns"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local global_kube = require "klua.client.global"
local highlight = require "klua.show.highlight"
local inspect = require "klua.native.inspect"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local plain = require "klua.show.plain"
local sheets = require "klua.show.sheet"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"

local M = {}

local FORMATS = { "table", "wide", "yaml", "json", "jsonl", "name", "csv" }
local OPTIONS = { format = FORMATS, columns = "table", full = "boolean" }

---@class klua.RenderOpts: klua.ShowOpts
---@field most_rows? integer Of a table.
---@field client? klua.Client Is asked for the columns of a list that the script put together.
---@field as_list? boolean In YAML and JSON, an array of objects becomes a List, for kubectl.
---@field may_be_applied? boolean An object that lacks values gets a form that kubectl refuses.

---@param list any
---@param test fun(item: any): any
---@return boolean
local function all(list, test)
  return plain.is_array(list) and #list > 0 and #values.filter(list, test) == #list
end

---@param item any
---@return boolean
local function is_action(item)
  return plain.is_container(item)
    and type(rawget(item, "action")) == "string"
    and plain.is_object(item.object)
end

---@param row any
---@return boolean
local function is_flat(row)
  if not plain.is_container(row) then
    return native_resource.is(row)
  end
  for _, cell in pairs(row) do
    if plain.is_container(cell) then
      return false
    end
  end
  return next(row) ~= nil
end

---@param value any
---@return any[]
local function rows_of(value)
  local is_empty = plain.is_container(value)
    and next(value) == nil
    and not inspect.meta_field(value, "__pairs")
  return (is_empty or plain.is_array(value)) and value or { value }
end

---@param list any[]
---@param opts klua.RenderOpts
---@return klua.Sheet
local function sheet_of(list, opts)
  local rows = table.move(list, 1, math.min(#list, opts.most_rows or #list), 1, {})
  local function default_columns()
    local view = inspect.meta_field(list, "__view")
    if view then
      return require("klua.show.views")[view](rows, inspect.meta_field(list, "__query"))
    elseif
      all(rows, plain.is_object) or (#rows == 0 and inspect.meta_field(list, "__resource"))
    then
      return require("klua.show.objects").columns(list, rows, opts.client, opts.format == "wide")
    end
    return columns.of_rows(rows)
  end
  local chosen = opts.columns and columns.chosen(opts.columns, rows, default_columns)
  local sheet = columns.fill(chosen or default_columns(), rows)
  if chosen then
    local R = inspect.meta_field(list, "__resource")
    require("klua.show.blanks").warn(chosen, sheet, rows, R and R.client or opts.client)
  end
  return sheet
end

---The value with nothing but the chosen columns.
---@param value any
---@param opts klua.RenderOpts
---@return any
local function project(value, opts)
  local list = rows_of(value)
  local sheet, records = sheet_of(list, opts), setmetatable({}, json.array_shape)
  for i, cells in ipairs(sheet.rows) do
    records[i] = {}
    for j, heading in ipairs(sheet.headings) do
      records[i][heading] = cells[j] == nil and json.null or cells[j]
    end
  end
  return rawequal(list, value) and records or records[1]
end

---@param list any[]
---@param opts klua.RenderOpts
---@param screen klua.Screen
---@return string?
local function render_table(list, opts, screen)
  if #list == 0 then
    local R = inspect.meta_field(list, "__resource")
    core.notice(("no %s"):format(R and R.plural or "rows"))
    return nil
  end
  local sheet = sheet_of(list, opts)
  local shown = sheets.table(sheet, screen)
  if #sheet.rows < #list then
    local more = text.count(#list - #sheet.rows, "more row")
    local note = ("… %s; klua.show(_) prints all"):format(more)
    return shown .. "\n" .. text.paint(screen, "dim", note)
  end
  return shown
end

---@param value any
---@return boolean
local function is_list_of_objects(value)
  if plain.is_array(value) and #value == 0 then
    return inspect.meta_field(value, "__resource") ~= nil
      or inspect.meta_field(value, "__view") == "objects"
  end
  return all(value, plain.is_object)
end

---@param rows any[]
---@param line_of fun(row: any): string
---@return string?
local function render_lines(rows, line_of)
  local lines = {}
  for i, row in ipairs(rows) do
    lines[i] = line_of(row)
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param row any
---@return string
local function json_line(row)
  return json.encode(plain.copy(row))
end

---The text of a value, with no final newline; nil when there is nothing to print.
---@param value any
---@param opts klua.RenderOpts
---@param screen klua.Screen
---@return string?
function M.render(value, opts, screen)
  local format = opts.format or (opts.columns and "table")
  local may_be_table = not format or format == "table" or format == "wide"
  if not format and not plain.is_container(value) then
    return text.printable(tostring(value))
  elseif may_be_table and not opts.columns and inspect.meta_field(value, "__changes") then
    return require("klua.show.changes").grouped(value, screen, opts.full)
  elseif may_be_table and not opts.columns and all(value, is_action) then
    return require("klua.show.changes").each(value, screen)
  elseif not format then
    local is_empty_list = next(value) == nil and inspect.meta_field(value, "__resource")
    local is_table = is_empty_list
      or inspect.meta_field(value, "__view")
      or all(value, plain.is_object)
      or all(value, is_flat)
    format = is_table and "table" or "yaml"
  end

  if format == "table" then
    return render_table(rows_of(value), opts, screen)
  elseif format == "wide" then
    return render_table(rows_of(value), opts, { colour = screen.colour })
  elseif format == "name" and opts.columns then
    errors.invalid "the format 'name' has no columns"
  elseif format == "name" then
    return render_lines(rows_of(value), require "klua.show.name")
  elseif format == "csv" then
    local sheet = sheet_of(rows_of(value), opts)
    return #sheet.headings > 0 and sheets.csv(sheet) or nil
  end
  if opts.columns then
    value = project(value, opts)
  elseif opts.may_be_applied then
    value = require "klua.show.incomplete"(value)
  end
  if format == "jsonl" then
    return render_lines(rows_of(value), json_line)
  elseif opts.as_list and is_list_of_objects(value) then
    value = { apiVersion = "v1", kind = "List", items = value }
  end
  local copy = plain.copy(value)
  if format == "json" then
    return json.encode(copy, 2)
  end
  return highlight.yaml(require("klua.base.yaml").encode(copy):gsub("\n$", ""), screen)
end

---@param stream klua.Stream
---@return klua.Screen
function M.screen(stream)
  if not sys.isatty(stream) then
    return {}
  end
  local width, height = sys.terminal_size(stream)
  local colour = not sys.getenv "NO_COLOR" and sys.getenv "TERM" ~= "dumb"
  return { width = width, height = height ~= 0 and height or nil, colour = colour }
end

local has_noted_masks = false

---Whoever reads a pipe or a file later would take the masks for the values.
local function note_masks()
  if not (has_noted_masks or sys.isatty "stdout") then
    has_noted_masks = true
    core.notice(
      "the values of Secrets are masked in this output; "
        .. "klua.yaml.encode_all and klua.json.encode write them whole"
    )
  end
end

---Prints values to stdout: plain ones side by side, and others one below the other.
---@param opts klua.RenderOpts
---@param ... any
function M.print(opts, ...)
  local screen, masked_before = M.screen "stdout", plain.masked_count
  local given, parts, separator = table.pack(...), {}, "\t"
  for i = 1, given.n do
    parts[#parts + 1] = M.render(given[i], opts, screen)
    if opts.format or type(given[i]) == "table" then
      separator = opts.format == "yaml" and "\n---\n" or "\n"
    end
  end
  if parts[1] then
    local shown = table.concat(parts, separator)
    print(shown)
    if plain.masked_count > masked_before and shown:find(plain.MASK, 1, true) then
      note_masks()
    end
  end
end

---@param value any
---@param opts? klua.ShowOpts
function M.show(value, opts)
  local checked = options.check(opts, OPTIONS)
  checked.client = global_kube.in_use()
  M.print(checked, value)
end

return M
