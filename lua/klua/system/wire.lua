-- The rules of HTTP that klua.http and klua.serve share.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local values = require "klua.base.values"

local wire = {}

wire.TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"

local FRAMING_HEADERS = values.set { "content-length", "transfer-encoding" }

---Raises Invalid for a header that a script may not send.
---@param name string
---@param value string
function wire.check_header(name, value)
  if not name:find(wire.TOKEN) then
    errors.invalid "a header's name is empty, or holds a space, a colon or the like"
  elseif FRAMING_HEADERS[name:lower()] then
    errors.invalid("the header %s cannot be set", name)
  elseif value:find "[\0-\8\10-\31\127]" then
    errors.invalid("the header %s holds a line break or a control character", name)
  end
end

---By lower-case name, with repeats joined.
---@param next_header fun(): string?, string?
---@return table<string, string>
function wire.join_headers(next_header)
  local by_name = {}
  for name, value in next_header do
    local key = name:lower()
    by_name[key] = by_name[key] or {}
    table.insert(by_name[key], value:match "^.*[^ \t]" or "")
  end
  local headers = values.object()
  for name, repeats in pairs(by_name) do
    headers[name] = table.concat(repeats, ", ")
  end
  return headers
end

---The decoded body, if its content type says JSON and it is.
---@param headers table<string, string>
---@param body string
---@return any
function wire.json_of(headers, body)
  if (headers["content-type"] or ""):lower():find "^[^;]*[/+]json" then
    return (errors.catch("Invalid", json.decode, body))
  end
  return nil
end

return wire
