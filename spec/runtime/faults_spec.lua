-- Many calls at once through a faulty proxy. Each write leaves a mark of its own, and at the end a
-- direct client counts the marks.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"

local WORKERS, FIXED_OBJECTS, PAGE_SIZE = 40, 5, 2
local TIMEOUT = 2
local LATENESS = 10 -- A stall never ends by itself, so this can allow for a busy machine.
local FIXED = { labels = { fixed = "yes" }, page_size = PAGE_SIZE, timeout = TIMEOUT }
local PAGES = math.ceil(FIXED_OBJECTS / PAGE_SIZE)
local OPTS = { timeout = TIMEOUT }

local function expect(wanted, got)
  if wanted ~= got then
    error(("expected %s, got %s"):format(wanted, got), 2)
  end
end

local function expect_fixed(objects)
  expect(FIXED_OBJECTS, #objects)
  for n, obj in ipairs(objects) do
    expect("fixed-" .. n, obj.data.name)
  end
end

local reads, writes = {}, {}

function reads.get(R, worker)
  local name = "fixed-" .. worker.random:integer(FIXED_OBJECTS)
  expect(name, R:find(name, OPTS).data.name)
end

function reads.absent(R)
  expect(nil, R:find("absent", OPTS))
end

function reads.list(R)
  expect_fixed(R:list(FIXED))
end

function reads.each(R)
  local objects = {}
  for obj in R:each(FIXED) do
    objects[#objects + 1] = obj
  end
  expect_fixed(objects)
end

function writes.create(R, _, mark)
  local obj = { metadata = { generateName = "made-" }, data = { marks = mark } }
  expect(mark, R:create(obj, OPTS).data.marks)
end

function writes.apply(R, worker, mark)
  expect(mark, R:apply({ metadata = { name = mark }, data = { marks = mark } }, OPTS).data.marks)
  table.insert(worker.applied, mark)
end

function writes.patch(R, worker, mark)
  local patch = { { op = "add", path = "/metadata/finalizers/-", value = "example.com/" .. mark } }
  local finalizers =
    R:patch(worker.name, patch, { type = "json", timeout = TIMEOUT }).metadata.finalizers
  expect("example.com/" .. mark, finalizers[#finalizers])
end

function writes.update(R, worker, mark)
  local stored = R:update(worker.name, function(obj)
    obj.data.marks = obj.data.marks .. " " .. mark
  end, OPTS)
  expect(mark, stored.data.marks:match "%S+$")
end

---One that arrived twice would answer that there was nothing to delete.
function writes.delete(R, _, mark)
  expect(true, R:delete(mark, OPTS))
end

local MIX =
  { "get", "get", "get", "absent", "list", "each", "create", "apply", "patch", "update", "delete" }

---Runs one call, and notes in `run.marks` how often its mark may be found.
local function operate(run, worker, number)
  local name, mark = worker.random:pick(MIX), "mark-" .. number
  if name == "delete" then
    mark = table.remove(worker.applied)
    name = mark and name or "get"
  end
  local started = klua.time.now()
  local ok, err = pcall(reads[name] or writes[name], run.R, worker, mark)
  local seconds = klua.time.now() - started
  assert(seconds < TIMEOUT * PAGES + LATENESS, name .. " outlived its deadline")
  assert(ok or err.reason, ("%s gave a wrong result: %s"):format(name, err))
  local outcome = ok and "done" or err.reason
  run.outcomes[outcome] = (run.outcomes[outcome] or 0) + 1
  if writes[name] then
    local count = ok == (name ~= "delete") and 1 or 0
    run.marks[mark] = { count = outcome ~= "OutcomeUnknown" and count, call = name, err = err }
  end
end

local function check_marks(objects, marks)
  local counts = {}
  for _, obj in ipairs(objects) do
    local text = (obj.data.marks or "") .. table.concat(obj.metadata.finalizers or {})
    for mark in text:gmatch "mark%-%d+" do
      counts[mark] = (counts[mark] or 0) + 1
    end
  end
  for mark, wanted in pairs(marks) do
    local count = counts[mark] or 0
    if count ~= (wanted.count or math.min(count, 1)) then
      error(("%s is there %d times after %s: %s"):format(mark, count, wanted.call, wanted.err))
    end
  end
end

local function versions(objects)
  local by_name = {}
  for _, obj in ipairs(objects) do
    by_name[obj.metadata.name] = obj.metadata.resourceVersion
  end
  return by_name
end

local function survives(count, connect)
  local cluster, direct = helpers.cluster(), helpers.client()
  local Direct, seed = direct:resource "v1/ConfigMap", Random.new(count):bits()
  local proxy = helpers.server(function(request, reply, state)
    require("spec.helpers.server.fault_proxy").handle(cluster, seed, request, reply, state)
  end)
  for n = 1, FIXED_OBJECTS do
    local name = "fixed-" .. n
    Direct:create { metadata = { name = name, labels = FIXED.labels }, data = { name = name } }
  end
  local workers = {}
  for n = 1, WORKERS do
    workers[n] = { name = "worker-" .. n, random = Random.new(n), applied = {} }
    local metadata = { name = workers[n].name, finalizers = { "example.com/first" } }
    Direct:create { metadata = metadata, data = { marks = "" } }
  end

  local kube = connect(proxy, cluster):with { namespace = direct.namespace, timeout = TIMEOUT }
  local run = { marks = {}, outcomes = {} }
  local cache <close> = helpers.eventually(function()
    run.R = kube:resource "v1/ConfigMap"
    return run.R:cache { idle_timeout = TIMEOUT }
  end)
  klua.map(workers, function(worker, first)
    for number = first, count, WORKERS do
      operate(run, worker, number)
    end
  end, { concurrency = WORKERS })
  check_marks(Direct:list(), run.marks)
  helpers.eventually(function()
    return assert.same(versions(Direct:list()), versions(cache:list()))
  end)
  assert.is_true(run.outcomes.done > count / 4)
  assert.is_not_nil(run.outcomes.OutcomeUnknown)
end

describe(
  "a client whose calls are right or raise, with no write twice and no short list,",
  function()
    it("survives 5,000 calls through a proxy that resets, stalls, truncates and refuses", function()
      survives(5000, function(proxy)
        return klua.connect { server = proxy.url }
      end)
    end)

    it("survives 2,000 calls over HTTP/2 connections that are cut at any byte", function()
      survives(2000, function(proxy, cluster)
        local kubeconfig = proxy:kubeconfig {
          cluster = {
            server = cluster.server,
            ["certificate-authority"] = cluster.ca_file,
            ["proxy-url"] = proxy.url,
          },
          user = { token = cluster.token },
        }
        return klua.connect { kubeconfig = kubeconfig }
      end)
    end)
  end
)

describe("R:update", function()
  it("loses nothing when 20 tasks each add 1 to a counter 50 times", function()
    local ConfigMap = helpers.client({ timeout = 300 }):resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "counter" }, data = { count = "0" } }
    local tasks = {}
    for n = 1, 20 do
      tasks[n] = klua.spawn(function()
        for _ = 1, 50 do
          ConfigMap:update("counter", function(obj)
            obj.data.count = tostring(tonumber(obj.data.count) + 1)
          end)
        end
      end)
    end
    for _, task in ipairs(tasks) do
      task:join()
    end
    assert.equal("1000", ConfigMap:get("counter").data.count)
  end)
end)
