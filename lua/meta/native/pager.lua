---@meta klua.native.pager
-- Private: reading a list page by page (bindings/cluster/pager.c).

---@class klua.ListRequest: klua.ResourceRequest
---@field page_size? integer
---@field limit? integer No more pages are asked for once this many objects have come.
---@field page_timeout? number
---@field cached? boolean

---Closable.
---@class klua.Pager
local Pager = {}

---Waits until `next` need not.
function Pager:ready() end

---Nil at the end.
---@return klua.Object?
function Pager:next() end

function Pager:close() end

local pager = {}

---@param request klua.ListRequest
---@return klua.Pager
function pager.start(request) end

return pager
