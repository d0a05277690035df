-- kube:request
local call = require "klua.native.call"
local errors = require "klua.base.errors"
local lookup = require "klua.native.lookup"
local native_client = require "klua.native.client"
local options = require "klua.base.options"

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

---Names and values in turn, sorted by name. An array repeats its name.
---@param map? table
---@param what string
---@return string[]
local function flatten(map, what)
  local names, flat = {}, {}
  for name in pairs(map or flat) do
    if type(name) ~= "string" then
      errors.invalid("the keys of '%s' must be names", what)
    end
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local given = map and map[name]
    for _, value in ipairs(type(given) == "table" and given or { given }) do
      if not ("string number boolean"):find(type(value)) then
        errors.invalid("%s.%s cannot be a %s", what, name, type(value))
      end
      flat[#flat + 1] = name
      flat[#flat + 1] = tostring(math.type(value) and math.tointeger(value) or value)
    end
  end
  return flat
end

---@param request klua.Request
---@param given? table
local function set_headers(request, given)
  local flat, headers = flatten(given, "headers"), {}
  for i = 1, #flat, 2 do
    local name = flat[i]:lower()
    for _, reserved in ipairs(RESERVED_HEADERS) do
      if name:find(reserved) then
        errors.invalid("the header %s cannot be set", flat[i])
      end
    end
    if name == "accept" then
      request.accept = flat[i + 1]
    elseif name == "content-type" then
      request.content_type = flat[i + 1]
    else
      table.move(flat, i, i + 1, #headers + 1, headers)
    end
  end
  request.headers = headers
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
  ---@type klua.Request
  local request = {
    method = method,
    path = path,
    query = flatten(checked.query, "query"),
    accept = checked.accept,
    content_type = checked.content_type
      or (method == "PATCH" and "application/merge-patch+json" or nil),
    body = checked.body,
    reply = checked.raw and "text" or "either",
    managed_fields = checked.managed_fields,
    dry_run = checked.dry_run,
    deadline = options.deadline(checked),
    verb = method,
    object = path:match "^/[^/?][^?]*",
  }
  set_headers(request, checked.headers)
  if type(checked.body) == "table" then
    local is_json_patch = request.content_type == "application/json-patch+json"
    request.body = lookup.encode(checked.body, { json_patch = is_json_patch })
  end
  return (call.send(client, request))
end

return M
