-- The variables of a session: its locals, which live on from line to line, in front of the globals.
local errors = require "klua.base.errors"
local inspect = require "klua.native.inspect"
local options = require "klua.base.options"

---@class klua.Scope
---@field env table The `_ENV` of each entry.
---@field globals table
---@field private _values table<string, any>
---@field private _declared table<string, klua.Declared>
---@field private _to_close any[]
local Scope = {}
Scope.__index = Scope

---@param globals table
---@return klua.Scope
function Scope.new(globals)
  local values, declared, to_close = {}, {}, {}
  local env = setmetatable({}, {
    __metatable = "scope",
    __index = function(_, name)
      return (declared[name] and values or globals)[name]
    end,
    __newindex = function(_, name, value)
      local variable = declared[name]
      if variable and variable.closes then
        if value and not inspect.meta_field(value, "__close") then
          error(("variable '%s' got a non-closable value"):format(name), 2)
        elseif value then
          table.insert(to_close, value)
        end
        variable.closes = false
      end
      (variable and values or globals)[name] = value
    end,
  })
  local private = { _values = values, _declared = declared, _to_close = to_close }
  return setmetatable(options.merge(private, { env = env, globals = globals }), Scope)
end

---Makes the name a local. It keeps its value for now, which its initializer may read.
---@param variable klua.Declared
function Scope:declare(variable)
  self._values[variable.name] = self:peek(variable.name)
  self._declared[variable.name] = variable
end

---A variable's value, without running any metamethod.
---@param name string
---@return any
function Scope:peek(name)
  return rawget(self._declared[name] and self._values or self.globals, name)
end

---@return table<any, any> variables
function Scope:all()
  local variables = {}
  for _, source in ipairs { self.globals, self._values } do
    for name in next, source do
      variables[name] = self:peek(name)
    end
  end
  return variables
end

---Closes the `<close>` locals, newest first. As in a block, a failure does not stop the others.
function Scope:close()
  local value = table.remove(self._to_close)
  if value then
    local _ <close> = errors.finally(function()
      self:close()
    end)
    local _ <close> = value
  end
end

return Scope
