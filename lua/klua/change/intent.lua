-- What a request means for one object, however it was sent: by a verb, or by kube:request.
local address = require "klua.resource.address"
local discovery = require "klua.client.discovery"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local sys = require "klua.native.sys"
local values = require "klua.base.values"
local yaml = require "klua.base.yaml"

local intents = {}

---"other" is a write that is about no stored object, or whose effect klua cannot know.
---@alias klua.IntentVerb "get"|"list"|"create"|"replace"|klua.PatchVerb|klua.DeleteVerb|"other"
---@alias klua.PatchVerb "merge"|"json"|"strategic"|"apply"
---@alias klua.DeleteVerb "delete"|"evict"|"delete_all"

---@class klua.Intent
---@field verb klua.IntentVerb
---@field target klua.Address With the Resource, unless the verb is "other".
---@field message klua.Message With the whole query.
---@field body? any
---@field manager string
---@field force? boolean
---@field dry_run? boolean The script asked for one.

local VERBS = {
  get = "get",
  list = "list",
  create = "create",
  update = "replace",
  delete = "delete",
  deletecollection = "delete_all",
}
---These write a part of the object itself.
local PARTS = values.set(values.matches "status scale finalize resize ephemeralcontainers approval")
-- As the server makes names.
local SUFFIX_LETTERS, SUFFIX_SIZE, LONGEST_PREFIX = "bcdfghjklmnpqrstvwxz2456789", 5, 58
-- No object has it, so a write that is tied to it goes through only where there is none.
local VERSION_OF_NOTHING = "1"
local VERSION_POINTER = "/metadata/resourceVersion"
local PARTIAL = { __jsontype = "object", __partial = "metadata_only" }

---@param action klua.Action
---@param message klua.Message
---@return klua.IntentVerb
local function verb_of(action, message)
  if action.subresource == "eviction" and action.verb == "create" then
    return "evict"
  elseif not action.plural or (action.subresource and not PARTS[action.subresource]) then
    return "other"
  end
  for verb, content_type in pairs(action.verb == "patch" and send.CONTENT_TYPES or {}) do
    if (message.content_type or ""):match "^[^; ]*" == content_type then
      return verb
    end
  end
  return VERBS[action.verb] or "other"
end

---@param text string
---@return string
local function percent_decoded(text)
  return (
    text:gsub("%%(%x%x)", function(digits)
      return string.char(tonumber(digits, 16))
    end)
  )
end

---Gives a request that was sent by its path the address that a Resource would have given it.
---@param intent klua.Intent
---@param action klua.Action
local function resolve_path(intent, action)
  local raw, query, selectors = intent.target, {}, {}
  for name, value in (action.query or ""):gmatch "([^&=]*)=([^&]*)" do
    name, value = percent_decoded(name), percent_decoded(value)
    if name == "labelSelector" or name == "fieldSelector" then
      selectors[name] = value ~= "" and value
    else
      values.append(query, { name, value })
    end
  end
  local type_name = { group = action.group, version = action.version, plural = action.plural }
  local R = discovery.find(raw.client, type_name, raw.deadline)
  if not R or (R.namespaced and action.name and not action.namespace) then
    intent.verb = "other"
    return
  end
  intent.message = options.merge(intent.message, { query = query })
  intent.target = address.with(raw, {
    path = false,
    resource = R,
    namespace = R.namespaced and action.namespace or false,
    name = action.name,
    subresource = action.subresource,
    labels = selectors.labelSelector,
    fields = selectors.fieldSelector,
    dry_run = action.dry_run,
  })
end

---@param intent { verb: klua.IntentVerb }
---@return boolean
function intents.is_deletion(intent)
  return intent.verb == "delete" or intent.verb == "evict"
end

---@param intent klua.Intent
---@param name string
---@return string?
function intents.parameter(intent, name)
  local query = intent.message.query or {}
  for position = 1, #query, 2 do
    if query[position] == name then
      return query[position + 1]
    end
  end
end

