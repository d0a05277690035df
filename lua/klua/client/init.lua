-- Making clients.
local gate = require "klua.resource.gate"
local native = require "klua.native.client"
local options = require "klua.base.options"
local values = require "klua.base.values"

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
  local checked = options.check(opts, CONNECT)
  local client = native.open(checked)
  gate.note_given(client, checked)
  return client
end

---@param client klua.Client
---@param opts? klua.ClientDefaults
---@return klua.Client
function M.with(client, opts)
  native.check(client)
  return gate.derive(client, options.check(opts, DEFAULTS))
end

---@param opts? { kubeconfig?: string }
---@return string[]
function M.contexts(opts)
  return values.sorted_keys(native.contexts(options.check(opts, { kubeconfig = "name" })))
end

return M
