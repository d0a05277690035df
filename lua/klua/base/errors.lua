-- Raising and telling apart klua's errors.
local core = require "klua.native.core"

local errors = {}

---@param reason string
---@param format string
---@param ... any
function errors.raise(reason, format, ...)
  error(core.failure(reason, format:format(...)))
end

---Refuses what the script passed, before anything is sent.
---@param format string
---@param ... any
function errors.invalid(format, ...)
  errors.raise("Invalid", format, ...)
end

---The reason of one of klua's errors; nil for any other value.
---@param err any
---@return string?
function errors.reason(err)
  return core.is_failure(err) and err.reason or nil
end

---"; did you mean 'x'?" for the key of `known` nearest to `name`, or "".
---@param name any
---@param known table<string, any>
---@return string
function errors.suggestion(name, known)
  local nearest = type(name) == "string" and core.nearest(name, known)
  return nearest and ("; did you mean '%s'?"):format(nearest) or ""
end

return errors
