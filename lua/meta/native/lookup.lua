---@meta klua.native.lookup
-- Private: what needs discovery or OpenAPI (bindings/cluster/lookup.c). Each call may wait.

---Either `text`, or `group` and `name` (a Kind or plural) with an optional `version`.
---@class klua.TypeName
---@field text? string
---@field group? string
---@field version? string
---@field name? string
---@field deadline? number
---@field verb? string For errors.
---@field object? string For errors.

-- The times in seconds of runtime/kube/request/settling.h.
local lookup = { TAKE_UP = 0.0, PATIENCE = 0.0 }

---@param tries integer
---@return number seconds
function lookup.settling_pause(tries) end

---@param client klua.Client
---@param name klua.TypeName
---@return klua.Resource
function lookup.resolve(client, name) end

---Asks the server again, and updates the Resource in place.
---@param R klua.Resource
---@param name klua.TypeName
---@return klua.Resource
function lookup.refresh(R, name) end

---@param client klua.Client
---@param deadline? number
---@return klua.Resource[] preferred Each type at its preferred version.
---@return string? unavailable
function lookup.discover(client, deadline) end

---The JSON of a body. New empty tables and kept nulls follow the schema of `R`, which is fetched
---only if it matters. Refuses a table that the option `only` has reduced, at any depth.
---@param value any
---@param how { json_patch?: boolean, apply?: boolean, deadline?: number, verb?: string, object?: string }
---@param R? klua.Resource|table Or the schema itself.
---@return string
function lookup.encode(value, how, R) end

return lookup
