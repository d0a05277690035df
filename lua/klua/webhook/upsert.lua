-- Changes an object that may not exist yet, and that other replicas change too.
local errors = require "klua.base.errors"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local M = {}

---`edit` may run several times. Its last run saw the latest version.
---@param client klua.Client
---@param empty table The object as it is before its first edit.
---@param edit fun(obj: table)
---@return klua.Object stored
function M.upsert(client, empty, edit)
  local R = client:resource(empty)
  local stored = errors.catch(send.is_absent, R.update, R, empty, edit)
  if stored then
    return stored
  end
  local new = values.copy(empty)
  edit(new)
  return errors.catch("AlreadyExists", R.create, R, new) or R:update(empty, edit)
end

return M
