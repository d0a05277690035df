-- Seeded damage to an object, of the kinds that a schema should notice.
local klua = require "klua"

-- stylua: ignore
local STRANGERS = {
  "", "text", "5", 0, 1, -1, 5, 1.5, true, false, klua.array(), klua.object(), { 1 }, { "a", "a" },
  { a = 1 }, { { a = { b = 1 } } }, { klua.null }, { a = klua.null },
}
local EXTREMES =
  { -1, 0, 2, 2.5, 1 << 31, (1 << 53) + 1, math.maxinteger, math.mininteger, 1e19, 1e40 }
-- stylua: ignore
local CHARACTERS = {
  "", "", "0", "3", "9", "a", "d", "X", "T", "-", "_", ".", ":", "/", "%", "@", "=",
  " ", "\n", "\v", "é",
}

local function is_array(t)
  return t[1] ~= nil or klua.json.encode(t) == "[]"
end

---Every table and key, in a fixed order, but for those that address the request.
local function add_slots(parent, slots, fixed)
  local keys = {}
  for key in pairs(parent) do
    keys[#keys + 1] = not (fixed and fixed[key] == true) and key or nil
  end
  table.sort(keys)
  for _, key in ipairs(keys) do
    slots[#slots + 1] = { parent, key }
    if type(parent[key]) == "table" then
      add_slots(parent[key], slots, fixed and fixed[key])
    end
  end
  return slots
end

local function garble(random, text)
  local at = utf8.offset(text, random:integer(utf8.len(text) + 1))
  local rest = text:sub(at):gsub("^" .. utf8.charpattern, random:pick { "", "%0" })
  return text:sub(1, at - 1) .. random:pick(CHARACTERS) .. rest
end

local mutations = {}

function mutations.drop(_, parent, key)
  if type(key) == "number" then
    table.remove(klua.array(parent), key)
  else
    klua.object(parent)[key] = nil
  end
end

function mutations.retype(random, parent, key)
  parent[key] = klua.copy(random:pick(STRANGERS))
end

function mutations.null(_, parent, key)
  parent[key] = klua.null
end

function mutations.overflow(random, parent, key)
  local value = parent[key]
  if type(value) == "string" then
    parent[key] = value:rep(random:pick { 2, 70, 300 })
  elseif type(value) == "number" then
    parent[key] = random:pick { random:pick(EXTREMES), value + 1, value - 1 }
  elseif type(value) == "table" then
    local model = value[1] or "x"
    for i = 1, random:pick { 1, 2, 70 } do
      value[is_array(value) and #value + 1 or "key" .. i] = klua.copy(model)
    end
  end
end

function mutations.duplicate(_, parent, key)
  parent[type(key) == "number" and #parent + 1 or key .. "2"] = klua.copy(parent[key])
end

function mutations.misspell(random, parent, key)
  if type(parent[key]) == "string" and random:integer(4) > 1 then
    parent[key] = garble(random, parent[key])
  elseif type(key) == "string" then
    local value = parent[key]
    parent[key] = nil
    parent[garble(random, key)] = value
  end
end

local NAMES = { "drop", "retype", "null", "overflow", "duplicate", "misspell", "misspell" }
local FIXED = { apiVersion = true, kind = true, metadata = { namespace = true } }

---A copy with one or two mutations.
return function(random, obj)
  local copy = klua.copy(obj)
  for _ = 1, random:pick { 1, 1, 1, 2 } do
    local slots = add_slots(copy, {}, FIXED)
    if slots[1] then
      mutations[random:pick(NAMES)](random, table.unpack(random:pick(slots)))
    end
  end
  return copy
end
