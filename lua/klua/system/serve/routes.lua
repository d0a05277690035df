-- Which handler answers a request.
local errors = require "klua.base.errors"
local values = require "klua.base.values"

local routes = {}

local ANY_METHOD = ""

---Handlers by path, and then by method.
---@alias klua.RouteTable table<string, table<string, klua.ServeHandler>>

---@class klua.Routes
---@field exact klua.RouteTable
---@field below klua.RouteTable By the start of a path, up to a slash.

---@param given table
---@return klua.Routes
function routes.check(given)
  local checked = { exact = {}, below = {} }
  for key, handler in pairs(given) do
    local method, path = tostring(key):match "^([%u-]*) ?(/[^?*]*%*?)$"
    if not path or path:find "[^/]%*$" then
      errors.invalid("the route '%s' is not like '/path', '/folder/*' or 'POST /path'", key)
    elseif type(handler) ~= "function" then
      errors.invalid("the route '%s' must be a function, got %s", key, type(handler))
    end
    local folder = path:match "^(.*)%*$"
    local by_path = folder and checked.below or checked.exact
    by_path[folder or path] = by_path[folder or path] or {}
    by_path[folder or path][method] = handler
  end
  return checked
end

---@param self klua.Routes
---@param path string
---@return table<string, klua.ServeHandler>?
local function handlers_of(self, path)
  if self.exact[path] then
    return self.exact[path]
  end
  local longest = ""
  for folder in pairs(self.below) do
    if #folder > #longest and path:sub(1, #folder) == folder then
      longest = folder
    end
  end
  return self.below[longest]
end

---@param self klua.Routes
---@param request klua.ServeRequest
---@return klua.ServeHandler?
---@return string[]? allowed The methods that the path has, when the request's is not among them.
function routes.find(self, request)
  local handlers = handlers_of(self, request.path)
  if not handlers then
    return nil
  end
  local handler = handlers[request.method]
    or request.method == "HEAD" and handlers.GET
    or handlers[ANY_METHOD]
  return handler, not handler and values.sorted_keys(handlers) or nil
end

return routes
