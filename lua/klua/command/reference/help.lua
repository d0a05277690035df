-- The reference as text for a terminal.
local errors = require "klua.base.errors"
local lookup = require "klua.command.reference.lookup"
local reference = require "klua.command.reference"
local text = require "klua.base.text"

local help = {}

local WIDEST = 100
local WIDEST_TERM = 24

local OVERVIEW = {
  { 'R = kube:resource "pods"', "A type, by any name that kubectl takes" },
  { "R:list()", "An expression prints its value, and _ holds it" },
  { 'use "context"', "Switches kube to another context; use() lists them" },
  { 'ns "namespace"', "Switches kube to another namespace; ns() lists them" },
  { "undo()", "Takes back the last entry that wrote" },
  { "help(R.patch)", 'One function or value; also by name, as help "patch"' },
  { "Tab", "Completes names, types, objects, options and fields" },
  { "Ctrl-R, Ctrl-C, Ctrl-D", "Searches the history; cancels; leaves" },
}

---@class klua.HelpPage
---@field screen klua.Screen
---@field width integer
---@field [integer] string
local Page = {}
Page.__index = Page

---@param s string
---@param indent integer
function Page:paragraph(s, indent)
  for _, line in ipairs(text.wrap(s, self.width - indent)) do
    self[#self + 1] = (" "):rep(indent) .. line
  end
end

---@param title string
---@param rest? string
function Page:heading(title, rest)
  if #self > 0 then
    table.insert(self, "")
  end
  self[#self + 1] = text.paint(self.screen, "bold", title) .. (rest or "")
end

---Terms, each with its meaning beside it, or below it if the term is long.
---@param terms [string, string][]
function Page:definitions(terms)
  local width = 0
  for _, term in ipairs(terms) do
    width = math.max(width, #term[1] <= WIDEST_TERM and #term[1] or 0)
  end
  for _, term in ipairs(terms) do
    local first = #self + 1
    self:paragraph(term[2], width + 4)
    local painted = "  " .. text.paint(self.screen, "cyan", term[1])
    if #term[1] > width or not self[first] then
      table.insert(self, first, painted)
    else
      self[first] = painted .. self[first]:sub(#term[1] + 3)
    end
  end
end

---@param members klua.DocMember[]
function Page:members(members)
  local terms = {}
  for i, member in ipairs(members) do
    local named = reference.types[member.type]
    local shown, meaning = member.type, member.text
    if meaning == "" and named and named.kind == "alias" then
      meaning = named.text
      shown = meaning == "" and named.type or shown
    end
    terms[i] = { member.name, ("(%s) %s"):format(reference.short(shown), meaning) }
  end
  self:definitions(terms)
end

---The entries that have a description, each with its first sentence.
---@param entries klua.DocEntry[]
function Page:summaries(entries)
  local terms = {}
  for _, entry in ipairs(entries) do
    if entry.text ~= "" then
      terms[#terms + 1] = { entry.name, entry.text:match "^(.-%.)%s" or entry.text }
    end
  end
  self:definitions(terms)
end

---@param entry klua.DocEntry
function Page:call(entry)
  self:heading(reference.signature(entry))
  self:paragraph(entry.text, 2)
  local params, option_sets = {}, {}
  for _, param in ipairs(entry.params) do
    local is_options = param.type:find "Opts$" or param.name == "opts"
    local list = is_options and #reference.fields_of(param.type) > 0 and option_sets or params
    list[#list + 1] = param
  end
  if #params > 0 then
    table.insert(self, "")
  end
  self:members(params)
  for _, param in ipairs(option_sets) do
    self:heading(param.name)
    self:paragraph(param.text, 2)
    self:members(reference.fields_of(param.type))
  end
end

---@param entry klua.DocEntry
function Page:entry(entry)
  if entry.kind == "function" then
    return self:call(entry)
  end
  self:heading(entry.name, entry.type and ": " .. reference.short(entry.type))
  self:paragraph(entry.text, 2)
  local class = entry.kind == "variable" and entry.type or entry.name
  local fields, functions = reference.fields_of(class), reference.functions_of(class)
  if #fields > 0 then
    self:heading "Fields"
    self:members(fields)
  end
  if #functions > 0 then
    self:heading "Functions"
    self:summaries(functions)
  end
end

function Page:overview()
  self:heading "The prompt"
  self:definitions(OVERVIEW)
  self:heading("Topics", ', as help "resource"')
  local names = {}
  for i, topic in ipairs(reference.topics) do
    names[i] = topic.name
  end
  self:paragraph(table.concat(names, ", "), 2)
end

---What each name that `help` takes stands for: a topic, entries, or both.
---@return table<string, { topic?: klua.DocTopic, [integer]: klua.DocEntry }>
function help.names()
  local names = {}
  for _, topic in ipairs(reference.topics) do
    for _, entry in ipairs(topic.entries) do
      local spellings = { [entry.name] = true, [entry.name:gsub("^klua%.", "")] = true }
      spellings[entry.key or entry.name] = true
      for name in pairs(spellings) do
        names[name] = names[name] or {}
        table.insert(names[name], entry)
      end
    end
    names[topic.name] = names[topic.name] or {}
    names[topic.name].topic = topic
  end
  return names
end

---@param name string
function Page:named(name)
  local names = help.names()
  local found = names[name] or names[name:gsub("%.(%w+)$", ":%1")]
  if not found then
    local hint = errors.suggestion(name, names)
    errors.invalid("no help for '%s'%s", name, hint ~= "" and hint or "; help() lists the topics")
  end
  local topic = name ~= "klua" and found.topic
  if topic then
    self:heading(topic.name, ', of which help "NAME" describes each in full')
    self:summaries(topic.entries)
  end
  for _, entry in ipairs(found) do
    if not topic or entry.owner == "klua" then
      self:entry(entry)
    end
  end
end

---@param klua table The module, by which functions are recognised.
---@param subject any Nothing, a name, or one of klua's functions or values.
---@param screen klua.Screen
---@return string
function help.text(klua, subject, screen)
  local width = math.max(math.min(screen.width or WIDEST, WIDEST), 2 * WIDEST_TERM)
  local page = setmetatable({ screen = screen, width = width }, Page)
  if subject == nil then
    page:overview()
  elseif type(subject) == "string" then
    page:named(subject)
  else
    local look_up = type(subject) == "function" and lookup.of_function or lookup.class_of
    local entry = look_up(klua, subject)
    if not entry then
      errors.invalid("no help for this %s: it is not part of klua", type(subject))
    end
    page:entry(entry --[[@as klua.DocEntry]])
  end
  return table.concat(page, "\n")
end

return help
