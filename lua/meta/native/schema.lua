---@meta klua.native.schema
-- Private: the schema engine (bindings/cluster/schema.c, runtime/data/schema/schema.h).

---What the server knows of a type besides its schema. Without `kind`, the schema is of a value.
---@class klua.SchemaTraits
---@field api_version? string
---@field kind? string
---@field namespaced? boolean
---@field has_status? boolean
---@field keeps_unknown? boolean
---@field builtin? boolean A Go type: its defaults and list types do not bind what is sent.
---@field names? "label"|"segment"|"none" A DNS subdomain by default.
---@field spec_replicas? string
---@field status_replicas? string
---@field deadline? number For `fetch`, as are the next two.
---@field verb? string
---@field object? string

---@alias klua.SchemaMode "create"|"patch"|"verbatim"

---@class klua.LocatedProblem: klua.Problem
---@field line? integer Only from a document.

---Closable.
---@class klua.Schema
local Schema = {}

---A document is changed in place; a Lua value is left alone. Here and from `check_rules`, an entry
---with the reason `Unchecked` is no problem: `verdict.split` takes those out.
---@param value any|klua.Document
---@param mode? klua.SchemaMode
---@param old? table What is stored, to judge an update.
---@return klua.LocatedProblem[]
---@return integer unchecked
function Schema:validate(value, mode, old) end

---What the server would refuse in the CEL rules. The paths lead through the schema.
---@return klua.Problem[]
function Schema:check_rules() end

---@param value any
---@param mode? klua.SchemaMode
---@return any
function Schema:normalize(value, mode) end

---The OpenAPI schema, with the components that it refers to.
---@return { root: table, components: table<string, table> }
function Schema:source() end

local schema = {}

---@param root table
---@param traits klua.SchemaTraits
---@param components? table<string, table> What `root` may refer to, by name.
---@return klua.Schema
function schema.new(root, traits, components) end

---Waits. Nothing when the server publishes none.
---@param R klua.Resource
---@param traits klua.SchemaTraits
---@return klua.Schema?
---@return string? go_type The name of its component, unless it is a CRD's.
function schema.fetch(R, traits) end

---Why RE2 would refuse the expression.
---@param pattern string
---@return string?
function schema.pattern_problem(pattern) end

return schema
