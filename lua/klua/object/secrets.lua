-- What bundles and overlays have to know about Secrets.
local base64 = require "klua.base.base64"
local errors = require "klua.base.errors"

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
      if type(value) ~= "string" then
        return ("%s.%s must be a string, got a %s"):format(field, key, type(value))
      end
    end
  end
end

---Moves a Secret's stringData into its data, in place. The server would do so too, but without
---tracking the keys: they would overwrite another manager's silently, and never be removed.
---@param obj table
function secrets.fold_string_data(obj)
  local problem = secrets.problem(obj)
  if problem then
    errors.invalid("the Secret's %s", problem)
  elseif secrets.is_secret(obj) and obj.stringData then
    for key, value in pairs(obj.stringData) do
      obj.data = obj.data or {}
      obj.data[key] = base64.encode(value)
    end
    obj.stringData = nil
  end
end

return secrets
