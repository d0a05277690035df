-- klua.quantity and klua.duration. Both compute on decimal digits, so "0.1Gi" rounds only once.
local clock = require "klua.native.clock"
local errors = require "klua.base.errors"

local units = {}

local LONGEST_TEXT = 100
local FARTHEST_EXPONENT = 1000 -- beyond every float, and far from overflowing an integer

local POWERS_OF_TEN =
  { n = -9, u = -6, m = -3, [""] = 0, k = 3, M = 6, G = 9, T = 12, P = 15, E = 18 }
local POWERS_OF_1024 = { Ki = 1, Mi = 2, Gi = 3, Ti = 4, Pi = 5, Ei = 6 }

---@param digits string
---@param factor integer
---@return string
local function multiply(digits, factor)
  local product, carry = "", 0
  for position = #digits, 1, -1 do
    carry = carry + (digits:byte(position) - ("0"):byte()) * factor
    product, carry = carry % 10 .. product, carry // 10
  end
  return carry .. product
end

---digits * 10^exponent: an integer when that is whole and fits, else the nearest float.
---@param digits string
---@param exponent integer
---@return number
local function to_number(digits, exponent)
  local significant, zeros = digits:match "^0*(.-)(0*)$"
  exponent = exponent + #zeros
  if significant == "" then
    return 0
  end
  local is_whole = exponent >= 0 and exponent < 19
  return assert(tonumber(significant .. (is_whole and ("0"):rep(exponent) or "e" .. exponent)))
end

---@param suffix string Such as "e-3".
---@return integer?
local function written_exponent(suffix)
  local exponent = tonumber(suffix:match "^[eE]([+-]?%d+)$" or "")
  if math.type(exponent) ~= "integer" then
    return nil
  end
  return math.max(-FARTHEST_EXPONENT, math.min(exponent --[[@as integer]], FARTHEST_EXPONENT))
end

---@param text string
---@return number?
local function parse_quantity(text)
  local sign, whole, fraction, suffix = text:match "^ *([+-]?)(%d*)%.?(%d*)(.-) *$"
  local digits, binary = whole .. fraction, POWERS_OF_1024[suffix]
  local exponent = binary and 0 or POWERS_OF_TEN[suffix] or written_exponent(suffix)
  if digits == "" or not exponent then
    return nil
  end
  for _ = 1, binary or 0 do
    digits = multiply(digits, 1024)
  end
  return (sign == "-" and -1 or 1) * to_number(digits, exponent - #fraction)
end

---@param text string
---@return number?
local function parse_duration(text)
  local sign, seconds, nanoseconds = clock.parse_duration(text)
  return sign and sign * to_number(("%d%09d"):format(seconds, nanoseconds), -9)
end

---@param parse fun(text: string): number?
---@param wanted string
---@return fun(value: string|number): number
local function reader(parse, wanted)
  return function(value)
    if type(value) == "number" then
      return math.tointeger(value) or value
    end
    local is_text = type(value) == "string" and #value <= LONGEST_TEXT
    local number = is_text and parse(value)
    if not number then
      errors.invalid("expected %s, got %s", wanted, is_text and "'" .. value .. "'" or type(value))
    end
    return number --[[@as number]]
  end
end

units.quantity = reader(parse_quantity, 'a quantity such as "250m" or "1.5Gi"')
units.duration = reader(parse_duration, 'a duration such as "90s" or "1h30m"')

return units
