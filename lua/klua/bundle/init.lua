-- klua.bundle
local apply = require "klua.bundle.apply"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local members = require "klua.bundle.members"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local private = require "klua.base.private"
local remove = require "klua.bundle.remove"
local review = require "klua.change.review"
local runs = require "klua.bundle.run"
local sources = require "klua.bundle.sources"
local values = require "klua.base.values"
local yaml = require "klua.base.yaml"

local M = {}

local OPTIONS = {
  files = "string|table",
  yaml = "string|table",
  objects = "table|userdata",
  transforms = "function|table",
  name = "name",
  prefix = "name",
  namespace = "name",
  into = "name",
  strict_namespace = "boolean",
  helm_args = "table",
  skip_await = "boolean",
}
-- One table of options serves all three calls, so that a preview is of the very same apply.
local RUN_OPTIONS = {
  prune = "boolean",
  allow_empty = "boolean",
  cascade = "boolean",
  force = "boolean",
  adopt = "boolean|table",
  create_namespace = "boolean",
  drift = "boolean",
  wait = "boolean",
  patience = "seconds",
  dry_run = "boolean",
  timeout = "seconds",
}
-- What is left of the server's limit for a field manager.
local LONGEST_NAME = 128 - #"klua/"

---@class klua.BundleState
---@field members klua.BundleMember[]
---@field name? string
---@field prefix? string
---@field namespace? string
---@field into? string
---@field strict_namespace? boolean
---@field empty_sources string[] What is wrong with each.
---@field index? table<string, klua.BundleMember[]> Made by the first look-up.

local Bundle = {}
local new, state_of = private.class("klua.Bundle", Bundle)

---@param obj table
---@return string
local function type_of(obj)
  return obj.apiVersion .. "/" .. obj.kind
end

---The members by type and name, and by those and the manifest's namespace, which may be "".
---@param state klua.BundleState
---@return table<string, klua.BundleMember[]>
local function make_index(state)
  local index = {}
  for _, member in ipairs(state.members) do
    local metadata = member.object.metadata
    local key = type_of(member.object) .. "\0" .. metadata.name
    for _, spelling in ipairs { key, key .. "\0" .. (metadata.namespace or "") } do
      index[spelling] = index[spelling] or {}
      table.insert(index[spelling], member)
    end
  end
  return index
end

---@param obj table
---@param namespace? string Nil for any.
---@return boolean
local function is_in(obj, namespace)
  return namespace == nil or namespace == (obj.metadata.namespace or "")
end

---@param self klua.Bundle
---@param gvk string
---@param namespace? string
---@param name string
---@return klua.Object[]
local function named(self, gvk, namespace, name)
  local state, key, found = state_of(self), gvk .. "\0" .. name, {}
  state.index = state.index or make_index(state)
  -- An object whose manifest names no namespace gets one when it is applied.
  local keys = (namespace or "") == "" and { key } or { key .. "\0" .. namespace, key .. "\0" }
  for _, spelling in ipairs(keys) do
    for _, member in ipairs(state.index[spelling] or {}) do
      local obj = self.resources[member.key] or member.object
      if is_in(obj, namespace) then
        table.insert(found, obj)
      end
    end
  end
  return found
end

---@param self klua.Bundle
---@param gvk string
---@param namespace? string
---@param name string
---@return string
local function suggestion(self, gvk, namespace, name)
  local types, names = {}, {}
  for _, member in ipairs(state_of(self).members) do
    local obj = self.resources[member.key] or member.object
    types[type_of(obj)] = true
    if type_of(obj) == gvk and is_in(obj, namespace) then
      names[obj.metadata.name] = true
    end
  end
  return types[gvk] and errors.suggestion(name, names) or errors.suggestion(gvk, types)
end

