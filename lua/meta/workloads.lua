---@meta

---@class klua.Client
local Client = {}

---@class klua.Resource
local Resource = {}

---@class klua.LogsOpts
---@field namespace? string In place of the client's.
---@field container? string Default: the one that `kubectl.kubernetes.io/default-container` names, or the first.
---@field all_containers? boolean Of every container, init containers included.
---@field follow? boolean Go on with new lines, and resume a stream that breaks.
---@field since? number|string Seconds, a duration such as `"10m"`, or an RFC 3339 time.
---@field tail? integer Start this many lines before the end of each log.
---@field previous? boolean Of the container's last run.
---@field timestamps? boolean Start each line with its time.
---@field max_streams? integer Following more containers than this at once raises `Invalid`. Default 100.
---@field timeout? number Seconds to wait for each reply; then for each line or, when following, for a broken stream to resume.

---The pods that have these labels. The options may stand in the same table.
---@class klua.LogSelector: klua.LogsOpts
---@field labels string|table As for `R:list`.

---Iterates over the lines of a log, waiting for each. `break` ends the streams. For one pod,
---`follow` ends with the container. For a workload or Service object, a selector, or
---`all_containers`, it gives `line, pod_name, container`, and `follow` takes in new pods and
---restarted containers.
---@param target klua.Ref|klua.LogSelector
---@param opts? klua.LogsOpts
---@return fun(): string?, string?, string?
function Client:logs(target, opts) end

---@class klua.RestartOpts: klua.TimeoutOpts
---@field namespace? string In place of the client's.
---@field dry_run? boolean Have the server check the write, and store nothing.
---@field field_manager? string In place of the client's.
---@field managed_fields? boolean Keep `metadata.managedFields` in the result.

---Has a Deployment, StatefulSet or DaemonSet replace its pods, as `kubectl rollout restart` does,
---and returns it. `R:wait` waits for the rollout. Raises `Invalid` for a paused Deployment.
---@param ref klua.Ref
---@param opts? klua.RestartOpts
---@return klua.Object
function Resource:restart(ref, opts) end

---@class klua.DrainOpts
---@field ignore_daemonsets? boolean Go on although DaemonSets run pods there. Those stay.
---@field delete_emptydir_data? boolean Also evict pods with an `emptyDir`, whose data is lost.
---@field force? boolean Also evict pods that no controller will replace.
---@field labels? string|table Only the pods that match, as for `R:list`.
---@field grace_period? integer Seconds for each pod to shut down, in place of its own.
---@field disable_eviction? boolean Delete the pods, whatever their disruption budgets say.
---@field skip_deleted_after? number Do not wait for a pod once its deletion is overdue by this many seconds, as on a node that is down.
---@field dry_run? boolean Have the server check each write once, and store nothing.
---@field timeout? number Seconds for the whole drain. Default 300.

---What a drain did with one pod.
---@class klua.DrainedPod
---@field namespace string The pod's.
---@field name string The pod's.
---@field action "evicted"|"deleted"|"kept"|"blocked" Only a dry run or a plan gives `blocked`, where a real drain would wait.
---@field why? string Why it was kept or blocked, or what was lost with it.

---Cordons a node, evicts its pods as their disruption budgets allow, and waits until they have gone.
---Raises `Invalid`, before any write, if a pod needs an option that was not given; and `Timeout`,
---which says what holds each pod. The node stays cordoned.
---@param node klua.Ref
---@param opts? klua.DrainOpts
---@return klua.DrainedPod[]
function Client:drain(node, opts) end
