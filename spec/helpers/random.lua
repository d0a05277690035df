-- Seeded random choices and values. It leaves the sequence of math.random alone.
local klua = require "klua"

local Random = {}
Random.__index = Random

-- stylua: ignore
local FRAGMENTS = {
  "a", "Z", "x", "e", "_", "0", "1", "7", "-", "+", ".", ":", " ", "  ", "\n", "\n\n", "\t", "\r",
  "#", "'", '"', "\\", "/", ",", "[", "]", "{", "}", "&", "*", "!", "|", ">", "%", "@", "`", "?",
  "~", "=", "<<", "---", "...", "yes", "No", "null", "0x", "0o", "0b", "inf", "2001-12-14",
  "\0", "\27", "\127", "é", "\u{85}", "\u{A0}", "\u{2028}", "\u{FEFF}", "\u{FFFF}", "\u{1F600}",
}

---KLUA_SEED tries another sequence.
---@param seed integer
function Random.new(seed)
  return setmetatable({ state = seed + (tonumber(os.getenv "KLUA_SEED") or 0) * 1000003 }, Random)
end

function Random:bits()
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  local mixed = (self.state ~ self.state >> 32) * 6364136223846793005
  return mixed ~ mixed >> 29
end

---From 1 to `n`.
function Random:integer(n)
  return (self:bits() >> 1) % n + 1
end

function Random:pick(list)
  return list[self:integer(#list)]
end

function Random:text()
  local parts = {}
  for i = 1, self:integer(6) - 1 do
    parts[i] = self:pick(FRAGMENTS)
  end
  return table.concat(parts)
end

function Random:number()
  local float = string.unpack("d", string.pack("j", self:bits()))
  return self:pick {
    self:bits(),
    self:bits() >> self:integer(63),
    float - float == 0 and float or 0.1,
    self:integer(1000) / 10 ^ self:integer(25),
  }
end

---Anything that JSON can hold.
function Random:value(depth)
  local kind = self:integer(depth > 0 and 8 or 5)
  if kind <= 5 then
    return self:pick { self:text(), self:text(), self:number(), self:integer(2) == 1, klua.null }
  end
  local t = kind == 6 and klua.array() or klua.object()
  for i = 1, self:integer(5) - 1 do
    t[kind == 6 and i or self:text()] = self:value(depth - 1)
  end
  return t
end

return Random
