---@meta klua.native.resource
-- Private: looking into a Resource (bindings/cluster/resource.c).

local resource = {}

---Raises unless `value` is a Resource.
---@param value any
function resource.check(value) end

---@param value any
---@return boolean
function resource.is(value) end

---Whether the API group is part of Kubernetes itself.
---@param group string
---@return boolean
function resource.is_builtin_group(group) end

---What a subresource reads and writes; nothing when the type has no such subresource.
---@param R klua.Resource
---@param name string
---@return string? api_version
---@return string? kind
function resource.subresource(R, name) end

return resource
