---@meta

---@class klua.Resource
local Resource = {}

---@class klua.CacheOpts: klua.SelectOpts
---@field only? string[] As for `R:list`. A cache also keeps labels and owner references.
---@field metadata_only? boolean Read nothing but `metadata`.
---@field managed_fields? boolean Keep `metadata.managedFields`.
---@field idle_timeout? number A stream that is silent for this many seconds is replaced. Default 60.

---@class klua.WatchOpts: klua.CacheOpts
---@field initial? boolean With `false`, objects that exist when `watch` returns are not reported.

---A stream of changes that heals itself. It is its own iterator, and closable.
---@class klua.Watch
---@overload fun(): "ADDED"|"MODIFIED"|"DELETED"|nil, klua.Object
local Watch = {}

---Waits for the next change. Returns nil once the timeout has passed or the watch is closed.
---@return "ADDED"|"MODIFIED"|"DELETED"|nil event
---@return klua.Object obj
function Watch:next() end

---Ends the watch, also for a task that is waiting on it.
function Watch:close() end

---`for event, obj in R:watch() do`. Existing objects come first, as `"ADDED"`. It rides out breaks
---and restarts of the server, and raises for a refusal that lasts. `timeout` ends the loop.
---@param opts? klua.WatchOpts
---@return klua.Watch
function Resource:watch(opts) end

---@class klua.WaitOpts
---@field condition? string A condition that has to be True, or `"Type=False"`.
---@field phase? string|string[] The `status.phase` to reach, or any of several.
---@field test? fun(obj: klua.Object): any Has to return true. It is never given nil.
---@field fail? string|string[]|fun(obj: klua.Object): any Phases, or a function, that raise `Failed`. The function may return a message.
---@field patience? number Seconds for which a pod may keep crashing, or failing to pull its image, in a wait for health. Default 30; `math.huge` never gives up.
---@field deleted? boolean Wait until the object has gone, and return true.
---@field namespace? string In place of the client's.
---@field dry_run? boolean Return at once, as on a dry-run client.
---@field timeout? number Default 300 seconds.

---Waits until the object is healthy, or meets all of `condition`, `phase` and `test`, and returns
---it. It need not exist yet. Raises `Failed` when it is Degraded, has failed for good or has a
---pod that keeps failing, and `Timeout`, which says what was last seen.
---@param ref klua.Ref
---@param opts? klua.WaitOpts
---@return klua.Object
function Resource:wait(ref, opts) end

---A local copy that a watch keeps current, as a task of its own. Look-ups never wait, return
---copies, and raise once the watch has failed. Closable.
---@class klua.Cache
local Cache = {}

---The object, or nil.
---@param ref klua.Ref
---@param opts? { namespace?: string }
---@return klua.Object?
function Cache:get(ref, opts) end

---@class klua.CacheListOpts
---@field labels? string|table<string, string|integer|string[]> As for `R:list`.
---@field owner? klua.Object|string Only what this object, or this uid, owns.
---@field namespace? string Only this namespace.

---The objects that match, sorted by namespace and name.
---@param opts? klua.CacheListOpts
---@return klua.Object[]
function Cache:list(opts) end

---Ends the watch and drops the objects.
function Cache:close() end

---Waits until it has every object that matches, and returns the cache. `timeout` is for that wait.
---@param opts? klua.CacheOpts
---@return klua.Cache
function Resource:cache(opts) end
