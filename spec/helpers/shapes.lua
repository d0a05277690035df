-- Seeded random objects of built-in and custom kinds, whole or partial, for specs that change an
-- object and take the change back. Few names and values, so that changes meet.
local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local shapes = {}

local NAMES = { "a", "b", "c", "d" }

local function maybe(random, value)
  if random:integer(2) == 1 then
    return value
  end
end

local function shuffled(random, list)
  for i = #list, 2, -1 do
    local j = random:integer(i)
    list[i], list[j] = list[j], list[i]
  end
  return list
end

---Some of the names, in any order, each made into an item. Nil for none.
local function items(random, make)
  local list, names = {}, shuffled(random, { table.unpack(NAMES) })
  for i = 1, random:integer(#NAMES + 1) - 1 do
    list[i] = make(names[i])
  end
  return list[1] and list
end

local function words(random, encode)
  local map = {}
  items(random, function(name)
    map[name] = (encode or tostring)(random:pick { "1", "2", "3" })
  end)
  return next(map) and map
end

local function free(random, depth)
  local kind = random:integer(depth > 0 and 8 or 5)
  if kind <= 5 then
    local list = klua.array { random:integer(2) }
    return ({ "auto", random:integer(3), false, klua.object(), list })[kind]
  end
  local map = klua.object()
  items(random, function(name)
    map[name] = random:integer(8) == 1 and klua.null or free(random, depth - 1)
  end)
  return map
end

local function container(random, name)
  local limits = maybe(random, { cpu = random:pick { "1", "2" } })
  return {
    name = name,
    image = "image:" .. random:integer(2),
    args = maybe(random, { random:pick(NAMES) }),
    resources = limits and { limits = limits },
    env = items(random, function(variable)
      return { name = variable, value = random:pick(NAMES) }
    end),
  }
end

local CONTENTS = {}

function CONTENTS.ConfigMap(random)
  return { data = words(random) }
end

function CONTENTS.Secret(random)
  return { data = words(random, klua.base64.encode) }
end

function CONTENTS.Deployment(random, is_whole)
  local main = container(random, "main")
  main.livenessProbe = maybe(random, { httpGet = { port = random:integer(2) } })
  local pod = {
    serviceAccountName = maybe(random, random:pick(NAMES)),
    nodeSelector = words(random),
    containers = (is_whole or random:integer(2) == 1) and { main } or nil,
    initContainers = items(random, function(name)
      return container(random, name)
    end),
  }
  local labels = is_whole and { app = "web" } or nil
  local spec = {
    replicas = maybe(random, random:integer(3)),
    selector = labels and { matchLabels = labels },
    template = { metadata = labels and { labels = labels }, spec = next(pod) and pod },
  }
  return { spec = spec }
end

function CONTENTS.Gadget(random)
  local spec = klua.object {
    replicas = maybe(random, random:integer(3)),
    maybe = maybe(random, random:pick { "text", klua.null }),
    settings = maybe(random, words(random) or klua.object()),
    tuning = maybe(random, klua.object { level = maybe(random, random:integer(3)) }),
    free = maybe(random, { tls = free(random, 2), other = maybe(random, free(random, 1)) }),
    marks = items(random, tostring),
    rules = items(random, function(name)
      return { name = name, weight = maybe(random, random:integer(3)) }
    end),
  }
  return { spec = spec }
end

shapes.KINDS = { "ConfigMap", "Secret", "Deployment", "Gadget" }

---An object without a type. One that is not whole is for a patch or an overlay.
function shapes.object(random, kind, name, is_whole)
  local obj = CONTENTS[kind](random, is_whole)
  obj.metadata = { name = name, labels = words(random), annotations = maybe(random, words(random)) }
  if is_whole then
    -- An object of which nobody owns anything gets an owner at its first apply.
    obj.metadata.labels = obj.metadata.labels or { a = "1" }
  end
  return obj
end

local gadget_type

---A Widget's CRD with keyed lists and defaults.
function shapes.gadget_crd()
  local crd = klua.copy(widgets.crd { kind = "Gadget" })
  local spec = crd.spec.versions[1].schema.openAPIV3Schema.properties.spec.properties
  local weight = { type = "integer", default = 1 }
  spec.tuning = { type = "object", properties = { level = { type = "integer" }, weight = weight } }
  spec.marks = { type = "array", items = { type = "string" }, ["x-kubernetes-list-type"] = "set" }
  local properties = { name = { type = "string" }, weight = weight }
  spec.rules = {
    type = "array",
    items = { type = "object", required = { "name" }, properties = properties },
    ["x-kubernetes-list-type"] = "map",
    ["x-kubernetes-list-map-keys"] = { "name" },
  }
  return crd
end

---The name of each kind's type on the shared cluster.
function shapes.types()
  gadget_type = gadget_type or tostring(helpers.client():install(shapes.gadget_crd()))
  return {
    ConfigMap = "v1/ConfigMap",
    Secret = "v1/Secret",
    Deployment = "apps/v1/Deployment",
    Gadget = gadget_type,
  }
end

---As text: its content and its owners, without what no write can put back.
function shapes.essence(obj)
  obj = klua.copy(obj)
  helpers.private("klua.object.owners").join_entries(obj)
  local metadata, owners = obj.metadata, {}
  for _, entry in ipairs(metadata.managedFields or {}) do
    owners[("%s %s %s"):format(entry.manager, entry.operation, entry.subresource)] = entry.fieldsV1
  end
  metadata.managedFields = next(owners) and owners
  metadata.resourceVersion, metadata.generation = nil, nil
  metadata.uid, metadata.creationTimestamp = nil, nil
  return klua.yaml.encode(obj)
end

return shapes
