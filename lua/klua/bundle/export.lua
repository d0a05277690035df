-- kube:export: a namespace as manifests that apply elsewhere.
local address = require "klua.resource.address"
local contents = require "klua.client.contents"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local lifecycle = require "klua.object.lifecycle"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local portable = require "klua.object.portable"
local secrets = require "klua.object.secrets"
local survey = require "klua.client.survey"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"
local yaml = require "klua.native.yaml"

local M = {}

local OPTIONS = {
  kinds = "string|table",
  namespace = "name",
  labels = "string|table",
  dir = "name",
  timeout = "seconds",
}
local HEADER = "# Exported by klua from the namespace %s. The next export replaces this file."
local OWNER_ONLY = tonumber("600", 8)
-- A file's name has at most 255 bytes, and so has that of its temporary copy.
local LONGEST_STEM = 200

---Such as "deployment.apps_web.yaml". No kind or group has a "_".
---@param obj klua.Object
---@return string
function M.file_name(obj)
  local name = obj.metadata.name:gsub("[^a-z0-9._-]", function(byte)
    return ("%%%02X"):format(byte:byte())
  end)
  local stem = identity.group_kind(obj):lower() .. "_" .. name
  if #stem > LONGEST_STEM then
    stem = stem:sub(1, LONGEST_STEM) .. "-" .. sys.hash("sha256", stem):sub(1, 12)
  end
  return stem .. ".yaml"
end

---@param path string
---@param header string
---@return boolean
local function has_header(path, header)
  return values.dig(sys.stat(path), "type") == "file"
    and sys.read(path):match "^[^\r\n]*":sub(-#header) == header
end

---Replaces only what an export of the same namespace has written. It removes nothing, since the
---file of an object that has gone may be the last copy.
---@param objects klua.Object[]
---@param folder string
---@param namespace string
local function write_files(objects, folder, namespace)
  local header, by_name, stale = HEADER:format(namespace), {}, {}
  for _, obj in ipairs(objects) do
    by_name[M.file_name(obj)] = obj
  end
  sys.mkdir(folder)
  for _, name in ipairs(sys.list(folder)) do
    local path = folder .. "/" .. name
    local is_exported = name:find "_.*%.yaml$" and has_header(path, header)
    if by_name[name] and not is_exported then
      errors.raise("Failed", "%s is in the way: no export of %s wrote it", path, namespace)
    elseif is_exported and not by_name[name] then
      table.insert(stale, name)
    end
  end
  for name, obj in pairs(by_name) do
    local mode = secrets.is_secret(obj) and OWNER_ONLY or nil
    sys.write(folder .. "/" .. name, header .. "\n" .. yaml.encode(obj), mode)
  end
  if stale[1] then
    core.warn(("%s still has files of an earlier export: %s"):format(folder, text.abridge(stale)))
  end
end

---@param left_out klua.Object[]
local function note_left_out(left_out)
  for _, alike in ipairs(values.groups(left_out, portable.objection)) do
    local counts = {}
    for position, of_kind in ipairs(values.groups(alike, identity.group_kind)) do
      counts[position] = ("%d %s"):format(#of_kind, of_kind[1].kind)
    end
    local format = "left out, %s: %s"
    core.notice(format:format(portable.objection(alike[1]), table.concat(counts, ", ")))
  end
end

---A list in a namespace that does not exist is just empty. Nil for a user who may not read it.
---@param client klua.Client
---@param namespace string
---@param deadline? number
---@return klua.Object?
local function read_namespace(client, namespace, deadline)
  local R = client:resource("v1/Namespace", { timeout = options.time_left(deadline) })
  local opts = { managed_fields = true, timeout = options.time_left(deadline) }
  return (errors.catch("Forbidden", R.get, R, namespace, opts))
end

---@param client klua.Client
---@param checked table
---@param deadline? number
---@return klua.Listing
local function list(client, checked, deadline)
  local query = { namespace = checked.namespace, labels = checked.labels, managed_fields = true }
  if checked.kinds then
    query.timeout = options.time_left(deadline)
    return survey.list(client, checked.kinds, query)
  end
  local settings = options.merge(query, { deadline = deadline, except = lifecycle.EVENT_KINDS })
  local objects, unlisted, refusals = contents.in_namespace(client, checked.namespace, settings)
  return survey.result(objects, "objects", unlisted, refusals)
end

---@param client klua.Client
---@param opts? klua.ExportOpts
---@return klua.Listing
function M.export(client, opts)
  native_client.check(client)
  local checked = options.check(opts, OPTIONS)
  local namespace = checked.namespace or address.default_namespace(client)
  local deadline = options.deadline(checked)
  local home = read_namespace(client, namespace, deadline)
  local listed = list(client, options.merge(checked, { namespace = namespace }), deadline)
  local unlisted = listed.unlisted
  if unlisted[1] and (checked.kinds or #listed == 0) then
    errors.raise("Failed", "cannot export %s: not listed: %s", namespace, text.abridge(unlisted))
  end

  local exported, left_out = {}, {}
  if home and not (checked.kinds or checked.labels) then
    table.insert(exported, portable.copy(home))
  end
  for _, obj in ipairs(listed) do
    if portable.objection(obj) then
      table.insert(left_out, obj)
    else
      table.insert(exported, portable.copy(obj))
    end
  end
  note_left_out(left_out)
  if checked.dir then
    write_files(exported, checked.dir, namespace)
  end
  return setmetatable(exported, getmetatable(listed))
end

return M
