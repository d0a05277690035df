-- klua.http
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local guard = require "klua.system.guard"
local json = require "klua.native.json"
local options = require "klua.base.options"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"
local wire = require "klua.system.wire"

local M = {}

local OPTIONS = {
  url = "name",
  method = "name",
  headers = "table",
  query = "table",
  body = "string",
  json = "table|string|number|boolean|userdata",
  ca_file = "name",
  check = "boolean",
  follow_redirects = "boolean",
  timeout = "seconds",
  max_size = "count",
  dry_run = guard.CHOICES,
}

local READS = values.set { "GET", "HEAD", "OPTIONS" }
local TAKE_A_BODY = values.set { "POST", "PUT", "PATCH" }
-- Any other header may be a credential, so a redirect to another server leaves it behind.
local HARMLESS_HEADERS = values.set { "accept", "content-type", "content-encoding", "user-agent" }
local SHORTEST_SECRET = 20
local QUOTED_BODY = 200

---@param s string
---@return string
local function escape(s)
  return (
    s:gsub("[^0-9A-Za-z._~-]", function(character)
      return ("%%%02X"):format(character:byte())
    end)
  )
end

---@param url string
---@param query table
---@return string
local function with_query(url, query)
  local flat = options.flatten(query, "query")
  local parts = { url:match "^[^#]*" }
  for i = 1, #flat, 2 do
    local separator = (i > 1 or parts[1]:find("?", 1, true)) and "&" or "?"
    table.insert(parts, separator .. escape(flat[i]) .. "=" .. escape(flat[i + 1]))
  end
  return table.concat(parts)
end

---The URL without its user, its query and long steps of its path, where webhooks have their secret.
---@param url string
---@return string
local function shown_url(url)
  local scheme, authority, path = url:match "^(%a+://)([^/?#]+)([^?#]*)"
  if not (scheme and scheme:lower():find "^https?:") then
    errors.invalid "option 'url' must start with http:// or https:// and a host"
  elseif url:find "[\0- \127]" then
    errors.invalid "option 'url' holds a space, a line break or a control character"
  end
  local host = authority:match "^.*@(.*)" or authority
  -- What looks like a port may be the start of a password, so it is not quoted.
  if host:gsub("^%b[]", ""):find ":%d*%D" then
    errors.invalid "option 'url' has a bad port, or a password with an unescaped /, ? or #"
  end
  local shown_path = path:gsub("[^/]+", function(step)
    return #step >= SHORTEST_SECRET and "…" or step
  end)
  return scheme .. host .. shown_path
end

---@param opts table
---@return string harmless
---@return string others
local function header_lines(opts)
  local flat = options.flatten(opts.headers or {}, "headers")
  local harmless, others, given = {}, {}, {}
  for i = 1, #flat, 2 do
    local name, value = flat[i], flat[i + 1]
    wire.check_header(name, value)
    given[name:lower()] = true
    -- To libcurl, "Name:" removes a header, and "Name;" is an empty one.
    local line = value:find "%S" and ("%s: %s\n"):format(name, value) or name .. ";\n"
    table.insert(HARMLESS_HEADERS[name:lower()] and harmless or others, line)
  end
  if not given["content-type"] then
    local line = opts.json ~= nil and "Content-Type: application/json\n" or "Content-Type:\n"
    table.insert(harmless, line)
  end
  return table.concat(harmless), table.concat(others)
end

---@param path string
---@return string
local function read_ca(path)
  local pem = sys.read(path)
  if not pem:find("-----BEGIN CERTIFICATE-----", 1, true) then
    errors.invalid("%s holds no PEM certificate", path)
  end
  return pem
end

---@param opts table
---@return klua.OutsideRequest
local function request_of(opts)
  local body = opts.body
  if opts.json ~= nil then
    if body then
      errors.invalid "give option 'body' or 'json', not both"
    end
    body = json.encode(opts.json)
  end
  local method = (opts.method or body and "POST" or "GET"):upper()
  if not method:find(wire.TOKEN) then
    errors.invalid "option 'method' must be one word, such as POST"
  elseif body and method == "HEAD" then
    errors.invalid "a HEAD request cannot have a body"
  end
  local headers, origin_headers = header_lines(opts)
  return {
    name = method .. " " .. shown_url(opts.url),
    method = method,
    headers = headers,
    origin_headers = origin_headers,
    body = body or TAKE_A_BODY[method] and "" or nil,
    ca = opts.ca_file and read_ca(opts.ca_file),
    stays = opts.follow_redirects == false,
    timeout = opts.timeout,
    max_size = opts.max_size,
  }
end

---@param url string
---@param request klua.OutsideRequest
---@return klua.HttpResult
local function send(url, request)
  local status, lines, body = sys.request(url, request)
  local headers = wire.join_headers(("\0" .. lines):gmatch "\0([^:%s\0]+):%s*([^\0]*)")
  -- The request has been made, so a body that is not what it claims to be is no reason to raise.
  return { status = status, headers = headers, body = body, json = wire.json_of(headers, body) }
end

---@param request klua.OutsideRequest
---@param result klua.HttpResult
local function raise_status(request, result)
  local message = ("%s: the server answered HTTP %d"):format(request.name, result.status)
  local said = result.body:sub(1, 4 * QUOTED_BODY):gsub("%s+", " "):match "%S.*"
  if said then
    message = message .. ": " .. text.cut(text.one_line(said:match ".*%S"), QUOTED_BODY)
  end
  local err = core.failure(result.status == 404 and "NotFound" or "Failed", message)
  err.code, err.result = result.status, result
  error(err)
end

---@param opts klua.HttpOpts|string
---@return klua.HttpResult
function M.http(opts, ...)
  local checked = options.check(type(opts) == "string" and { url = opts } or opts, OPTIONS)
  if not checked.url or ... ~= nil then
    errors.invalid 'klua.http takes a URL, or one table such as { url = "https://…", json = {…} }'
  end
  local request = request_of(checked)
  local url = with_query(checked.url, checked.query or {})
  local function make()
    local result = send(url, request)
    if result.status >= 400 and checked.check ~= false then
      raise_status(request, result)
    end
    return result
  end
  if READS[request.method] and checked.dry_run ~= "skip" then
    return make()
  end
  local result = guard.pass({ kind = "http", name = request.name, dry_run = checked.dry_run }, make)
  return result or { status = 0, headers = values.object(), body = "", skipped = true }
end

return M
