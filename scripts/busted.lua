-- Runs busted in JOBS worker processes, and prints their failures and one total. Each worker is
-- this script again, as busted's own launcher takes the first `lua` on PATH, often 5.1.
-- spec/helpers/worker.lua is the workers' side.
if os.getenv "KLUA_SPEC_WORKER" then
  require "busted.runner" { standalone = false }
  return
end

local json = require "dkjson"
local uv = require "luv"

-- Specs wait about as much as they compute. Each worker has a cluster, hence the cap.
local DEFAULT_JOBS = math.min(#uv.cpu_info() + 1, 6)
local CLEANUP_MS = 10000
local STOP_STATUS = { sighup = 129, sigint = 130, sigquit = 131, sigterm = 143 }

local given_jobs = os.getenv "JOBS" or ""
if given_jobs ~= "" and not given_jobs:find "^[1-9]%d*$" then
  io.stderr:write(("JOBS must be a number of workers, not %q\n"):format(given_jobs))
  os.exit(2)
end

local folder = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/klua-workers-XXXXXX"))
local workers = {}

local function remove_folder()
  -- Renamed first, so that no worker adds a file meanwhile.
  local closed = folder .. "-closed"
  assert(uv.fs_rename(folder, closed))
  for name in uv.fs_scandir_next, assert(uv.fs_scandir(closed)) do
    os.remove(closed .. "/" .. name)
  end
  os.remove(closed)
end

---It gets a session of its own, so that Ctrl-C reaches it only through `stop`.
local function start_worker(number)
  local worker = { path = ("%s/%d.json"):format(folder, number) }
  uv.os_setenv("KLUA_SPEC_WORKER", worker.path)
  local how = { args = { arg[0], table.unpack(arg) }, stdio = { nil, 1, 2 }, detached = true }
  worker.process = assert(uv.spawn(uv.exepath(), how, function(code, signal)
    worker.status = signal > 0 and 128 + signal or code
    worker.process:close()
  end))
  return worker
end

local function read_results(worker)
  local file <close> = io.open(worker.path)
  return file and json.decode(file:read "a") or { passed = 0, skipped = 0, problems = {} }
end

---Returns whether all went well.
local function print_results()
  local passed, failed, skipped = 0, 0, 0
  local printed_by = {}
  for _, worker in ipairs(workers) do
    local results = read_results(worker)
    -- A sanitizer reports leaks after the last spec, by the status alone.
    local is_explained = results.finished and (worker.status == 0 or #results.problems > 0)
    if worker.status and not is_explained then
      local place = results.file and " in " .. results.file or ""
      local problem = ("ERROR: a worker ended with status %d%s"):format(worker.status, place)
      table.insert(results.problems, problem)
    end
    for _, problem in ipairs(results.problems) do
      -- Every worker reports a file that cannot be loaded.
      printed_by[problem] = printed_by[problem] or worker
      if printed_by[problem] == worker then
        print("\n" .. problem)
        failed = failed + 1
      end
    end
    passed, skipped = passed + results.passed, skipped + results.skipped
  end
  local rest = skipped > 0 and (", %d skipped"):format(skipped) or ""
  print(("\n%d passed, %d failed%s"):format(passed, failed, rest))
  return failed == 0
end

local function signal_workers(name)
  for _, worker in ipairs(workers) do
    if not worker.status then
      worker.process:kill(name)
    end
  end
end

local stopped_by

---SIGINT fails a worker's present spec. It then finds the folder gone, cleans up and ends.
local function stop(signal)
  if stopped_by then
    return
  end
  stopped_by = signal
  print_results()
  print "interrupted"
  remove_folder()
  signal_workers "sigint"
  local timer = uv.new_timer()
  timer:start(CLEANUP_MS, 0, function()
    signal_workers "sigkill"
  end)
  timer:unref()
end

for name in pairs(STOP_STATUS) do
  local handle = uv.new_signal()
  handle:start(name, stop)
  handle:unref()
end
for number = 1, tonumber(given_jobs) or DEFAULT_JOBS do
  workers[number] = start_worker(number)
end
uv.run()
if stopped_by then
  os.exit(STOP_STATUS[stopped_by])
end
local ok = print_results()
remove_folder()
os.exit(ok)
