-- klua.bundle
local apply = require "klua.bundle.apply"
local changes = require "klua.bundle.changes"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local members = require "klua.bundle.members"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local private = require "klua.base.private"
local remove = require "klua.bundle.remove"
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
  skip_await = "boolean",
}
-- One table of options serves all three calls, so that a preview is of the very same apply.
local RUN_OPTIONS = {
  prune = "boolean",
  allow_empty = "boolean",
  force = "boolean",
  wait = "boolean",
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

local Bundle = {}
local new, state_of = private.class("klua.Bundle", Bundle)

---@param self klua.Bundle
---@param gvk any
---@param namespace any
---@param name any
---@return klua.Object
local function look_up(self, gvk, namespace, name)
  local state = state_of(self)
  if type(gvk) ~= "string" or type(name) ~= "string" or type(namespace or "") ~= "string" then
    errors.invalid 'expected a type such as "apps/v1/Deployment", maybe a namespace, and a name'
  elseif not namespace and name:find "/" then
    namespace, name = name:match "^(.-)/(.*)$"
  end
  local named, prefixed, types, names = {}, {}, {}, {}
  for _, member in ipairs(state.members) do
    local obj = self.resources[member.key] or member.object
    local own_type, metadata = obj.apiVersion .. "/" .. obj.kind, obj.metadata
    types[own_type] = true
    if
      own_type == gvk and (namespace or metadata.namespace or "") == (metadata.namespace or "")
    then
      names[metadata.name] = true
      if metadata.name == name then
        table.insert(named, obj)
      elseif state.prefix and state.prefix .. "-" .. metadata.name == name then
        table.insert(prefixed, obj)
      end
    end
  end
  local found = named[1] and named or prefixed
  if found[2] then
    local format = "%s %s is in more than one namespace ('%s', '%s'); say which"
    local first, second = found[1].metadata.namespace, found[2].metadata.namespace
    errors.invalid(format, gvk, name, first or "", second or "")
  elseif not found[1] then
    local hint = types[gvk] and errors.suggestion(name, names) or errors.suggestion(gvk, types)
    local shown = namespace and namespace .. "/" .. name or name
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
  for key in property:gmatch "[^.]+" do
    obj = values.dig(obj, key)
  end
  return obj
end

---@return string
function Bundle:yaml()
  local objects = {}
  for position, member in ipairs(state_of(self).members) do
    objects[position] = member.object
  end
  return yaml.encode_all(objects)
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
  apply.preview(run)
  return run:finish "not checked by the server"
end

---@param client klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:diff(client, opts)
  local run <close> = start(self, client, "diff", opts)
  local results = preview(run)
  for _, result in ipairs(results) do
    result.object = changes.masked(result.object) or result.object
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
    apply.apply(run)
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
  remove.all(run)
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
  end
  local list = members.relate(sources.load(checked), checked)
  local state =
    { members = list, name = name, prefix = checked.prefix, namespace = checked.namespace }
  local self = new(state, { name = name, resources = {} })
  for _, member in ipairs(list) do
    self.resources[member.key] = member.object
  end
  return self
end

return M
