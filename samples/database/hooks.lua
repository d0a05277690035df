-- What the API server asks before it stores a Database.
local hooks = {}

local CREATOR = "samples.example.com/created-by"

function hooks.mutate(db, old, request)
  if not old then
    db.metadata.annotations = db.metadata.annotations or {}
    db.metadata.annotations[CREATOR] = request.userInfo.username
  end
end

-- A write through v1alpha1 is converted first, so this sees only v1.
function hooks.validate(db, old)
  if db.spec.user == "root" then
    return false, "spec.user must not be root"
  elseif old and db.spec.replicas < old.spec.replicas - 1 then
    return false, "remove one replica at a time"
  end
end

-- v1alpha1 has no room for spec.user, which klua keeps meanwhile.
function hooks.convert(db, api_version)
  if db.spec and api_version == "samples.example.com/v1" then
    db.spec.replicas = db.spec.size
  elseif db.spec then
    db.spec.size = db.spec.replicas
  end
end

return hooks