---@param self klua.Bundle
---@param gvk any
---@param namespace any
---@param name any
---@return klua.Object
local function look_up(self, gvk, namespace, name)
  local prefix = state_of(self).prefix
  if type(gvk) ~= "string" or type(name) ~= "string" or type(namespace or "") ~= "string" then
    errors.invalid 'expected a type such as "apps/v1/Deployment", maybe a namespace, and a name'
  elseif not namespace and name:find "/" then
    namespace, name = name:match "^(.-)/(.*)$"
  end
  local found = named(self, gvk, namespace or nil, name)
  if not found[1] and prefix and name:sub(1, #prefix + 1) == prefix .. "-" then
    found = named(self, gvk, namespace or nil, name:sub(#prefix + 2))
  end
  if found[2] then
    local format = "%s %s is in more than one namespace ('%s', '%s'); say which"
    local first, second = found[1].metadata.namespace, found[2].metadata.namespace
    errors.invalid(format, gvk, name, first or "", second or "")
  elseif not found[1] then
    local shown = namespace and namespace .. "/" .. name or name
    local hint = suggestion(self, gvk, namespace, name)
    errors.raise("NotFound", "the bundle has no %s %s%s", gvk, shown, hint)
  end
  return found[1]
end

---@param gvk string
---@param namespace string
---@param name? string
---@return klua.Object
function Bundle:get(gvk, namespace, name)
  return look_up(self, gvk, name and namespace, name or namespace)
end

---@param gvk string
---@param namespace string
---@param name string
---@param property? string
---@return any
function Bundle:property(gvk, namespace, name, property)
  local obj = property and look_up(self, gvk, namespace, name) or look_up(self, gvk, nil, namespace)
  property = property or name
  if type(property) ~= "string" then
    errors.invalid('the property is a name such as "spec", got %s', type(property))
  end
  return values.dig(require("klua.base.path").parse(property):value(obj))
end

---@return string
function Bundle:yaml()
  local objects = {}
  for position, member in ipairs(state_of(self).members) do
    objects[position] = member.object
  end
  return yaml.encode_all(objects)
end

---@param list table
---@return boolean
local function is_list_of_names(list)
  for _, name in ipairs(list) do
    if type(name) ~= "string" or name == "" then
      return false
    end
  end
  return values.is_sequence(list)
end

---@param self klua.Bundle
---@param client klua.Client
---@param verb string
---@param opts? klua.BundleRunOpts
---@return klua.BundleRun
local function start(self, client, verb, opts)
  local state, checked = state_of(self), options.check(opts, RUN_OPTIONS)
  native_client.check(client)
  if checked.prune and not state.name then
    errors.invalid "prune needs a bundle with a name, under which its members are recorded"
  elseif checked.prune and #state.members == 0 and not checked.allow_empty then
    errors.invalid "an empty bundle would prune all its members; allow_empty = true permits that"
  elseif type(checked.adopt) == "table" and not is_list_of_names(checked.adopt) then
    errors.invalid "option 'adopt' must be a boolean, or a list of field managers"
  end
  if verb == "diff" or checked.dry_run then
    client = client:with { dry_run = true }
  end
  return runs.start(state, client, verb, checked)
end

---@param run klua.BundleRun
local function note_skipped_wait(run)
  if run.opts.wait ~= false then
    gate.skips(run, "not waiting for the bundle")
  end
end

---@param run klua.BundleRun
---@return klua.BundleResult[]
local function preview(run)
  run:perform(apply.preview)
  return run:finish "not checked by the server"
end

---@param client klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:diff(client, opts)
  local run <close> = start(self, client, "diff", opts)
  local results = preview(run)
  for _, result in ipairs(results) do
    result.object = review.masked(result.object)
  end
  return results
end

---@param client klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:apply(client, opts)
  local run <close> = start(self, client, "apply", opts)
  local results
  if gate.is_dry_run(run) then
    results = preview(run)
  else
    run:perform(apply.apply)
    results = run:finish "health not checked, being unknown"
  end
  note_skipped_wait(run)
  for member, step in pairs(run.by_member) do
    self.resources[member.key] = step.result.object
  end
  return results
end

---@param client klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:delete(client, opts)
  local run <close> = start(self, client, "delete", opts)
  run:perform(remove.all)
  if not gate.is_dry_run(run) then
    for member in pairs(run.by_member) do
      self.resources[member.key] = member.object
    end
  end
  note_skipped_wait(run)
  return run:finish ""
end

---@param name string
---@return boolean
local function is_valid_name(name)
  for part in (name .. "."):gmatch "(.-)%." do
    if not (part:find "^[a-z0-9][a-z0-9-]*$" and part:sub(-1) ~= "-") then
      return false
    end
  end
  return #name <= LONGEST_NAME
end

---@param opts klua.BundleOpts|string
---@return klua.Bundle
function M.bundle(opts)
  if type(opts) ~= "table" and type(opts) ~= "string" then
    errors.invalid("klua.bundle takes a path or a table of options, got %s", type(opts))
  end
  local checked = options.check(type(opts) == "string" and { files = opts } or opts, OPTIONS)
  local name = checked.name
  if name and not is_valid_name(name) then
    local format =
      "the name '%s' cannot name a ConfigMap: use up to %d lower-case letters, digits, '-' and '.'"
    errors.invalid(format, name, LONGEST_NAME)
  elseif checked.into and (checked.namespace or checked.into) ~= checked.into then
    errors.invalid "the options namespace and into contradict each other"
  end
  checked.namespace = checked.namespace or checked.into
  local loaded, empty_sources = sources.load(checked)
  local list = members.relate(loaded, checked)
  local state = {
    members = list,
    name = name,
    prefix = checked.prefix,
    namespace = checked.namespace,
    into = checked.into,
    strict_namespace = checked.strict_namespace,
    empty_sources = empty_sources,
  }
  local self = new(state, { name = name, resources = {} })
  for _, member in ipairs(list) do
    self.resources[member.key] = member.object
  end
  return self
end

return M
