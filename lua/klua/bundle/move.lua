-- The option `into`: moves a bundle's objects to another namespace.
local applyset = require "klua.bundle.applyset"
local core = require "klua.native.core"
local fields = require "klua.object.fields"
local identity = require "klua.object.identity"
local kinds = require "klua.bundle.kinds"
local ledgers = require "klua.change.overlay.ledger"
local lifecycle = require "klua.object.lifecycle"
local errors = require "klua.base.errors"
local values = require "klua.base.values"

local move = {}

local BINDINGS = {
  ["ClusterRoleBinding.rbac.authorization.k8s.io"] = true,
  ["RoleBinding.rbac.authorization.k8s.io"] = true,
}
local NAME_LABEL = "kubernetes.io/metadata.name"
-- How a user's or a group's name holds a namespace.
local ACCOUNT_NAMES = {
  User = "^(system:serviceaccount:)([^:]+)(:.+)$",
  Group = "^(system:serviceaccounts:)([^:]+)(:?)$",
}

---@param list any
---@return table[]
local function tables_in(list)
  return values.filter(type(list) == "table" and list or {}, function(item)
    return type(item) == "table"
  end)
end

---@param subject table
---@return string
local function describe(subject)
  local namespace = subject.namespace and ("%s/"):format(subject.namespace) or ""
  return ("%s %s%s"):format(subject.kind, namespace, subject.name)
end

---@param subject table
---@param left table<string, true> The namespaces that are left.
---@param into string
local function move_subject(subject, left, into)
  local pattern = ACCOUNT_NAMES[subject.kind]
  if subject.kind == "ServiceAccount" and left[subject.namespace] then
    subject.namespace = into
  elseif pattern and type(subject.name) == "string" then
    local before, namespace, after = subject.name:match(pattern)
    if left[namespace] then
      subject.name = before .. into .. after
    end
  end
end

---@param member klua.BundleMember A role binding.
---@param left table<string, true>
---@param into string
local function move_subjects(member, left, into)
  member.former_subjects = {}
  for _, subject in ipairs(tables_in(member.object.subjects)) do
    local former = describe(subject)
    move_subject(subject, left, into)
    if describe(subject) ~= former and not member.object.metadata.namespace then
      member.former_subjects[former] = true
    end
  end
end

---An owner that is not in the object's own namespace counts as gone, and the object is collected.
---@param metadata table
local function drop_namespaced_owners(metadata)
  local kept = values.filter(tables_in(metadata.ownerReferences), function(owner)
    local is_typed = type(owner.apiVersion) == "string" and type(owner.kind) == "string"
    return not is_typed or kinds.is_cluster_wide(owner)
  end)
  metadata.ownerReferences = kept[1] and kept or nil
end

---Takes off an export what is true only of its original.
---@param member klua.BundleMember
local function detach(member)
  local obj = member.object
  drop_namespaced_owners(obj.metadata)
  fields.set(obj, applyset.LABEL_PATH, nil)
  for key in pairs(obj.metadata.annotations or {}) do
    if ledgers.is_key(key) then
      obj.metadata.annotations[key] = nil
      local format = "%s: %s %s was exported under an overlay, whose values the copy keeps for good"
      core.warn(format:format(member.origin, obj.kind, obj.metadata.name))
    end
  end
  if values.dig(obj, "spec", "selector") then
    lifecycle.forget_uid(obj)
  end
  -- Only an export has this; an address or a node port that an author chose stays.
  if values.dig(obj, "spec", "clusterIPs") then
    lifecycle.release_allocations(obj)
  end
end

---Moves the objects, the Namespaces that held them, and the subjects of those namespaces.
---@param list klua.BundleMember[] Of which only the namespaced have a namespace.
---@param into string
function move.all(list, into)
  local left = {}
  for position = #list, 1, -1 do
    local obj = list[position].object
    -- A record's id is that of its own namespace.
    if applyset.is_record(obj) and obj.metadata.namespace ~= into then
      table.remove(list, position)
    end
  end
  for _, member in ipairs(list) do
    local metadata = member.object.metadata
    if metadata.namespace and metadata.namespace ~= into then
      left[metadata.namespace], metadata.namespace = true, into
      member.is_moved = true
      detach(member)
    end
  end
  for _, member in ipairs(list) do
    local group_kind, metadata = identity.group_kind(member.object), member.object.metadata
    if BINDINGS[group_kind] then
      move_subjects(member, left, into)
    elseif group_kind == identity.NAMESPACE and left[metadata.name] then
      metadata.name = into
      detach(member)
      if values.dig(metadata.labels, NAME_LABEL) then
        metadata.labels[NAME_LABEL] = into
      end
    end
  end
end

---Calls `apply`. A node port serves one Service, so a copy gets others while its own are taken.
---@param step klua.BundleStep
---@param apply fun(): klua.Adoption Sends `step.object`.
---@return klua.Adoption
function move.with_free_ports(step, apply)
  local function is_taken(err)
    return step.member.is_moved
      and identity.group_kind(step.object) == "Service"
      and err.message:find "port is already allocated"
  end
  local adoption = errors.catch(is_taken, apply)
  if adoption then
    return adoption
  end
  step.object.spec = values.copy(step.object.spec)
  lifecycle.release_allocations(step.object)
  core.warn(step.name .. " gets other node ports, since one that it names is taken")
  return apply()
end

---A ClusterRoleBinding keeps its name, so the original may still be in use. Gives a subject that
---the move would take off it.
---@param member klua.BundleMember
---@param live klua.Object
---@return string?
function move.displaced_subject(member, live)
  for _, subject in ipairs(member.former_subjects and live.subjects or {}) do
    if member.former_subjects[describe(subject)] then
      return describe(subject)
    end
  end
end

return move
