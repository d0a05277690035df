-- R:delete and R:delete_all.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local options = require "klua.base.options"
local read = require "klua.resource.read"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local M = {}

local HOW = {
  dry_run = "boolean",
  propagation = { "Background", "Foreground", "Orphan", "background", "foreground", "orphan" },
  grace_period = "whole",
  wait = "boolean",
}
M.OPTIONS = options.merge(address.OPTIONS, HOW, { uid = "name" })
local DELETE_ALL_OPTIONS = options.merge(read.SELECT_OPTIONS, HOW, { everything = "boolean" })

---@param opts table Checked options.
---@param uid? string
---@param version? string
---@return string
local function delete_options(opts, uid, version)
  return json.encode {
    apiVersion = "v1",
    kind = "DeleteOptions",
    -- As kubectl does; the server's own default would leave a Job's Pods behind.
    propagationPolicy = (opts.propagation or "Background"):gsub("^%l", string.upper),
    gracePeriodSeconds = opts.grace_period,
    preconditions = uid and { uid = uid, resourceVersion = version },
  }
end

---@param whole klua.Address Of the call.
---@param deleted klua.Address[]
local function wait_until_gone(whole, deleted)
  if #deleted > 0 and not gate.skips(whole, "not waiting for " .. whole.object) then
    local waiter = require "klua.resource.waiter"
    waiter.insist(deleted, "deletion", waiter.is_gone, whole.deadline)
  end
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.DeleteOpts
---@return boolean existed
function M.delete(R, ref, opts)
  local checked = options.check(opts, M.OPTIONS)
  local target = address.of_ref(R, "delete", ref, checked)
  if checked.uid and target.uid and checked.uid ~= target.uid then
    address.refuse(target, "two uids disagree: the object's, and the one in the options")
  end
  local body = delete_options(checked, target.uid or checked.uid)
  local message = { method = "DELETE", body = body, reply = "either" }
  local reply, absence = errors.catch(send.is_absent, send.request, target, message)
  -- What went at once is answered with a Status.
  if checked.wait and type(reply) == "table" and reply.kind ~= "Status" then
    local deleted = address.with(target, { uid = values.dig(reply, "metadata", "uid") })
    local explain = send.after_write(target, "the delete was made")
    errors.on_error(explain, wait_until_gone, target, { deleted })
  end
  return not absence
end

---Deletes the object as it was read, and raises Conflict if it has changed since.
---@param R klua.Resource
---@param obj klua.Object
---@return boolean existed
function M.delete_version(R, obj)
  local body = delete_options({}, obj.metadata.uid, obj.metadata.resourceVersion)
  local target, message =
    address.of_ref(R, "delete", obj, {}), { method = "DELETE", body = body, reply = "either" }
  return errors.catch(send.is_absent, send.request, target, message) ~= nil
end

---@param target klua.Address
---@param opts table Checked options.
---@return integer
local function delete_one_by_one(target, opts)
  local R, selection, how = target.resource, { metadata_only = not opts.where }, {}
  for name, value in pairs(opts) do
    if read.SELECT_OPTIONS[name] then
      selection[name] = value
    elseif HOW[name] and name ~= "wait" then
      how[name] = value
    end
  end
  local count = 0
  local function delete(obj)
    if M.delete(R, obj, options.merge(how, { timeout = options.time_left(target.deadline) })) then
      count = count + 1
    end
    return address.of_ref(R, "wait for", obj, {})
  end
  local function explain(err)
    if count > 0 then
      send.after_write(target, ("%d of the deletes were made"):format(count))(err)
    end
  end
  local deleted =
    errors.on_error(explain, require("klua.base.map").map, read.list(R, selection), delete)
  -- Only now, since one object's finalizer may be waiting for another to be deleted.
  if opts.wait then
    errors.on_error(explain, wait_until_gone, target, deleted)
  end
  return count
end

---Many roles grant only list and delete, which is all that kubectl needs.
---@param err klua.Error
---@return boolean
local function lacks_right_to_all(err)
  return err.reason == "Forbidden" and err.message:find "cannot deletecollection" ~= nil
end

---@param R klua.Resource
---@param opts? klua.DeleteAllOpts
---@return integer count
function M.delete_all(R, opts)
  local checked = options.check(opts, DELETE_ALL_OPTIONS)
  local target = address.of_collection(R, "delete all", checked)
  if not (checked.labels or checked.fields or checked.where or checked.everything) then
    address.refuse(target, "give a selector (labels, fields or where), or everything = true")
  elseif checked.namespace and not R.namespaced then
    address.refuse(target, "the type has no namespaces, so this would reach the whole cluster")
  elseif R.namespaced and read.is_widened(R.client, checked) then
    address.refuse(target, "-A is only for reading; give namespace, or all_namespaces = true")
  end
  local takes_one_request = values.position(R.verbs, "deletecollection")
    and not (checked.where or checked.wait)
    and not (R.namespaced and checked.all_namespaces)
  local message = { method = "DELETE", body = delete_options(checked), accept = read.METADATA_LIST }
  local list = takes_one_request and errors.catch(lacks_right_to_all, send.request, target, message)
  return list and #(list.items or {}) or delete_one_by_one(target, checked)
end

return M
