-- A transient line on stderr, shown only on a terminal.
local core = require "klua.native.core"
local sys = require "klua.native.sys"

local progress = {}

local REDRAW_INTERVAL = 0.1
local DEFAULT_COLUMNS = 80
local FIRST_WIDE_CHARACTER = 0x1100

---@class klua.Progress
---@field private _visible boolean
---@field private _drawn_at? number
local Progress = {}
Progress.__index = Progress

---Escapes and cuts the text. Any character that may be wide counts as two columns: a line that
---wraps could not be erased.
---@param text string
---@param columns integer
---@return string
local function fit(text, columns)
  local pieces, position = {}, 1
  while position <= #text do
    local code = utf8.len(text, position, position) and utf8.codepoint(text, position)
    local piece = code and utf8.char(code) or text:sub(position, position)
    local width = code and code >= FIRST_WIDE_CHARACTER and 2 or 1
    position = position + #piece
    if not code or code < 0x20 or (code >= 0x7f and code < 0xa0) then
      piece = ("\\x%02x"):format(code or piece:byte())
      width = #piece
    end
    columns = columns - width
    if columns < 0 then
      break
    end
    pieces[#pieces + 1] = piece
  end
  return table.concat(pieces)
end

---Shows `text`, unless the line was drawn a moment ago.
---@param text string
function Progress:update(text)
  local now = core.now()
  if self._visible and now - (self._drawn_at or -math.huge) >= REDRAW_INTERVAL then
    self._drawn_at = now
    sys.show_progress(fit(text, (sys.terminal_size "stderr" or DEFAULT_COLUMNS) - 1))
  end
end

---Erases the line.
function Progress:close()
  if self._visible and self._drawn_at then
    sys.show_progress ""
  end
  self._visible = false
end

Progress.__close = Progress.close

---@return klua.Progress
function progress.start()
  local visible = sys.can_show_progress() and sys.getenv "TERM" ~= "dumb"
  return setmetatable({ _visible = visible }, Progress)
end

return progress
