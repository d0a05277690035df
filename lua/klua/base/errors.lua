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

---Calls `fn`, and returns its first result. If it raises one of klua's errors that has this reason,
---or passes this test, returns nil and the error. Any other error passes through.
---@param caught string|fun(err: klua.Error): any
---@param fn function
---@param ... any
---@return any result
---@return klua.Error? err
function errors.catch(caught, fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then
    return result
  end
  local reason = errors.reason(result)
  if reason == caught or (reason and type(caught) == "function" and caught(result)) then
    return nil, result
  end
  error(result, 0)
end

---For `catch`: every failure of klua's, except a cancellation.
---@param err klua.Error
---@return boolean
function errors.any(err)
  return err.reason ~= "Cancelled"
end

---For `catch`: the cancellation that Ctrl-C or SIGTERM causes.
---@param err klua.Error
---@return boolean
function errors.is_interrupt(err)
  return err.reason == "Cancelled" and err.message == "interrupted"
end

---`pcall`, except that a cancellation passes through. For calls into a script's own code.
---@param fn function
---@param ... any
---@return boolean ok
---@return any result_or_error
function errors.pcall(fn, ...)
  local ok, result = pcall(fn, ...)
  if not ok and errors.reason(result) == "Cancelled" then
    error(result, 0)
  end
  return ok, result
end

---Calls `fn`, and returns its first result. An error goes to `handle` before it is raised again.
---@param handle fun(err: any)
---@param fn function
---@param ... any
---@return any
function errors.on_error(handle, fn, ...)
  local ok, result = pcall(fn, ...)
  if not ok then
    handle(result)
    error(result, 0)
  end
  return result
end

---For a `<close>` variable that calls `fn` at the end of its block.
---@param fn function
---@return table
function errors.finally(fn)
  return setmetatable({}, { __close = fn })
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
