-- Objects whose state is kept outside them, since a sandboxed script may hold the object.
local errors = require "klua.base.errors"

local private = {}

---@param name string Such as "klua.Cache".
---@param methods table
---@param close? function Its `__close`.
---@param describe? function Its `__tostring`.
---@return fun(state: table, fields?: table): any new
---@return fun(self: any): any state_of Raises Invalid for any other value.
function private.class(name, methods, close, describe)
  local states = setmetatable({}, { __mode = "k" })
  local meta = { __name = name, __metatable = name, __index = methods, __close = close }
  meta.__tostring = describe

  local function new(state, fields)
    local self = setmetatable(fields or {}, meta)
    states[self] = state
    return self
  end

  local function state_of(self)
    return states[self] or errors.invalid("expected a %s; call methods with ':', not '.'", name)
  end

  return new, state_of
end

return private
