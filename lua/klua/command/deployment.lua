-- What klua diff, apply and delete share: their flags, and the bundle that those describe.
local adopt = require "klua.resource.adopt"
local arguments = require "klua.command.arguments"
local bundles = require "klua.bundle"
local clients = require "klua.client"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local native_client = require "klua.native.client"
local options = require "klua.base.options"
local render = require "klua.bundle.render"
local show = require "klua.show"
local show_changes = require "klua.show.changes"
local sys = require "klua.native.sys"
local units = require "klua.base.units"
local values = require "klua.base.values"

local deployment = {}

local SHARED_USAGE = [[

A PATH is a file, a folder, a glob, a URL, or - for stdin; -f PATH works too. A folder with a
kustomization.yaml or a Chart.yaml is rendered by your kustomize, kubectl or helm.

  -k DIR              a folder that has to be rendered by kustomize
  --name NAME         record the members under this name
  --prune             also delete the recorded members that the files no longer have
  --allow-empty       go on although the files, or one of them, are empty
  --cascade           delete a Namespace or a CRD although it holds other objects
  --force             take over fields that another manager owns
  --adopt MANAGER     take over all its fields, and remove those that the files lack
  --into NAMESPACE    move every object there
  --create-namespace  create the namespaces that are missing
  --no-wait           wait neither for health nor for finalizers
  --timeout TIME      for the whole run, such as 10m
  --patience TIME     for a pod that keeps failing; 30s by default
  --values FILE, --set KEY=VALUE   for helm
]]

local FLAGS = {
  ["-f"] = "paths",
  ["--filename"] = "paths",
  ["-k"] = "kustomize",
  ["--name"] = "name",
  ["--adopt"] = "adopt",
  ["--into"] = "into",
  ["--timeout"] = "timeout",
  ["--patience"] = "patience",
  ["--values"] = "values",
  ["--set"] = "set",
}
local SWITCHES = {
  ["--prune"] = "prune",
  ["--allow-empty"] = "allow_empty",
  ["--cascade"] = "cascade",
  ["--force"] = "force",
  ["--create-namespace"] = "create_namespace",
  ["--no-wait"] = "no_wait",
  -- kubectl's, for what klua always does.
  ["-R"] = "implied",
  ["--recursive"] = "implied",
  ["--server-side"] = "implied",
}

---@param word string
---@return number?
local function seconds_of(word)
  local seconds = errors.catch("Invalid", units.duration, word:find "^%d+$" and word .. "s" or word)
  return seconds and seconds > 0 and seconds or nil
end

---@param verb string
---@param given table<string, string[]>
---@return string? problem
local function check(verb, given)
  for _, name in ipairs { "name", "into", "timeout", "patience" } do
    if given[name][2] then
      return ("--%s can be given only once"):format(name)
    end
  end
  if not (given.paths[1] or given.kustomize[1]) and not (verb == "delete" and given.name[1]) then
    local alternative = verb == "delete" and "--name" or "- for stdin"
    return ("%s needs a file, a folder, or %s"):format(verb, alternative)
  elseif given.prune[1] and not given.name[1] then
    return "--prune needs --name, under which the members are recorded"
  elseif given.timeout[1] and not seconds_of(given.timeout[1]) then
    return ("--timeout needs a time above 0, such as 10m, not '%s'"):format(given.timeout[1])
  elseif given.patience[1] and not seconds_of(given.patience[1]) then
    return ("--patience needs a time above 0, such as 2m, not '%s'"):format(given.patience[1])
  end
end

---What `helm install` would learn from the cluster, and the user's values.
---@param given table<string, string[]>
---@param client klua.Client
---@return string[]?
local function helm_args(given, client)
  if not values.filter(given.paths, render.is_chart)[1] then
    if given.values[1] or given.set[1] then
      errors.invalid "--values and --set are for a folder with a Chart.yaml, and no PATH is one"
    end
    return nil
  end
  local words = {
    "--namespace=" .. (given.into[1] or client.namespace),
    "--kube-version=" .. client:version().gitVersion,
  }
  for _, R in ipairs(client:resources()) do
    table.insert(words, ("--api-versions=%s,%s/%s"):format(R.api_version, R.api_version, R.kind))
  end
  for _, flag in ipairs { "values", "set" } do
    for _, value in ipairs(given[flag]) do
      table.insert(words, ("--%s=%s"):format(flag, value))
    end
  end
  return words
end

---@param given table<string, string[]>
---@param client klua.Client
---@return klua.Bundle
local function load(given, client)
  local namespace = not given.into[1] and native_client.host_namespace() or nil
  local bundle = bundles.bundle {
    files = given.paths,
    name = given.name[1],
    into = given.into[1],
    namespace = namespace,
    strict_namespace = namespace ~= nil,
    helm_args = helm_args(given, client),
  }
  if given.paths[1] and not (next(bundle.resources) or given.allow_empty[1]) then
    errors.invalid "the input has no objects; --allow-empty permits that"
  end
  return bundle
end

---@param given table<string, string[]>
---@return klua.BundleRunOpts
local function run_options(given)
  return {
    prune = given.prune[1] and true,
    allow_empty = given.allow_empty[1] and true,
    cascade = given.cascade[1] and true,
    force = given.force[1] and true,
    create_namespace = given.create_namespace[1] and true,
    -- As with kubectl's next apply, a field that has left the files leaves the object.
    adopt = values.append({ table.unpack(adopt.KUBECTL) }, given.adopt),
    wait = not given.no_wait[1],
    patience = given.patience[1] and seconds_of(given.patience[1]),
    timeout = given.timeout[1] and seconds_of(given.timeout[1]),
  }
end

---@class klua.Deployment
---@field bundle klua.Bundle
---@field client klua.Client
---@field opts klua.BundleRunOpts
---@field given table<string, string[]>

---A subcommand's `main`.
---@param verb string
---@param usage string
---@param run fun(job: klua.Deployment): integer
---@return fun(args: string[]): integer status
function deployment.main(verb, usage, run)
  local syntax = { usage = usage .. SHARED_USAGE, flags = FLAGS, switches = SWITCHES }
  function syntax.check(given)
    return check(verb, given)
  end
  return arguments.main(syntax, function(given)
    options.spell_as_flags()
    for _, folder in ipairs(given.kustomize) do
      table.insert(given.paths, render.kustomization_in(folder))
    end
    local client = clients.connect()
    local bundle = load(given, client)
    return run { bundle = bundle, client = client, opts = run_options(given), given = given }
  end)
end

---Prints what was done, unless a plan is about to.
---@param job klua.Deployment
---@param results klua.BundleResult[]
function deployment.report(job, results)
  if not gate.plan_of(job.client) then
    sys.print(show_changes.each(results, show.screen "stdout") .. "\n")
  end
end

return deployment
