-- Runs a script of scripts.lua. It needs only klua, so the command can load it too.
local klua = require "klua"

local VERBS = {}

function VERBS.create(R, step)
  R:create(step.body)
end

function VERBS.replace(R, step)
  step.body.metadata.resourceVersion = R:get(step.name).metadata.resourceVersion
  R:replace(step.body)
end

function VERBS.apply(R, step)
  R:apply(step.body, step.opts)
end

function VERBS.merge(R, step)
  R:patch(step.name, step.body)
end

VERBS.invalid = VERBS.merge

function VERBS.strategic(R, step)
  R:patch(step.name, step.body, { type = step.verb })
end

VERBS.json = VERBS.strategic

---What it writes depends on what it reads.
function VERBS.update(R, step)
  local count = #R:list { labels = step.key }
  R:update(step.name, function(obj)
    local notes = obj.metadata.annotations or {}
    notes[step.key], obj.metadata.annotations = (notes[step.key] or "") .. count, notes
  end)
end

function VERBS.scale(R, step)
  R:scale(step.name, step.count)
end

function VERBS.status(R, step)
  R:patch(step.name, step.body, { subresource = "status" })
end

function VERBS.delete(R, step)
  R:delete(step.name)
end

function VERBS.delete_all(R, step)
  R:delete_all { labels = step.labels }
end

function VERBS.request(R, step)
  local root = R.group == "" and "/api/" or "/apis/"
  local path = ("%s/namespaces/%s/%s/%s"):format(
    R.api_version,
    R.client.namespace,
    R.plural,
    step.name
  )
  R.client:request("PATCH", root .. path, { body = step.body })
end

---Goes on after a failure. Returns "ok", or the reason, for each step.
return function(kube, types, steps)
  local outcomes = {}
  for position, step in ipairs(klua.copy(steps)) do
    local ok, err = pcall(function()
      VERBS[step.verb](kube:resource(types[step.kind]), step)
    end)
    outcomes[position] = ok and "ok" or err.reason or error(err, 0)
  end
  return outcomes
end
