-- Transition rules and ratcheting, judged by the real server. The stored objects are damaged too.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local mutate = require "spec.helpers.mutate"
local ruled = require "spec.helpers.ruled"

local CASES = tonumber(os.getenv "KLUA_CASES") or 600
local UPDATES_OF_EACH = 6

local SCHEMA = klua.yaml.decode [[
type: object
required: [size]
x-kubernetes-validations:
- { rule: "!has(self.low) || self.low <= self.size", fieldPath: .low }
- { rule: "has(self.id) == has(oldSelf.id)", reason: FieldValueForbidden }
properties:
  low: { type: integer, minimum: 0, default: 1 }
  size:
    type: integer
    maximum: 9
    x-kubernetes-validations:
    - { rule: self >= oldSelf, messageExpression: "'was %d'.format([oldSelf])" }
    - { rule: 12 / self != 2, messageExpression: "' '", message: " not five or six " }
  id:
    type: string
    maxLength: 5
    nullable: true
    x-kubernetes-validations:
    - rule: self == oldSelf.orValue('abc')
      optionalOldSelf: true
      messageExpression: "'was ' + (oldSelf.hasValue() ? 'set' : 'unset')"
  choice: { type: string, anyOf: [{ pattern: ^a }, { minLength: 4 }], not: { enum: [text] } }
  pair:
    type: object
    properties: { a: { type: integer }, b: { type: integer } }
    allOf: [{ properties: { a: { maximum: 1 } } }]
    not: { required: [b], properties: { b: { minimum: 2 } } }
  tags:
    type: array
    maxItems: 4
    x-kubernetes-list-type: set
    x-kubernetes-validations: [{ rule: "oldSelf.all(t, t in self)" }]
    items:
      type: string
      maxLength: 3
      x-kubernetes-validations: [{ rule: "self.matches('^[a-z]+$')", reason: FieldValueRequired }]
  steps:
    type: array
    maxItems: 4
    items:
      type: object
      properties: { wait: { type: string, format: duration } }
      x-kubernetes-validations: [{ rule: "self.wait < duration('1h')" }]
  ports:
    type: array
    maxItems: 4
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [name]
    x-kubernetes-validations:
    - rule: >-
        size(self) != size(oldSelf) ||
        self.exists(p, !self.exists_one(q, q.name == p.name)) || self == oldSelf
    items:
      type: object
      required: [name]
      x-kubernetes-validations: [{ rule: "has(self.port)", reason: FieldValueDuplicate }]
      properties:
        name: { type: string, maxLength: 3 }
        port: { type: integer, minimum: 1, x-kubernetes-validations: [{ rule: self == oldSelf }] }
  limits:
    type: object
    maxProperties: 4
    x-kubernetes-validations: [{ rule: "'cpu' in self", fieldPath: "['cpu']" }]
    additionalProperties:
      x-kubernetes-int-or-string: true
      maxLength: 9
      x-kubernetes-validations:
      - rule: "type(self) == int || isQuantity(self)"
      - rule: (type(self) == int) == (type(oldSelf) == int)
  extra:
    type: object
    x-kubernetes-preserve-unknown-fields: true
    maxProperties: 2
    properties: { mode: { type: string, enum: [fast] } }
    x-kubernetes-validations: [{ rule: has(self.mode) }]
]]

local SPEC = klua.yaml.decode [[
size: 4
id: abc
choice: ab
pair: { a: 1, b: 1 }
tags: [a, b]
steps: [{ wait: 1m }, { wait: 59m }]
ports: [{ name: a, port: 1 }, { name: b, port: 2 }]
limits: { cpu: 1, memory: 1Gi }
extra: { mode: fast, free: 1 }
]]

local ROOT_RULES = { { rule = "self.metadata.name.size() < 9 && self.kind == oldSelf.kind" } }

local function damaged(random, spec)
  local copy = mutate(random, spec)
  if random:integer(4) == 1 and type(copy.ports) == "table" and copy.ports[2] then
    copy.ports[1], copy.ports[2] = copy.ports[2], copy.ports[1]
  end
  return copy
end

---The server gives no path for some problems, and says more of a value that has the wrong type.
local function agree(ours, theirs)
  local found = {}
  for _, problem in ipairs(ours) do
    found[problem.field .. problem.reason] = true
  end
  for _, cause in ipairs(theirs) do
    local is_known = found[cause.field .. cause.reason]
      or found[cause.field .. "FieldValueTypeInvalid"]
    if not is_known and cause.field ~= "<nil>" then
      return false
    end
  end
  return (#ours == 0) == (#theirs == 0)
end

---In a process of its own, since the server warns of each value that it lets stay.
local DRY_RUNS = [[
  print(klua.json.encode(klua.map(klua.json.decode(io.read "a"), function(update)
    local request = { body = update.body, dry_run = true }
    local accepted, err = pcall(kube.request, kube, "PUT", update.path, request)
    return accepted and klua.array() or err.code == 422 and err.causes or error(err)
  end)))]]

describe("an update", function()
  it("gets the server's verdict and paths", function()
    local random, updates = Random.new(15), {}
    local R, crd = ruled.install(helpers.client(), SCHEMA, ROOT_RULES)
    local specs = {}
    for i = 1, CASES // UPDATES_OF_EACH do
      specs[i] = damaged(random, damaged(random, SPEC))
    end
    local stored = klua.map(specs, function(spec, i)
      return ruled.store(R, crd, spec, "s" .. i)
    end)
    for i, old in ipairs(stored) do
      for j = 1, UPDATES_OF_EACH do
        local spec = ({ specs[i], SPEC })[j] or damaged(random, specs[i])
        local obj = crd:normalize(ruled.object(crd, spec, old.metadata.name))
        local _, problems, unchecked = crd:validate(obj, { old = old })
        assert.equal(0, unchecked)
        local path, body = ruled.request(R, obj, old)
        table.insert(updates, { path = path, body = body, old = old.spec, klua = problems })
      end
    end

    local argv =
      { helpers.build .. "/klua", "--kubeconfig", helpers.cluster().kubeconfig, "-e", DRY_RUNS }
    local replies = klua.json.decode(helpers.output(argv, { stdin = klua.json.encode(updates) }))
    local accepted = 0
    for i, update in ipairs(updates) do
      update.server = replies[i]
      assert(agree(update.klua, update.server), klua.yaml.encode(update))
      accepted = accepted + (#update.server == 0 and 1 or 0)
    end
    assert(accepted > CASES / 10 and accepted < CASES * 9 / 10, "both verdicts must be common")
  end)
end)
