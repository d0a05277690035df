---@meta klua.native.call
-- Private: single requests (bindings/cluster/send.c, bindings/cluster/request.c).

---@class klua.Request
---@field method? string Default GET.
---@field resource? klua.Resource With the next three, gives the path.
---@field namespace? string
---@field name? string
---@field subresource? string
---@field path? string In place of `resource`.
---@field query? string[] Names and values in turn, not encoded.
---@field headers? string[] Names and values in turn.
---@field accept? string
---@field content_type? string
---@field body? string
---@field reply? "text"|"either" By default it must be JSON; "either" goes by its Content-Type.
---@field deadline? number On the clock of `core.now`. Default: the client's timeout from now.
---@field dry_run? boolean
---@field repeatable? boolean A write that does no harm when it arrives twice.
---@field managed_fields? boolean
---@field metadata_only? boolean Marks what is read as partial.
---@field verb? string For errors.
---@field object? string For errors.
---@field unrouted? boolean Set by a failure which suggests that the type has changed or gone.

local call = {}

---Waits for a 2xx reply.
---@param client klua.Client
---@param request klua.Request
---@return any reply
---@return integer code
function call.send(client, request) end

---A reply that is read line by line. Closable.
---@class klua.Lines
local Lines = {}

---Waits for the next line. Nil at the end.
---@param deadline? number
---@return string?
function Lines:next(deadline) end

function Lines:close() end

---@param client klua.Client
---@param request klua.Request
---@return klua.Lines
function call.lines(client, request) end

return call
