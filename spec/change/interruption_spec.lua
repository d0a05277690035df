-- Random scripts that are killed, or whose requests are lost, and are then undone from their file.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local perform = require "spec.helpers.perform"
local scripts = require "spec.helpers.scripts"
local shapes = require "spec.helpers.shapes"

local ROUNDS = tonumber(os.getenv "KLUA_ROUNDS") or helpers.sanitized and 4 or 8
local WRITES = 20

local RUN = [[
  local perform, job = dofile(arg[1]), klua.json.decode(io.read "a")
  perform(kube, job.types, job.steps)]]

local function start_script(kubeconfig, kube, job, file)
  local args = { "--kubeconfig", kubeconfig, "-n", kube.namespace, "--journal", file }
  for _, word in ipairs {
    "--request-timeout",
    "1s",
    "-e",
    RUN,
    helpers.root .. "/spec/helpers/perform.lua",
  } do
    table.insert(args, word)
  end
  return helpers.start_klua(args, { stdin = klua.json.encode(job) })
end

local function count_records(file, kind)
  local text = helpers.exists(file) and helpers.read_file(file) or ""
  return select(2, text:gsub(('"%s":%%d'):format(kind), ""))
end

---As soon as the journal has that many records of the kind, which is while a request is under way.
local function kill_at(job, file, kind, count)
  while count_records(file, kind) < count and job:running() do
    klua.sleep(0.001)
  end
  job:signal "KILL"
  job:wait()
end

local function start_undo(kubeconfig, file)
  return helpers.start_klua { "undo", file, "--kubeconfig", kubeconfig }
end

---A write of unknown outcome may leave a claim on a field that it did not change.
local function contents(kube, types)
  local objects = scripts.snapshot(kube, types)
  for _, obj in pairs(objects) do
    obj.metadata.managedFields = nil
  end
  return objects
end

local function check_rounds(seed, disturb)
  local kube, types, direct = helpers.client(), shapes.types(), helpers.cluster().kubeconfig
  local unknown = 0
  for round = 1, ROUNDS do
    local random, file = Random.new(seed + round), helpers.temp_dir() .. "/journal"
    scripts.populate(kube, types, random)
    local start = contents(kube, types)
    disturb(random, file, function(kubeconfig)
      return start_script(
        kubeconfig,
        kube,
        { types = types, steps = scripts.random(random, WRITES) },
        file
      )
    end)
    local ended = count_records(file, "done") + count_records(file, "failed")
    unknown = unknown + count_records(file, "write") - ended
    local result = start_undo(direct, file):wait()
    assert(result.status == 0, ("round %d: %s%s"):format(round, result.stdout, result.stderr))
    scripts.assert_same(start, contents(kube, types))
  end
  return unknown
end

describe("klua undo gives back the start", function()
  it("after the run, and then the undo, are killed at random points", function()
    local kubeconfig = helpers.cluster().kubeconfig
    check_rounds(1000, function(random, file, start)
      kill_at(start(kubeconfig), file, "write", random:integer(WRITES))
      kill_at(start_undo(kubeconfig, file), file, "undone", random:integer(WRITES // 2))
    end)
  end)

  it("after a run through a proxy that loses requests and replies", function()
    local cluster = helpers.cluster()
    local proxy = helpers.server(function(request, reply, state)
      require("spec.helpers.server.fault_proxy").handle(cluster, 7, request, reply, state)
    end)
    local kubeconfig = proxy:kubeconfig()
    assert.is_true(check_rounds(2000, function(_, _, start)
      assert.equal(0, start(kubeconfig):wait().status)
    end) > 0)
  end)
end)

describe("a journal none of whose writes has a known outcome", function()
  it("gives back the start, whichever of them were made", function()
    local kube, types, failures = helpers.client(), shapes.types(), {}
    local errors = helpers.private "klua.base.errors"
    for round = 1, ROUNDS do
      local random = Random.new(3000 + round)
      local function lose(write, proceed)
        if write.asker == "undo" then
          return proceed(write)
        elseif random:integer(4) > 1 then
          errors.catch(errors.any, proceed, write)
        end
        errors.raise("OutcomeUnknown", "the reply is lost")
      end
      local losing = helpers.private("klua.resource.gate").derive(kube, {}, { observer = lose })
      scripts.populate(kube, types, random)
      local start, journal = contents(kube, types), losing:journal()
      perform(journal.client, types, scripts.random(random, WRITES))
      local ok, err = pcall(function()
        journal:undo()
        scripts.assert_same(start, contents(kube, types))
      end)
      failures[#failures + 1] = not ok and ("round %d: %s"):format(round, err) or nil
    end
    assert(not failures[1], table.concat(failures, "\n"))
  end)
end)
