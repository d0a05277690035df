-- Every version that a cluster serves, for the commands that write down its types.
local errors = require "klua.base.errors"
local values = require "klua.base.values"

local served = {}

---@class klua.ServedVersion
---@field group string
---@field version string
---@field api_version string
---@field path string

---Nil when the server does not serve that document now.
---@param client klua.Client
---@param path string
---@return table?
function served.fetch(client, path)
  local document = errors.catch(function(err)
    return err.code == 404 or err.code == 503
  end, client.request, client, "GET", path)
  return type(document) == "table" and document or nil
end

---In the server's order of preference.
---@param client klua.Client
---@return klua.ServedVersion[]
function served.versions(client)
  local versions = { { group = "", version = "v1", api_version = "v1", path = "/api/v1" } }
  for _, group in ipairs(client:request("GET", "/apis").groups) do
    for _, listed in ipairs(group.versions) do
      local api_version = group.name .. "/" .. listed.version
      table.insert(versions, {
        group = group.name,
        version = listed.version,
        api_version = api_version,
        path = "/apis/" .. api_version,
      })
    end
  end
  return versions
end

---As discovery lists them, without subresources. Nil when the version is unavailable.
---@param client klua.Client
---@param at klua.ServedVersion
---@return table[]?
function served.resources(client, at)
  local listed = served.fetch(client, at.path)
  return listed
    and values.filter(listed.resources or {}, function(resource)
      return not resource.name:find "/"
    end)
end

return served
