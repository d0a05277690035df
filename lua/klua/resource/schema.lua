-- R:validate and R:explain, from the schema that the server publishes.
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local native = require "klua.native.schema"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local verdict = require "klua.schema.verdict"

local M = {}

---By group, or by group and kind, for the names that are not DNS subdomains.
local NAME_RULES = {
  ["/Namespace"] = "label",
  ["/Service"] = "label",
  ["/Event"] = "segment",
  ["authentication.k8s.io"] = "none",
  ["authorization.k8s.io"] = "none",
  ["apiregistration.k8s.io"] = "segment",
  ["certificates.k8s.io"] = "segment",
  ["networking.k8s.io/IPAddress"] = "segment",
  ["policy"] = "segment",
  ["rbac.authorization.k8s.io"] = "segment",
}

---Waits. Nothing when the server publishes none.
---@param R klua.Resource
---@param verb string For errors.
---@param deadline? number
---@return klua.Schema?
function M.fetch(R, verb, deadline)
  local plan = gate.plan_of(R.client)
  local planned = plan and plan:schema_of(R)
  if planned then
    return planned
  end
  return native.fetch(R, {
    api_version = R.api_version,
    kind = R.kind,
    namespaced = R.namespaced,
    has_status = native_resource.subresource(R, "status") ~= nil,
    names = NAME_RULES[R.group] or NAME_RULES[R.group .. "/" .. R.kind],
    deadline = deadline,
    verb = verb,
    object = R.kind,
  })
end

---@param R klua.Resource
---@param verb string
---@param checked table
---@return klua.Schema
local function needed_schema(R, verb, checked)
  native_resource.check(R)
  local schema = M.fetch(R, verb, options.deadline(checked))
  if not schema then
    errors.raise("Failed", "the server publishes no schema for %s, or does not let us read it", R)
  end
  return schema --[[@as klua.Schema]]
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.ResourceValidateOpts
---@return boolean ok
---@return klua.Problem[] problems
---@return integer unchecked
function M.validate(R, obj, opts)
  local checked = options.check(opts, { partial = "boolean", timeout = "seconds" })
  verdict.check_object(obj)
  local schema <close> = needed_schema(R, "validate", checked)
  return verdict.of(schema, obj, checked.partial)
end

---@param R klua.Resource
---@param path? string
---@param opts? klua.TimeoutOpts
---@return klua.Explanation
function M.explain(R, path, opts)
  local schema <close> = needed_schema(R, "explain", options.check(opts, { timeout = "seconds" }))
  return require("klua.schema.explain").field(schema:source(), R.kind, path)
end

return M
