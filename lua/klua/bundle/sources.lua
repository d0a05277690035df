-- Reads a bundle's sources into checked objects, and runs its transforms.
local clean = require("klua.object.clean").clean
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local lists = require "klua.object.lists"
local lookup = require "klua.native.lookup"
local manifests = require "klua.manifest"
local native_crd = require "klua.native.crd"
local options = require "klua.base.options"
local secrets = require "klua.object.secrets"
local sys = require "klua.native.sys"
local render = require "klua.bundle.render"
local values = require "klua.base.values"

local sources = {}

local OBJECT_OPTIONS = { skip_await = "boolean", force = "boolean", depends_on = "string|table" }

---One object of a bundle.
---@class klua.BundleMember
---@field object table
---@field origin string "file:line", or its place in the option `objects`.
---@field opts klua.TransformOpts
---@field key? string In `resources`.
---@field crd? klua.BundleMember The CRD of its kind, if the bundle has it.
---@field depends_on klua.BundleMember[]
---@field is_of_chart? boolean
---@field is_moved? true By `into`.
---@field former_subjects? table<string, true> Of a ClusterRoleBinding: those that `into` has moved.

---@param origin string
---@param format string
---@param ... any
local function refuse(origin, format, ...)
  errors.invalid("%s: %s", origin, format:format(...))
end

---Calls `fn`, and makes its error name `origin`.
---@param origin string
---@param fn function
---@param ... any
---@return any
function sources.at(origin, fn, ...)
  local ok, result = pcall(fn, ...)
  if ok then
    return result
  elseif type(result) == "string" then
    errors.raise("Failed", "%s: %s", origin, result)
  elseif errors.reason(result) then
    result.message = origin .. ": " .. result.message
  end
  error(result, 0)
end

---An option that is one value or a list of them.
---@param checked table
---@param name string
---@param wanted string The Lua types of a value.
---@return any[]
local function listed(checked, name, wanted)
  local given = checked[name] or {}
  local is_one = type(given) ~= "table" or (name == "objects" and (given.kind or given.metadata))
  local list = is_one and { given } or given
  if not values.is_sequence(list) then
    errors.invalid("option '%s' must be one value, or an array without gaps", name)
  end
  for position, value in ipairs(list) do
    if not wanted:find(type(value), 1, true) then
      errors.invalid("%s[%d] must be a %s, got %s", name, position, wanted:match "%a+", type(value))
    end
  end
  return list
end

---@param obj any
---@return string?
local function identity_problem(obj)
  if type(obj) ~= "table" then
    return "expected an object, got " .. type(obj)
  end
  local name = values.dig(obj, "metadata", "name")
  for _, field in ipairs {
    { "apiVersion", obj.apiVersion },
    { "kind", obj.kind },
    { "metadata.name", name },
  } do
    if (field[2] or "") == "" then
      local is_generated = not name and values.dig(obj, "metadata", "generateName")
      local hint = is_generated and "; an apply cannot use generateName" or ""
      return ("the object has no %s%s"):format(field[1], hint)
    elseif type(field[2]) ~= "string" then
      return ("%s must be a string, got %s"):format(field[1], type(field[2]))
    end
  end
end

---What the server would refuse only when the object's turn came, after others were written.
---@param obj table
---@return string?
local function content_problem(obj)
  local metadata = obj.metadata
  if identity.is_partial(obj) then
    return identity.partial_problem(obj)
  end
  for _, field in ipairs { "name", "namespace" } do
    local text = metadata[field] or ""
    if type(text) ~= "string" then
      return ("metadata.%s must be a string, got %s"):format(field, type(text))
    elseif text:find "[/%%%c]" or text:find "^%.%.?$" then
      return ("'%s' cannot be a %s"):format(text, field)
    end
  end
  for _, field in ipairs { "labels", "annotations" } do
    if type(metadata[field] or {}) ~= "table" or values.dig(metadata, field, 1) ~= nil then
      return ("metadata.%s must be a map"):format(field)
    end
    for key, value in pairs(metadata[field] or {}) do
      if type(value) ~= "string" then
        local format = "metadata.%s.%s must be a string, got a %s; quote it"
        return format:format(field, key, type(value))
      end
    end
  end
  return secrets.problem(obj)
end

---A copy without what the server set. Only an exported object has a uid, and its status is the
---server's too.
---@param obj table
---@return table
local function as_authored(obj)
  local cleaned = clean(obj)
  cleaned.metadata.ownerReferences = values.copy(obj.metadata.ownerReferences)
  if not obj.metadata.uid then
    cleaned.status = values.copy(obj.status)
  end
  return cleaned
end

---@param item klua.ListItem
---@param origin string Of the outermost List.
---@return string
local function origin_of(item, origin)
  return item.list and ("%s, item %d"):format(origin_of(item.list, origin), item.position) or origin
end

---Visits an object, or each item of a List.
---@param obj any
---@param origin string
---@param visit fun(obj: table, origin: string)
local function flatten(obj, origin, visit)
  lists.each(lists.TABLES, obj, function(item)
    local object, place = lists.object_of(item), origin_of(item, origin)
    local problem = item.problem or identity_problem(object)
    if problem then
      refuse(place, "%s", problem)
    end
    visit(object, place)
  end)
