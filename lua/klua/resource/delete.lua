-- R:delete and R:delete_all.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local send = require "klua.resource.send"

local M = {}

local HOW = {
  dry_run = "boolean",
  propagation = { "Background", "Foreground", "Orphan", "background", "foreground", "orphan" },
  grace_period = "whole",
  wait = "boolean",
}
M.OPTIONS = options.merge(address.OPTIONS, HOW, { uid = "name" })
local DELETE_ALL_OPTIONS = options.merge(read.SELECT_OPTIONS, HOW, { everything = "boolean" })

---@param request klua.ResourceRequest
---@param opts table Checked options.
local function make_delete(request, opts)
  request.method = "DELETE"
  request.body = json.encode {
    -- As kubectl does; the server's own default would leave a Job's Pods behind.
    propagationPolicy = (opts.propagation or "Background"):gsub("^%l", string.upper),
    gracePeriodSeconds = opts.grace_period,
    preconditions = request.uid and { uid = request.uid },
  }
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.DeleteOpts
---@return boolean existed
function M.delete(R, ref, opts)
  local checked = options.check(opts, M.OPTIONS)
  local request = address.of_ref(R, "delete", ref, checked)
  if checked.uid and request.uid and checked.uid ~= request.uid then
    address.refuse(request, "two uids disagree: the object's, and the one in the options")
  end
  request.uid = request.uid or checked.uid
  request.reply = "either"
  make_delete(request, checked)
  local ok, reply = pcall(send.request, request)
  if not ok and not send.is_absent(request, reply) then
    error(reply, 0)
  end
  if ok and checked.wait then
    require("klua.resource.wait").after_delete(request, reply)
  end
  return ok
end

---@param R klua.Resource
---@param opts table Checked options.
---@return integer
local function delete_one_by_one(R, opts)
  local deadline, selection, how = options.deadline(opts), { metadata_only = not opts.where }, {}
  for name, value in pairs(opts) do
    selection[name] = read.SELECT_OPTIONS[name] and value or nil
    how[name] = HOW[name] and value or nil
  end
  local map, objects, count = require("klua.base.map").map, read.list(R, selection), 0
  how.wait = nil
  map(objects, function(obj)
    local existed = M.delete(R, obj, options.merge(how, { timeout = options.time_left(deadline) }))
    count = count + (existed and 1 or 0)
  end)
  -- Only now, since one object's finalizer may be waiting for another to be deleted.
  if opts.wait then
    require("klua.resource.wait").until_all_gone(R, objects, opts.dry_run, deadline)
  end
  return count
end

---@param R klua.Resource
---@param opts? klua.DeleteAllOpts
---@return integer count
function M.delete_all(R, opts)
  local checked = options.check(opts, DELETE_ALL_OPTIONS)
  local request = address.of_collection(R, "delete all", checked)
  if not (checked.labels or checked.fields or checked.where or checked.everything) then
    address.refuse(request, "give a selector (labels, fields or where), or everything = true")
  elseif checked.namespace and not R.namespaced then
    address.refuse(request, "the type has no namespaces, so this would reach the whole cluster")
  end
  local server_can = table.concat(R.verbs, " "):find "deletecollection"
  if
    not server_can
    or checked.where
    or checked.wait
    or (R.namespaced and checked.all_namespaces)
  then
    return delete_one_by_one(R, checked)
  end
  make_delete(request, checked)
  request.accept = read.METADATA_LIST
  local ok, result = pcall(send.request, request)
  if ok then
    return #(result.items or {})
  elseif
    errors.reason(result) ~= "Forbidden" or not result.message:find "cannot deletecollection"
  then
    error(result, 0)
  end
  -- Many roles grant only list and delete, which is all that kubectl needs.
  return delete_one_by_one(R, checked)
end

return M
