-- Globals for a script that is not trusted, built from allow-lists.
local native = require "klua.native.sandbox"

local environment = {}

local BASE = "_VERSION assert error ipairs next pairs pcall rawequal rawget rawlen rawset select "
  .. "tonumber tostring type"
local STRING = "byte char format len lower pack packsize reverse sub unpack upper"
local OS = "clock date difftime time"
local MODULES = "coroutine math os string table utf8"

local stock_setmetatable = setmetatable

---Copies the members with these space-separated names.
---@param from table
---@param names string
---@param into table
---@return table into
function environment.pick(from, names, into)
  for name in names:gmatch "%S+" do
    into[name] = from[name]
  end
  return into
end

---@return table
function environment.new_string()
  return environment.pick(string, STRING, native.new_string())
end

---@return table
function environment.new_os()
  return environment.pick(os, OS, {})
end

local function results_or_raise(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

---@param name string
---@param position integer
---@param value any
local function check_function(name, position, value)
  if type(value) ~= "function" then
    local problem = "bad argument #%d to '%s' (function expected, got %s)"
    error(problem:format(position, name, type(value)), 3)
  end
end

---A coroutine that dies of a hook's error has hooks off, and would run its __close handlers so.
---With a pcall at its bottom they have run by then, with hooks on.
---@return table
local function new_coroutine()
  local library = native.new_coroutine()
  local create, resume = library.create, library.resume
  local function create_protected(fn)
    return create(function(...)
      return results_or_raise(pcall(fn, ...))
    end)
  end
  function library.create(fn)
    check_function("create", 1, fn)
    return create_protected(fn)
  end
  function library.wrap(fn)
    check_function("wrap", 1, fn)
    local thread = create_protected(fn)
    return function(...)
      return results_or_raise(resume(thread, ...))
    end
  end
  return library
end

local function handle(handler, ok, ...)
  if ok then
    return true, ...
  end
  return false, (select(2, pcall(handler, (...))))
end

---The handler runs after the stack has unwound: before, a hook's error would leave hooks off.
local function late_xpcall(fn, handler, ...)
  check_function("xpcall", 2, handler)
  return handle(handler, pcall(fn, ...))
end

---A script sees only metatables that it has set, since the others are shared with the library.
---@param globals table
local function add_metatable_functions(globals)
  local own = stock_setmetatable({}, { __mode = "k" })

  function globals.setmetatable(t, meta)
    if type(meta) == "table" and rawget(meta, "__gc") ~= nil then
      error("__gc is not available in the sandbox", 2)
    end
    local ok, problem = pcall(stock_setmetatable, t, meta)
    if not ok then
      error(problem, 2)
    elseif meta then
      own[meta] = true
    end
    return t
  end

  function globals.getmetatable(value)
    if own[debug.getmetatable(value)] then
      return getmetatable(value)
    end
    return nil
  end
end

---@param reader function
---@return string
local function read_all(reader)
  local pieces = {}
  repeat
    pieces[#pieces + 1] = reader() or ""
  until pieces[#pieces] == ""
  return table.concat(pieces)
end

---@param globals table
local function add_load(globals)
  function globals.load(chunk, name, _, ...)
    if type(chunk) ~= "string" then
      check_function("load", 1, chunk)
      local ok, text = pcall(read_all, chunk)
      if not ok then
        return nil, text
      end
      chunk, name = text, name or "=(load)"
    end
    return native.load(chunk, name or chunk, select("#", ...) == 0 and globals or (...))
  end
end

---@return table globals
---@return table modules What its `require` serves.
function environment.new()
  local globals = environment.pick(_ENV, BASE, {
    coroutine = new_coroutine(),
    math = native.new_math(),
    os = environment.new_os(),
    string = environment.new_string(),
    table = native.new_table(),
    utf8 = native.new_utf8(),
    xpcall = late_xpcall,
  })
  globals._G = globals
  add_metatable_functions(globals)
  add_load(globals)

  local modules = environment.pick(globals, MODULES, {})
  function globals.require(name)
    return modules[name] or error(("module '%s' is not available in the sandbox"):format(name), 2)
  end
  return globals, modules
end

return environment
