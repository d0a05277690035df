---@meta

---Lines for stderr, or for a host's log: as text, or as JSON with `--log-format json`. No call waits.
---@class klua.log
local log = {}

---Logs a message, and fields such as `{ size = 3 }`. An error is written as its text, and a
---Secret as its name.
---@param message string|klua.Error
---@param fields? table<string, any>
function log.info(message, fields) end

---As `info`, marked as a warning.
---@param message string|klua.Error
---@param fields? table<string, any>
function log.warn(message, fields) end

---As `info`, marked as an error. It does not raise.
---@param message string|klua.Error
---@param fields? table<string, any>
function log.error(message, fields) end

---A log that adds these fields to each of its lines.
---@param fields table<string, any>
---@return klua.log
function log.with(fields) end
