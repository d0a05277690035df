local helpers = require "spec.helpers"
local klua = require "klua"
local terminal = require "spec.helpers.terminal"

local UP, CTRL_C, CTRL_R = "\27[A", "\3", "\18"

local function pasted(text)
  return "\27[200~" .. text .. "\27[201~"
end

---A kubeconfig with the contexts "one" and "two", both of the shared cluster.
local function two_contexts()
  local config = klua.json.decode(helpers.read_file(helpers.cluster().kubeconfig))
  local context = config.contexts[1].context
  config.contexts = { { name = "one", context = context }, { name = "two", context = context } }
  config["current-context"] = "one"
  return helpers.temp_file(klua.json.encode(config))
end

describe("the REPL", function()
  it("completes a CRD's name, lists its objects, survives Ctrl-C and carries on", function()
    local kube, group = helpers.client(), helpers.unique() .. ".example.com"
    local plural = helpers.unique "gizmos"
    local size = { name = "Size", type = "integer", jsonPath = ".spec.size" }
    local schema = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true }
    local version = { name = "v1", served = true, storage = true }
    version.schema, version.additionalPrinterColumns = { openAPIV3Schema = schema }, { size }
    kube:create {
      apiVersion = "apiextensions.k8s.io/v1",
      kind = "CustomResourceDefinition",
      metadata = { name = plural .. "." .. group },
      spec = {
        group = group,
        scope = "Namespaced",
        names = { kind = "Gizmo", plural = plural },
        versions = { version },
      },
    }
    kube:resource(group .. "/v1/Gizmo"):create { metadata = { name = "big" }, spec = { size = 42 } }
    helpers.eventually(function()
      return #kube:resources { group = group } > 0
    end)

    local repl = terminal { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace }
    -- Completion gives up after a second, which a loaded machine may take.
    helpers.eventually(function()
      repl:enter(('\21typed = nil; R = kube:resource "%s\t'):format(plural:sub(1, -2)))
      return repl:enter "R.plural" == plural
    end)
    assert.equal("NAME   SIZE\nbig    42", repl:enter "R:list()")
    repl:send "for event in R:watch() do print(event:lower()) end\r"
    repl:expect "added"
    assert.matches("interrupted$", repl:press(CTRL_C))
    assert.equal("42", repl:enter "_[1].spec.size")
    assert.equal("42", repl:enter 'R:get("big").spec.size')
    assert.equal(0, repl:leave())
  end)

  describe("at the keyboard", function()
    it("starts without a kubeconfig, and says why there is no cluster", function()
      local repl = terminal {}
      assert.matches("kubeconfig", repl:recent())
      assert.equal("(no cluster)> ", repl:prompt())
      assert.equal("日本", repl:enter '"日本語\127"')
      assert.equal("1", repl:enter "klua.json.enc\t(1)")
      repl:send "exit\r"
      assert.equal(0, repl:wait())
    end)

    it("reads on until an entry is whole, and drops it at Ctrl-C", function()
      local repl = terminal {}
      assert.equal("", repl:enter "for i = 1, 2 do")
      assert.equal("... ", repl:prompt())
      repl:enter "\tprint(i)"
      assert.equal("1\n2", repl:enter "end")
      assert.equal("1\n2", repl:enter(UP))
      repl:enter "if true then"
      repl:press(CTRL_C)
      assert.equal("3", repl:enter "3")
      assert.equal(0, repl:leave())
    end)

    it("takes a paste as text, and runs it at Enter", function()
      local repl = terminal {}
      assert.equal("p\tq", repl:enter(pasted 'local s = "p\tq"\r\n\r\n\t-- note\rs\r'))
      assert.equal("input:2: no", repl:enter(pasted "local a = 1\nerror 'no'\na = 2"))
      assert.equal("1", repl:enter "a")
    end)

    it("interrupts a loop that never waits, each time", function()
      local repl = terminal {}
      for round = 1, 2 do
        repl:send(("kept = %d print(6 * 7) while true do end\r"):format(round))
        repl:expect "42"
        assert.matches("interrupted$", repl:press(CTRL_C))
        assert.equal(tostring(round), repl:enter "kept")
      end
    end)

    it("runs tasks while it waits, and redraws the line below their output", function()
      local gate = helpers.temp_dir() .. "/gate"
      local repl = terminal {}
      local code = "t = klua.spawn(function() repeat klua.sleep(0.01) until io.open %q; "
        .. "print 'tick'; error 'late' end)"
      repl:enter(code:format(gate))
      repl:press(CTRL_C)
      repl:send "print(1) klua.sleep(60)\r"
      repl:expect "\n1\n"
      repl:press(CTRL_C)
      repl:send "t.do"
      repl:expect "t.do"
      helpers.write_file(gate, "")
      repl:expect("tick\n.*a task failed: [^\n]*late\n%(no cluster%)> t%.do$", true)
      assert.equal("true", repl:enter "ne")
    end)

    it("limits a table to the screen", function()
      local repl = terminal({}, { rows = 20 })
      repl:enter "rows = {} for i = 1, 100 do rows[i] = { n = i } end"
      assert.matches("\n15\n… 85 more rows", repl:enter "rows")
      assert.matches("\n100$", repl:enter "klua.show(_)")
    end)

    it("shows context, namespace and guards, and keeps the guards through a switch", function()
      local repl = terminal { "--kubeconfig", two_contexts(), "--dry-run" }
      assert.equal("one/default (dry run)> ", repl:prompt())
      repl:enter 'kube = kube:with { read_only = true }; Pod = kube:resource "pods"'
      assert.matches("still on one/default: Pod", repl:enter 'ns "kube-system"')
      assert.equal("one/kube-system (read-only, dry run)> ", repl:prompt())
      repl:enter 'use "t\t'
      assert.equal("two/default (read-only, dry run)> ", repl:prompt())
      assert.matches("three", repl:enter 'use "three"')
      assert.equal("two", repl:enter "kube.context")
      assert.equal("- one\n- two", repl:enter "use()")
    end)

    it("cleans up and restores the terminal at SIGTERM", function()
      local repl = terminal {}
      repl:enter "local c <close> = setmetatable({}, { __close = function() print(6 * 7) end })"
      helpers.output { "sh", "-c", "kill " .. repl:enter 'io.open("/proc/self/stat"):read "n"' }
      assert.equal(128 + 15, repl:wait())
      assert.matches("\27%[%?2004l[^>]*42\r\n$", repl:raw())
    end)

    it("ends with the status of os.exit, also from a task", function()
      local repl = terminal {}
      repl:send "t = klua.spawn(function() klua.sleep(0.1) os.exit(7) end)\r"
      assert.equal(7, repl:wait())
    end)
  end)

  describe("history", function()
    it("is private, shared by sessions, and searchable", function()
      local opts = { env = { XDG_STATE_HOME = helpers.temp_dir() .. "/new" } }
      local first, second = terminal({}, opts), terminal({}, opts)
      first:enter '"needle é"'
      second:enter '"hay"'
      assert.same({ 0, 0 }, { first:leave(), second:leave() })
      assert.equal("600\n", helpers.output { "stat", "-c%a", first.history })
      local third = terminal({}, opts)
      assert.equal("hay", third:enter(UP))
      assert.equal("needle é", third:enter(CTRL_R .. "need"))
    end)

    it("keeps no entry that holds a credential", function()
      local repl = terminal {}
      for _, line in ipairs {
        'klua.connect { server = "https://127.0.0.1:1", token = "hush1" }',
        'klua.conect { ["token"] = [[hush2]]] }',
        'server, t = "https://127.0.0.1:1", "hush3-and-more"',
        "kept = 1",
        "klua.connect { server = server, token = t }",
        'again = "hush3-and-more"',
        "klua.connect { token =",
        '"hush4" }',
      } do
        repl:enter(line)
      end
      local saved = helpers.read_file(repl.history)
      assert.matches("kept.*klua.connect", saved)
      assert.is_nil(saved:find "hush")
      repl:enter "kept = 2"
      repl:enter(UP:rep(9))
      assert.equal("1", repl:enter "kept")
      assert.equal(0, repl:leave())
    end)

    it("warns when it cannot be saved, and goes on", function()
      local repl = terminal({}, { env = { XDG_STATE_HOME = helpers.temp_file "" } })
      assert.matches("no history is saved in", repl:recent())
      repl:enter "12"
      assert.equal("12", repl:enter(UP))
    end)
  end)

  describe("entries", function()
    local function session(lines, ...)
      local result = helpers.klua({ "-i", ... }, { stdin = table.concat(lines, "\n") })
      assert.equal(0, result.status)
      return result.stdout, result.stderr
    end

    it("print their values, and _ keeps the last", function()
      assert.equal("2\n4\ta\nnil\n4\n", (session { "1 + 1", "_ * 2, 'a'", "nil", "x = 1", "_" }))
    end)

    it("keep top-level locals, which closures share and globals do not see", function()
      local stdout, stderr = session {
        "local n, print = 0, print; local function up() n = n + 1 end",
        "up() up()",
        "local n <const> = n + 1",
        "do local n = 9 end local none",
        "print(n, none, _G.n, _G.up, 'local x') -- local y",
        "local print",
        "print, _G.print ~= nil",
      }
      assert.same({ "3\tnil\tnil\tnil\tlocal x\nnil\ttrue\n", "" }, { stdout, stderr })
    end)

    it("close a <close> local when the session ends", function()
      local stdout = session {
        "function closer(name)",
        "  return setmetatable({}, { __close = function() print(name) end }) end",
        "local a <close> = closer 'a'; local b <close> = closer 'b'",
        "'open'",
      }
      assert.equal("open\nb\na\n", stdout)
    end)

    it("fail briefly, and the state survives", function()
      local stdout, stderr = session {
        "local x = 1",
        "error 'a\\27b'",
        "x = = 2",
        "'open",
        "error { code = 1 }",
        "klua.sleep 'x'",
        "x",
        "if x then",
      }
      assert.equal("1\n", stdout)
      assert.matches(
        "^a\\x1bb\nunexpected symbol near '='\n.*\ncode: 1\nklua.sleep needs.*\n'end' expected",
        stderr
      )
    end)

    it("may come from a file with a byte order mark and CRLF", function()
      assert.equal("2\n3\n", (session { "\u{feff}1 + 1\r", "#[[a\r", "b]]\r" }))
    end)

    it("see the globals of the script that ran first", function()
      assert.equal("5\n", (session({ "x" }, "-e", "x = 5")))
    end)

    it("find no way out of the sandbox, and outlive its limits", function()
      local stdout, stderr = session({
        "require, debug, klua.connect, os.getenv, _ENV.dofile",
        "type(getmetatable(_ENV)) == 'table'",
        "use 'other'",
        "while true do end",
        "local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(1e6) .. i end",
        "t = nil",
        "'alive'",
        "help 'R:get'",
      }, "--sandbox", "--max-time", "1s", "--max-memory", "32M")
      assert.matches("\tnil\tnil\tnil\tnil\nfalse\nalive\nR:get", stdout)
      assert.matches("sandbox.*time limit.*memory limit", stderr)
    end)
  end)
end)
