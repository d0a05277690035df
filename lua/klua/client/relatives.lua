-- kube:owners, kube:tree and kube:events: what stands around one object.
local address = require "klua.resource.address"
local contents = require "klua.client.contents"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local health = require "klua.object.health"
local identity = require "klua.object.identity"
local map = require("klua.base.map").map
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local survey = require "klua.client.survey"
local time = require "klua.base.time"
local values = require "klua.base.values"

local M = {}

local OPTIONS = { namespace = "name", timeout = "seconds" }

---The object that a question is about.
---@param client klua.Client
---@param verb string
---@param given any An object, an owner reference, or "type/name".
---@param opts any
---@return klua.Address
local function subject_of(client, verb, given, opts)
  native_client.check(client)
  local checked = options.check(opts, OPTIONS)
  local deadline = options.deadline(checked)
  local type_name, ref = given, given
  if type(given) == "string" then
    type_name, ref = given:match "^(.+)/([^/]+)$"
  elseif type(given) ~= "table" or type(given.kind) ~= "string" then
    type_name = nil
  end
  if not type_name then
    local shown = type(given) == "string" and ("'%s'"):format(given) or type(given)
    errors.invalid('expected an object with a kind, or a name such as "deploy/web", got %s', shown)
  end
  local R = discovery.resolve(client, type_name, deadline)
  return address.with(address.of_ref(R, verb, ref, checked), { deadline = deadline })
end

---@param subject klua.Address
---@return klua.Object
local function read(subject)
  local obj = subject.resource:get(subject.name, {
    namespace = subject.namespace,
    timeout = options.time_left(subject.deadline),
  })
  send.check_uid(subject, obj)
  return obj
end

---@param obj klua.Object
---@return table[] references The controller first.
local function references_of(obj)
  local controller = identity.controller_of(obj)
  local others = values.filter(obj.metadata.ownerReferences or {}, function(reference)
    return reference ~= controller
  end)
  return values.append({ controller }, others)
end

---@param subject klua.Address
---@param reference table
---@param namespace? string
---@return klua.Object
local function read_owner(subject, reference, namespace)
  -- A reference outlives the version that it was written with.
  local any_version = { group = identity.split_api_version(reference.apiVersion) }
  any_version.kind = reference.kind
  local R = discovery.resolve(subject.client, any_version, subject.deadline)
  return R:get(reference, { namespace = namespace, timeout = options.time_left(subject.deadline) })
end

