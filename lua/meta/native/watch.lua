---@meta klua.native.watch
-- Private: the watch state machine (bindings/cluster/watch.c).

---@class klua.WatchState
---@field idle_timeout? number
---@field skip_initial? boolean
---@field metadata_only? boolean
---@field only? string As for a pager.
---@field compact? boolean `receive` also gives each object that exists in a compact form.

local watch = {}

---@param target klua.Address
---@param state klua.WatchState
---@return klua.Watch
function watch.start(target, state) end

---Waits for the next event. "SYNCED", with no object, follows each list. Nothing once the deadline
---has passed or the watch is closed.
---@param w klua.Watch
---@param deadline? number
---@return string? event
---@return klua.Object obj
---@return string? compact
function watch.receive(w, deadline) end

---A new copy of the object. Only the watch that gave the compact form can read it, while it is open.
---@param w klua.Watch
---@param compact string
---@return klua.Object
function watch.expand(w, compact) end

---Why the watch is away from the server, if it is.
---@param w klua.Watch
---@return string? message
---@return boolean refused Whether the server refuses it, rather than being away.
---@return boolean starved Whether this process has no descriptor left for it.
function watch.trouble(w) end

---Raises that trouble as an error, or else Timeout.
---@param w klua.Watch
function watch.fail(w) end

---The table that it was started with.
---@param w klua.Watch
---@return klua.WatchState
function watch.state(w) end

return watch
