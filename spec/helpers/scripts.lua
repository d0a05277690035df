-- Seeded random scripts of mixed writes, for specs of plans and journals. A script is plain data,
-- so another process can run it too; `perform.lua` does.
local klua = require "klua"
local shapes = require "spec.helpers.shapes"

local scripts = {}

local NAMES = { "x", "y", "z" }
local KEYS = { "a", "b", "c", "d" }
local MOST_WRITES = 20

local STEPS = {}

local function whole(random, step)
  step.body = shapes.object(random, step.kind, step.name, true)
end

STEPS.create, STEPS.replace = whole, whole

function STEPS.apply(random, step)
  whole(random, step)
  step.opts = { field_manager = random:pick { "one", "two" }, force = random:integer(3) > 1 }
end

function STEPS.merge(random, step)
  step.body = shapes.object(random, step.kind, step.name, false)
  step.body.metadata.labels = step.body.metadata.labels or { [random:pick(KEYS)] = klua.null }
end

function STEPS.strategic(random, step)
  step.kind = random:pick { "ConfigMap", "Deployment" }
  STEPS.merge(random, step)
end

function STEPS.json(random, step)
  local path = "/metadata/labels/" .. random:pick(KEYS)
  step.body =
    { { op = random:pick { "add", "add", "remove", "replace" }, path = path, value = "9" } }
end

function STEPS.update(random, step)
  step.key = random:pick(KEYS)
end

function STEPS.scale(random, step)
  step.kind, step.count = random:pick { "Deployment", "Gadget" }, random:integer(4) - 1
end

function STEPS.status(random, step)
  step.kind = random:pick { "Deployment", "Gadget" }
  step.body = { status = { replicas = random:integer(3) } }
end

function STEPS.invalid(random, step)
  step.kind, step.body = random:pick { "Deployment", "Gadget" }, { spec = { replicas = -1 } }
end

function STEPS.delete() end

function STEPS.delete_all(random, step)
  step.labels = { [random:pick(KEYS)] = "1" }
end

STEPS.request = STEPS.merge

local MIX = "create create create replace apply apply merge merge merge strategic json "
  .. "update update scale status invalid delete delete delete_all request"
local VERBS = {}
for verb in MIX:gmatch "%S+" do
  table.insert(VERBS, verb)
end

function scripts.random(random, length)
  local steps = {}
  for position = 1, length or random:integer(MOST_WRITES) do
    local step =
      { verb = random:pick(VERBS), kind = random:pick(shapes.KINDS), name = random:pick(NAMES) }
    STEPS[step.verb](random, step)
    steps[position] = step
  end
  return steps
end

---Makes most of the objects that are missing, as somebody else.
function scripts.populate(kube, types, random)
  for _, kind in ipairs(shapes.KINDS) do
    for _, name in ipairs(NAMES) do
      local R, obj = kube:resource(types[kind]), shapes.object(random, kind, name, true)
      if random:integer(4) > 1 and not R:find(name) then
        R[random:pick { "create", "apply" }](R, obj, { field_manager = "owner" })
      end
    end
  end
end

---Every object of the namespace, with its managedFields, by the name that a change has.
function scripts.snapshot(kube, types)
  local objects = {}
  for kind, name in pairs(types) do
    for obj in kube:resource(name):each { managed_fields = true } do
      if #obj.metadata.name == 1 then
        objects[("%s %s/%s"):format(kind, kube.namespace, obj.metadata.name)] = obj
      end
    end
  end
  return objects
end

---Of two snapshots: in content, in order, and in who owns each field.
function scripts.assert_same(expected, actual)
  local function essences(objects)
    local by_name = klua.object()
    for name, obj in pairs(objects) do
      by_name[name] = klua.yaml.decode(shapes.essence(obj))
    end
    return by_name
  end
  local difference = klua.diff(essences(expected), essences(actual))
  if difference ~= "" then
    error(difference, 2)
  end
end

return scripts
