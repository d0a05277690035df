-- CRDs with CEL rules, judged by klua and by the real server.
local helpers = require "spec.helpers"
local klua = require "klua"

local ruled = {}

---A CRD in a group of its own, whose version v1 has this schema for its spec. The version `lax`
---takes anything, so it can store what v1 would refuse.
---@param spec table
---@param root_rules? table[]
function ruled.manifest(spec, root_rules)
  local group = helpers.unique "rules" .. ".test"
  local root =
    { type = "object", properties = { spec = spec }, ["x-kubernetes-validations"] = root_rules }
  local anything = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true }
  return {
    apiVersion = "apiextensions.k8s.io/v1",
    kind = "CustomResourceDefinition",
    metadata = { name = "subjects." .. group },
    spec = {
      group = group,
      scope = "Namespaced",
      names = { kind = "Subject", plural = "subjects" },
      versions = {
        { name = "v1", served = true, storage = true, schema = { openAPIV3Schema = root } },
        { name = "lax", served = true, storage = false, schema = { openAPIV3Schema = anything } },
      },
    },
  }
end

---@return klua.Resource
---@return klua.Crd
function ruled.install(kube, spec, root_rules)
  local crd = klua.crd(ruled.manifest(spec, root_rules))
  local R = kube:install(crd)
  helpers.defer(function()
    kube:resource("apiextensions.k8s.io/v1/CustomResourceDefinition"):delete(crd.name)
  end)
  return R, crd
end

function ruled.object(crd, spec, name)
  return {
    apiVersion = crd.api_version,
    kind = crd.kind,
    metadata = { name = name or "a" },
    spec = spec,
  }
end

---Stores an object that v1 need not take, and returns it as v1 serves it.
function ruled.store(R, crd, spec, name)
  local obj = ruled.object(crd, spec, name)
  obj.apiVersion = crd.group .. "/lax"
  return R:get(R.client:create(obj).metadata.name)
end

---The path and the exact body of a create, or with `old` of an update.
function ruled.request(R, obj, old)
  local path = ("/apis/%s/namespaces/%s/subjects"):format(R.api_version, R.client.namespace)
  if old then
    obj, path = klua.copy(obj), path .. "/" .. old.metadata.name
    obj.metadata.resourceVersion = old.metadata.resourceVersion
  end
  return path, klua.json.encode(obj)
end

---klua's problems, and the causes that the server gives in a dry run. With `old` it is an update.
function ruled.both_problems(R, crd, obj, old)
  local _, problems, unchecked = crd:validate(obj, { old = old })
  assert(unchecked == 0, "a rule was not checked")
  local path, body = ruled.request(R, obj, old)
  local request = { body = body, dry_run = true }
  local accepted, err = pcall(R.client.request, R.client, old and "PUT" or "POST", path, request)
  assert(accepted or err.code == 422, tostring(err))
  return problems, accepted and {} or err.causes
end

---What must agree in a rule's problem. klua words the errors of evaluation in its own way.
function ruled.summary(problem)
  if not problem then
    return "passes"
  end
  local is_error = problem.message:find " evaluating rule: " or problem.message:find " for rule: "
  return ("%s %s %s"):format(problem.field, problem.reason, is_error and "error" or problem.message)
end

return ruled
