-- klua.clean: an object without what the server set.
local errors = require "klua.base.errors"
local lists = require "klua.object.lists"
local values = require "klua.base.values"

local M = {}

---The members of metadata that the server keeps for itself, whatever a write says.
M.SET_BY_SERVER = {
  "creationTimestamp",
  "deletionGracePeriodSeconds",
  "deletionTimestamp",
  "generation",
  "managedFields",
  "selfLink",
}
M.LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

---Edits metadata so that it has only what a write can set.
---@param metadata table
function M.drop_server_fields(metadata)
  for _, key in ipairs { "resourceVersion", "uid", table.unpack(M.SET_BY_SERVER) } do
    values.remove(metadata, key)
  end
end

---@param obj any
local function clean_in_place(obj)
  if type(obj) ~= "table" then
    return
  end
  values.remove(obj, "status")
  local metadata = obj.metadata
  if type(metadata) ~= "table" then
    return
  end
  M.drop_server_fields(metadata)
  values.remove(metadata, "ownerReferences")
  if values.dig(metadata, "annotations", M.LAST_APPLIED) then
    metadata.annotations[M.LAST_APPLIED] = nil
    metadata.annotations = next(metadata.annotations) and metadata.annotations or nil
  end
end

---@param obj table An object, a List or an array.
---@return table
function M.clean(obj)
  if type(obj) ~= "table" then
    errors.invalid("klua.clean takes an object, got %s", type(obj))
  end
  local copy = values.copy(obj)
  clean_in_place(copy)
  local is_list = (lists.TABLES.text(copy, "kind") or ""):find "List$"
  for _, item in ipairs(is_list and lists.TABLES.items(copy) or copy) do
    clean_in_place(item)
  end
  return copy
end

return M