---@param client klua.Client
---@param given table|string
---@param opts? klua.SubjectOpts
---@return klua.Object[]
function M.owners(client, given, opts)
  local subject = subject_of(client, "find the owners of", given, opts)
  -- An object that has been deleted still says who owned it.
  local first = values.dig(given, "metadata", "uid") and given or read(subject)
  ---@cast first klua.Object
  local chain, seen = { first }, values.set { first.metadata.uid }
  for _, obj in ipairs(chain) do
    for _, reference in ipairs(references_of(obj)) do
      if not seen[reference.uid] then
        seen[reference.uid] = true
        local owner, err = errors.catch(
          contents.concerns_type,
          read_owner,
          subject,
          reference,
          obj.metadata.namespace
        )
        if err then
          local cause = send.is_absent(err) and "has gone" or "cannot be read: " .. err.message
          local format = "%s %s, an owner of %s %s, %s"
          core.warn(
            format:format(reference.kind, reference.name, obj.kind, obj.metadata.name, cause)
          )
        end
        chain[#chain + 1] = owner
      end
    end
  end
  table.remove(chain, 1)
  return setmetatable(chain, { __jsontype = "array", __view = "objects" })
end

---The root and what it owns among `objects`, each after its owner and each once.
---@param root klua.Object
---@param objects klua.Object[]
---@return klua.TreeRow[]
local function descend(root, objects)
  local owned = {}
  for _, obj in ipairs(objects) do
    for _, reference in ipairs(obj.metadata.ownerReferences or {}) do
      owned[reference.uid] = values.append(owned[reference.uid] or {}, { obj })
    end
  end
  local rows, seen = {}, {}
  local function visit(obj, depth)
    seen[obj.metadata.uid] = true
    table.insert(rows, { object = obj, depth = depth })
    for _, inner in ipairs(owned[obj.metadata.uid] or {}) do
      if not seen[inner.metadata.uid] then
        visit(inner, depth + 1)
      end
    end
  end
  visit(root, 0)
  return rows
end

---The whole objects of rows that have only metadata, with one list for each type and namespace.
---@param subject klua.Address
---@param rows klua.TreeRow[]
---@return klua.Object[]
local function read_whole(subject, rows)
  local groups = values.groups(rows, function(row)
    return identity.group_kind(row.object) .. "/" .. (row.object.metadata.namespace or "")
  end)
  local lists = map(groups, function(group)
    local wanted, model = {}, group[1].object
    for _, row in ipairs(group) do
      wanted[row.object.metadata.uid] = true
    end
    return discovery.resolve(subject.client, model, subject.deadline):list {
      namespace = model.metadata.namespace,
      timeout = options.time_left(subject.deadline),
      where = function(obj)
        return wanted[obj.metadata.uid]
      end,
    }
  end)
  local objects = {}
  for _, list in ipairs(lists) do
    values.append(objects, list)
  end
  return objects
end

---@param client klua.Client
---@param given table|string
---@param opts? klua.SubjectOpts
---@return klua.Tree
function M.tree(client, given, opts)
  local subject = subject_of(client, "find what is owned by", given, opts)
  local root = read(subject)
  if not root.metadata.uid then
    address.refuse(subject, "it has no uid, so it can own nothing")
  end
  -- Most objects are no part of the tree, so at first only their metadata is read.
  local how = { metadata_only = true, deadline = subject.deadline }
  local candidates, unlisted, refusals = contents.in_namespace(client, root.metadata.namespace, how)
  local outline = descend(root, candidates)
  table.remove(outline, 1)
  local rows = descend(root, read_whole(subject, outline))
  for _, row in ipairs(rows) do
    row.health, row.message = health.of(row.object)
  end
  return survey.result(rows, "tree", unlisted, refusals)
end

---@param event klua.Object
---@return number
local function last_seen(event)
  return time.parse(
    values.dig(event, "series", "lastObservedTime")
      or event.lastTimestamp
      or event.eventTime
      or event.firstTimestamp
      or event.metadata.creationTimestamp
  )
end

---@param subject klua.Address
---@param involved table An Event's reference, which has the subject's kind and name.
---@return boolean
local function is_about(subject, involved)
  local group = involved.apiVersion and identity.split_api_version(involved.apiVersion)
  -- The kubelet gives a Node's name in place of its uid.
  local uid = involved.uid ~= involved.name and involved.uid
  if uid and subject.uid then
    return uid == subject.uid
  end
  return not group or group == subject.resource.group
end

---@param client klua.Client
---@param given table|string
---@param opts? klua.SubjectOpts
---@return klua.Object[]
function M.events(client, given, opts)
  local subject = subject_of(client, "list the Events of", given, opts)
  local R = subject.resource
  local events = discovery.resolve(client, "v1/Event", subject.deadline):list {
    namespace = R.namespaced and subject.namespace or nil,
    all_namespaces = not R.namespaced,
    fields = { ["involvedObject.kind"] = R.kind, ["involvedObject.name"] = subject.name },
    timeout = options.time_left(subject.deadline),
    where = function(event)
      return is_about(subject, event.involvedObject)
    end,
  }
  local times, versions = {}, {}
  for position, event in ipairs(events) do
    times[event] = last_seen(event)
    -- Most times are whole seconds. Within one, the order of the writes is the best guess.
    versions[event] = tonumber(event.metadata.resourceVersion) or position
  end
  table.sort(events, function(a, b)
    if times[a] ~= times[b] then
      return times[a] < times[b]
    end
    return versions[a] < versions[b]
  end)
  return events
end

return M
