---@meta

---@class klua
---@field crd klua.crd Makes a Crd when called; its fields are the helpers of the short form.

---A CustomResourceDefinition. None of its methods needs a cluster.
---@class klua.Crd
---@field name string Such as `backups.velero.io`.
---@field group string The API group.
---@field version string The storage version or, when that is not served, the first that is.
---@field api_version string The group and that version.
---@field kind string Such as `Backup`.
---@field plural string Such as `backups`.
---@field namespaced boolean Whether its objects live in namespaces.
local Crd = {}

---One thing that the server would refuse.
---@class klua.Problem
---@field field string The server's path, such as `spec.ports[0].name`. Positions count from 0.
---@field reason string The server's, such as `FieldValueRequired`, or `UnknownField`.
---@field message string What is wrong.

---@class klua.ValidateOpts
---@field partial? boolean Check a patch: only the name is required, and null removes a member.
---@field old? table The object as it is stored, to judge an update: rules with `oldSelf` apply, and a value that does not change may stay invalid.

---Checks an object as the server would on creating it, by the version that its `apiVersion` names.
---That includes its CEL rules. `unchecked` counts those that klua cannot judge; a dry run can.
---@param obj table
---@param opts? klua.ValidateOpts
---@return boolean ok
---@return klua.Problem[] problems
---@return integer unchecked
function Crd:validate(obj, opts) end

---A copy as the server would store it: without unknown fields and needless nulls, with defaults.
---It does not validate, and adds no server-set metadata. Raises `Invalid` for another type's object.
---@param obj table
---@return klua.Object
function Crd:normalize(obj) end

---What the schema says of one field. Printed, it reads like `kubectl explain`.
---@class klua.Explanation
---@field path string The path that was asked for.
---@field type string A JSON type, `int-or-string` or `any`.
---@field items? string The type of an array's items or of a map's values.
---@field description? string The schema's own text.
---@field required boolean Whether the object that holds the field must have it.
---@field default? any What the server fills in.
---@field enum? any[] The allowed values.
---@field format? string Such as `date-time`.
---@field fields string[] The names of its own fields, or of its items' fields, sorted.

---Describes the field at a path such as `"spec.ports.name"`; without one, the whole type. Raises
---`Invalid`, with the nearest name, for an unknown field.
---@param path? string
---@param opts? { version?: string }
---@return klua.Explanation
function Crd:explain(path, opts) end

---A copy of the CustomResourceDefinition itself, with every field that it was given.
---@return klua.Object
function Crd:manifest() end

---@class klua.Resource
local Resource = {}

---@class klua.ResourceValidateOpts: klua.ValidateOpts, klua.TimeoutOpts

---Checks an object here, against the schema that the server publishes; waits only to fetch that.
---Built-in kinds have further rules that only a dry run checks. Raises `Failed` without a schema.
---@param obj table
---@param opts? klua.ResourceValidateOpts
---@return boolean ok
---@return klua.Problem[] problems
---@return integer unchecked
function Resource:validate(obj, opts) end

---As `crd:explain`, from the schema that the server publishes. Waits to fetch that.
---@param path? string
---@param opts? klua.TimeoutOpts
---@return klua.Explanation
function Resource:explain(path, opts) end

---@class klua.Client
local Client = {}

---A Crd, a CustomResourceDefinition manifest, or the short form.
---@alias klua.CrdSource klua.Crd|klua.CrdDefinition|table

---@class klua.InstallOpts: klua.TimeoutOpts
---@field version? string The version of the Resource to return; `crd.version` by default.
---@field force? boolean Take over the fields of the CRD that another manager owns.
---@field expect_webhook? boolean A webhook will convert its versions, so do not warn that they differ.
---@field dry_run? boolean Install nothing, and return a Resource whose writes are dry runs.
---@field field_manager? string The manager of the apply.

---Applies a CRD, waits until it is served, and returns its Resource. It can be repeated. Raises
---`Conflict` when the names are taken or the CRD is being deleted.
---@param crd klua.CrdSource
---@param opts? klua.InstallOpts
---@return klua.Resource
function Client:install(crd, opts) end

---Reads the CRDs in files, folders and globs, and passes over other documents. Raises `Invalid` for a
---file that does not parse, for a CRD that the server would refuse, and when there is none.
---@param paths string|string[]
---@return klua.Crd[]
function klua.load_crds(paths) end

---Evaluates one expression of Kubernetes' CEL, such as `"self.replicas <= 3"`. Raises `Invalid` if it
---does not compile or gives an error, and `Failed` if it is over a limit.
---@param expression string
---@param variables? table<string, any> By name. Each is a value that JSON can hold.
---@return any
function klua.cel(expression, variables) end
