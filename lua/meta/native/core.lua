---@meta klua.native.core
-- Private: errors, logging and clocks (bindings/core.c).

local core = {}

---An error table, positioned at the script's line.
---@param reason string
---@param message string
---@return klua.Error
function core.failure(reason, message) end

---@param value any
---@return boolean
function core.is_failure(value) end

---"file:line" of the innermost function that is not the library's.
---@return string?
function core.position() end

---Logs a warning. Control characters are escaped.
---@param line string
function core.warn(line) end

---Logs a line that is neither a result nor a warning.
---@param line string
function core.notice(line) end

---A line of klua.log.
---@param level "info"|"warn"|"error"
---@param message string
---@param fields string Text to follow the message; with `logs_json`, members of an object.
function core.log(level, message, fields) end

---@return boolean
function core.logs_json() end

---Seconds on the monotonic clock, which deadlines use.
---@return number
function core.now() end

---The key of `known` that `name` is most likely a misspelling of.
---@param name string
---@param known table<string, any>
---@return string?
function core.nearest(name, known) end

---@return integer transfers
---@return integer tasks
function core.pending() end

return core
