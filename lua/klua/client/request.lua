-- kube:request
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local lookup = require "klua.native.lookup"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local send = require "klua.resource.send"

local M = {}

local OPTIONS = {
  query = "table",
  headers = "table",
  body = "table|string",
  content_type = "name",
  accept = "name",
  raw = "boolean",
  managed_fields = "boolean",
  dry_run = "boolean",
  timeout = "seconds",
}

-- These would change who asks, where the request goes, or how it is framed.
local RESERVED_HEADERS = {
  "^authorization$",
  "^proxy%-",
  "^impersonate%-",
  "^x%-remote%-",
  "^x%-http%-method",
  "^x%-method%-override$",
  "^host$",
  "^connection$",
  "^upgrade$",
  "^content%-length$",
  "^content%-encoding$",
  "^transfer%-encoding$",
}

---@param message klua.Message
---@param given? table
local function set_headers(message, given)
  local flat, headers = options.flatten(given or {}, "headers"), {}
  for i = 1, #flat, 2 do
    local name = flat[i]:lower()
    for _, reserved in ipairs(RESERVED_HEADERS) do
      if name:find(reserved) then
        errors.invalid("the header %s cannot be set", flat[i])
      end
    end
    if name == "accept" then
      message.accept = flat[i + 1]
    elseif name == "content-type" then
      message.content_type = flat[i + 1]
    else
      table.move(flat, i, i + 1, #headers + 1, headers)
    end
  end
  message.headers = headers
end

---@param client klua.Client
---@param method string
---@param path string
---@param opts? klua.RequestOpts
---@return any
function M.request(client, method, path, opts)
  native_client.check(client)
  if type(method) ~= "string" or type(path) ~= "string" then
    errors.invalid('kube:request needs a method and a path, such as "GET", "/version"')
  end
  local checked = options.check(opts, OPTIONS)
  method = method:upper()
  ---@type klua.Message
  local message = {
    method = method,
    query = options.flatten(checked.query or {}, "query"),
    accept = checked.accept,
    content_type = checked.content_type or (method == "PATCH" and send.CONTENT_TYPES.merge or nil),
    body = checked.body,
    reply = checked.raw and "text" or "either",
  }
  set_headers(message, checked.headers)
  if type(checked.body) == "table" then
    local is_json_patch = message.content_type == send.CONTENT_TYPES.json
    message.body = lookup.encode(checked.body, { json_patch = is_json_patch })
  end
  return (gate.send(address.of_path(client, method, path, checked), message))
end

return M
