-- Writes a sheet as an aligned table or as CSV.
local columns = require "klua.show.columns"
local text = require "klua.base.text"

local M = {}

local GAP = "   "
local NARROWEST = 12

---@param widths integer[]
---@return integer
local function total(widths)
  local sum = -#GAP
  for _, width in ipairs(widths) do
    sum = sum + width + #GAP
  end
  return sum
end

---Leaves out the last columns that cannot fit, and narrows the widest of the others. A name is cut
---last, since it is what the reader types next.
---@param widths integer[]
---@param headings string[]
---@param room integer
local function fit(widths, headings, room)
  local least = {}
  for i, width in ipairs(widths) do
    widths[i] = math.min(width, room)
    least[i] = math.min(widths[i], headings[i] == "NAME" and room // 2 or NARROWEST)
  end
  while #least > 1 and total(least) > room do
    widths[#least], least[#least] = nil, nil
  end
  for _ = 1, total(widths) - room do
    local widest, most = 1, -1
    for i, width in ipairs(widths) do
      local claim = headings[i] == "NAME" and 0 or width
      if width > least[i] and claim >= most then
        widest, most = i, claim
      end
    end
    widths[widest] = widths[widest] - 1
  end
end

---@param cells string[]
---@param widths integer[]
---@return string
local function line_of(cells, widths)
  local parts, last = {}, #widths
  while last > 1 and cells[last] == "" do
    last = last - 1
  end
  for i = 1, last do
    local cell = text.cut(cells[i], widths[i])
    parts[i] = i < last and text.pad(cell, widths[i]) or cell
  end
  return table.concat(parts, GAP)
end

---@param sheet klua.Sheet
---@param screen klua.Screen
---@return string
function M.table(sheet, screen)
  local headings, widths, rows = {}, {}, {}
  for i, heading in ipairs(sheet.headings) do
    headings[i] = text.one_line((heading:gsub("[a-z]+", string.upper)))
    widths[i] = text.width(headings[i])
  end
  for i, cells in ipairs(sheet.rows) do
    rows[i] = {}
    for j = 1, #headings do
      rows[i][j] = text.one_line(columns.cell_text(cells[j]))
      widths[j] = math.max(widths[j], text.width(rows[i][j]))
    end
  end
  if screen.width then
    fit(widths, headings, screen.width)
  end
  local lines = { text.paint(screen, "bold", line_of(headings, widths)) }
  for i, cells in ipairs(rows) do
    lines[i + 1] = line_of(cells, widths)
  end
  if #widths < #headings then
    local note = "… no room for " .. table.concat(headings, ", ", #widths + 1)
    lines[#lines + 1] = text.paint(screen, "dim", text.cut(note, screen.width))
  end
  return table.concat(lines, "\n")
end

---@param cell any
---@return string
local function csv_field(cell)
  local field = columns.cell_text(cell)
  -- A spreadsheet takes a leading apostrophe to mean text.
  if type(cell) ~= "number" and (field:find "^%s*[=+@-]" or field:find "^[\t\r]") then
    field = "'" .. field
  end
  field = text.printable(field)
  -- Some spreadsheets split at semicolons or tabs, which would start a cell in mid-text.
  return field:find '[",;\t\n]' and '"' .. field:gsub('"', '""') .. '"' or field
end

---@param sheet klua.Sheet
---@return string
function M.csv(sheet)
  local lines = {}
  for i = 0, #sheet.rows do
    local cells, fields = sheet.rows[i] or sheet.headings, {}
    for j = 1, #sheet.headings do
      fields[j] = csv_field(cells[j])
    end
    local line = table.concat(fields, ",")
    lines[i + 1] = line == "" and '""' or line
  end
  return table.concat(lines, "\n")
end

return M
