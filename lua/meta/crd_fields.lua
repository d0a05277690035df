---@meta

---What a helper returns: the OpenAPI schema of one field.
---@class klua.Field
---@field [string] any

---A helper's result, or a plain table of them by name, which is an object.
---@alias klua.Fields klua.Field|table<string, any>

---What each version takes from the definition, unless it has its own.
---@class klua.CrdContent
---@field spec? klua.Fields It is required when one of its fields is.
---@field status? klua.Fields It also turns on the status subresource.
---@field schema? table A whole OpenAPI schema, in place of `spec` and `status`.
---@field description? string Of the type.
---@field columns? klua.CrdColumn[] What `kubectl get` and `klua.show` print.
---@field scale? klua.CrdScale Turns on the scale subresource; `{}` takes the usual paths.

---The short form of a CRD.
---@class klua.CrdDefinition: klua.CrdContent
---@field group string A domain, such as `example.com`.
---@field kind string Such as `Widget`.
---@field version? string `v1` by default.
---@field versions? klua.CrdVersion[] In place of `version`.
---@field scope? "Namespaced"|"Cluster" `Namespaced` by default.
---@field plural? string By default the regular English plural of the singular.
---@field singular? string By default the kind in lower case.
---@field list_kind? string By default the kind and `List`.
---@field short_names? string[] Such as `{ "wd" }`.
---@field categories? string[] Such as `{ "all" }`.
---@field conversion? table The manifest's `spec.conversion`, as it is.

---@class klua.CrdVersion: klua.CrdContent
---@field name string Such as `v1beta1`.
---@field storage? boolean Exactly one of several versions must set it.
---@field served? boolean True by default.
---@field deprecated? boolean|string A string is the warning that its users get.

---@class klua.CrdColumn
---@field name string The heading.
---@field path string A JSON path, such as `.spec.size`.
---@field type? "string"|"integer"|"number"|"boolean"|"date" By default that of the field.
---@field format? string Such as `int32`.
---@field description? string For people.
---@field priority? integer Above 0, the column shows only in wide output.

---@class klua.CrdScale
---@field spec? string `.spec.replicas` by default.
---@field status? string `.status.replicas` by default.
---@field selector? string The path of the label selector.

---The options of every helper. Those that OpenAPI has keep its spelling.
---@class klua.FieldOpts
---@field required? boolean The object that holds the field must have it.
---@field default? any What the server fills in.
---@field description? string Shown by `explain` and in editors.
---@field example? any A typical value.
---@field nullable? boolean Null is a value of its own.
---@field enum? any[] The allowed values.
---@field rules? (string|table)[] CEL rules: expressions, or tables with `rule` and `message`.

---@class klua.StringFieldOpts: klua.FieldOpts
---@field minLength? integer In code points.
---@field maxLength? integer In code points.
---@field pattern? string An RE2 expression, not anchored.
---@field format? string Such as `date-time` or `uri`.

---@class klua.NumberFieldOpts: klua.FieldOpts
---@field minimum? number The lower bound.
---@field maximum? number The upper bound.
---@field exclusiveMinimum? boolean The lower bound itself is refused.
---@field exclusiveMaximum? boolean The upper bound itself is refused.
---@field multipleOf? number The step.
---@field format? string Such as `int64`.

---@class klua.ArrayFieldOpts: klua.FieldOpts
---@field minItems? integer The fewest items.
---@field maxItems? integer The most items.
---@field listType? "atomic"|"set"|"map" How applies merge it; a set refuses repeats.
---@field listMapKeys? string[] The fields that identify an item. It makes `listType` a map.

---@class klua.MapFieldOpts: klua.FieldOpts
---@field minProperties? integer The fewest members.
---@field maxProperties? integer The most members.
---@field mapType? "atomic"|"granular" How applies merge it.

---@class klua.ObjectFieldOpts: klua.MapFieldOpts
---@field preserveUnknownFields? boolean Keep the members that it does not declare.
---@field embedded? boolean It is a whole object, with `apiVersion`, `kind` and `metadata`.

---Called with a manifest or the short form, it returns a Crd. It raises `Invalid`, with a path in
---each of its `causes`, for what the server would refuse.
---@class klua.crd
---@overload fun(definition: klua.CrdSource): klua.Crd
local crd = {}

---A string.
---@param opts? klua.StringFieldOpts
---@return klua.Field
function crd.string(opts) end

---A whole number.
---@param opts? klua.NumberFieldOpts
---@return klua.Field
function crd.integer(opts) end

---Any number.
---@param opts? klua.NumberFieldOpts
---@return klua.Field
function crd.number(opts) end

---True or false.
---@param opts? klua.FieldOpts
---@return klua.Field
function crd.boolean(opts) end

---One of the given strings or numbers.
---@param choices string[]|number[]
---@param opts? klua.FieldOpts
---@return klua.Field
function crd.enum(choices, opts) end

---An integer or a string, as a port or a quantity is.
---@param opts? klua.StringFieldOpts|klua.NumberFieldOpts
---@return klua.Field
function crd.int_or_string(opts) end

---Any value, kept as it is.
---@param opts? klua.FieldOpts
---@return klua.Field
function crd.any(opts) end

---An array of such items.
---@param item klua.Fields
---@param opts? klua.ArrayFieldOpts
---@return klua.Field
function crd.array(item, opts) end

---An object with any keys and such values.
---@param value klua.Fields
---@param opts? klua.MapFieldOpts
---@return klua.Field
function crd.map(value, opts) end

---An object with these fields. Without options, the plain table means the same.
---@param fields? table<string, klua.Fields>
---@param opts? klua.ObjectFieldOpts
---@return klua.Field
function crd.object(fields, opts) end

---The same field, required.
---@param field klua.Fields
---@return klua.Field
function crd.required(field) end

---The same field, with a default.
---@param field klua.Fields
---@param value any
---@return klua.Field
function crd.default(field, value) end

---The standard `status.conditions`, as `klua.set_condition` writes them.
---@return klua.Field
function crd.conditions() end
