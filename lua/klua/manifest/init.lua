-- Reads the objects of manifest files, each with its file and line. Lists give their items.
-- Only what touches files loads `paths`, so that text can be parsed in a sandbox.
local errors = require "klua.base.errors"
local lists = require "klua.object.lists"
local yaml = require "klua.native.yaml"

local manifests = {}

---@class klua.ManifestEntry
---@field file string
---@field line integer
---@field api_version? string Its own, or that of the typed List that holds it.
---@field kind? string
---@field problem? string Why it is not an object of some type.
---@field object? klua.Object From `parse` and `read`.

---The document is closed after the call, unless that returns true.
---@alias klua.ManifestVisitor fun(entry: klua.ManifestEntry, document: klua.Document): boolean?

---@param document klua.Document
---@param ... string
---@return string?
function manifests.text_at(document, ...)
  local text = document:type(...) == "string" and document:value(...)
  return text ~= "" and text or nil
end

---@type klua.ListReader
local DOCUMENTS = {
  text = manifests.text_at,
  items = function(document)
    local items = document:type "items"
    return (items == "array" or items == "null") and document:parts "items" or nil
  end,
}

---@param item klua.ListItem
---@return string?
local function problem_of(item)
  if item.problem then
    return item.problem
  elseif item.node:type() ~= "object" then
    return ("expected an object, got %s"):format(item.node:type())
  elseif not (item.api_version and item.kind) then
    return "the object has no " .. (item.api_version and "kind" or "apiVersion")
  end
end

---Visits each document as it is parsed. Raises Invalid where the text does not parse.
---@param text string
---@param name string
---@param visit klua.ManifestVisitor
---@param on_warnings? fun(warnings: string) Gets what `yaml.documents` gives.
function manifests.each_in_text(text, name, visit, on_warnings)
  for document, warnings in yaml.documents(text, name) do
    if on_warnings and warnings ~= "" then
      on_warnings(warnings)
    end
    local is_kept = false
    lists.each(DOCUMENTS, document, function(item)
      local entry = {
        file = name,
        line = item.node:line(),
        api_version = item.api_version,
        kind = item.kind,
        problem = problem_of(item),
      }
      is_kept = visit(entry, item.node) or is_kept
    end)
    if not is_kept then
      document:close()
    end
  end
end

---The same for files, folders, globs and `-`, as `paths` expands them.
---@param given string|string[]
---@param visit klua.ManifestVisitor
function manifests.each(given, visit)
  local paths = require "klua.manifest.paths"
  for _, file in ipairs(paths.expand(given)) do
    local text, name = paths.read(file)
    manifests.each_in_text(text, name, visit)
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@return klua.Object
function manifests.object_of(entry, document)
  if entry.problem then
    errors.invalid("%s:%d: %s", entry.file, entry.line, entry.problem)
  end
  local object = document:value()
  object.apiVersion, object.kind = entry.api_version, entry.kind
  return object
end

---@param entries klua.ManifestEntry[]
---@return klua.ManifestVisitor
local function collect_into(entries)
  return function(entry, document)
    entry.object = manifests.object_of(entry, document)
    entries[#entries + 1] = entry
  end
end

---All entries, with their objects. Raises Invalid for a document that is no object of some type.
---@param text string
---@param name string
---@return klua.ManifestEntry[]
function manifests.parse(text, name)
  local entries = {}
  manifests.each_in_text(text, name, collect_into(entries))
  return entries
end

---@param given string|string[]
---@return klua.ManifestEntry[]
function manifests.read(given)
  local entries = {}
  manifests.each(given, collect_into(entries))
  return entries
end

return manifests
