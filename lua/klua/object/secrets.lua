-- What writes have to know about Secrets.
local base64 = require "klua.base.base64"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local values = require "klua.base.values"

local secrets = {}

---@param obj table
---@return boolean
function secrets.is_secret(obj)
  return obj.apiVersion == "v1" and obj.kind == "Secret"
end

---Whether an annotation of a Secret may hold its data, as those of kubectl and kapp do.
---@param key string
---@return boolean
function secrets.may_quote_data(key)
  return key:find "last%-applied" ~= nil or key == "kapp.k14s.io/original"
end

---What is wrong with a Secret's values. The server's own complaint would quote them.
---@param obj table
---@return string?
function secrets.problem(obj)
  for _, field in ipairs(secrets.is_secret(obj) and { "data", "stringData" } or {}) do
    if obj[field] ~= nil and type(obj[field]) ~= "table" then
      return ("%s must be a map, got a %s"):format(field, type(obj[field]))
    end
    for key, value in pairs(obj[field] or {}) do
      if type(value) ~= "string" and value ~= json.null then
        return ("%s.%s must be a string, got a %s"):format(field, key, type(value))
      end
    end
  end
end

---Moves a Secret's stringData into its data. The server would do so too, but without tracking the
---keys: they would overwrite another manager's silently, and never be removed.
---@param obj table Only its top level is changed.
function secrets.fold_string_data(obj)
  local problem = secrets.problem(obj)
  if problem then
    errors.invalid("the Secret's %s", problem)
  elseif secrets.is_secret(obj) and obj.stringData then
    local texts, data = obj.stringData, values.shallow_copy(obj.data or {})
    for key in pairs(values.names(texts)) do
      data[key] = base64.encode(values.dig(texts, key) or "")
    end
    obj.data, obj.stringData = next(data) and data or obj.data, nil
  end
end

---The keys of a Secret's data that no manager has set, under either name.
---@param secret klua.Object With its managedFields.
---@return string[]
function secrets.unowned_keys(secret)
  return values.filter(values.sorted_keys(secret.data or {}), function(key)
    for _, entry in ipairs(secret.metadata.managedFields or {}) do
      for _, field in ipairs { "f:data", "f:stringData" } do
        if values.dig(entry.fieldsV1, field, "f:" .. key) then
          return false
        end
      end
    end
    return true
  end)
end

---Whether the manager's last apply gave the key as stringData.
---@param secret klua.Object With its managedFields.
---@param manager string
---@param key string
---@return boolean
function secrets.was_string_data(secret, manager, key)
  for _, entry in ipairs(secret.metadata.managedFields or {}) do
    if entry.manager == manager and values.dig(entry.fieldsV1, "f:stringData", "f:" .. key) then
      return true
    end
  end
  return false
end

return secrets
