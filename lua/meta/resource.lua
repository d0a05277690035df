---@meta

---What every object has under `metadata`.
---@class klua.Metadata: table
---@field name string Unique in its namespace.
---@field namespace? string Absent for a cluster-scoped type.
---@field uid string Tells an object from a later one of the same name.
---@field resourceVersion string Changes with every write.
---@field labels? table<string, string> What selectors match.
---@field annotations? table<string, string> Free text.
---@field finalizers? string[] What has to finish before the object goes.
---@field [string] any

---A plain table with the wire's field names, and no methods.
---@class klua.Object: table
---@field apiVersion string Such as `apps/v1`.
---@field kind string Such as `Deployment`.
---@field metadata klua.Metadata Name, labels and the like.
---@field [string] any

---`"name"`, `"namespace/name"`, an object or an owner reference. A uid in either is a precondition
---of a write.
---@alias klua.Ref string|table

---One type on one client. Every call on it but `new` and `is` waits for the server.
---@class klua.Resource
---@field group string `""` for the core group.
---@field version string Such as `v1`.
---@field api_version string Such as `apps/v1`.
---@field kind string Such as `Deployment`.
---@field plural string Such as `deployments`.
---@field namespaced boolean Whether its objects live in namespaces.
---@field verbs string[] What the server can do with it.
---@field short_names string[] Such as `deploy`.
---@field categories string[] Such as `all`.
---@field subresources string[] Such as `status` and `scale`.
---@field client klua.Client The client that it came from.
local Resource = {}

---@class klua.CallOpts: klua.TimeoutOpts
---@field namespace? string In place of the client's. It must agree with one that the ref or object names.
---@field subresource? string Such as `status`, `scale` or `eviction`.
---@field managed_fields? boolean Keep `metadata.managedFields` in the result.

---@class klua.GetOpts: klua.CallOpts
---@field metadata_only? boolean Read nothing but `metadata`. Such an object cannot be written back.

---The object. Raises `NotFound` when it is absent.
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.Object
function Resource:get(ref, opts) end

---The object, or nil when it is absent. Any other failure raises.
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.Object?
function Resource:find(ref, opts) end

---@class klua.SelectOpts: klua.TimeoutOpts
---@field namespace? string In place of the client's.
---@field all_namespaces? boolean In every namespace.
---@field labels? string|table A selector, a LabelSelector, or labels to match; an array matches any of its values.
---@field fields? string|table<string, string|integer|boolean> A field selector, or fields to match.
---@field where? fun(obj: klua.Object): any Keeps the objects for which it is true. Runs in the client.

---@class klua.ListOpts: klua.SelectOpts
---@field limit? integer At most this many objects.
---@field page_size? integer Objects in each request. Default 500.
---@field only? string[] Read nothing but these paths, such as `"spec.replicas"`, and the identity. Such objects cannot be written back.
---@field metadata_only? boolean Read nothing but `metadata`. Such objects cannot be written back.
---@field managed_fields? boolean Keep `metadata.managedFields`.
---@field cached? boolean The server's cache may answer: faster, maybe stale, and in one page.

---All the objects that match, as of one moment. Starts over if the server drops that moment between
---pages.
---@param opts? klua.ListOpts
---@return klua.Object[]
function Resource:list(opts) end

---Iterates over the objects that match, holding two pages at most. `timeout` is for each page.
---Raises `Expired` if the loop is so slow that the server drops the list, after about five minutes.
---@param opts? klua.ListOpts
---@return fun(): klua.Object?
function Resource:each(opts) end

---A copy of `fields` with apiVersion, kind and metadata filled in.
---@param fields? table
---@return klua.Object
function Resource:new(fields) end

---Whether `obj` has this type's apiVersion and kind.
---@param obj any
---@return boolean
function Resource:is(obj) end

---@class klua.WriteOpts: klua.CallOpts
---@field dry_run? boolean Have the server check the write, and store nothing.
---@field field_manager? string In place of the client's.

---Creates the object and returns it as stored. Fields that the server sets are left out, so an
---object that was read can be created elsewhere. With a subresource such as `eviction`, `obj` may be
---a ref.
---@param obj table|string
---@param opts? klua.WriteOpts
---@return klua.Object
function Resource:create(obj, opts) end

---Replaces the whole object and returns it as stored. Raises `Conflict` if its resourceVersion is
---out of date. Warns if the server drops the `status` that it was given.
---@param obj table
---@param opts? klua.WriteOpts
---@return klua.Object
function Resource:replace(obj, opts) end

---@class klua.ApplyOpts: klua.WriteOpts
---@field force? boolean Take over fields that another manager owns.

---Creates or changes the object by server-side apply, and returns it as stored. Raises `Conflict`,
---naming the manager and the fields, when somebody else owns a field that would change. A Secret's
---`stringData` is sent as `data`, so a key that is left out goes. A default that the change rules
---out, such as `rollingUpdate` under `type: Recreate`, is removed.
---@param obj table
---@param opts? klua.ApplyOpts
---@return klua.Object
function Resource:apply(obj, opts) end

---@class klua.PatchOpts: klua.WriteOpts
---@field type? "merge"|"json"|"strategic" Default `merge`. Custom resources take no `strategic`.

---Patches the object and returns it as stored. In a merge patch, `klua.null` removes a field.
---@param ref klua.Ref
---@param patch table
---@param opts? klua.PatchOpts
---@return klua.Object
function Resource:patch(ref, patch, opts) end

---Reads the object, lets `edit` change it in place, and writes it. Starts over on a conflict, so
---`edit` may run several times. Writes nothing if nothing changed. Raises for a change that the
---server would discard: of `status` without `subresource = "status"`, or of anything else with it;
---or of a Namespace's `spec.finalizers` without `subresource = "finalize"`.
---@param ref klua.Ref
---@param edit fun(obj: klua.Object)
---@param opts? klua.WriteOpts
---@return klua.Object
function Resource:update(ref, edit, opts) end

---Sets the number of replicas, and returns the Scale.
---@param ref klua.Ref
---@param replicas integer
---@param opts? klua.WriteOpts
---@return klua.Object
function Resource:scale(ref, replicas, opts) end

---@class klua.HowToDelete
---@field dry_run? boolean Have the server check the delete, and keep the object.
---@field propagation? "Background"|"Foreground"|"Orphan" What happens to what it owns. Default `Background`.
---@field grace_period? integer Seconds that a pod gets to stop.
---@field wait? boolean Return only once the object has gone, finalizers included.

---@class klua.DeleteOpts: klua.CallOpts, klua.HowToDelete
---@field uid? string Raise `Conflict` if the object has another uid.

---Deletes the object, and returns whether it existed.
---@param ref klua.Ref
---@param opts? klua.DeleteOpts
---@return boolean existed
function Resource:delete(ref, opts) end

---@class klua.DeleteAllOpts: klua.SelectOpts, klua.HowToDelete
---@field everything? boolean Needed when there is no selector.

---Deletes the objects that match, and returns how many there were.
---@param opts klua.DeleteAllOpts
---@return integer count
function Resource:delete_all(opts) end
