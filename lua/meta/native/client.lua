---@meta klua.native.client
-- Private: making clients (bindings/cluster/client.c). Options have been checked.

local client = {}

---A client with the host's defaults, which reads its configuration at first use.
---@return klua.Client
function client.lazy() end

---@param opts table
---@return klua.Client
function client.open(opts) end

---@param base klua.Client
---@param opts table
---@return klua.Client
function client.derive(base, opts) end

---Raises unless `value` is a Client.
---@param value any
function client.check(value) end

---@param opts table
---@return table<string, true> names
function client.contexts(opts) end

---The namespace that the host puts in place of the context's, as -n does.
---@return string?
function client.host_namespace() end

return client
