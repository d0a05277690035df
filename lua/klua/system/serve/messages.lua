-- Requests as handlers see them, and replies as they are sent.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local values = require "klua.base.values"
local wire = require "klua.system.wire"

local messages = {}

local PHRASES = {
  [200] = "OK",
  [400] = "Bad Request",
  [404] = "Not Found",
  [405] = "Method Not Allowed",
  [408] = "Request Timeout",
  [413] = "Content Too Large",
  [431] = "Request Header Fields Too Large",
  [500] = "Internal Server Error",
  [503] = "Service Unavailable",
}
local HAVE_NO_BODY = values.set { 204, 304 }

---@param hex string
---@return string
local function byte_of(hex)
  return string.char(tonumber(hex, 16))
end

---@param s string
---@return string
local function unescape(s)
  return (s:gsub("%%(%x%x)", byte_of))
end

---@param query string
---@return table<string, string>
local function parse_query(query)
  local parsed = values.object()
  for pair in query:gsub("%+", " "):gmatch "[^&]+" do
    local name, value = pair:match "^([^=]*)=?(.*)"
    name = unescape(name)
    parsed[name] = parsed[name] or unescape(value)
  end
  return parsed
end

---@param raw klua.WireRequest
---@return klua.ServeRequest
function messages.request(raw)
  local path, query = raw.target:gsub("^%a+://[^/?]*", ""):match "^([^?#]*)%??([^#]*)"
  local headers = wire.join_headers(raw.headers:gmatch "([^\0]*)\0([^\0]*)\0")
  return {
    method = raw.method,
    target = raw.target,
    path = path == "" and "/" or unescape(path),
    query = parse_query(query),
    headers = headers,
    body = raw.body,
    json = wire.json_of(headers, raw.body),
  }
end

---@class klua.WireReply
---@field head string Lines that each end in CRLF.
---@field body string

---Checks what a handler has returned.
---@param status any
---@param body any
---@param headers any
---@return klua.WireReply
function messages.reply(status, body, headers)
  local code = type(status) == "number" and math.tointeger(status) or 0
  if code < 200 or code > 599 then
    local shown = type(status) == "number" and status or type(status)
    errors.invalid("a handler must return a status from 200 to 599 first, got %s", shown)
  elseif body ~= nil and type(body) ~= "string" and type(body) ~= "table" then
    errors.invalid("a reply's body must be a string, or a table for JSON, got %s", type(body))
  elseif headers ~= nil and type(headers) ~= "table" then
    errors.invalid("a reply's headers must be a table, got %s", type(headers))
  end
  local content_type = type(body) == "table" and "application/json" or "text/plain; charset=utf-8"
  body = type(body) == "table" and json.encode(body) or body or ""
  local lines = { ("HTTP/1.1 %d %s\r\n"):format(code, PHRASES[code] or "") }
  local has_type = false
  local flat = headers and options.flatten(headers, "headers") or {}
  for i = 1, #flat, 2 do
    wire.check_header(flat[i], flat[i + 1])
    has_type = has_type or flat[i]:lower() == "content-type"
    table.insert(lines, ("%s: %s\r\n"):format(flat[i], flat[i + 1]))
  end
  if not HAVE_NO_BODY[code] then
    table.insert(lines, ("Content-Length: %d\r\n"):format(#body))
  elseif body ~= "" then
    errors.invalid("a reply with the status %d cannot have a body", code)
  end
  if body ~= "" and not has_type then
    table.insert(lines, ("Content-Type: %s\r\n"):format(content_type))
  end
  return { head = table.concat(lines), body = body }
end

---A reply of the server's own.
---@param status integer
---@param headers? table
---@return klua.WireReply
function messages.refusal(status, headers)
  return messages.reply(status, PHRASES[status] .. "\n", headers)
end

---@param reply klua.WireReply
---@param method? string
---@param is_last boolean
---@return string
function messages.bytes(reply, method, is_last)
  local ending = is_last and "Connection: close\r\n\r\n" or "\r\n"
  return reply.head .. ending .. (method == "HEAD" and "" or reply.body)
end

return messages
