-- R:validate and R:explain, from the schema that the server publishes.
local builtin = require "klua.object.builtin"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local native = require "klua.native.schema"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local published = require "klua.schema.published"
local verdict = require "klua.schema.verdict"

local M = {}

---@param R klua.Resource
---@return klua.PublishedType
local function type_of(R)
  return {
    api_version = R.api_version,
    kind = R.kind,
    namespaced = R.namespaced,
    has_status = native_resource.subresource(R, "status") ~= nil,
  }
end

---Waits. Nothing when the server publishes none.
---@param R klua.Resource
---@param verb string For errors.
---@param deadline? number
---@return klua.Schema?
---@return string? go_type
function M.fetch(R, verb, deadline)
  local plan = gate.plan_of(R.client)
  local planned = plan and plan:schema_of(R)
  if planned then
    return planned
  end
  local traits = published.traits(type_of(R))
  traits.deadline, traits.verb, traits.object = deadline, verb, R.kind
  return native.fetch(R, traits)
end

---@param R klua.Resource
---@param schema klua.Schema
---@param go_type? string
---@return klua.PublishedType
local function describe(R, schema, go_type)
  local described, source = type_of(R), schema:source()
  described.go_type, described.schema, described.components =
    go_type, source.root, source.components
  return described
end

---Waits. The type has no `schema` when the server publishes none.
---@param R klua.Resource
---@param verb string For errors.
---@return klua.PublishedType
function M.published(R, verb)
  local schema <close>, go_type = M.fetch(R, verb)
  return schema and describe(R, schema, go_type) or type_of(R)
end

---@param R klua.Resource
---@param verb string
---@param checked table
---@return klua.Schema
---@return string? go_type
local function needed_schema(R, verb, checked)
  native_resource.check(R)
  local schema, go_type = M.fetch(R, verb, options.deadline(checked))
  if not schema then
    errors.raise("Failed", "the server publishes no schema for %s, or does not let us read it", R)
  end
  ---@cast schema klua.Schema
  return schema, go_type
end

---@param R klua.Resource
---@param obj table
---@param opts? klua.ResourceValidateOpts
---@return boolean ok
---@return klua.Problem[] problems
---@return integer unchecked
function M.validate(R, obj, opts)
  local checked = options.check(opts, { old = "table", partial = "boolean", timeout = "seconds" })
  verdict.check_object(obj)
  verdict.check_options(checked, obj, R)
  local schema <close>, go_type = needed_schema(R, "validate", checked)
  local function judge(by)
    local ok, problems, unchecked = verdict.of(by, obj, checked.partial, checked.old)
    return ok, problems, unchecked
  end
  local ok, problems, unchecked = judge(schema)
  if not go_type or (ok and not builtin.needs_spec(go_type)) then
    return ok, problems, unchecked
  end
  -- Relaxing a schema costs several verdicts, and for most kinds only takes problems away.
  local relaxed <close> = published.compile(describe(R, schema, go_type))
  return judge(relaxed)
end

---@param R klua.Resource
---@param path? string
---@param opts? klua.TimeoutOpts
---@return klua.Explanation
function M.explain(R, path, opts)
  local checked = options.check(opts, { timeout = "seconds" })
  local schema <close>, go_type = needed_schema(R, "explain", checked)
  local source = schema:source()
  published.relax(source.components)
  published.relax(go_type and { [go_type] = source.root } or {})
  return require("klua.schema.explain").field(source, R.kind, path)
end

return M