---Raises Invalid for a body that is neither JSON nor YAML.
---@param target klua.Address
---@param message klua.Message
---@param action klua.Action
---@return klua.Intent
function intents.of(target, message, action)
  ---@type klua.Intent
  local intent =
    { verb = verb_of(action, message), target = target, message = message, manager = "" }
  if target.path and intent.verb ~= "other" then
    resolve_path(intent, action)
  end
  local verbs = intent.verb ~= "other" and intent.target.resource.verbs
  if verbs and verbs[1] and not values.position(verbs, "get") then
    -- Such as a binding: nothing is stored under its name.
    intent.verb = "other"
  end
  if intent.verb ~= "other" and (message.body or "") ~= "" then
    local is_yaml = target.path and (message.content_type or ""):find "yaml"
    intent.body = (is_yaml and yaml.decode or json.decode)(message.body)
  end
  if intent.verb == "create" then
    local name = values.dig(intent.body, "metadata", "name")
    intent.target =
      address.with(intent.target, { name = type(name) == "string" and name ~= "" and name })
  end
  -- Without the parameter, the server names the manager after the user agent.
  intent.manager = intents.parameter(intent, "fieldManager") or "klua"
  intent.force = intents.parameter(intent, "force") == "true"
  local deletion = intent.verb == "evict" and values.dig(intent.body, "deleteOptions")
    or intent.body
  local is_deletion = intents.is_deletion(intent) or intent.verb == "delete_all"
  intent.dry_run = action.dry_run or (is_deletion and values.dig(deletion, "dryRun", 1) ~= nil)
  return intent
end

---The request for an intent, whose reply is a whole object with its managedFields.
---@param intent klua.Intent
---@param body? any In place of its own.
---@return klua.Address
---@return klua.Message
function intents.request(intent, body)
  local target = address.with(intent.target, { managed_fields = true })
  local message = options.merge(intent.message, { reply = "either" })
  message.accept, message.metadata_only = nil, nil
  if body then
    message.body = json.encode(body)
    message.content_type = intent.message.method == "PATCH" and message.content_type or nil
  end
  return intent.verb == "create" and address.with(target, { name = false }) or target, message
end

---The address of the object itself, for a read that has its managedFields.
---@param intent klua.Intent
---@return klua.Address
function intents.object_address(intent)
  return address.with(intent.target, { subresource = false, managed_fields = true })
end

---The delete of one of the objects that a "delete_all" selects.
---@param intent klua.Intent
---@param obj klua.Object
---@return klua.Intent
function intents.delete_of(intent, obj)
  local metadata = obj.metadata
  local where =
    { name = metadata.name, namespace = metadata.namespace, labels = false, fields = false }
  local body =
    options.merge(intents.delete_options(intent), { preconditions = { uid = metadata.uid } })
  local message = options.merge(intent.message, { body = json.encode(body) })
  local target = address.with(intent.target, where)
  return options.merge(intent, { verb = "delete", target = target, message = message, body = body })
end

---The options of a delete or an eviction. Those in the query count only when there is no body.
---@param intent klua.Intent
---@return table
function intents.delete_options(intent)
  local given = intent.body
  if intent.verb == "evict" then
    given = values.dig(given, "deleteOptions")
  end
  return type(given) == "table" and given
    or {
      propagationPolicy = intents.parameter(intent, "propagationPolicy"),
      gracePeriodSeconds = tonumber(intents.parameter(intent, "gracePeriodSeconds") or ""),
      orphanDependents = intents.parameter(intent, "orphanDependents") == "true" or nil,
    }
end

---Whether a delete leaves what the object owns.
---@param intent klua.Intent
---@return boolean
function intents.orphans(intent)
  local asked = intents.delete_options(intent)
  return asked.propagationPolicy == "Orphan" or asked.orphanDependents == true
end

---The resourceVersion that the write is tied to, if it is.
---@param intent klua.Intent
---@return string?
function intents.version_of(intent)
  local version = values.dig(intent.body, "metadata", "resourceVersion")
  if intents.is_deletion(intent) then
    version = values.dig(intents.delete_options(intent), "preconditions", "resourceVersion")
  end
  for _, operation in
    ipairs(intent.verb == "json" and values.is_array(intent.body) and intent.body or {})
  do
    if values.dig(operation, "path") == VERSION_POINTER then
      version = operation.value
    end
  end
  return version ~= "" and version or nil
end

