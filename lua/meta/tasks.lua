---@meta

---A function that runs while others wait. As a `<close>` variable it is cancelled at the end of the
---block.
---@class klua.Task
---@field done boolean Whether it has returned or failed.
local Task = {}

---Waits for the task and returns its results, or raises its error.
---@return any ...
function Task:join() end

---Makes the task's present or next wait raise `Cancelled`, once. It then has 5 s to clean up.
---A `<close>` handler that is running gets 5 s to finish first.
function Task:cancel() end

---Starts `fn(...)` as a task. It first runs when the caller waits. A script ends when its tasks
---have, and fails if one that nobody joined has failed.
---@param fn function
---@param ... any
---@return klua.Task
function klua.spawn(fn, ...) end

---Waits, while other tasks run.
---@param seconds number
function klua.sleep(seconds) end

---@class klua.MapOpts
---@field concurrency? integer How many calls run at once. Default 16.
---@field progress? boolean|string|fun(done: integer, total: integer) A counter on the terminal, with an optional label; or a function to call after each item.
---@field on_error? "raise"|"collect" With `"collect"` every item is tried.

---Calls `fn(item, index)` for each item, several at once, and returns the results in order. After a
---failure no more calls start; those under way finish, and the error names the item. With
---`on_error = "collect"` it returns the results and the errors, both keyed by position.
---@generic T, R
---@param list T[]
---@param fn fun(item: T, index: integer): R?
---@param opts? klua.MapOpts
---@return R[] results
---@return table<integer, klua.Error> errors
function klua.map(list, fn, opts) end
