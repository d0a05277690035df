-- What became of an object that has been removed since it was last seen.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local selector = require "klua.object.selector"
local send = require "klua.resource.send"

local M = {}

---The object as it was when it was deleted, from the server's history of the last minutes. Nil
---when that does not reach back to `seen`.
---@param target klua.Address
---@param seen klua.Object
---@param deadline? number
---@return klua.Object?
function M.last_version(target, seen, deadline)
  local collection = address.with(target, {
    name = false,
    fields = selector.fields { ["metadata.name"] = target.name },
    deadline = deadline,
  })
  local version = seen.metadata.resourceVersion
  local query = { "watch", "true", "resourceVersion", version, "timeoutSeconds", "1" }
  local history =
    errors.catch("Expired", send.request, collection, { query = query, reply = "text" })
  for line in (history or ""):gmatch "[^\n]+" do
    local event = json.decode(line)
    if event.type == "DELETED" and event.object.metadata.uid == seen.metadata.uid then
      event.object.metadata.managedFields = nil
      return event.object
    end
  end
end

return M
