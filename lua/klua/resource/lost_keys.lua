-- Keys of a Secret that a manager once applied as stringData, and no longer applies. The server
-- forgets that they were the manager's, and keeps them.
local address = require "klua.resource.address"
local call = require "klua.native.call"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local json = require "klua.native.json"
local read = require "klua.resource.read"
local secrets = require "klua.object.secrets"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local lost_keys = {}

---The Secret's metadata as it was just before the apply that gave `applied`. Reading it afterwards
---spares every other apply a request.
---@param target klua.Address
---@param applied klua.Object
---@return klua.Object?
local function former_state(target, applied)
  local version = math.tointeger(tonumber(applied.metadata.resourceVersion))
  if gate.plan_of(target.client) then
    -- The server's own object is still as it was.
    return (errors.catch(send.is_absent, call.send, target, {}))
  elseif not version then
    return nil
  elseif gate.is_dry_run(target) then
    return send.current(target)
  end
  local selection = { name = false, fields = "metadata.name=" .. target.name }
  local list = send.request(address.with(target, selection), {
    accept = read.METADATA_LIST,
    query = { "resourceVersion", tostring(version - 1), "resourceVersionMatch", "Exact" },
  })
  return values.dig(list, "items", 1)
end

---@param target klua.Address
---@param secret klua.Object
---@param keys string[]
---@return klua.Object
local function remove(target, secret, keys)
  local patch = { metadata = { resourceVersion = secret.metadata.resourceVersion }, data = {} }
  for _, key in ipairs(keys) do
    patch.data[key], secret.data[key] = json.null, nil
  end
  if gate.is_dry_run(target) then
    secret.data = next(secret.data) and secret.data or nil
    return secret
  end
  return (send.write(target, { method = "PATCH", content_type = send.CONTENT_TYPES.merge }, patch))
end

---Removes them, and returns the Secret as it is then.
---@param target klua.Address With `managed_fields`.
---@param applied klua.Object The reply to the apply.
---@return klua.Object
function lost_keys.remove(target, applied)
  local former, err = errors.catch(errors.any, former_state, target, applied)
  -- A version that has expired is long past, so this apply has changed nothing.
  if err and err.code ~= 410 then
    local format =
      "no manager owns the keys %s; they stay, since klua cannot tell if it applied them: %s"
    address.warn(
      target,
      format:format(table.concat(secrets.unowned_keys(applied), ", "), err.message)
    )
  end
  if not former then
    return applied
  end
  local known = applied ---@type klua.Object?
  return send.until_fresh(target, function(unless_stale)
    local secret = known or send.current(target)
    known = nil
    local lost = values.filter(secrets.unowned_keys(secret), function(key)
      return secret.metadata.uid == former.metadata.uid
        and secrets.was_string_data(former, send.manager(target), key)
    end)
    return #lost == 0 and secret or unless_stale(remove, target, secret, lost)
  end)
end

return lost_keys
