-- kube:bundles: the named bundles that have a record in the cluster.
local applyset = require "klua.bundle.applyset"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local values = require "klua.base.values"

local M = {}

local OPTIONS = { namespace = "name", all_namespaces = "boolean", timeout = "seconds" }

---@param client klua.Client
---@param opts? klua.InstalledBundlesOpts
---@return klua.InstalledBundle[]
function M.bundles(client, opts)
  native_client.check(client)
  local checked = options.check(opts, OPTIONS)
  local deadline = options.deadline(checked)
  local ConfigMap = client:resource("v1/ConfigMap", { timeout = checked.timeout })
  local query = { labels = applyset.ID, timeout = options.time_left(deadline) }
  local found = values.array()
  for _, parent in ipairs(ConfigMap:list(options.merge(checked, query))) do
    local bundle = applyset.describe(parent)
    if bundle then
      table.insert(found, bundle)
    end
  end
  return found
end

return M
