-- The public reference, from the stubs in lua/meta. It is read when this module is first loaded.
local inspect = require "klua.native.inspect"
local parse = require "klua.command.reference.parse"
local values = require "klua.base.values"

local reference = {}

---@class klua.DocTopic
---@field name string The stub's file name.
---@field entries klua.DocEntry[]

-- What a newcomer needs first. The rest follow by name.
local FIRST = { klua = 1, client = 2, resource = 3 }

---@type klua.DocTopic[]
reference.topics = {}
---Classes and aliases by name.
---@type table<string, klua.DocEntry>
reference.types = {}
---@type klua.DocEntry[]
reference.functions = {}

for module, source in pairs(inspect.sources "meta.") do
  table.insert(reference.topics, { name = module:match "%.(.*)", entries = parse(source) })
end
table.sort(reference.topics, function(a, b)
  local rank_a, rank_b = FIRST[a.name] or math.huge, FIRST[b.name] or math.huge
  return rank_a < rank_b or rank_a == rank_b and a.name < b.name
end)

-- A stub may declare another's class again, to add to it. The one with a description counts.
for _, topic in ipairs(reference.topics) do
  for _, entry in ipairs(topic.entries) do
    local earlier = reference.types[entry.name]
    local is_better = not earlier or (earlier.text == "" and entry.text ~= "")
    if entry.kind == "function" then
      table.insert(reference.functions, entry)
    elseif entry.kind ~= "variable" and is_better then
      reference.types[entry.name] = entry
    end
  end
end
for _, topic in ipairs(reference.topics) do
  local kept = {}
  for _, entry in ipairs(topic.entries) do
    local home = entry.kind == "class" and reference.types[entry.name] or entry
    if home == entry then
      kept[#kept + 1] = entry
    else
      values.append(home.fields, entry.fields)
    end
  end
  topic.entries = kept
end

---The named fields of a class, inherited ones last. None for any other type.
---@param class_name string
---@return klua.DocMember[]
function reference.fields_of(class_name)
  local fields, seen = {}, {}
  local function collect(class)
    for _, field in ipairs(class and class.fields or {}) do
      if not seen[field.name] and not field.name:find "^%[" then
        table.insert(fields, field)
      end
      seen[field.name] = true
    end
    for _, parent in ipairs(class and class.parents or {}) do
      collect(reference.types[parent])
    end
  end
  collect(reference.types[class_name])
  return fields
end

---@param class_name string
---@return klua.DocEntry[]
function reference.functions_of(class_name)
  return values.filter(reference.functions, function(entry)
    return entry.owner == class_name
  end)
end

---A type as it is shown, without the prefix that all of klua's have.
---@param type_text string
---@return string
function reference.short(type_text)
  return (type_text:gsub("klua%.(%u)", "%1"))
end

---Such as `R:patch(ref, patch, opts?) -> Object`.
---@param entry klua.DocEntry
---@return string call
---@return string results Empty, or with its arrow.
function reference.signature(entry)
  local params, results = {}, {}
  for i, param in ipairs(entry.params) do
    params[i] = param.name .. (param.optional and "?" or "")
  end
  for i, result in ipairs(entry.returns) do
    results[i] = (result.name == "" and "" or result.name .. ": ") .. reference.short(result.type)
  end
  return ("%s(%s)"):format(entry.name, table.concat(params, ", ")),
    #results > 0 and " -> " .. table.concat(results, ", ") or ""
end

return reference