---The version that ties a write to this object, or to there being none.
---@param obj? klua.Object
---@return string
function intents.version_for(obj)
  return obj and obj.metadata.resourceVersion or VERSION_OF_NOTHING
end

---Whether the server would refuse the write for its form, which `pinned` would mend.
---@param intent klua.Intent
---@return boolean
function intents.is_malformed(intent)
  if intent.verb == "json" then
    return not values.is_array(intent.body)
  end
  local is_custom = not native_resource.is_builtin_group(intent.target.resource.group)
  return intent.verb == "replace" and is_custom and not intents.version_of(intent)
end

---A body for the same write, which the server refuses unless the object has this resourceVersion.
---@param intent klua.Intent
---@param version? string Nil unties a delete.
---@return any
function intents.pinned(intent, version)
  local body = intent.body
  if intents.is_deletion(intent) then
    local asked = options.merge(intents.delete_options(intent))
    asked.preconditions =
      { uid = values.dig(asked, "preconditions", "uid"), resourceVersion = version }
    values.object(asked.preconditions)
    return intent.verb == "evict" and options.merge(body or {}, { deleteOptions = asked }) or asked
  elseif type(body) ~= "table" then
    return body
  elseif intent.verb == "json" then
    return values.append(
      values.append({}, body),
      { { op = "add", path = VERSION_POINTER, value = version } }
    )
  end
  body = values.shallow_copy(body)
  body.metadata = values.is_map(body.metadata) and values.shallow_copy(body.metadata) or {}
  body.metadata.resourceVersion = version
  return body
end

---The same create, with the name that the server would have made from generateName. Nil if it has
---none.
---@param intent klua.Intent
---@return klua.Intent?
function intents.with_generated_name(intent)
  local prefix = values.dig(intent.body, "metadata", "generateName")
  if type(prefix) ~= "string" or prefix == "" then
    return nil
  end
  local suffix = sys.random(SUFFIX_SIZE):gsub(".", function(byte)
    local position = byte:byte() % #SUFFIX_LETTERS + 1
    return SUFFIX_LETTERS:sub(position, position)
  end)
  local body = values.copy(intent.body)
  body.metadata.name = prefix:sub(1, LONGEST_PREFIX) .. suffix
  return options.merge(intent, {
    body = body,
    target = address.with(intent.target, { name = body.metadata.name }),
    message = options.merge(intent.message, { body = json.encode(body) }),
  })
end

---Edits a whole object into what the request's sender would have got.
---@param intent klua.Intent
---@param obj any
---@return any
function intents.as_asked(intent, obj)
  if type(values.dig(obj, "metadata")) == "table" and not intent.target.managed_fields then
    obj.metadata.managedFields = nil
  end
  if type(obj) == "table" and (intent.message.accept or ""):find "^application/yaml" then
    return yaml.encode(obj)
  elseif intent.message.reply == "text" then
    return type(obj) == "table" and json.encode(obj) or obj
  elseif intent.message.metadata_only then
    local partial = { apiVersion = obj.apiVersion, kind = obj.kind, metadata = obj.metadata }
    return setmetatable(partial, PARTIAL)
  end
  return obj
end

---@param intent klua.Intent
---@param objects klua.Object[]
---@return table
function intents.list_of(intent, objects)
  local R = intent.target.resource
  for _, obj in ipairs(intent.target.managed_fields and {} or objects) do
    obj.metadata.managedFields = nil
  end
  local list = { apiVersion = R.api_version, kind = R.kind .. "List", metadata = values.object() }
  return options.merge(list, { items = values.array(objects) })
end

---Only what names the object.
---@param obj klua.Object
---@return klua.Object
function intents.reference(obj)
  local metadata = { name = obj.metadata.name, namespace = obj.metadata.namespace }
  return { apiVersion = obj.apiVersion, kind = obj.kind, metadata = metadata }
end

---@param target klua.Address
---@return klua.Object
function intents.reference_to(target)
  local R = target.resource
  local metadata = { name = target.name, namespace = R.namespaced and target.namespace or nil }
  return { apiVersion = R.api_version, kind = R.kind, metadata = metadata }
end

---"Kind namespace/name"
---@param obj table
---@return string
function intents.name_of(obj)
  return obj.kind .. " " .. identity.key(obj):gsub("^/", "")
end

return intents
