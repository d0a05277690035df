---@meta klua.native.pager
-- Private: reading a list page by page (bindings/cluster/pager.c).

---@class klua.PagerSettings: klua.Message
---@field page_size? integer
---@field limit? integer No more pages are asked for once this many objects have come.
---@field page_timeout? number
---@field cached? boolean
---@field may_lag? boolean
---@field as_text? boolean Each item is its JSON, as the server has sent it.
---@field only? string The fields to keep, as JSON: see `packed_choice`.
---@field as_table? boolean The items are the rows of a Table.

---Closable.
---@class klua.Pager
local Pager = {}

---Waits until `next` need not.
function Pager:ready() end

---Nil at the end.
---@return klua.Object?
function Pager:next() end

---A member of the current page.
---@param key string
---@return any
function Pager:member(key) end

function Pager:close() end

local pager = {}

---@param target klua.Address
---@param settings klua.PagerSettings
---@return klua.Pager
function pager.start(target, settings) end

return pager
