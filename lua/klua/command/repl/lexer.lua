-- Splits Lua source into tokens. It takes any text, since a line being typed is rarely whole.
local values = require "klua.base.values"

local lexer = {}

---@class klua.Token
---@field kind "name"|"keyword"|"number"|"string"|"symbol"|"comment"
---@field text string
---@field from integer
---@field to integer
---@field open? boolean A string or comment that the source ends in.

lexer.KEYWORDS = values.set(values.matches [[and break do else elseif end false for function goto if
  in local nil not or repeat return then true until while]])

---@param source string
---@param from integer
---@return integer? to Nil unless a long bracket opens here.
---@return boolean? open
local function long_bracket(source, from)
  local level = source:match("^%[(=*)%[", from)
  if level then
    local _, to = source:find("]" .. level .. "]", from, true)
    return to or #source, not to
  end
end

---@param source string
---@param from integer
---@return integer to
---@return boolean open
local function quoted(source, from)
  local stops, at = "[\\" .. source:sub(from, from) .. "]", from + 1
  while true do
    local stop = source:find(stops, at)
    if not stop or source:sub(stop, stop) ~= "\\" then
      return stop or #source, not stop
    end
    at = stop + 2
  end
end

---@param source string
---@param from integer
---@return string kind
---@return integer to
---@return boolean? open
local function scan(source, from)
  local function span(pattern)
    return (select(2, source:find(pattern, from)))
  end
  if span "^%-%-" then
    local to, open = long_bracket(source, from + 2)
    to = to or span "^[^\n]*"
    return "comment", to, open or open == nil and to == #source
  elseif span "^[\"']" then
    return "string", quoted(source, from)
  elseif span "^%[=*%[" then
    local to, open = long_bracket(source, from)
    return "string", to or #source, open
  elseif span "^%.?%d" then
    return "number", span "^[%d.]*[eE][+-]%d+" or span "^[%w.]+"
  end
  local to = span "^[A-Za-z_][A-Za-z0-9_]*"
  if to then
    return lexer.KEYWORDS[source:sub(from, to)] and "keyword" or "name", to
  end
  return "symbol", span "^%.%.%.?" or span "^[=~]=" or span "^::" or from
end

---Comments are left out, but for one that the source ends in.
---@param source string
---@return klua.Token[]
function lexer.tokens(source)
  local tokens, from = {}, source:find "%S"
  while from do
    local kind, to, open = scan(source, from)
    if kind ~= "comment" or open then
      tokens[#tokens + 1] =
        { kind = kind, text = source:sub(from, to), from = from, to = to, open = open }
    end
    from = source:find("%S", to + 1)
  end
  return tokens
end

---The value of a whole string or number token.
---@param token klua.Token
---@return string|number|nil
function lexer.literal(token)
  local chunk = load("return " .. token.text, "=literal", "t", {})
  return chunk and chunk()
end

---@param text any
---@return boolean
function lexer.is_name(text)
  return type(text) == "string"
    and text:find "^[A-Za-z_][A-Za-z0-9_]*$" ~= nil
    and not lexer.KEYWORDS[text]
end

return lexer
