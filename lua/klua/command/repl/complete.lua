-- Tab: what to insert at the cursor, or else the choices to show.
local candidates = require "klua.command.repl.candidates"
local errors = require "klua.base.errors"
local lexer = require "klua.command.repl.lexer"
local site_of = require "klua.command.repl.site"
local text = require "klua.base.text"
local values = require "klua.base.values"

local MOST_LISTED = 120

---The words that go on from what was typed, as they have to be written there; sorted.
---@param words any[]
---@param site klua.Site
---@return string[]
local function matching(words, site)
  local found, takes_keywords = {}, not site.before:find "^[.:{,]$"
  for _, word in ipairs(words) do
    local fits = lexer.is_name(word) or (takes_keywords and lexer.KEYWORDS[word])
    if site.quote and type(word) == "string" then
      word, fits = text.one_line((word:gsub("[\\" .. site.quote .. "]", "\\%0"))), true
    end
    if fits and word:sub(1, #site.typed) == site.typed then
      found[word] = true
    end
  end
  return values.sorted_keys(found)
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
  if count < #words then
    table.insert(lines, text.paint(screen, "dim", ("… %d more"):format(#words - count)))
  end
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
    local message = reason and err.message or err
    local why = reason == "Timeout" and "the server is slow" or message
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
