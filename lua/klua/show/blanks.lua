-- Warns of a chosen column that is empty in every row because its path has a mistake.
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local plain = require "klua.show.plain"
local values = require "klua.base.values"

local blanks = {}

local SCHEMA_TIMEOUT_S = 5

---Why no row's type has the path. Nil if one has it, or if that cannot be known.
---@param path klua.Path
---@param rows klua.Object[]
---@param client klua.Client
---@return string?
local function not_in_schemas(path, rows, client)
  local deadline, problem = core.now() + SCHEMA_TIMEOUT_S, nil
  local function type_of(obj)
    return ("%s/%s"):format(obj.apiVersion, obj.kind)
  end
  for _, same in ipairs(values.groups(rows, type_of)) do
    local R = errors.catch(errors.any, discovery.resolve, client, same[1], deadline)
    if not R then
      return nil
    end
    local timeout = options.time_left(deadline)
    local _, err = errors.catch(errors.any, R.explain, R, path:fields(), { timeout = timeout })
    if not (err and err.reason == "Invalid") then
      return nil
    end
    problem = problem or err.message
  end
  return problem
end

---@param path klua.Path
---@param rows any[]
---@param client? klua.Client
---@return string?
local function mistake_in(path, rows, client)
  if #values.filter(rows, plain.is_object) == #rows then
    return client and not_in_schemas(path, rows, client)
  end
  local keys = plain.is_container(rows[1]) and plain.copy(rows[1]) or {}
  local name = path:fields():match "^[^.]*"
  local is_misspelt = values.is_map(keys) and keys[name] == nil
  return "no row has that field" .. (is_misspelt and errors.suggestion(name, keys) or "")
end

---@param chosen klua.ShownColumn[]
---@param sheet klua.Sheet What they gave for the rows.
---@param rows any[]
---@param client? klua.Client Is asked for the schemas of objects.
function blanks.warn(chosen, sheet, rows, client)
  for position, column in ipairs(rows[1] ~= nil and chosen or {}) do
    local path = column.path
    local filled = values.filter(sheet.rows, function(cells)
      return cells[position] ~= nil
    end)
    -- A plain path with [0] has had its warning.
    if path and not (filled[1] or path.counts_from_zero) then
      local mistake = mistake_in(path, rows, client)
      if mistake then
        core.warn(("the column '%s' is empty: %s"):format(path.text, mistake))
      end
    end
  end
end

return blanks
