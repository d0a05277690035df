-- klua.yaml
local errors = require "klua.base.errors"
local native = require "klua.native.yaml"
local options = require "klua.base.options"
local values = require "klua.base.values"

local yaml = {}

---@param opts? klua.DecodeOpts
---@return string?
local function source_name(opts)
  return options.check(opts, { name = "name" }).name
end

---@param text string
---@param opts? klua.DecodeOpts
---@return any
function yaml.decode(text, opts)
  local name, value = source_name(opts), nil
  for next_document in native.documents(text, name) do
    local document <close> = next_document
    if value ~= nil then
      local format = "%s:%d:1: a second document starts here; klua.yaml.decode_all reads several"
      errors.invalid(format, name or "YAML", document:line())
    end
    value = document:value()
  end
  return value
end

---@param text string
---@param opts? klua.DecodeOpts
---@return any[]
function yaml.decode_all(text, opts)
  local all = values.array()
  for next_document in native.documents(text, source_name(opts)) do
    local document <close> = next_document
    all[#all + 1] = document:value()
  end
  return all
end

---@param value any
---@return string
function yaml.encode(value)
  return native.encode(value)
end

---@param documents any[]
---@return string
function yaml.encode_all(documents)
  if not values.is_sequence(documents) then
    errors.invalid("encode_all takes an array of documents; klua.yaml.encode writes one")
  end
  local texts = {}
  for position, document in ipairs(documents) do
    texts[position] = native.encode(document)
  end
  return table.concat(texts, "---\n")
end

return yaml
