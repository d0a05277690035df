-- The schemas of the cluster that klua is pointed at.
local client = require "klua.client"
local discovery = require "klua.client.discovery"
local identity = require "klua.object.identity"
local lookup = require "klua.native.lookup"
local resource_schema = require "klua.resource.schema"

---Raises Config when there is no cluster to ask.
---@return klua.ClusterTypes
return function()
  local kube = client.connect()
  return {
    name = "the cluster",
    types = function()
      return (lookup.discover(kube))
    end,
    find = function(api_version, kind)
      local group, version = identity.split_api_version(api_version)
      if (group .. version .. kind):find "[^%w.-]" or version == "" then
        return nil
      end
      local R = discovery.find(kube, { group = group, version = version, kind = kind })
      -- Discovery also takes a plural, a short name and any case.
      return R and R.kind == kind and resource_schema.published(R, "validate") or nil
    end,
  }
end
