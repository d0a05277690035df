-- The least RBAC that controllers need, as roles and their bindings.
local gate = require "klua.resource.gate"
local native_resource = require "klua.native.resource"
local sources = require "klua.controller.sources"
local values = require "klua.base.values"

local rights = {}

local GROUP = "rbac.authorization.k8s.io"
local EVERYWHERE = ""

---Rules by namespace, or by EVERYWHERE.
---@alias klua.Grants table<string, table[]>

---@param grants klua.Grants
---@param places string[]
---@param rule table
local function grant(grants, places, rule)
  for _, place in ipairs(places) do
    local same = values.filter(grants[place] or {}, function(other)
      return values.equal(other, rule)
    end)
    if #same == 0 then
      grants[place] = values.append(grants[place] or {}, { rule })
    end
  end
end

---@param group string
---@param resource string
---@param verbs string[]
---@return table
local function rule_for(group, resource, verbs)
  return { apiGroups = { group }, resources = { resource }, verbs = verbs }
end

---@param source klua.Source
---@param home string The namespace that the controller's client has in the pod.
---@return string[]
local function places_of(source, home)
  if source.selection.all_namespaces or not source.resource.namespaced then
    return { EVERYWHERE }
  end
  return not source.is_at_home and source.namespaces or { home }
end

---@param grants klua.Grants
---@param own klua.ControllerSettings
---@param places string[]
local function grant_own_type(grants, own, places)
  local R = own.resource
  local has_status = native_resource.subresource(R, "status")
  -- ctx:set_status updates a custom resource that has no such subresource.
  local is_custom = R.group:find "%." and not R.group:find "%.k8s%.io$"
  local verbs = { "get", "list", "watch" }
  if own.finalizer or (is_custom and not has_status) then
    table.insert(verbs, "update")
  end
  grant(grants, places, rule_for(R.group, R.plural, verbs))
  if has_status then
    grant(grants, places, rule_for(R.group, R.plural .. "/status", { "get", "update" }))
  end
  local event_places = R.namespaced and places or { "default" }
  grant(grants, event_places, rule_for("", "events", { "create", "patch" }))
end

---@param grants klua.Grants
---@param own klua.ControllerSettings
---@param home string
local function grant_controller(grants, own, home)
  local R, all = own.resource, sources.new(own).all
  local own_places = places_of(all[1], home)
  grant_own_type(grants, own, own_places)
  for _, source in ipairs { table.unpack(all, 2) } do
    local other, verbs = source.resource, { "list", "watch" }
    if other.client.server == R.client.server then
      if not source.map then
        verbs = { "get", "list", "watch", "create", "patch", own.prune and "delete" or nil }
        -- Some clusters ask for this before they take an owner reference.
        grant(grants, own_places, rule_for(R.group, R.plural .. "/finalizers", { "update" }))
      end
      grant(grants, places_of(source, home), rule_for(other.group, other.plural, verbs))
    end
  end
end

---@param grants klua.Grants
---@param election klua.LeaderElectionOpts
---@param home string
local function grant_lease(grants, election, home)
  local places, group = { election.namespace or home }, "coordination.k8s.io"
  local named = rule_for(group, "leases", { "get", "list", "watch", "update" })
  named.resourceNames = { election.name }
  grant(grants, places, named)
  -- RBAC cannot limit a create to one name.
  grant(grants, places, rule_for(group, "leases", { "create" }))
end

---@param all klua.ControllerSettings[]
---@param account { name: string, namespace: string } The ServiceAccount.
---@param more { rules?: table[], cluster_rules?: table[] } The script's own.
---@param needs? klua.WebhookNeeds
---@return table[] objects
function rights.objects(all, account, more, needs)
  local function home_of(own)
    return gate.given(own.resource.client, "namespace") or account.namespace
  end
  local grants, first = {}, all[1]
  for _, own in ipairs(all) do
    grant_controller(grants, own, home_of(own))
  end
  if first.election then
    grant_lease(grants, first.election, home_of(first))
  end
  local function grant_each(places, rules)
    for _, rule in ipairs(rules or {}) do
      grant(grants, places, rule)
    end
  end
  grant_each(places_of(first --[[@as klua.Source]], home_of(first)), more.rules)
  grant_each({ EVERYWHERE }, more.cluster_rules)
  if needs then
    grant_each({ needs.namespace }, needs.rules)
    grant_each({ EVERYWHERE }, needs.cluster_rules)
  end

  local subject = { kind = "ServiceAccount", name = account.name, namespace = account.namespace }
  local objects = {}
  for _, place in ipairs(values.sorted_keys(grants)) do
    local kind = place == EVERYWHERE and "ClusterRole" or "Role"
    -- The same controller may be deployed in another namespace too.
    local name = place == account.namespace and account.name
      or account.namespace .. ":" .. account.name
    local function add(fields)
      fields.apiVersion = GROUP .. "/v1"
      fields.metadata = { name = name, namespace = place ~= EVERYWHERE and place or nil }
      table.insert(objects, fields)
    end
    add { kind = kind, rules = grants[place] }
    add {
      kind = kind .. "Binding",
      roleRef = { apiGroup = GROUP, kind = kind, name = name },
      subjects = { subject },
    }
  end
  return objects
end

return rights
