-- Works out, from the text before the cursor, what is being typed. It runs nothing.
local lexer = require "klua.command.repl.lexer"

---A variable, a member of `base`, or a call of `callee`.
---@class klua.Expression
---@field variable? string
---@field base? klua.Expression
---@field key? string|number
---@field callee? klua.Expression
---@field argument? string|number The call's first, if it is a literal.

---The inside of a pair of brackets, or the whole text.
---@class klua.Frame
---@field outer? klua.Frame
---@field opener? string
---@field subject? klua.Expression What the brackets call or index.
---@field position integer Which argument or item has been reached.
---@field key? string|number Of the table field whose value has been reached.
---@field current? klua.Expression The one that the last token belongs to.
---@field literal? string|number The whole of the first item.

---@class klua.Site
---@field frame klua.Frame
---@field typed string The part of the word that is there.
---@field quote? string Inside a string: what opened it.
---@field before string The token before the word.

---@param frame klua.Frame
---@return klua.Frame outer
local function close(frame)
  local outer, subject = frame.outer or frame, frame.subject
  if not subject then
    outer.current = frame.opener == "(" and frame.current or nil
  elseif frame.opener == "[" then
    -- An index that is not known is most likely into an array.
    outer.current = { base = subject, key = frame.literal or 1 }
  else
    outer.current = { callee = subject, argument = frame.opener == "(" and frame.literal or nil }
  end
  return outer
end

---@param frame klua.Frame
---@param token klua.Token
---@param before string
---@return klua.Frame
local function advance(frame, token, before)
  local current, text = frame.current, token.text
  frame.current = nil
  if token.kind == "name" and (before == "." or before == ":") then
    frame.current = current and { base = current, key = text }
  elseif token.kind == "name" then
    frame.current = { variable = text }
  elseif token.kind == "string" and current then
    frame.current = { callee = current, argument = lexer.literal(token) }
  elseif (token.kind == "string" or token.kind == "number") and before == frame.opener then
    frame.literal = lexer.literal(token)
  elseif text == "." or text == ":" then
    frame.current = current
  elseif text:find "^[({[]$" then
    return { outer = frame, opener = text, subject = current, position = 1 }
  elseif text:find "^[])}]$" then
    frame.current = current
    return close(frame)
  elseif text == "," then
    frame.position, frame.key = frame.position + 1, nil
  elseif text == "=" and frame.opener == "{" then
    frame.key = before
  end
  return frame
end

---@param source string
---@return klua.Site? site Nil where nothing can be completed, as in a comment.
return function(source)
  local tokens = lexer.tokens(source)
  local last = tokens[#tokens]
  local site = { frame = { position = 1 }, typed = "", before = "" }
  if last and last.open then
    site.quote, site.typed = table.remove(tokens).text:match "^([\"'])(.*)"
    if not site.quote then
      return nil
    end
  elseif last and last.to == #source and last.kind ~= "symbol" then
    if last.kind ~= "name" and last.kind ~= "keyword" then
      return nil
    end
    site.typed = table.remove(tokens).text
  end
  for _, token in ipairs(tokens) do
    site.frame, site.before = advance(site.frame, token, site.before), token.text
  end
  if site.quote and site.frame.current then
    site.frame = { outer = site.frame, opener = "(", subject = site.frame.current, position = 1 }
  end
  return site
end
