---@meta klua.native.serve
-- Private: the sockets of klua.serve (bindings/sys/serve.c). Deadlines are on `core.now`'s clock.

local serve = {}

---@class klua.TlsIdentity

---Raises Invalid unless the two are PEM and belong together.
---@param chain string
---@param key string
---@return klua.TlsIdentity
function serve.identity(chain, key) end

---@class klua.WireRequest
---@field method string
---@field target string
---@field headers string Names and values in turn, each ending in a NUL.
---@field body string
---@field keeps_alive boolean

---Closable.
---@class klua.ServedConnection
---@field close fun(self: klua.ServedConnection)
local Connection = {}

---@param identity klua.TlsIdentity
function Connection:secure(identity) end

---Waits for a request to begin.
---@param deadline number
---@return boolean
function Connection:await(deadline) end

---Waits for the rest of it. Nothing when the peer has gone.
---@param deadline number
---@return klua.WireRequest?
---@return integer? refusal The status for a request that is malformed, too large or too slow.
function Connection:read(deadline) end

---@param deadline number
---@param bytes string
---@return boolean sent
function Connection:send(deadline, bytes) end

---Ends the sending side, and waits for the peer to end its own.
---@param deadline number
function Connection:linger(deadline) end

---Closable.
---@class klua.ServingListener
---@field close fun(self: klua.ServingListener)
local Listener = {}

---Waits. Nothing once the listener is closed.
---@return klua.ServedConnection?
function Listener:accept() end

---@param host string An IP address.
---@param port integer
---@param max_body_size integer
---@return klua.ServingListener
---@return integer port
function serve.listen(host, port, max_body_size) end

return serve
