---@meta klua.native.regex
-- Private: PCRE2 expressions (bindings/value/regex.c).

local regex = {}

---Raises Invalid.
---@param source string
---@return klua.Regex
function regex.compile(source) end

---Each call of the result gives what `string.find` would for the next match: its first and last
---position, and the groups, or the whole match if there are none.
---@param compiled klua.Regex
---@param subject string
---@return fun(): integer?, integer, ...
function regex.matches(compiled, subject) end

return regex
