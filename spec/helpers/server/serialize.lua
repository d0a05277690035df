-- Writes a value as a Lua expression, to carry it to another process. A function takes copies of
-- its upvalues with it.

local REBUILD = [[(function(code, upvalues)
  local fn = load(code)
  for i = 1, debug.getinfo(fn, "u").nups do
    if debug.getupvalue(fn, i) == "_ENV" then upvalues[i] = _G end
    debug.setupvalue(fn, i, upvalues[i])
  end
  return fn
end)]]

local function serialize(value, path, depth)
  local kind = type(value)
  if depth > 40 or kind == "userdata" or kind == "thread" then
    error(("%s cannot be copied to another process"):format(path), 0)
  elseif kind ~= "table" and kind ~= "function" then
    return ("%q"):format(value)
  end
  local parts = {}
  local function add(key, member, name)
    local text = serialize(member, ("%s.%s"):format(path, name), depth + 1)
    parts[#parts + 1] = ("[%q]=%s"):format(key, text)
  end
  if kind == "table" then
    for key, member in pairs(value) do
      add(key, member, key)
    end
    return "{" .. table.concat(parts, ",") .. "}"
  end
  local info = debug.getinfo(value, "Su")
  if info.what == "C" then
    error(("%s is a C function, which cannot be copied to another process"):format(path), 0)
  end
  for i = 1, info.nups do
    local name, member = debug.getupvalue(value, i)
    if name ~= "_ENV" then
      add(i, member, name)
    end
  end
  return ("%s(%q,{%s})"):format(REBUILD, string.dump(value), table.concat(parts, ","))
end

return function(value, name)
  return serialize(value, name, 0)
end
