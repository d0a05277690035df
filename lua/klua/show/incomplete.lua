-- What `-o` prints may go into `kubectl apply`, where an object that lacks its values would wipe
-- out the stored ones. Such an object gets a form that is refused there.
local identity = require "klua.object.identity"
local options = require "klua.base.options"
local plain = require "klua.show.plain"
local values = require "klua.base.values"

---@param row any
---@return any
local function unappliable(row)
  if not plain.is_object(row) then
    return row
  elseif identity.is_partial(row) then
    -- A Secret is masked by its kind, so the copy comes first.
    local part = plain.copy(row)
    part.apiVersion, part.kind = "meta.k8s.io/v1", "PartialObjectMetadata"
    return part
  elseif row.kind == "Secret" and (row.apiVersion or "v1") == "v1" and row.stringData then
    -- The mask is no base64, but it is a fine password.
    local secret = plain.copy(row)
    if values.is_map(secret.stringData) then
      local data = values.is_map(secret.data) and secret.data or {}
      secret.data, secret.stringData = options.merge(data, secret.stringData), nil
    end
    return secret
  end
  return row
end

---@param value any An object or an array of them; anything else stays as it is.
---@return any
return function(value)
  if not (plain.is_array(value) and #value > 0) then
    return unappliable(value)
  end
  local rows = {}
  for position, row in ipairs(value) do
    rows[position] = unappliable(row)
  end
  return rows
end
