-- Random scripts under a review, against the same without one. embed/review_spec has the C side.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local perform = require "spec.helpers.perform"
local scripts = require "spec.helpers.scripts"
local shapes = require "spec.helpers.shapes"

local SCRIPTS = tonumber(os.getenv "KLUA_ROUNDS") or 6

---Without the namespace, and perhaps without the fields' owners.
local function comparable(objects, with_owners)
  local by_name = {}
  for _, obj in pairs(klua.copy(objects)) do
    obj.metadata.namespace = nil
    obj.metadata.managedFields = with_owners and obj.metadata.managedFields or nil
    by_name[obj.kind .. obj.metadata.name] = obj
  end
  return by_name
end

describe("under a review, random scripts", function()
  it("do what they do without one, and store just what it was shown", function()
    local policy, types = helpers.private "klua.change.policy", shapes.types()
    local plain, reviewed = helpers.client(), helpers.client()
    helpers.defer(function()
      policy.set_review(nil)
    end)
    scripts.populate(plain, types, Random.new(0))
    scripts.populate(reviewed, types, Random.new(0))

    local shown = comparable(scripts.snapshot(reviewed, types))
    local function follow(action, before, after)
      before, after = before and klua.json.decode(before), after and klua.json.decode(after)
      local key = (before or after).kind .. action.name
      scripts.assert_same({ [key] = shown[key] }, comparable { before })
      if not action.dry_run then
        shown[key] = comparable({ after })[key]
      end
    end

    for number = 1, SCRIPTS do
      local steps = scripts.random(Random.new(number))
      local outcomes = perform(plain, types, steps)
      policy.set_review(follow)
      assert.same(outcomes, perform(reviewed, types, steps))
      policy.set_review(nil)
      local stored = scripts.snapshot(reviewed, types)
      scripts.assert_same(shown, comparable(stored))
      scripts.assert_same(
        comparable(scripts.snapshot(plain, types), true),
        comparable(stored, true)
      )
    end
  end)
end)
