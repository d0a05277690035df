-- Fields outside `status` that an ordinary write does not decide.
local identity = require "klua.object.identity"
local values = require "klua.base.values"

local reserved = {}

---The subresource that alone changes a Namespace's `spec.finalizers`. It cannot be read.
reserved.FINALIZE = "finalize"

---A Namespace's `spec.finalizers`, as they were given. Nil for another kind.
---@param R klua.Resource
---@param obj table
---@return any
function reserved.finalizers(R, obj)
  if R.group == "" and R.kind == identity.NAMESPACE and type(obj.spec) == "table" then
    return obj.spec.finalizers
  end
end

---Whether a write of a whole Namespace asked for other finalizers than it has now.
---@param R klua.Resource
---@param sent table
---@param stored klua.Object
---@return boolean
function reserved.ignored_finalizers(R, sent, stored)
  local wanted, kept = reserved.finalizers(R, sent), reserved.finalizers(R, stored) or {}
  -- The server gives every new Namespace this one, so a manifest need not name it.
  local function names(finalizers)
    local own = values.filter(finalizers, function(name)
      return name ~= "kubernetes" or stored.metadata.deletionTimestamp
    end)
    return table.concat(own, " ")
  end
  return type(wanted) == "table" and names(wanted) ~= names(kept)
end

---Takes an aggregated ClusterRole's empty `rules` out of a body. They are its controller's.
---@param body table
function reserved.drop_placeholders(body)
  if
    body.aggregationRule
    and identity.group_kind(body) == "ClusterRole.rbac.authorization.k8s.io"
    and values.is_sequence(body.rules)
    and #body.rules == 0
  then
    body.rules = nil
  end
end

return reserved
