-- Takes back a create: the object is deleted, unless others' data would go with it.
local address = require "klua.resource.address"
local along = require "klua.change.plan.along"
local cascade = require "klua.change.cascade"
local contents = require "klua.client.contents"
local fields = require "klua.object.fields"
local identity = require "klua.object.identity"
local infer = require "klua.change.journal.infer"
local intents = require "klua.change.intent"
local json = require "klua.native.json"
local lifecycle = require "klua.object.lifecycle"
local options = require "klua.base.options"
local owners = require "klua.object.owners"
local reversal = require "klua.change.reversal"
local revert = require "klua.change.journal.revert"
local text = require "klua.base.text"
local values = require "klua.base.values"

---@param objects klua.Object[]
---@return string
local function describe(objects)
  local names = {}
  for position, obj in ipairs(objects) do
    names[position] = intents.name_of(obj)
  end
  return ("%s that the run did not make: %s"):format(
    text.count(#names, "object"),
    text.abridge(names)
  )
end

---@param history klua.History
---@param now klua.Object
---@return string?
local function other_manager(history, now)
  for _, entry in ipairs(now.metadata.managedFields) do
    local manager, parts = entry.manager, values.shallow_copy(entry.fieldsV1 or {})
    parts["f:metadata"], parts["f:status"] = nil, nil
    local is_ours = history.managers[manager] or manager == revert.MANAGER
    if
      next(parts) and not (is_ours or entry.subresource or lifecycle.is_cluster_manager(manager))
    then
      return manager
    end
  end
end

---What changes with each write to its content, and not when a CRD prunes or defaults that.
---@param obj klua.Object
---@return integer|string?
local function revision_of(obj)
  return obj.metadata.generation or obj.metadata.resourceVersion
end

---A field that one of the run's managers has, with a value that the run never gave it. Scripts
---share a manager unless they name their own.
---@param history klua.History
---@param last klua.Object As the run has left it.
---@param earlier fun(): klua.Object? The versions before that.
---@param now klua.Object
---@return klua.FieldPath?
local function later_field(history, last, earlier, now)
  if revision_of(last) == revision_of(now) then
    return nil
  end
  local function is_ours(claim)
    return history.managers[claim.manager] and not claim.subresource
  end
  local suspects = values.filter(reversal.between(last, now), function(former)
    local is_content = former.path[1] ~= "f:metadata" and former.path[1] ~= "f:status"
    return is_content and values.filter(owners.claims(now, former.path), is_ours)[1]
  end)
  while suspects[1] do
    local version = earlier()
    if not version then
      return suspects[1].path
    end
    suspects = values.filter(suspects, function(former)
      return not values.equal(fields.get(version, former.path), fields.get(now, former.path))
    end)
  end
end

---How its content has been written since. Status, metadata and the cluster's doing do not count.
---@param history klua.History
---@param made klua.Object As the run has made it.
---@param now klua.Object
---@return string?
local function written_since(history, made, now)
  local earlier, are_all = history:versions(made.metadata.uid)
  local last = earlier() or now
  if not now.metadata.managedFields then
    -- The server keeps no managers for an object that was made without fields.
    last.metadata = now.metadata
    return not reversal.are_alike(last, now) and "somebody has written to it since" or nil
  end
  local manager = other_manager(history, now)
  if manager then
    return ("%s has written to it since"):format(manager)
  end
  local path = are_all and later_field(history, last, earlier, now)
  return path and ("%s has been written since"):format(fields.describe(path)) or nil
end

---Why a bundle's record is still needed, if it is: without it nothing would prune its members.
---@param undo klua.Undo
---@param client klua.Client
---@param now klua.Object
---@return string?
local function need_of_record(undo, client, now)
  local id = values.dig(now.metadata.labels, identity.APPLYSET_ID)
  if not id then
    return nil
  end
  local labels = { [identity.APPLYSET_PART_OF] = id }
  local opts = options.merge(cascade.NAMES_ONLY, { labels = labels })
  -- A role may list only the record's own namespace.
  local members, unlisted = contents.in_namespace(client, nil, opts)
  if unlisted[1] and not members[1] then
    members = contents.in_namespace(client, now.metadata.namespace, opts)
  end
  local staying = values.filter(members, function(obj)
    local is_home = identity.group_kind(obj) == identity.NAMESPACE
      and obj.metadata.name == now.metadata.namespace
    local is_home_going = is_home and undo.history.created[obj.metadata.uid]
    return not (obj.metadata.deletionTimestamp or identity.controller_of(obj) or is_home_going)
  end)
  return staying[1] and ("its bundle still has %s"):format(intents.name_of(staying[1]))
end

---What would go with the object, and why that must not be, if some of it is not the run's.
---@param undo klua.Undo
---@param target klua.Address
---@param made klua.Object
---@param now klua.Object
---@return klua.Object[] going
---@return string? why
local function entourage(undo, target, made, now)
  local created = undo.history.created
  if lifecycle.is_holder(now) then
    local objects, unlisted = contents.of(target.client, now, cascade.NAMES_ONLY)
    local others = lifecycle.survivors(objects, created)
    local unseen = unlisted[1]
      and ("it may hold objects of %s, which cannot be listed"):format(text.abridge(unlisted))
    return objects, others[1] and "it holds " .. describe(others) or unseen
  end
  local going = undo.cascade:dependents(target, now).going
  local others = values.filter(going, function(obj)
    -- What a controller has made for it goes with it. What is older has only been adopted.
    local is_made_for_it = identity.controller_of(obj)
      and obj.metadata.creationTimestamp >= made.metadata.creationTimestamp
    return identity.is_owned_by(obj, now.metadata.uid)
      and not (created[obj.metadata.uid] or is_made_for_it)
  end)
  return going, others[1] and "it owns " .. describe(others)
end

---Why deleting the object would lose something that is not the run's.
---@param undo klua.Undo
---@param target klua.Address
---@param made klua.Object
---@param now klua.Object
---@param seen table<string, true> By uid, since owners may form a circle.
---@return string?
---@return boolean? may_pass The steps that are still to come may lift it.
local function objection(undo, target, made, now, seen)
  seen[now.metadata.uid] = true
  local need = need_of_record(undo, target.client, now)
  if need then
    return need, true
  end
  local going, why = {}, written_since(undo.history, made, now)
  if not why then
    going, why = entourage(undo, target, made, now)
  end
  if why then
    return why
  end
  -- Those of the run's own that are still there may have been spared, or be about to.
  for _, obj in ipairs(going) do
    local uid = obj.metadata.uid
    if undo.history.created[uid] and not (seen[uid] or obj.metadata.deletionTimestamp) then
      local R, how = target.client:resource(obj), { managed_fields = true }
      local whole = R:find(obj, how)
      local may_pass
      if whole then
        why, may_pass = objection(undo, address.of_ref(R, "undo", obj, how), whole, whole, seen)
      end
      if why then
        return ("%s would go with it: %s"):format(intents.name_of(obj), why), may_pass
      end
    end
  end
end

---@param step klua.UndoStep
---@return boolean is_complete
return function(step)
  local write, undo, now = step.write, step.undo, step:read()
  if not now or now.metadata.deletionTimestamp then
    return true
  end
  local doubt, may_pass
  if not write.after then
    local verdict = infer.has_created(write, now)
    if verdict == "no" then
      return true
    end
    doubt = verdict == "perhaps" and "the outcome of its create is unknown, and this may be another"
  elseif undo.history:present_uid(write.after.metadata.uid) ~= now.metadata.uid then
    if not reversal.are_alike(json.decode(assert(step.report.written)), now) then
      step:note "the run's own has gone, and this is another of its name"
      return true
    end
    -- As the undo of a later journal leaves it.
    doubt = "it has been deleted and made again since"
  end
  if not (doubt or undo.force) then
    doubt, may_pass = objection(undo, step.target, write.after or now, now, {})
  end
  if doubt and may_pass and not undo.is_finishing then
    return undo:postpone(step, doubt)
  elseif doubt and not undo.force then
    return step:leave("%s", doubt)
  end
  local delete = { verb = "delete", target = step.target, message = {}, manager = revert.MANAGER }
  local taken = along.with_delete(undo.cascade, delete, now)
  step.target.resource:delete(now)
  step.report.along = taken
  undo.history.created[now.metadata.uid] = true
  undo.cascade:note_deleted(now)
  step:see(nil)
  if values.dig(now.metadata.finalizers, 1) then
    step:note(
      "it goes once its finalizers are done: %s",
      table.concat(now.metadata.finalizers, ", ")
    )
  end
  return true
end
