-- Reads the objects of manifest files, each with its file and line. Lists give their items.
-- Only what touches files loads klua.paths, so that text can be parsed in a sandbox.
local errors = require "klua.base.errors"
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

---@param document klua.Document
---@param file string
---@param visit klua.ManifestVisitor
---@param inherited { api_version?: string, kind?: string }
---@return boolean? keep
local function flatten(document, file, visit, inherited)
  local entry = {
    file = file,
    line = document:line(),
    api_version = manifests.text_at(document, "apiVersion") or inherited.api_version,
    kind = manifests.text_at(document, "kind") or inherited.kind,
  }
  -- A real Kind may end in "List" too, but then the object has a name.
  local item_kind = entry.kind and entry.kind:match "^(.*)List$"
  local is_named = manifests.text_at(document, "metadata", "name")
    or manifests.text_at(document, "metadata", "generateName")
  local is_list = item_kind == "" or (item_kind and not is_named)
  if is_list and (document:type "items" == "array" or document:type "items" == "null") then
    local of_items = item_kind ~= "" and { api_version = entry.api_version, kind = item_kind } or {}
    local keep = false
    for _, item in ipairs(document:parts "items") do
      keep = flatten(item, file, visit, of_items) or keep
    end
    return keep
  end
  if is_list then
    entry.problem = ("the %s needs the field 'items', an array of objects"):format(entry.kind)
  elseif document:type() ~= "object" then
    entry.problem = ("expected an object, got %s"):format(document:type())
  elseif not (entry.api_version and entry.kind) then
    entry.problem = "the object has no " .. (entry.api_version and "kind" or "apiVersion")
  end
  return visit(entry, document)
end

---Visits each document as it is parsed. Raises Invalid where the text does not parse.
---@param text string
---@param name string
---@param visit klua.ManifestVisitor
function manifests.each_in_text(text, name, visit)
  for document in yaml.documents(text, name) do
    if not flatten(document, name, visit, {}) then
      document:close()
    end
  end
end

---The same for files, folders, globs and `-`, as klua.paths expands them.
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
