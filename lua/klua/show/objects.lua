-- The columns of a list of objects: kubectl's, which the server computes, or else a few of our own.
local address = require "klua.resource.address"
local columns = require "klua.show.columns"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local inspect = require "klua.native.inspect"
local json = require "klua.native.json"
local only = require "klua.object.only"
local pager = require "klua.native.pager"
local plain = require "klua.show.plain"
local text = require "klua.base.text"
local time = require "klua.base.time"
local values = require "klua.base.values"

local objects = {}

local AS_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
local PAGE_TIMEOUT_S = 5
local AGE_UNITS = { { "d", 86400 }, { "h", 3600 }, { "m", 60 } }

---@param rows klua.Object[]
---@param read fun(obj: klua.Object): any
---@return boolean
local function varies(rows, read)
  return #values.groups(rows, function(obj)
    return read(obj) or false
  end) > 1
end

---@param obj klua.Object
---@return string?
local function namespace_of(obj)
  return obj.metadata.namespace
end

---@param obj klua.Object
---@return string
local function type_of(obj)
  return ("%s/%s"):format(obj.apiVersion, obj.kind)
end

---@param obj klua.Object
---@return string?
function objects.age_of(obj)
  local ok, created = pcall(time.parse, obj.metadata.creationTimestamp)
  if not ok then
    return nil
  end
  local seconds = math.max(0, math.floor(time.now() - created))
  for _, unit in ipairs(AGE_UNITS) do
    if seconds >= 2 * unit[2] then
      return seconds // unit[2] .. unit[1]
    end
  end
  return seconds .. "s"
end

---@param obj klua.Object
---@return string
local function comparable(obj)
  local copy = plain.copy(obj)
  copy.apiVersion, copy.kind, copy.metadata.managedFields = nil, nil, nil
  return json.encode(copy)
end

---Reads pages of the server's table until it has given a row for each object.
---@param R klua.Resource
---@param query table
---@param rows klua.Object[]
---@return table[] definitions
---@return table<klua.Object, { cells: any[], changed: boolean }> served
local function fetch(R, query, rows)
  local wanted, served = {}, {}
  for _, obj in ipairs(rows) do
    local uid = obj.metadata.uid
    if uid then
      wanted[uid] = values.append(wanted[uid] or {}, { obj })
    end
  end
  local pages <close> = pager.start(address.of_collection(R, "list", query), {
    as_table = true,
    accept = AS_TABLE,
    query = { "includeObject", query.metadata_only and "Metadata" or "Object" },
    page_timeout = math.min(PAGE_TIMEOUT_S, R.client.timeout),
  })
  pages:ready()
  local definitions = pages:member "columnDefinitions"
    or errors.raise("Failed", "the server has no table of this type")
  for row in pages.next, pages do
    local now = row.object.metadata
    for _, obj in ipairs(wanted[now.uid] or {}) do
      local changed = now.resourceVersion ~= obj.metadata.resourceVersion
      if changed or comparable(obj) == comparable(row.object) then
        served[obj] = { cells = row.cells, changed = changed }
      end
    end
    wanted[now.uid] = nil
    if not next(wanted) then
      break
    end
  end
  return definitions, served
end

---@param rows klua.Object[]
---@param served table<klua.Object, { changed: boolean }>
local function note_differences(rows, served)
  local unknown, changed = 0, 0
  for _, obj in ipairs(rows) do
    unknown = unknown + (served[obj] and 0 or 1)
    changed = changed + (served[obj] and served[obj].changed and 1 or 0)
  end
  if unknown > 0 then
    core.notice(
      ("? marks %s edited here, or not on the server"):format(text.count(unknown, "object"))
    )
  end
  if changed > 0 then
    local format = "%s changed on the server since the list was read; the columns are current"
    core.notice(format:format(text.count(changed, "object")))
  end
end

---@param R klua.Resource
---@param query table
---@param rows klua.Object[]
---@param is_wide? boolean
---@return klua.ShownColumn[]? columns Nil when the server has none of the objects as they are.
local function from_server(R, query, rows, is_wide)
  local definitions, served = fetch(R, query, rows)
  if #rows > 0 and not next(served) then
    return nil
  end
  local list = {}
  for i, definition in ipairs(definitions) do
    list[i] = definition.format == "name" and columns.at(definition.name, "metadata.name")
      or {
        heading = definition.name,
        wide = not is_wide and (definition.priority or 0) > 0,
        cell = function(obj)
          if served[obj] then
            return served[obj].cells[i]
          end
          return definition.name == "Age" and objects.age_of(obj) or "?"
        end,
      }
  end
  note_differences(rows, served)
  return list
end

---@param rows klua.Object[]
---@return klua.ShownColumn[]
local function own_columns(rows)
  local list = { columns.at("Name", "metadata.name") }
  if varies(rows, type_of) then
    table.insert(list, 1, columns.at("Kind", "kind"))
  end
  for _, obj in ipairs(rows) do
    if type(obj.status) == "table" and obj.status.phase then
      list[#list + 1] = columns.at("Phase", "status.phase")
      break
    end
  end
  list[#list + 1] = { heading = "Age", cell = objects.age_of }
  return list
end

---The server's columns would show what `only` has not read.
---@param rows klua.Object[]
---@return klua.ShownColumn[]
local function kept_columns(rows)
  local list, paths = { columns.at("Name", "metadata.name") }, only.paths_in(rows)
  for _, name in ipairs(values.sorted_keys(paths)) do
    table.insert(list, columns.at(name, paths[name]))
  end
  return list
end

---@param list klua.Object[] As it was given, for its origin.
---@param rows klua.Object[] Those of its objects that are shown.
---@param client? klua.Client To ask about a list that has no origin.
---@param is_wide? boolean With the columns that the server marks as less important.
---@return klua.ShownColumn[]
function objects.columns(list, rows, client, is_wide)
  local R, query = inspect.meta_field(list, "__resource"), inspect.meta_field(list, "__query") or {}
  local spread, is_everywhere = varies(rows, namespace_of), query.all_namespaces
  local found, err = errors.catch(errors.any, function()
    if varies(rows, type_of) or not R and not (client and rows[1] and rows[1].metadata.uid) then
      return own_columns(rows)
    elseif rows[1] and inspect.meta_field(rows[1], "__partial") == "only" then
      return kept_columns(rows)
    elseif not R or rows[1] and not R:is(rows[1]) then
      local asked = R and R.client or client --[[@as klua.Client]]
      R = discovery.resolve(asked, rows[1], core.now() + PAGE_TIMEOUT_S)
      query = { metadata_only = inspect.meta_field(rows[1], "__partial") }
    end
    return from_server(R, {
      labels = query.labels,
      fields = query.fields,
      metadata_only = query.metadata_only,
      all_namespaces = spread,
      namespace = not spread and (rows[1] and namespace_of(rows[1]) or query.namespace) or nil,
    }, rows, is_wide) or own_columns(rows)
  end)
  if err then
    core.notice("cannot get the server's columns: " .. err.message)
    found = own_columns(rows)
  end
  local namespace = columns.at("Namespace", "metadata.namespace")
  local is_namespaced = R and R.namespaced or rows[1] and namespace_of(rows[1])
  namespace.wide = not (spread or is_everywhere and is_namespaced)
  table.insert(found, 1, namespace)
  return found
end

return objects
