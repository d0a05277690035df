local c_program = require "spec.helpers.c_program"
local helpers = require "spec.helpers"
local scripted = require "spec.helpers.scripted_api"

local CHECKED, compile = c_program.CHECKED, c_program.compile

describe("libklua", function()
  local function on_cluster(kube)
    local env = { KUBECONFIG = helpers.cluster().kubeconfig, SPEC_NAMESPACE = kube.namespace }
    return { env = env, timeout = 300 }
  end

  ---A case prints nothing, which also shows that the library does not.
  local function passes(program, case, opts)
    assert.same({ status = 0, stdout = "", stderr = "" }, helpers.run({ program, case }, opts))
  end

  local function compile_for_threads(source)
    local build, flags = helpers.build .. "/threads", "-fsanitize=thread"
    helpers.output(
      { "make", "-sj2", "BUILD=" .. build, "CFLAGS=-g " .. flags, build .. "/libklua.a" },
      { env = { MAKEFLAGS = false }, timeout = 600 }
    )
    return compile(source, flags, build)
  end

  ---Links a program with the shared library. `compiler` includes its flags.
  local function link_shared(compiler, source)
    local program = helpers.temp_dir() .. "/program"
    local command = '%s %s "$0" -o "$1" -L"$2" -Wl,-rpath,"$2" -lklua '
      .. "$(pkg-config --cflags --libs lua5.4)"
    helpers.output { "sh", "-c", command:format(compiler, CHECKED), source, program, helpers.build }
    return program
  end

  describe("on its own", function()
    local program
    setup(function()
      program = compile "spec/embed/api.c"
    end)

    for _, case in ipairs {
      { "calls", "calls a Lua function with JSON in and JSON out" },
      { "functions", "lets a script call the program's functions" },
      { "output", "captures output and warnings" },
      { "errors", "describes errors, and never exits" },
      { "lua_api", "shares its state, and opens in the program's" },
      { "stepping", "runs from a poll loop without blocking" },
      { "kept_tasks", "keeps tasks between runs, and lets them clean up when freed" },
      { "limits", "stays usable after a limit" },
      { "signals", "is interrupted from a signal handler" },
    } do
      it(case[2], function()
        passes(program, case[1])
      end)
    end

    it("works under a locale with a decimal comma", function()
      local locales = helpers.temp_dir()
      helpers.output { "localedef", "-i", "de_DE", "-f", "ISO-8859-1", locales .. "/comma" }
      local env = { LOCPATH = locales, LC_ALL = "comma" }
      env.ASAN_OPTIONS = "detect_leaks=0" -- The C library leaks its copy of LOCPATH.
      passes(program, "decimal_comma", { env = env })
    end)
  end)

  describe("with a cluster", function()
    local program
    setup(function()
      program = compile "spec/embed/cluster.c"
    end)

    for _, case in ipairs {
      { "server_errors", "gives the server's error field by field" },
      { "namespaces", "confines a script to namespaces and to reading, by every route" },
      { "guard", "asks the program's guard about each request" },
      { "stale_caches", "gives current data from a cache of an earlier run, or says why not" },
      { "revoking", "revokes earlier clients, with their watches and caches" },
      { "cycles", "leaks no memory, descriptor or signal handler over 1,000 hosts" },
    } do
      it(case[2], function()
        passes(program, case[1], on_cluster(helpers.client()))
      end)
    end

    if not helpers.sanitized then
      it("shares nothing between hosts on different threads", function()
        passes(compile_for_threads "spec/embed/cluster.c", "threads", on_cluster(helpers.client()))
      end)
    end
  end)

  describe("in a server", function()
    local program
    setup(function()
      program = compile "spec/embed/jobs.c"
    end)

    for _, case in ipairs {
      { "deferred", "parks only the task whose function answers later" },
      { "cancelled_replies", "tells the program whenever a task stops waiting for its answer" },
      { "outcomes", "gives each job its own result, error and limits" },
      { "foreign_resume", "fails a waiting task whose coroutine a script resumes" },
      { "wording_errors", "lets an error's __tostring neither wait nor spawn" },
      { "turns", "frees what a job held when it ran out of time" },
      { "cancelling", "cancels one job, or all" },
      { "kept_tasks", "keeps a job's tasks, out of the reach of other jobs' limits" },
      { "step_budget", "pauses a task that computes, and runs no other meanwhile" },
      { "paused_coroutines", "pauses a sandboxed script's coroutines without its noticing" },
      { "results", "gives all the results of a call" },
      { "positions", "says where a syntax or runtime error is" },
      { "dotted_names", "registers a function under a dotted name" },
      { "crowd", "holds 1,000 jobs that other threads answer, also once the host is gone" },
    } do
      it(case[2], function()
        passes(program, case[1])
      end)
    end

    if not helpers.sanitized then
      it("has no data race among those 1,000", function()
        passes(compile_for_threads "spec/embed/jobs.c", "crowd")
      end)
    end
  end)

  describe("when each allocation fails in turn", function()
    local program
    setup(function()
      local names = "malloc calloc realloc strdup luaL_newstate lua_setallocf"
      local wrapped = names:gsub("%S+", "-Wl,--wrap=%0")
      program = compile("spec/embed/allocation.c", CHECKED .. " " .. wrapped)
    end)

    it("gives an error or the right result, from a new host", function()
      local script = "function main(t) return klua.spawn(echo, t):join() end"
      local count = helpers.output({ program, script, '[{"a":[1.5]}]', "new" }, { timeout = 300 })
      assert.is_true(tonumber(count) > 500)
    end)

    it("does so while CEL rules judge an update, and in klua.cel", function()
      local script = [[
        local field = klua.crd
        local name = field.string { required = true, rules = { "self.matches('^a')" } }
        local rule = { rule = "self == oldSelf", messageExpression = "'%.1f'.format([0.5])" }
        local list = field.array({ name = name }, { listMapKeys = { "name" }, rules = { rule } })
        local spec = { list = list }
        crd = crd or klua.crd { group = "a.io", kind = "A", spec = spec }
        local function object(text)
          return { metadata = { name = "a" }, spec = { list = { { name = text } } } }
        end
        function main()
          local _, problems = crd:validate(object "b", { old = object "a" })
          return klua.cel("string(size(p)) + p[0].message.find(' 0.*')", { p = problems })
        end]]
      local count = helpers.output({ program, script, '"2 0.5"', "same" }, { timeout = 300 })
      assert.is_true(tonumber(count) > 200)
    end)

    it("does so for jobs and deferred replies", function()
      local script = "function main(t) for _ = 1, 2000 do end "
        .. "return klua.spawn(app.later, t):join(), 'second', print end"
      local wanted = '[[{"a":[1.5]}],"second",null]'
      local count = helpers.output({ program, script, wanted, "jobs" }, { timeout = 300 })
      assert.is_true(tonumber(count) > 100)
    end)

    it("does so for reviews, plans and credentials, and stores nothing", function()
      local server = helpers.server(function(request)
        assert(request.method == "GET" or request.query.dryRun == "All", "a real write")
        if request.path == "/api/v1" then
          return 200,
            { resources = { { name = "configmaps", kind = "ConfigMap", namespaced = true } } }
        end
        local obj = { apiVersion = "v1", kind = "ConfigMap" }
        obj.metadata = { name = "a", namespace = "default", resourceVersion = "5", uid = "u" }
        obj.data = { n = (request.body or ""):match '"n":"(%a+)"' or "old" }
        return 200, obj
      end, { tls = true })
      local script = [[local R = kube:resource "v1/ConfigMap"
        function write(n) R:patch("default/a", { data = { n = n } }) end]]
      local env = { SPEC_KUBECONFIG = helpers.read_file(server:kubeconfig()) }
      env.SPEC_CA = helpers.ca().cert
      local count = helpers.output({ program, script, "", "policy" }, { env = env, timeout = 300 })
      assert.is_true(tonumber(count) > 300)
    end)

    it("does so during a request, and the host stays usable", function()
      local server = helpers.server(function()
        return 200, { items = { { a = 1 } } }
      end)
      local script = [[function main(t)
        local reply = kube:request("POST", "/echo", { body = t })
        return klua.map(reply.items, function(item)
          return klua.yaml.decode(klua.yaml.encode(item))
        end)
      end]]
      local opts = { env = { KUBECONFIG = server:kubeconfig() }, timeout = 300 }
      local count = helpers.output({ program, script, '[{"a":1}]', "same" }, opts)
      assert.is_true(tonumber(count) > 100)
    end)

    it("does so from reading the kubeconfig to discovery and a watch's first pages", function()
      local list, object = scripted.list, scripted.object
      local _, _, server = scripted.config_maps(function(request)
        local name = request.query.continue or "a"
        return 200, list({ object(name, 1) }, 1, name == "a" and "b" or nil)
      end)
      local script = [[function main()
        local R = klua.connect({ timeout = 3 }):resource "v1/ConfigMap"
        local watch <close> = R:watch { timeout = 3 }
        local _, first = assert(watch:next())
        local _, second = assert(watch:next())
        return first.metadata.name .. second.metadata.name
      end]]
      local opts = { env = { KUBECONFIG = server:kubeconfig() }, timeout = 300 }
      local count = helpers.output({ program, script, '"ab"', "same" }, opts)
      assert.is_true(tonumber(count) > 200)
    end)

    it("does so during a create, a list and a watch on the real server", function()
      local kube = helpers.client()
      local script = ([[
        R = R or kube:with({ namespace = %q, timeout = 10 }):resource "v1/ConfigMap"
        turn = (turn or 0) + 1
        function main()
          local name = "turn-" .. turn
          local fields = { ["metadata.name"] = name }
          local watch <close> = R:watch { fields = fields, initial = false, timeout = 10 }
          local made = R:create { metadata = { name = name }, data = { a = "b" } }
          local event, seen = assert(watch:next())
          local listed = R:list { fields = fields }
          return { made.data.a, event, seen.data.a, #listed, listed[1].data.a }
        end]]):format(kube.namespace)
      local wanted = '["b","ADDED","b",1,"b"]'
      local count = helpers.output({ program, script, wanted, "same" }, on_cluster(kube))
      assert.is_true(tonumber(count) > 300)
    end)
  end)

  describe("as built", function()
    for _, case in ipairs { { "libklua.so", "-D" }, { "libklua.a", "-g" }, { "klua.so", "-D" } } do
      it("exports only its own names from " .. case[1], function()
        local wanted, exported = { luaopen_klua = true }, {}
        if case[1] ~= "klua.so" then
          for name in
            helpers.read_file("runtime/include/klua.h"):gmatch "KLUA_API [^(\n]-(klua_[%w_]+)%("
          do
            wanted[name] = true
          end
        end
        local symbols =
          helpers.output { "nm", case[2], "--defined-only", helpers.build .. "/" .. case[1] }
        for name in symbols:gmatch "%x+ %a (%S+)" do
          exported[name] = not name:find "^__odr_asan" or nil
        end
        assert.same(wanted, exported)
      end)
    end

    it("has a soname", function()
      local headers = helpers.output { "objdump", "-p", helpers.build .. "/libklua.so" }
      assert.matches("SONAME%s+libklua%.so%.0\n", headers)
    end)

    it("runs a program that was compiled with the header of 0.1.0", function()
      local program = link_shared("cc -D_GNU_SOURCE -Ispec/fixtures/0.1.0", "spec/embed/api.c")
      local cases = "calls functions output errors lua_api stepping kept_tasks limits signals"
      for case in cases:gmatch "%S+" do
        passes(program, case)
      end
    end)
  end)

  describe("sample", function()
    it("minimal.c creates, patches and lists a custom resource in under 40 lines", function()
      local source = "samples/embed/minimal.c"
      assert.is_true(select(2, helpers.read_file(source):gsub("\n", "")) < 40)
      local kube = helpers.client()
      helpers.defer(function()
        kube:resource("crd"):delete("greetings.embed.example.com", { wait = true })
      end)
      assert.equal("first\thello from C\n", helpers.output({ compile(source) }, on_cluster(kube)))
    end)

    it("functions.c runs a rule in a sandbox", function()
      local kube = helpers.client()
      kube:resource("v1/ConfigMap"):create { metadata = { name = "bare" } }
      local program = compile "samples/embed/functions.c"
      local stdout = helpers.output({ program, kube.namespace }, on_cluster(kube))
      assert.matches('finding: ["bare","has no label team"]', stdout, 1, true)
      assert.matches('result: {"checked":%d}', stdout)
    end)

    it("exceptions.cc links from C++, and turns an exception into the script's error", function()
      local compiler = "c++ -std=c++11 -Wall -Wpedantic -Werror -Iruntime/include"
      local program = link_shared(compiler, "samples/embed/exceptions.cc")
      assert.equal("db\nHostError\tnobody owns it\n", helpers.output { program })
    end)

    it("event_loop.c runs until Enter", function()
      local opts = on_cluster(helpers.client())
      opts.stdin = true
      local job = helpers.start({ compile "samples/embed/event_loop.c" }, opts)
      job:wait_for "%d+ namespaces"
      job:write "\n"
      assert.matches("stopped\n$", job:wait().stdout)
    end)
  end)
end)
