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
  values.remove(metadata, "resourceVersion")
  values.remove(metadata, "uid")
  for _, key in ipairs(M.SET_BY_SERVER) do
    values.remove(metadata, key)
  end
end

---Metadata without the server's noise. It shares its parts with `metadata`.
---@param metadata table
---@return table
function M.quiet_metadata(metadata)
  local quiet = values.shallow_copy(metadata)
  M.drop_server_fields(quiet)
  if values.dig(quiet.annotations, M.LAST_APPLIED) then
    local others = values.shallow_copy(quiet.annotations)
    others[M.LAST_APPLIED] = nil
    quiet.annotations = next(others) and others or nil
  end
  return quiet
end

---@param obj any
local function clean_in_place(obj)
  if type(obj) ~= "table" then
    return
  end
  values.remove(obj, "status")
  if type(obj.metadata) == "table" then
    obj.metadata = M.quiet_metadata(obj.metadata)
    values.remove(obj.metadata, "ownerReferences")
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
