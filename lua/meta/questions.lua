---@meta

---@class klua.Client
local Client = {}

---@class klua.Resource
local Resource = {}

---@class klua.ListKindsOpts: klua.SelectOpts
---@field healthy? boolean Only the objects that are Healthy, or with false those that are not.
---@field metadata_only? boolean Read nothing but `metadata`.
---@field managed_fields? boolean Keep `metadata.managedFields`.

---An array of objects.
---@class klua.Listing
---@field [integer] klua.Object
---@field unlisted string[] The kinds and API groups that could not be listed.

---The objects of several types, listed in parallel. `kinds` has names as kubectl takes them, such as
---`"deploy,sts"`, categories such as `"all"`, or `"*"` for every stored type. A kind that is forbidden
---or unavailable gets a warning, and is named in `unlisted`.
---@param kinds string|klua.ResourceName[]
---@param opts? klua.ListKindsOpts
---@return klua.Listing
function Client:list(kinds, opts) end

---@class klua.SubjectOpts: klua.TimeoutOpts
---@field namespace? string In place of the client's.

---The object's owners, and theirs, nearest first. `obj` may also be a name such as `"pod/web-1"`.
---Warns of an owner that has gone or cannot be read.
---@param obj table|string
---@param opts? klua.SubjectOpts
---@return klua.Object[]
function Client:owners(obj, opts) end

---One object of a tree.
---@class klua.TreeRow
---@field object klua.Object As it is now.
---@field depth integer 0 for the root, and one more than its owner's for any other.
---@field health klua.HealthStatus As from `klua.health.of`.
---@field message string Why.

---An array of rows, each after that of its owner.
---@class klua.Tree
---@field [integer] klua.TreeRow
---@field unlisted string[] The kinds and API groups that could not be searched.

---The object and all that it owns, at any depth. `obj` may also be a name such as `"deploy/web"`.
---@param obj table|string
---@param opts? klua.SubjectOpts
---@return klua.Tree
function Client:tree(obj, opts) end

---The object's Events, the latest last. `obj` may also be a name such as `"pod/web-1"`, and need not
---exist any more.
---@param obj table|string
---@param opts? klua.SubjectOpts
---@return klua.Object[]
function Client:events(obj, opts) end

---One manager's hold on one field.
---@class klua.Blame
---@field field string Such as `.spec.replicas`.
---@field manager string Such as `kubectl-edit`.
---@field operation string `Apply` or `Update`.
---@field subresource? string Such as `scale`, if it wrote through one.
---@field time? string When that manager last changed any of its fields.

---Who set each field of the object, or each field at `path`, which is as for `klua.query`.
---@param ref klua.Ref
---@param path? string
---@param opts? klua.SubjectOpts
---@return klua.Blame[]
function Resource:blame(ref, path, opts) end

---Opens the object as YAML in `$KUBE_EDITOR` or `$EDITOR`, writes what was changed, and returns it as
---stored. Others' changes meanwhile are kept. After a failure, the error's `file` has the text.
---`timeout` does not count the time in the editor. Not in the sandbox.
---@param ref klua.Ref
---@param opts? klua.WriteOpts
---@return klua.Object
function Resource:edit(ref, opts) end
