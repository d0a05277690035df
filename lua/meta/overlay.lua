---@meta

---@class klua.Resource
local Resource = {}

---@class klua.OverlayReleaseOpts: klua.TimeoutOpts
---@field dry_run? boolean Have the server check the write, and store nothing.

---@class klua.OverlayUpdateOpts: klua.OverlayReleaseOpts
---@field force? boolean Take over fields that another manager owns. Releasing puts their values back.

---@class klua.OverlayOpts: klua.OverlayUpdateOpts
---@field namespace? string In place of the client's.
---@field field_manager? string Random by default. The same one in a later run takes the overlay up again.
---@field subresource? "status" Overlay the status, and nothing else.
---@field managed_fields? boolean Keep `metadata.managedFields` in what the writes return.

---A patch that can be taken back. As a `<close>` variable it is released at the end of the block,
---also after an error; otherwise it stays after the script ends.
---@class klua.Overlay
---@field field_manager string The name that its fields are recorded under.
---@field object klua.Object The object, as the overlay last saw it.
local Overlay = {}

---Makes the overlay set the fields of `obj` and no others, and returns the stored object. The name
---may be left out. Waits, and fails, as `R:overlay` does.
---@param obj table
---@param opts? klua.OverlayUpdateOpts
---@return klua.Object
function Overlay:update(obj, opts) end

---Withdraws the overlay's fields, and gives those that it displaced back to their owners with their
---old values. Waits. Does nothing the second time, or when the object has gone. Raises `Failed`, and
---changes nothing, if it displaced a Secret's value in an earlier run.
---@param opts? klua.OverlayReleaseOpts
function Overlay:release(opts) end

---Applies a partial object to one that exists, under a field manager of its own. Waits. Raises
---`NotFound` rather than create the object, and `Conflict`, naming the other manager and the fields,
---unless `force` or the annotation `pulumi.com/patchForce` is set. A name alone writes nothing: with
---`field_manager`, it takes an earlier overlay up as it is.
---@param obj table|string
---@param opts? klua.OverlayOpts
---@return klua.Overlay
function Resource:overlay(obj, opts) end
