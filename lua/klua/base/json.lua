-- klua.json
local errors = require "klua.base.errors"
local native = require "klua.native.json"
local options = require "klua.base.options"

local json = {}

local WIDEST_INDENT = 16

---@param value any
---@param opts? klua.JsonEncodeOpts
---@return string
function json.encode(value, opts)
  local indent = opts ~= nil and options.check(opts, { indent = "whole" }).indent or 0
  if indent > WIDEST_INDENT then
    errors.invalid("option 'indent' must be at most %d", WIDEST_INDENT)
  end
  return native.encode(value, indent)
end

---@param text string
---@param opts? klua.DecodeOpts
---@return any
function json.decode(text, opts)
  return native.decode(text, opts ~= nil and options.check(opts, { name = "name" }).name or nil)
end

---@param text string
---@param opts? klua.DecodeOpts
---@return any[]
function json.decode_all(text, opts)
  local name = options.check(opts, { name = "name" }).name
  local all, offset = setmetatable({}, native.array_shape), 0
  if type(text) == "string" and not text:find("[^ \t\r\n]", text:match "^\u{FEFF}()") then
    return all
  end
  repeat
    all[#all + 1], offset = native.decode_next(text, offset, name)
  until offset == #text
  return all
end

return json
