-- klua.time. It does its own calendar arithmetic, as os.time would apply the local zone.
local clock = require "klua.native.clock"
local errors = require "klua.base.errors"
local options = require "klua.base.options"

local time = {}

local DAY = 86400
local MOST_DIGITS = 6
local DAYS_BEFORE_1970 = 719468
local TIMESTAMP = "^(%d%d%d%d)%-(%d%d)%-(%d%d)[Tt ]([0-2]%d):([0-5]%d):([0-5]%d)(.*)$"

---Days from 1970 to the first of a month; month 13 is the next January.
---@param year integer
---@param month integer
---@return integer
local function first_day(year, month)
  -- Years that start in March end with their leap day.
  local years, months = year + (month - 3) // 12, (month - 3) % 12
  local leap_days = years // 4 - years // 100 + years // 400
  return years * 365 + leap_days + (153 * months + 2) // 5 - DAYS_BEFORE_1970
end

---@param zone string
---@return integer?
local function zone_offset(zone)
  if zone == "Z" or zone == "z" then
    return 0
  end
  local sign, hours, minutes = zone:match "^([+-])([0-2]%d):([0-5]%d)$"
  return sign and (sign == "-" and -60 or 60) * (tonumber(hours) * 60 + tonumber(minutes))
end

---@param text string
---@return number?
local function parse(text)
  local parts = { text:match(TIMESTAMP) }
  local rest = table.remove(parts) or ""
  local fraction = rest:match "^%.(%d+)"
  local offset = zone_offset(rest:sub(fraction and #fraction + 2 or 1))
  if not offset then
    return nil
  end
  for position, digits in ipairs(parts) do
    parts[position] = tonumber(digits)
  end
  local year, month, day, hour, minute, second = table.unpack(parts)
  local days = first_day(year, month) + day - 1
  if month < 1 or month > 12 or day < 1 or days >= first_day(year, month + 1) or hour > 23 then
    return nil
  end
  local seconds = days * DAY + hour * 3600 + minute * 60 + second - offset
  if fraction and fraction:find "[1-9]" then
    return seconds + tonumber(fraction .. "e-" .. #fraction)
  end
  return seconds
end

time.now = clock.wall

---@param text string
---@return number
function time.parse(text)
  local seconds = type(text) == "string" and parse(text)
  if not seconds then
    local shown = type(text) == "string" and "'" .. text:sub(1, 100) .. "'" or type(text)
    errors.invalid('expected a time such as "2030-01-31T12:00:00Z", got %s', shown)
  end
  return seconds --[[@as number]]
end

---@param seconds number
---@param opts? klua.TimeFormatOpts
---@return string
function time.format(seconds, opts)
  local digits = options.check(opts, { digits = "whole" }).digits or 0
  if digits > MOST_DIGITS then
    errors.invalid("option 'digits' must be at most %d", MOST_DIGITS)
  elseif type(seconds) ~= "number" then
    errors.invalid("expected seconds since 1970, as klua.time.now gives, got %s", type(seconds))
  elseif not (seconds >= first_day(0, 1) * DAY and seconds < first_day(10000, 1) * DAY) then
    errors.invalid("%s seconds since 1970 is outside the years 0 to 9999", seconds)
  end
  local whole = math.floor(seconds)
  local microseconds = math.min(math.floor((seconds - whole) * 1e6 + 0.5), 999999)
  local days = whole // DAY
  local year, month = 1969 + math.floor(days / 365.2425), 1
  while first_day(year, month + 1) <= days do
    year, month = year + month // 12, month % 12 + 1
  end
  return ("%04d-%02d-%02dT%02d:%02d:%02d%sZ"):format(
    year,
    month,
    days - first_day(year, month) + 1,
    whole % DAY // 3600,
    whole % 3600 // 60,
    whole % 60,
    digits > 0 and (".%06d"):format(microseconds):sub(1, digits + 1) or ""
  )
end

return time
