-- Tab: what to insert at the cursor, or else the choices to show.
local candidates = require "klua.command.repl.candidates"
local errors = require "klua.base.errors"
local lexer = require "klua.command.repl.lexer"
local site_of = require "klua.command.repl.site"
local text = require "klua.base.text"

local MOST_LISTED = 120

---The words that go on from what was typed, as they have to be written there; sorted.
---@param words any[]
---@param site klua.Site
---@return string[]
local function matching(words, site)
  local found, seen = {}, {}
  for _, word in ipairs(words) do
    if site.quote and type(word) == "string" then
      word = text.one_line((word:gsub("[\\" .. site.quote .. "]", "\\%0")))
    elseif
      not lexer.is_name(word) and not (lexer.KEYWORDS[word] and not site.before:find "^[.:{,]$")
    then
      word = nil
    end
    if word and not seen[word] and word:sub(1, #site.typed) == site.typed then
      found[#found + 1], seen[word] = word, true
    end
  end
  table.sort(found)
  return found
end

---@param words string[] Sorted.
---@return string
local function common_start(words)
  local first, last, size = words[1], words[#words], 0
  while size < #first and first:byte(size + 1) == last:byte(size + 1) do
    size = size + 1
  end
  return first:sub(1, utf8.offset(first, 0, size + 1) - 1)
end

---@param words string[]
---@param screen klua.Screen
---@return string
local function listing(words, screen)
  local count, width = math.min(#words, MOST_LISTED), 0
  for i = 1, count do
    width = math.max(width, text.width(words[i]) + 2)
  end
  local lines, height = {}, math.ceil(count / math.max(1, screen.width // width))
  for i = 1, count do
    local line = (i - 1) % height + 1
    lines[line] = (lines[line] or "")
      .. (i + height > count and words[i] or text.pad(words[i], width))
  end
  lines[#lines + 1] = count < #words
      and text.paint(screen, "dim", ("… %d more"):format(#words - count))
    or nil
  return table.concat(lines, "\n")
end

---@param session klua.ReplSession
---@param before string The entry up to the cursor.
---@param after string The rest of the line.
---@param screen klua.Screen
---@return string insertion
---@return string? shown
return function(session, before, after, screen)
  local site = site_of(before)
  if not site then
    return ""
  end
  local ok, lists = pcall(candidates, session, site)
  if not ok then
    local err = lists --[[@as klua.Error]]
    local reason = errors.reason(err)
    local why = reason == "Timeout" and "the server is slow" or reason and err.message or err
    return "", text.paint(screen, "dim", text.one_line(("no completions: %s"):format(why)))
  end
  for _, list in ipairs(lists) do
    local words = matching(list, site)
    if #words == 1 then
      local ending = lists.ending or ""
      local is_ended = after:match "^%s*(.?)" == ending:match "%S"
      return words[1]:sub(#site.typed + 1) .. (is_ended and "" or ending)
    elseif #words > 1 then
      local insertion = common_start(words):sub(#site.typed + 1)
      return insertion, insertion == "" and listing(words, screen) or nil
    end
  end
  return ""
end
