---@meta klua.native.diff
-- Private: unified diffs of YAML (bindings/value/diff.c).

local diff = {}

---Empty when the two are the same. Each text is empty or ends with a newline.
---@param from string
---@param to string
---@param has_headings? boolean Each hunk names the field that it is in.
---@return string
function diff.hunks(from, to, has_headings) end

return diff
