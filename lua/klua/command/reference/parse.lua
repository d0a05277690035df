-- Reads the LuaCATS annotations of one stub.
local values = require "klua.base.values"

---A field, a parameter or a result.
---@class klua.DocMember
---@field name string Empty for a result that has none.
---@field optional boolean
---@field type string
---@field text string

---@class klua.DocEntry
---@field kind "function"|"class"|"alias"|"variable"
---@field name string As users write it: `R:patch`, `klua.json.encode`.
---@field text string
---@field type? string Of an alias or a variable, or of a class that can be called.
---@field owner? string The class that a function belongs to.
---@field key? string A function's name in that class.
---@field is_method? boolean
---@field parents string[]
---@field fields klua.DocMember[]
---@field params klua.DocMember[]
---@field returns klua.DocMember[]

local RECEIVERS = { Client = "kube", Context = "ctx", Resource = "R" }

---A type ends at the first space that is outside brackets and follows no `:` or `,`.
---@param s string
---@return string type
---@return string rest
local function split_type(s)
  local at = 1
  while at <= #s do
    if s:find("^ ", at) and not s:find("^[:,]", at - 1) then
      break
    end
    local after
    for _, group in ipairs { '^%b""()', "^%b()()", "^%b{}()", "^%b<>()", "^%b[]()" } do
      after = after or s:match(group, at)
    end
    at = after or at + 1
  end
  return s:sub(1, at - 1), s:match("^[ #]*(.*)", at)
end

---@param s string
---@return klua.DocMember
local function named_member(s)
  local name, optional, rest = s:match "^(%b[])(%??) +(.*)"
  if not name then
    name, optional, rest = s:match "^([^ ?]+)(%??) *(.*)"
  end
  local member_type, text = split_type(rest)
  return { name = name, optional = optional == "?", type = member_type, text = text }
end

---@type table<string, fun(entry: klua.DocEntry, rest: string)>
local tags = {}

function tags.class(entry, rest)
  local name, parents = rest:gsub("^%b() *", ""):match "^([%w_.]+)(.*)"
  entry.kind, entry.name = "class", name
  entry.parents = values.matches(parents:gsub("%b<>", ""), "[%w_.]+")
end

function tags.alias(entry, rest)
  entry.kind = "alias"
  entry.name, rest = rest:match "^(%S+) *(.*)"
  entry.type = split_type(rest)
end

function tags.type(entry, rest)
  entry.type = split_type(rest)
end

function tags.overload(entry, rest)
  entry.type = entry.kind == "class" and split_type(rest) or nil
end

function tags.field(entry, rest)
  if not rest:find "^private " then
    table.insert(entry.fields, named_member(rest))
  end
end

function tags.param(entry, rest)
  entry.params[#entry.params + 1] = named_member(rest)
end

tags["return"] = function(entry, rest)
  local result_type, after = split_type(rest)
  local name, text = after:match "^([%l_.]*)[ #]*(.*)"
  entry.returns[#entry.returns + 1] =
    { name = name, optional = false, type = result_type, text = text }
end

---@param class string
---@return string
local function receiver_of(class)
  local short = class:match "[^.]*$"
  return RECEIVERS[short] or short:gsub("(%l)(%u)", "%1_%2"):lower()
end

---Completes the entry from the line of code below its annotations.
---@param entry klua.DocEntry
---@param line string
---@param classes table<string, string> The class of each variable so far.
local function declare(entry, line, classes)
  local variable, separator, key = line:match "^function ([%w_.]+)([.:])([%w_]+)%("
  if variable then
    local owner = classes[variable] or variable
    entry.kind, entry.owner, entry.key, entry.is_method = "function", owner, key, separator == ":"
    entry.name = (entry.is_method and receiver_of(owner) or owner) .. separator .. key
    return
  end
  variable = line:gsub("^local ", ""):match "^([%w_.]+) ="
  if variable and entry.kind == "class" then
    classes[variable] = entry.name
  elseif variable and entry.type then
    entry.kind, entry.name = "variable", variable
  end
end

---@param source string
---@return klua.DocEntry[]
return function(source)
  local entries, classes, entry = {}, {}, nil
  for line in (source .. "\n"):gmatch "(.-)\n" do
    entry = entry or { text = "", parents = {}, fields = {}, params = {}, returns = {} }
    local tag, rest = line:match "^%-%-%-@(%a+) *(.*)"
    local choice = line:match "^%-%-%-| *(%S+)"
    if tags[tag] then
      tags[tag](entry, rest)
    elseif choice then
      entry.type = (entry.type or "") == "" and choice or entry.type .. "|" .. choice
    elseif not tag and line:find "^%-%-%-" then
      entry.text = (entry.text == "" and "" or entry.text .. "\n") .. line:sub(4)
    elseif not tag then
      declare(entry, line, classes)
      if entry.kind then
        table.insert(entries, entry)
      end
      entry = nil
    end
  end
  return entries
end
