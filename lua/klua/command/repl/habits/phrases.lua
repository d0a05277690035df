-- The pieces of Lua that translations are made of.
local errors = require "klua.base.errors"
local units = require "klua.base.units"
local values = require "klua.base.values"

local NUMBERS = values.set { "tail", "grace-period" }
-- The flags whose option has another name, apart from its underscores.
local OPTION_NAMES = {
  ["pod-selector"] = "labels",
  selector = "labels",
  ["field-selector"] = "fields",
  all = "everything",
}

---@param command klua.TypedCommand
---@param flag string
---@return any
local function take(command, flag)
  local value = command.flags[flag]
  command.flags[flag] = nil
  return value
end

---@param value any
---@return string
local function quote(value)
  return ("%q"):format(value)
end

---A call, with no brackets around a lone string or table.
---@param callee string
---@param ... string? Only the last may be nil.
---@return string
local function call(callee, ...)
  local arguments = { ... }
  if #arguments == 1 and arguments[1]:find '^["{]' then
    return callee .. " " .. arguments[1]
  end
  return ("%s(%s)"):format(callee, table.concat(arguments, ", "))
end

---@param members string[]
---@return string?
local function braces(members)
  return members[1] and ("{ %s }"):format(table.concat(members, ", "))
end

---The value of a flag's option: false for the default, and nil if no option can say it.
---@param flag string
---@param value string|true
---@return any
local function option_value(flag, value)
  if NUMBERS[flag] then
    local number = math.tointeger(tonumber(value))
    return number and number >= 0 and number
  elseif flag == "timeout" or flag == "since" then
    local seconds = errors.catch("Invalid", units.duration, value)
    if not seconds or seconds <= 0 then
      return nil
    end
    return flag == "since" and value or seconds
  end
  return value
end

---The table of options for those of these flags that were given.
---@param command klua.TypedCommand
---@param flags string[]
---@param members? string[] To start with.
---@return string?
local function options_of(command, flags, members)
  members = members or {}
  for _, flag in ipairs(flags) do
    local value = command.flags[flag] and option_value(flag, command.flags[flag])
    if value ~= nil then
      take(command, flag)
    end
    if value then
      local name = OPTION_NAMES[flag] or flag:gsub("%-", "_")
      local lua = type(value) == "number" and ("%.14g"):format(value) or quote(value)
      table.insert(members, ("%s = %s"):format(name, lua))
    end
  end
  return braces(members)
end

---@param command klua.TypedCommand
---@return string
local function client_of(command)
  local context = take(command, "context")
  return context and ("klua.connect({ context = %q })"):format(context) or "kube"
end

---@param command klua.TypedCommand
---@param kind string
---@return string
local function resource_of(command, kind)
  return ("%s:resource(%q)"):format(client_of(command), kind)
end

---Removes `TYPE`, `TYPE NAME` or `TYPE/NAME` from the operands.
---@param command klua.TypedCommand
---@return string? kind
---@return string? name
local function take_subject(command)
  local first = table.remove(command.operands, 1)
  local kind, name = (first or ""):match "^([^/]+)/(.+)$"
  return kind or first, name or table.remove(command.operands, 1)
end

---`R:METHOD(name, ..., opts)`, for a command about one object.
---@param command klua.TypedCommand
---@param method string
---@param argument? string
---@param flags? string[]
---@return string?
local function on_object(command, method, argument, flags)
  local kind, name = take_subject(command)
  if kind and name and not command.operands[1] then
    local arguments = { quote(name), argument }
    values.append(arguments, { options_of(command, flags or { "namespace" }) })
    return call(resource_of(command, kind) .. ":" .. method, table.unpack(arguments))
  end
end

return {
  braces = braces,
  call = call,
  client_of = client_of,
  on_object = on_object,
  options_of = options_of,
  quote = quote,
  resource_of = resource_of,
  take = take,
  take_subject = take_subject,
}
