---@meta klua.native.call
-- Private: single requests (bindings/cluster/send.c, bindings/cluster/request.c).

---What is sent to an address.
---@class klua.Message
---@field method? string Default GET.
---@field query? string[] Names and values in turn, not encoded.
---@field headers? string[] Names and values in turn.
---@field accept? string
---@field content_type? string
---@field body? string
---@field reply? "text"|"either" By default it must be JSON; "either" goes by its Content-Type.
---@field repeatable? boolean A write that does no harm when it arrives twice.
---@field reviewed? boolean The host's review has allowed this very write.
---@field upgrade? boolean The headers ask for a WebSocket, and the reply is a klua.Upgraded.
---@field metadata_only? boolean Marks what is read as partial.

---What a request does, read from its path as the server reads it.
---@class klua.Action
---@field verb string get, list, watch, create, update, patch, delete or deletecollection.
---@field group? string
---@field version? string
---@field plural? string None for a path outside the resource APIs.
---@field namespace? string
---@field name? string
---@field subresource? string
---@field query? string Encoded.
---@field dry_run boolean The request itself asks for one.

---@class klua.Error
---@field unrouted? true The failure suggests that the type has changed or gone.

local call = {}

---@param target klua.Address
---@param message klua.Message
---@return klua.Action
---@return boolean is_write
function call.action(target, message) end

---Waits for a 2xx reply.
---@param target klua.Address
---@param message klua.Message
---@return any reply
---@return integer code
function call.send(target, message) end

---A reply that is read line by line. Closable.
---@class klua.Lines
local Lines = {}

---Waits for the reply to start, as the first `next` would.
function Lines:open() end

---Waits for the next line. Nil at the end.
---@param deadline? number
---@return string?
---@return boolean? is_unfinished The reply has ended without a newline.
function Lines:next(deadline) end

function Lines:close() end

---@param target klua.Address
---@param message klua.Message
---@return klua.Lines
function call.lines(target, message) end

---@class klua.Upgraded
---@field accept? string The header Sec-WebSocket-Accept.
---@field protocol? string The header Sec-WebSocket-Protocol.
---@field channels klua.Channels

---A WebSocket with numbered channels (bindings/cluster/channels.c). Closable. One task may read
---while others send.
---@class klua.Channels
local Channels = {}

---Waits for bytes, and pings meanwhile. Nil at the deadline, and once it is no longer open.
---@param deadline? number
---@return string? piece
---@return integer channel
function Channels:read(deadline) end

---As far as it has been read. It is "closed" after the server's close frame.
---@return "open"|"closed"|"broken"
---@return string? problem Why it is broken.
function Channels:state() end

---Sends one message, and waits until the connection has taken it.
---@param channel integer
---@param bytes string
---@return boolean takes_more
function Channels:send(channel, bytes) end

---Sends the close frame.
function Channels:finish() end

function Channels:close() end

return call
