-- Random scripts: the plan against the real run, and the undo against the start.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local perform = require "spec.helpers.perform"
local scripts = require "spec.helpers.scripts"
local shapes = require "spec.helpers.shapes"

local SCRIPTS = tonumber(os.getenv "KLUA_ROUNDS") or 40
local WORKERS, SCRIPTS_PER_START = 4, 5

local function without_owners(obj)
  obj = klua.copy(obj)
  if obj then
    obj.metadata.managedFields = nil
  end
  return obj
end

local function versions(objects)
  local by_name = {}
  for name, obj in pairs(objects) do
    by_name[name] = obj.metadata.resourceVersion
  end
  return by_name
end

---A Secret's values are masked in a change, but its diff shows which of them differ.
local function assert_predicts(planned, before, after)
  local review = helpers.private "klua.change.review"
  local real = review.change(klua.copy(before), klua.copy(after), "planned") or {}
  scripts.assert_same({ [planned.name] = real.object }, { [planned.name] = planned.object })
  assert.same({ real.action, real.diff }, { planned.action, planned.diff })
end

local function check(kube, types, steps, start, tally)
  local foreseen
  local changes = kube:plan(function(planning)
    foreseen = perform(planning, types, steps)
  end)
  assert.same(versions(start), versions(scripts.snapshot(kube, types)))

  local journal <close> = kube:journal()
  local outcomes = perform(journal.client, types, steps)
  local result, named, is_exact = scripts.snapshot(kube, types), {}, true
  for _, change in ipairs(changes) do
    named[change.name], is_exact = true, is_exact and not change.unchecked
    tally[change.unchecked or "exact"] = (tally[change.unchecked or "exact"] or 0) + 1
    if not change.unchecked then
      assert_predicts(change, start[change.name], result[change.name])
    end
  end
  for _, objects in ipairs { start, result } do
    for name in pairs(objects) do
      if not named[name] then
        scripts.assert_same(
          { [name] = without_owners(start[name]) },
          { [name] = without_owners(result[name]) }
        )
      end
    end
  end
  if is_exact then
    assert.same(outcomes, foreseen)
  end

  journal:undo()
  local restored = scripts.snapshot(kube, types)
  scripts.assert_same(start, restored)
  return restored
end

describe("random scripts", function()
  it("are planned as they run, and undone with their order and their fields' owners", function()
    local types, tally, clients, failures = shapes.types(), {}, {}, {}
    for worker = 1, WORKERS do
      clients[worker] = helpers.client()
    end
    klua.map(clients, function(kube, worker)
      local start
      for number = worker, SCRIPTS, WORKERS do
        local random = Random.new(number)
        if (number - 1) // WORKERS % SCRIPTS_PER_START == 0 then
          perform(kube:with { field_manager = "earlier" }, types, scripts.random(random, 5))
          scripts.populate(kube, types, random)
          start = scripts.snapshot(kube, types)
        end
        local steps = scripts.random(random)
        local ok, result = pcall(check, kube, types, steps, start, tally)
        if not ok then
          table.insert(failures, ("script %d: %s"):format(number, result))
          result = scripts.snapshot(kube, types)
        end
        start = result
      end
    end)
    local exact, all = tally.exact, 0
    for reason, count in pairs(tally) do
      all = all + count
      if os.getenv "KLUA_ROUNDS" then
        print(count, reason)
      end
    end
    assert(not failures[1], table.concat(failures, "\n"))
    assert.is_true(exact > all * 0.7)
  end)
end)
