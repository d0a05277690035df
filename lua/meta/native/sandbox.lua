---@meta klua.native.sandbox
-- Private: standard libraries that cannot outlast the limits (bindings/sandbox/sandbox.c).

local sandbox = {}

---Only find, gmatch, gsub, match and rep.
---@return table
function sandbox.new_string() end

---@return table
function sandbox.new_table() end

---Its `resume` and `close` check the limits; `wrap` is still the stock one.
---@return table
function sandbox.new_coroutine() end

---With a random generator of its own.
---@return table
function sandbox.new_math() end

---@return table
function sandbox.new_utf8() end

---Compiles source text, never a binary chunk.
---@param text string
---@param chunk_name string
---@param environment any
---@return function?
---@return string? problem
function sandbox.load(text, chunk_name, environment) end

---Calls `fn` under limits of its own. It can neither yield nor wait.
---@param fn fun(): any
---@param seconds number
---@param bytes integer How much the state may grow.
---@param strings table The metatable of strings during the call.
---@return boolean ok
---@return any outcome The result or the error; after a limit, the position if it is known.
---@return "time"|"memory"|nil limit
function sandbox.call_limited(fn, seconds, bytes, strings) end

return sandbox
