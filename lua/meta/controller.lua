---@meta

---Brings the world in line with one object. It gets a copy, and may wait. It returns nothing, or the
---seconds until it should run again. After an error it is tried again, with a growing pause.
---@alias klua.Reconcile fun(obj: klua.Object, ctx: klua.Context): number?

---Hears of a run that has failed, before it is tried again. It gets a copy of the object, and may wait.
---@alias klua.OnError fun(err: any, obj: klua.Object, ctx: klua.Context)

---@class klua.ControllerScope
---@field namespace? string|string[] One or several, in place of the client's; for another type, in place of the controller's.
---@field all_namespaces? boolean In every namespace.
---@field labels? string|table<string, string|integer|string[]> As for `R:list`.
---@field fields? string|table<string, string|integer|boolean> As for `R:list`.
---@field where? fun(obj: klua.Object): any As for `R:list`.

---@class klua.OwnedType: klua.ControllerScope
---@field resource klua.ResourceName The type. A Resource may be of another cluster.
---@field metadata_only? boolean Cache nothing but `metadata`.

---@class klua.WatchedType: klua.OwnedType
---@field map fun(obj: klua.Object, own: klua.Cache): klua.Ref|klua.Ref[]|nil Which of the controller's objects, held in `own`, a change of `obj` concerns. A bare name is in the namespace of `obj`.

---@class klua.FinalizerOpts
---@field name string Such as `example.com/cleanup`. It is added before an object's first reconcile.
---@field cleanup klua.Reconcile Runs in place of `reconcile` once the object is being deleted. The finalizer is removed when it returns nothing.

---@class klua.LeaderElectionOpts
---@field name? string Of the Lease. Default: the controller's name.
---@field namespace? string Of the Lease. Default: the client's.
---@field identity? string Unique to this replica. Default: the host name and a random suffix.
---@field lease_duration? integer Seconds without a renewal after which another replica takes over. Default 15.
---@field renew_deadline? number Seconds without a renewal after which the leader gives up. Default: two thirds of `lease_duration`.
---@field retry_period? number Seconds between renewals. Default: a fifth of `renew_deadline`.

---@class klua.ControllerOpts: klua.ControllerScope
---@field resource klua.ResourceName The type to reconcile.
---@field client? klua.Client For a `resource` that is a name. Default: the global `kube`.
---@field reconcile klua.Reconcile Runs for each object at the start, and after each change.
---@field name? string Its field manager, the source of its Events, and the name of its Lease. Default: `<kind>-controller`.
---@field field_manager? string In place of `name`. Default: the client's, if that was given one.
---@field owns? (klua.ResourceName|klua.OwnedType)[] Types whose changes go to their controlling owner.
---@field watches? klua.WatchedType[] Other types whose changes matter.
---@field workers? integer How many objects are reconciled at once. Default 4.
---@field finalizer? klua.FinalizerOpts Holds an object's deletion until it is cleaned up after.
---@field leader_election? boolean|string|klua.LeaderElectionOpts Work only while holding a Lease. A string is its name.
---@field on_error? klua.OnError Called after each run that fails.
---@field prune? boolean After a run that returns nothing, delete the children in `owns` that the controller once applied or ensured, and that this run did not give to `ctx:apply`, `ctx:ensure` or `ctx:own`.
---@field timeout? number Seconds after which a run is cancelled, and fails with `Timeout`. By default there is no limit.
---@field warn_after? number Seconds after which a run that has not ended is warned of. Default 30.
---@field shutdown_grace? number Seconds that running reconciles get after SIGTERM. Default 3.
---@field probes? string|integer An address such as `":8081"`, for `/healthz` and `/readyz`.
---@field metrics? string|integer An address for `/metrics`. It may be that of `probes`.

---@class klua.ControllerBundleOpts
---@field image string One whose entry point is `klua`.
---@field script? string The file that runs the controller. Default: the running script.
---@field files? string[] More files, by their paths from the script's folder. The modules that the running script has loaded from there go in by themselves.
---@field args? string[] For the script.
---@field name? string Of the bundle, the Deployment and the ServiceAccount. Default: the controller's.
---@field namespace? string Where it runs. Default: the client's.
---@field replicas? integer Default: 2 with `leader_election`, otherwise 1.
---@field rules? table[] RBAC rules for the script's other calls. They hold wherever the controller works.
---@field cluster_rules? table[] The same for the whole cluster, as a cluster-scoped type needs.
---@field objects? table|klua.Crd More members, such as the CRD.
---@field transforms? klua.Transform|klua.Transform[] As for `klua.bundle`: to set resources or variables, for example.

