---@meta klua.native.inspect
-- Private: what help and completion need to know of values (bindings/inspect.c).

local inspect = {}

---The text of each embedded module whose name starts with `prefix`.
---@param prefix string
---@return table<string, string>
function inspect.sources(prefix) end

---A field of the value's metatable, even of a locked one.
---@param value any
---@param name string
---@return any
function inspect.meta_field(value, name) end

---The methods of a userdata type, once a value of it has been made.
---@param type_name string
---@return table<string, function>?
function inspect.methods(type_name) end

---Where one of the library's Lua functions is defined. Nothing for any other value.
---@param value any
---@return string? module
---@return integer? line
function inspect.origin(value) end

return inspect
