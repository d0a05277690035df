-- Text for a terminal: escaping, display widths and colour.
local display = require "klua.native.display"

local text = {}

local MOST_LISTED = 10

local NOT_PLAIN = "[^ -~]"
local NAMED_ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
local STYLES = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, magenta = 35, cyan = 36 }

---@param character string Its last byte is its code.
---@return string
local function escape(character)
  return NAMED_ESCAPES[character] or ("\\x%02x"):format(character:byte(-1))
end

---@param s string
---@return string
local function escape_invalid_bytes(s)
  local parts, from = {}, 1
  while true do
    local _, bad = utf8.len(s, from)
    if not bad then
      return table.concat(parts) .. s:sub(from)
    end
    parts[#parts + 1] = s:sub(from, bad - 1) .. escape(s:sub(bad, bad))
    from = bad + 1
  end
end

---Escapes bytes that are not UTF-8, and control characters other than newline and tab.
---@param s string
---@return string
function text.printable(s)
  if not s:find(NOT_PLAIN) then
    return s
  end
  return (
    escape_invalid_bytes(s):gsub("[\0-\8\11-\31\127]", escape):gsub("\xC2[\x80-\x9F]", escape)
  )
end

---@param character string
---@return string
local function escape_code_point(character)
  return ("\\u{%x}"):format(utf8.codepoint(character))
end

---As `printable`, and also escapes what cannot be seen or would reorder the rest of a line.
---@param s string
---@return string
function text.visible(s)
  s = text.printable(s):gsub("\xE2\x80[\x8B\x8E\x8F\xA8-\xAE]", escape_code_point)
  return (s:gsub("\xE2\x81[\xA0\xA6-\xA9]", escape_code_point))
end

---As `visible`, and also escapes newlines and tabs.
---@param s string
---@return string
function text.one_line(s)
  return s:find(NOT_PLAIN) and text.visible(s):gsub("[\n\t]", escape) or s
end

---The columns that printable text takes.
---@param s string
---@return integer
function text.width(s)
  if not s:find(NOT_PLAIN) then
    return #s
  end
  local width = 0
  for _, code_point in utf8.codes(s) do
    width = width + display.character_width(code_point)
  end
  return width
end

---Printable text in at most `width` columns, ending in an ellipsis if it was longer.
---@param s string
---@param width integer
---@return string
function text.cut(s, width)
  if text.width(s) > width then
    for at, code_point in utf8.codes(s) do
      width = width - display.character_width(code_point)
      if width < 1 then
        return s:sub(1, at - 1) .. "…"
      end
    end
  end
  return s
end

---@param s string
---@param width integer
---@return string
function text.pad(s, width)
  return s .. (" "):rep(width - text.width(s))
end

---Breaks printable text at spaces.
---@param s string
---@param width integer
---@return string[] lines
function text.wrap(s, width)
  local lines = {}
  for word in s:gmatch "%S+" do
    local longer = #lines > 0 and lines[#lines] .. " " .. word
    if longer and text.width(longer) <= width then
      lines[#lines] = longer
    else
      lines[#lines + 1] = word
    end
  end
  return lines
end

---Where output goes.
---@class klua.Screen
---@field width? integer Absent unless it is a terminal.
---@field height? integer
---@field colour? boolean

---@param screen klua.Screen
---@param style? string A key of STYLES.
---@param s string
---@return string
function text.paint(screen, style, s)
  return screen.colour and style and s ~= "" and ("\27[%dm%s\27[0m"):format(STYLES[style], s) or s
end

---"1 row", "2 rows".
---@param count integer
---@param noun string
---@return string
function text.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---The first few, joined.
---@param texts string[]
---@param separator? string Default: a comma.
---@return string
function text.abridge(texts, separator)
  separator = separator or ", "
  local rest = #texts > MOST_LISTED and ("%sand %d more"):format(separator, #texts - MOST_LISTED)
  return table.concat(texts, separator, 1, math.min(#texts, MOST_LISTED)) .. (rest or "")
end

return text
