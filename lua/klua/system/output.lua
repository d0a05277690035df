-- Where one output stream of a command goes: into memory, or to a function by pieces or by lines.
local errors = require "klua.base.errors"

local output = {}

---@class klua.Sink
---@field take fun(piece: string)
---@field finish fun(): string? Returns the whole output, if it was kept.

---Holds pieces up to a limit.
---@param what string For the error.
---@param max_size integer
---@return klua.Sink
function output.kept(what, max_size)
  local pieces, size = {}, 0
  local sink = {}
  function sink.take(piece)
    size = size + #piece
    if size > max_size then
      errors.raise("Failed", "%s is larger than the limit of %d bytes", what, max_size)
    end
    table.insert(pieces, piece)
  end
  function sink.finish()
    local whole = table.concat(pieces)
    pieces, size = {}, 0
    return whole
  end
  return sink
end

---@param on_piece fun(piece: string)
---@return klua.Sink
function output.pieces(on_piece)
  return { take = on_piece, finish = function() end }
end

---Lines come without their "\n" or "\r\n". The last one may lack it.
---@param what string For the error.
---@param max_size integer Of one line.
---@param on_line fun(line: string)
---@return klua.Sink
function output.lines(what, max_size, on_line)
  local line = output.kept(what, max_size)
  local sink = {}
  function sink.take(piece)
    local from = 1
    for newline in piece:gmatch "()\n" do
      line.take(piece:sub(from, newline - 1))
      local whole = line.finish() --[[@as string]]
      on_line(whole:sub(-1) == "\r" and whole:sub(1, -2) or whole)
      from = newline + 1
    end
    line.take(piece:sub(from))
  end
  function sink.finish()
    local last = line.finish() --[[@as string]]
    if last ~= "" then
      on_line(last)
    end
  end
  return sink
end

return output