end

---Calls `read` with the text and the name of each file, of the URL, or of a folder's rendering.
---@param path string
---@param checked table The bundle's options.
---@param read fun(text: string, name: string, is_chart?: boolean)
---@return string[] broken_links
local function each_text(path, checked, read)
  if path:lower():find "^https?://" then
    -- The user and the query may be credentials.
    local shown = path:gsub("^(%a+://)[^/?#]*@", "%1"):gsub("[?#].*", "")
    read(sys.fetch(path), shown)
    return {}
  end
  local recipe = path ~= "" and path ~= "-" and render.recipe_of(path)
  if recipe then
    local text, name = render.run(recipe, checked)
    read(text, name, render.is_chart(path))
    return {}
  end
  local paths = require "klua.manifest.paths"
  local files, broken_links = paths.expand(path)
  render.check_has_none(path, files)
  for _, file in ipairs(files) do
    read(paths.read(file))
  end
  return broken_links
end

---@param checked table The bundle's options.
---@param visit fun(obj: table, origin: string, is_of_chart?: boolean)
---@return string[] empty What is wrong with each source that gave nothing.
local function each_object(checked, visit)
  local empty = {}
  local function visit_of_chart(obj, origin)
    if render.settle_hook(obj, origin) then
      visit(obj, origin, true)
    end
  end
  local function read(text, name, is_chart)
    local entries = manifests.parse(text, name)
    -- A command that failed leaves nothing, a null or an empty List; a person or a template leaves
    -- only comments.
    local is_comment = text:find "#" and not text:gsub("#[^\n]*", ""):find "[%w~]"
    if #entries == 0 and not is_comment then
      table.insert(empty, name .. " is empty")
    end
    for _, entry in ipairs(entries) do
      flatten(
        entry.object,
        ("%s:%d"):format(entry.file, entry.line),
        is_chart and visit_of_chart or visit
      )
    end
  end
  for _, path in ipairs(listed(checked, "files", "string")) do
    for _, link in ipairs(each_text(path, checked, read)) do
      table.insert(empty, link .. " is a link to nothing")
    end
  end
  for position, text in ipairs(listed(checked, "yaml", "string")) do
    read(text, type(checked.yaml) == "table" and ("yaml[%d]"):format(position) or "yaml")
  end
  for position, obj in ipairs(listed(checked, "objects", "table userdata")) do
    local origin = ("objects[%d]"):format(position)
    flatten(native_crd.is(obj) and obj:manifest() or obj, origin, visit)
  end
  return empty
end

---@param obj table
---@param annotation string
---@return true?
local function is_set(obj, annotation)
  local value = values.dig(obj, "metadata", "annotations", annotation)
  return value == "true" or nil
end

---@param obj table
---@param origin string
---@param opts table As the transforms left them.
---@return klua.BundleMember
local function finish(obj, origin, opts)
  local problem = content_problem(obj)
  if problem then
    refuse(origin, "%s", problem)
  end
  sources.at(origin, lookup.encode, obj, {})
  opts = sources.at(origin, options.check, opts, OBJECT_OPTIONS)
  opts.skip_await = opts.skip_await or is_set(obj, "pulumi.com/skipAwait")
  if opts.force == nil then
    opts.force = is_set(obj, "pulumi.com/patchForce")
  end
  -- A transform may have put one table into several objects, or kept hold of this one.
  obj = values.copy(obj)
  obj.metadata.namespace = obj.metadata.namespace ~= "" and obj.metadata.namespace or nil
  return { object = obj, origin = origin, opts = opts, depends_on = {} }
end

---The objects in the order given, each with its origin and options.
---@param checked table The bundle's options.
---@return klua.BundleMember[]
---@return string[] empty Such as "a.yaml is empty".
function sources.load(checked)
  local transforms, members = listed(checked, "transforms", "function"), {}

  local function transform(obj, origin, opts, position)
    if not transforms[position] then
      members[#members + 1] = finish(obj, origin, opts)
      return
    end
    local during = ("%s: transform %d"):format(origin, position)
    local returned = sources.at(during, transforms[position], obj, opts)
    if returned ~= obj and values.dig(returned, "kind") and returned.metadata then
      refuse(during, "it returned another object; it must edit its argument")
    end
    -- Pulumi's way for a transform to drop an object is to make it a List without items.
    local is_dropped = returned == false or (obj.kind == "List" and obj.items == nil)
    if not is_dropped then
      flatten(obj, during, function(item)
        transform(item, origin, item == obj and opts or values.copy(opts), position + 1)
      end)
    end
  end

  local empty = each_object(checked, function(obj, origin, is_of_chart)
    local opts, first = { skip_await = checked.skip_await, depends_on = {} }, #members + 1
    transform(sources.at(origin, as_authored, obj), origin, opts, 1)
    for position = first, #members do
      members[position].is_of_chart = is_of_chart
    end
  end)
  return members, empty
end

return sources
