-- klua.quantity and klua.duration.
local errors = require "klua.base.errors"
local native = require "klua.native.units"

local units = {}

local LONGEST_TEXT = 100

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

units.quantity = reader(native.quantity, 'a quantity such as "250m" or "1.5Gi"')
units.duration = reader(native.duration, 'a duration such as "90s" or "1h30m"')

return units
