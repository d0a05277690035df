-- Making clients.
local json = require "klua.native.json"
local native = require "klua.native.client"
local options = require "klua.base.options"

local M = { lazy = native.lazy }

local DEFAULTS = {
  namespace = "name",
  as = "name",
  field_manager = "name",
  timeout = "seconds",
  dry_run = "boolean",
  read_only = "boolean",
}
local CONNECT = options.merge(DEFAULTS, {
  kubeconfig = "name",
  context = "name",
  server = "name",
  token = "name",
  ca_file = "name",
})

---@param opts? klua.ConnectOpts
---@return klua.Client
function M.connect(opts)
  return native.open(options.check(opts, CONNECT))
end

---@param client klua.Client
---@param opts? klua.ClientDefaults
---@return klua.Client
function M.with(client, opts)
  native.check(client)
  return native.derive(client, options.check(opts, DEFAULTS))
end

---@param opts? { kubeconfig?: string }
---@return string[]
function M.contexts(opts)
  local known = native.contexts(options.check(opts, { kubeconfig = "name" }))
  local names = setmetatable({}, json.array_shape)
  for name in pairs(known) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

return M