---Closing it stops it.
---@class klua.Controller
local Controller = {}

---Reconciles until `stop`, SIGTERM or Ctrl-C, then returns. Other controllers given here run beside
---it, under its Lease, and all stop together. Raises when a watch fails for good, and `Failed` when
---the Lease is lost. Webhooks given here start first and close last, and answer on every replica.
---@param ... klua.Controller|klua.Webhook
function Controller:run(...) end

---Makes `run` return once the running reconciles have ended. It does not wait, so a reconcile may
---call it. Called while the controller is not running, it ends the next `run` at once.
function Controller:stop() end

---Asks for a reconcile of one object, for a cause that no watch sees. It does not wait, and ignores
---an object that the controller does not have.
---@param ref klua.Ref
function Controller:enqueue(ref) end

---Where the running controller serves its probes or its metrics, such as `http://127.0.0.1:8081`.
---Nil while it does not.
---@param option "probes"|"metrics"
---@return string?
function Controller:url(option) end

---The objects that run the controller in its cluster: a Deployment that meets the `restricted`
---standard, the script, a ServiceAccount and the least RBAC. After `opts`, give the controllers and
---webhooks that `run` is given. Waits for discovery, and writes nothing.
---@param opts klua.ControllerBundleOpts
---@param ... klua.Controller|klua.Webhook
---@return klua.Bundle
function Controller:bundle(opts, ...) end

---Makes a controller. It checks the options, raising `Invalid`. Before `run` it sends nothing,
---except to look up a `resource` that is a name.
---@param opts klua.ControllerOpts
---@return klua.Controller
function klua.controller(opts) end

---@class klua.Error
---@field terminal? boolean From `ctx:fail`.

---Helpers for the object that is being reconciled.
---@class klua.Context
---@field client klua.Client The client of the controller's `resource`, writing under the controller's name.
---@field log klua.log Its lines name the controller and the object.
---@field failures integer How many runs in a row have failed for this object.
local Context = {}

---Makes the object the controlling owner of `child`, in place, and returns `child`. It writes
---nothing. Raises `Invalid` if `child` is outside the owner's namespace or has another controller.
---@param child table
---@return table child
function Context:own(child) end

---Applies a copy of `child`, owned by the object and with `force`, and returns it as stored. Waits.
---Raises `AlreadyExists` if an object of that name belongs to another owner, or to none.
---@param child table
---@return klua.Object
function Context:apply(child) end

---Creates a copy of `child`, owned by the object, unless it exists: for what is made once, such as a
---password. Returns it as stored. Waits. Raises `AlreadyExists` as `apply` does.
---@param child table
---@return klua.Object
---@return boolean created
function Context:ensure(child) end

---Says that this run has applied all that it wants, so that `prune` also follows a run that
---returns seconds. Nothing is deleted before the run has succeeded.
function Context:prune() end

---Raises an error that retrying will not mend: the object gets a Warning Event with this reason, and
---no further run until something changes.
---@param reason string One word, such as `InvalidSize`.
---@param message string|klua.Error
function Context:fail(reason, message) end

---What the object owns of a type in `owns`, from the cache.
---@param resource klua.ResourceName
---@return klua.Object[]
function Context:owned(resource) end

---The controller's cache of its own type, or of one in `owns` or `watches`. Raises `Invalid` for
---any other.
---@param resource klua.ResourceName
---@return klua.Cache
function Context:cache(resource) end

---Replaces the given fields of `status`; `klua.null` removes one. `conditions` are merged by type,
---as by `set_condition`. Waits for the write, which causes no further reconcile, and is skipped if
---nothing changed.
---@param fields table
function Context:set_status(fields) end

---Sets one condition as `klua.set_condition` does, with the generation that this run was given, and
---writes it as `set_status` does.
---@param condition klua.NewCondition
function Context:set_condition(condition) end

---@class klua.EventOpts
---@field type? "Normal"|"Warning" Default `Normal`.

---Records an Event about the object, and waits for the write. Repeats are counted, and a flood is
---merged and thinned. A failure to record it is a warning, not an error.
---@param reason string One word, such as `Created`.
---@param message string|klua.Error
---@param opts? klua.EventOpts
function Context:event(reason, message, opts) end
