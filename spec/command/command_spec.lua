local helpers = require "spec.helpers"
local terminal = require "spec.helpers.terminal"

local CLEANUP = [[
local _ <close> = setmetatable({}, { __close = function()
  klua.sleep(0.01)
  io.stderr:write "cleaned up\n"
end })
]]

local function result(status, stdout, stderr)
  return { status = status, stdout = stdout or "", stderr = stderr or "" }
end

local function eval(code, ...)
  return helpers.klua { "-e", code, ... }
end

---Runs a shell command in which $0 is klua.
local function shell(command, ...)
  return helpers.run { "bash", "-c", command, helpers.build .. "/klua", ... }
end

describe("the command", function()
  describe("runs", function()
    it("a script with its arguments", function()
      local script = helpers.temp_file "print(arg[0], #arg, ...)"
      local expected = result(0, script .. "\t4\t-n\ta b\t--help\t-v\n")
      assert.same(expected, helpers.klua { script, "-n", "a b", "--help", "-v" })
    end)

    it("a steady script that drops files without closing them", function()
      local script = [[
        for _ = 1, 100 do
          local file = assert(io.open "/dev/null")
          for n = 1, 10000 do local _ = { n } end
        end
      ]]
      assert.same(result(0), shell('ulimit -n 48 && "$0" -e "$1"', script))
    end)

    it("-e with arguments", function()
      assert.same(result(0, "a\tb\n"), eval("print(...)", "a", "b"))
    end)

    it("stdin, with or without -", function()
      assert.same(result(0, "x\n"), helpers.klua({ "-", "x" }, { stdin = "print(...)" }))
      assert.same(result(0, "1\n"), helpers.klua({}, { stdin = "print(1)" }))
    end)

    it("a script with a BOM, CRLF and #!, counting its lines", function()
      local source = "\u{FEFF}#!/usr/bin/env klua\r\nprint [[a\r\nb]]\r\nerror 'x'\r\n"
      local ran = helpers.klua { helpers.temp_file(source, "s.lua") }
      assert.equal("a\nb\n", ran.stdout)
      assert.matches("s.lua:4: x", ran.stderr)
    end)

    it("with klua and a kube that reads no configuration until it is used", function()
      assert.same(result(0), eval "assert(require 'klua' == klua and type(kube) == 'userdata')")
      local ran = eval "kube:version()"
      assert.equal(1, ran.status)
      assert.matches("--local", ran.stderr, 1, true)
    end)

    it("modules beside the script, from any folder and through a link", function()
      local folder = helpers.temp_dir {
        ["a;?/main.lua"] = "print(require 'near', (require 'deep.er'))",
        ["a;?/near.lua"] = "\u{FEFF}return 1",
        ["a;?/deep/er/init.lua"] = "return 2",
      }
      helpers.output { "ln", "-s", folder .. "/a;?/main.lua", folder .. "/link" }
      assert.same(result(0, "1\t2\n"), helpers.klua({ folder .. "/link" }, { cwd = "/" }))
    end)

    it("until its tasks have ended", function()
      local code = "klua.spawn(function() klua.sleep(0.02) print 'late' end)"
      assert.same(result(0, "late\n"), eval(code))
    end)
  end)

  describe("fails with 1", function()
    it("for a script that it cannot load, naming the cause", function()
      local with_module =
        helpers.temp_dir { ["a.lua"] = 'require "b"', ["b.lua"] = helpers.utf16 "return 1" }
      for path, cause in pairs {
        ["/nonexistent.lua"] = "No such file",
        [helpers.temp_dir()] = "Is a directory",
        [helpers.temp_file "\xFF\xFEp\0r\0"] = "UTF-16",
        [with_module .. "/a.lua"] = "b.lua is UTF-16",
        [helpers.temp_file(string.dump(result))] = "binary",
        [helpers.temp_file "x ="] = ":1: unexpected symbol",
      } do
        local ran = helpers.klua { path }
        assert.equal(1, ran.status)
        assert.matches(cause, ran.stderr, 1, true)
      end
    end)

    it("for an error, with its control characters escaped", function()
      local ran = eval "error '\\27[2J\\r\\0\\u{9b}'"
      assert.equal(1, ran.status)
      assert.matches("^klua: %-e:1: \\x1b%[2J\\x0d\\x00\\x9b\nstack traceback:", ran.stderr)
    end)

    it("after cancelling the tasks", function()
      local ran = eval(
        "klua.spawn(function() " .. CLEANUP .. " klua.sleep(3600) end) klua.sleep(0) klua.sleep()"
      )
      assert.equal(1, ran.status)
      assert.matches("^cleaned up\nklua: [^\n]*Invalid%)\n$", ran.stderr)
    end)

    it("for tasks that nobody joined, reporting each", function()
      local ran = eval "klua.spawn(error, 'first') klua.spawn(error, 'second')"
      assert.equal(1, ran.status)
      assert.matches("first", ran.stderr)
      assert.matches("second", ran.stderr)
    end)

    it("when stdout cannot be written", function()
      for _, command in ipairs {
        [["$0" -e 'print(1) io.stderr:write "went on"' >/dev/full]],
        [["$0" -e 'io.write(1)' >/dev/full]],
        [["$0" -e 'print(1)' >&-]],
        [["$0" --help >/dev/full]],
      } do
        local ran = shell(command)
        assert.equal(1, ran.status)
        assert.matches("^klua: [^\n]*cannot write to stdout[^\n]*\n$", ran.stderr)
      end
    end)
  end)

  describe("os.exit", function()
    it("sets the status, after cleanup", function()
      assert.same(result(3, "", "cleaned up\n"), eval(CLEANUP .. "os.exit(3)"))
      assert.same(result(1), eval "os.exit(false)")
      assert.same(result(0, "x"), eval "io.write 'x' os.exit()")
    end)

    for place, code in pairs {
      ["a pcall"] = "pcall(os.exit, 3)",
      ["a coroutine"] = "coroutine.resume(coroutine.create(os.exit), 3)",
      ["a callback"] = "pcall(table.sort, { 3, 3 }, os.exit)",
      ["another task"] = "klua.spawn(os.exit, 3) klua.sleep(3600)",
      ["klua.map"] = "klua.map({ 3, 4 }, os.exit, { on_error = 'collect' })",
    } do
      it("ends the script from " .. place, function()
        assert.same(result(3, "", "cleaned up\n"), eval(CLEANUP .. code .. " print 'went on'"))
      end)
    end
  end)

  describe("flags", function()
    it("give help and the version", function()
      assert.matches("^Usage: klua", helpers.klua({ "--help" }).stdout)
      assert.matches("^klua %d+%.%d+%.%d+ ", helpers.klua({ "--version" }).stdout)
    end)

    it("are refused with 2 when wrong, before anything runs", function()
      local script = helpers.temp_file "print 'ran'"
      for _, args in ipairs {
        { "--dryrun", script },
        { "--dry-run=false", script },
        { "--context=", script },
        { "--max-time", "soon", script },
        { "--max-time", "0", script },
        { "--max-time", "1m30", script },
        { "--max-time", "1d", script },
        { "--max-memory", "64", script },
        { "--max-memory", "64MBi", script },
        { "--local", "--context", "prod", script },
        { "-e", "print 'ran'", "-e", "print 'ran'" },
        { script, "--context", "--dry-run" },
        { script, "--kubeconfig" },
        { script, "--dry-run=client" },
        { script, "--dryrun" },
        { script, "--read_only" },
        { script, "\u{2014}dry-run" },
        { script, "--dry\u{2011}run" },
        { script, "\u{2013}\u{2013}read-only" },
        { script, "\u{2212}local" },
        { script, "-\u{2010}context", "prod" },
        { script, "\u{FF0D}kubeconfig=x" },
        { "\u{2014}dry-run", script },
      } do
        local ran = helpers.klua(args)
        assert.same({ 2, "" }, { ran.status, ran.stdout }, table.concat(args, " "))
        assert.matches("klua --help", ran.stderr, 1, true)
      end
    end)

    it("leave the script the words that only look like them", function()
      local words = { "-context=a\u{2014}b", "\u{2014}", "\u{2014}locale", "\xE2dry-run", "-local" }
      local ran = eval("print(...)", "first", table.unpack(words))
      assert.same(result(0, "first\t" .. table.concat(words, "\t") .. "\n"), ran)
    end)

    it("take units in either case, and bare seconds", function()
      local limits = { "--max-time=1H.5S", "--request-timeout=1.5", "--max-memory=1gib64mB" }
      assert.same(result(0, ""), helpers.klua { "-e", "", table.unpack(limits) })
    end)

    it("choose the cluster, for kube and for klua.connect", function()
      local cluster = helpers.cluster()
      local ran = helpers.klua {
        "--kubeconfig=" .. cluster.kubeconfig,
        "--context",
        cluster.context,
        "-n",
        "here",
        "--as=nobody",
        "--request-timeout=1m30s",
        "-e",
        [[for _, k in ipairs { kube, klua.connect() } do
          print(k.namespace, k.timeout, (k:can('get', 'pods')))
        end]],
      }
      assert.same(result(0, ("here\t90.0\tfalse\n"):rep(2)), ran)
    end)

    it("guard every client, also after the script, up to --", function()
      local kube = helpers.client()
      local script = helpers.temp_file [[
        local own = klua.connect { namespace = ..., dry_run = false, read_only = false }
        own:resource("v1/ConfigMap"):create { metadata = { name = "a" } }
        print(select(2, ...))]]
      local function run(...)
        return helpers.klua {
          script,
          kube.namespace,
          "--kubeconfig",
          helpers.cluster().kubeconfig,
          ...,
        }
      end
      assert.equal("x\n", run("--dry-run", "x").stdout)
      assert.matches("ReadOnly", run("--read-only").stderr)
      assert.is_nil(kube:resource("v1/ConfigMap"):find "a")
      assert.equal("--dry-run\n", run("--", "--dry-run").stdout)
      assert.truthy(kube:resource("v1/ConfigMap"):find "a")
    end)

    it("-v logs a line for each request, and no token", function()
      local cluster = helpers.cluster()
      local ran = eval("kube:request('GET', '/version')", "-v", "--kubeconfig", cluster.kubeconfig)
      assert.matches("^klua: GET [^\n]*/version[^\n]*200[^\n]*\n$", ran.stderr)
      assert.is_nil(ran.stderr:find(cluster.token, 1, true))
    end)
  end)

  describe("on a signal", function()
    local function signalled(name, code, ...)
      local job = helpers.start_klua({ "-e", code, ... }, { stdin = true })
      job:wait_for "ready"
      job:signal(name)
      return job
    end

    for doing, code in pairs {
      ["a sleep"] = "print 'ready' klua.sleep(3600)",
      ["a busy loop"] = "print 'ready' while true do end",
      ["a busy coroutine"] = "print 'ready' coroutine.wrap(function() while true do end end)()",
      ["a busy task"] = "klua.spawn(function() print 'ready' while true do end end):join()",
    } do
      it("Ctrl-C ends " .. doing .. " with 130, after cleanup", function()
        assert.same(
          result(130, "ready\n", "cleaned up\n"),
          signalled("INT", CLEANUP .. code):wait()
        )
      end)
    end

    it("Ctrl-C ends a request", function()
      local server = helpers.server(function(_, reply)
        reply:stall()
      end)
      local code = CLEANUP .. "kube:request('GET', '/version')"
      local job = helpers.start_klua { "--kubeconfig", server:kubeconfig(), "-e", code }
      helpers.eventually(function()
        return server:requests()[1]
      end)
      job:signal "INT"
      assert.same(result(130, "", "cleaned up\n"), job:wait())
    end)

    it("a second Ctrl-C ends a cleanup that never would", function()
      local job =
        signalled("INT", "print 'ready' string.find(('a'):rep(99), ('a*'):rep(99) .. 'b')")
      helpers.eventually(function()
        job:signal "INT"
        return not job:running()
      end)
      assert.equal(130, job:wait().status)
    end)

    it("two SIGINTs in a moment, as timeout sends them, leave the cleanup to run", function()
      local code = [[
        local pid = io.open("/proc/self/stat"):read "n"
        io.popen(("kill -INT %d; sleep 0.01; kill -INT %d"):format(pid, pid)):close()
        klua.sleep(3600)]]
      assert.same(result(130, "", "cleaned up\n"), eval(CLEANUP .. code))
    end)

    it("Ctrl-C on a terminal ends os.execute and the script", function()
      local code = CLEANUP .. "os.execute 'echo ready; exec sleep 3600' print 'went on'"
      local screen = terminal({ "-e", code }, { prompts = false })
      screen:expect "ready"
      screen:send "\3"
      assert.equal(130, screen:wait())
      assert.matches("cleaned up", screen:raw())
      assert.not_matches("went on", screen:raw())
    end)

    it("os.execute returns any other end of its command", function()
      local code = "print(os.execute()) print(os.execute 'exit 130') print(os.execute 'kill $$')"
      assert.same(result(0, "true\nnil\texit\t130\nnil\tsignal\t15\n"), eval(code))
    end)

    it("SIGTERM gives 143, or 0 when the script handles it", function()
      local code = CLEANUP .. "print 'ready' klua.sleep(3600)"
      assert.same(result(143, "ready\n", "cleaned up\n"), signalled("TERM", code):wait())
      code = [[
        local worker = klua.spawn(klua.sleep, 3600)
        print 'ready'
        local _, err = pcall(klua.sleep, 3600)
        klua.sleep(0.01)
        print(err.reason, err.message, worker.done)]]
      assert.same(
        result(0, "ready\nCancelled\tinterrupted\tfalse\n"),
        signalled("TERM", code):wait()
      )
    end)

    it("a repeated SIGTERM lets the cleanup finish", function()
      local code = "print 'ready' pcall(klua.sleep, 3600) print 'cleaning' repeat until io.read()"
      local job = signalled("TERM", code)
      job:wait_for "cleaning"
      job:signal "TERM"
      job:write "\n"
      assert.equal(0, job:wait().status)
    end)

    for _, write in ipairs { "print 'y'", "io.write 'y\\n'" } do
      it("a closed pipe ends " .. write .. " quietly, after cleanup", function()
        local code = ("%s while true do %s end"):format(CLEANUP, write)
        local ran = shell([[set -o pipefail; "$0" -e "$1" | head -n 1]], code)
        assert.same(result(141, "y\n", "cleaned up\n"), ran)
      end)
    end
  end)

  it("--local serves a sandbox, and removes the cluster after a failure", function()
    local temp = helpers.temp_dir()
    local code = "print(#kube:resource('v1/Namespace'):list() > 0) error 'x'"
    local ran = helpers.klua(
      { "--sandbox", "-e", code, "--local" },
      { env = { TMPDIR = temp }, timeout = 180 }
    )
    assert.same({ 1, "true\n" }, { ran.status, ran.stdout })
    assert.equal("", helpers.output { "ls", "-A", temp })
  end)
end)
