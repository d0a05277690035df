-- --plan, --ask, --journal, --undo-on-error, klua undo, and undo() at the prompt.
local helpers = require "spec.helpers"
local klua = require "klua"
local terminal = require "spec.helpers.terminal"

local PATCH = 'kube:resource("cm"):patch("a", { data = { a = "2" } })'

describe("the command", function()
  local kube, ConfigMap, folder, opts
  before_each(function()
    kube, folder = helpers.client(), helpers.temp_dir()
    ConfigMap, opts =
      kube:resource "cm", { cwd = folder, env = { KUBECONFIG = helpers.cluster().kubeconfig } }
    ConfigMap:create { metadata = { name = "a" }, data = { a = "1" } }
  end)

  local function run(...)
    return helpers.klua({ "-n", kube.namespace, ... }, opts)
  end

  local function stored()
    return ConfigMap:get("a").data.a
  end

  local function on_terminal(...)
    return terminal({ "-n", kube.namespace, ... }, { env = opts.env, prompts = ... and false })
  end

  describe("with --plan", function()
    it("prints each diff and a count, also when the flag follows the script", function()
      helpers.write_file(folder .. "/s.lua", PATCH .. ' print(table.concat(arg, " "))')
      local result = run("s.lua", "x", "--plan", "--journal", "j")
      assert.matches("^x %-%-plan %-%-journal j\nchanged   ConfigMap [%w-]+/a\n", result.stdout)
      assert.matches('%-  a: "1"\n%+  a: "2"\n.*\n1 changed\n$', result.stdout)
      assert.same({ 0, "1", false }, { result.status, stored(), helpers.exists(folder .. "/j") })
      for _, near_miss in ipairs { "--plan=true", "—plan", "-plan", "--Plan" } do
        assert.equal(2, run("s.lua", near_miss).status)
      end
      assert.matches("which is not a plan", run("--plan-file", "s.lua", "-e", "").stderr)
      assert.equal(2, run("--plan", "local", "down").status)
      assert.equal("--plan=premium\n", run("s.lua", "--plan=premium").stdout)
    end)

    it("binds every client, and still shows the plan when the script fails", function()
      local code = ('kube = klua.connect {} %s error "stop"'):format(PATCH)
      local result = run("--plan-file", "plan.json", "-e", code)
      assert.matches("1 changed\n$", result.stdout)
      assert.matches("stop", result.stderr)
      local plan = klua.json.decode(helpers.read_file(folder .. "/plan.json"))
      assert.same({ 1, true, "changed" }, { plan.version, plan.incomplete, plan.changes[1].action })
      assert.same({ 1, "1" }, { result.status, stored() })
    end)

    it("gives a new object one line unless asked, and masks Secrets, in the file too", function()
      local code = [[kube:resource("secret"):apply {
        metadata = { name = "s" }, stringData = { k = "hunter2" } }]]
      local expected = ("created   Secret %s/s\n1 created\n"):format(kube.namespace)
      assert.equal(expected, run("--plan", "-e", code).stdout)
      local full = run("--plan-full", "--plan-file", "plan.json", "-e", code).stdout
      assert.matches("+  k: .%*%*%*", full)
      local all = full .. helpers.read_file(folder .. "/plan.json")
      assert.is_nil(all:find "hunter2" or all:find(klua.base64.encode "hunter2", 1, true))
    end)

    it("calls objects alike only as far as it has shown them", function()
      local code = [[for n = 1, 21 do
        kube:resource("secret"):apply {
          metadata = { name = "s" .. n }, stringData = { k = n .. arg[1] } }
      end]]
      helpers.write_file(folder .. "/s.lua", code)
      assert.matches("^created   21 of Secret\n", run("--plan", "s.lua", "old").stdout)
      run("s.lua", "old")
      local expected = "^changed   21 of Secret, alike but for what is masked\n"
      assert.matches(expected, run("--plan", "s.lua", "new").stdout)
    end)

    it("shows the characters of a diff that cannot be seen", function()
      local code = [[kube:resource("cm"):patch("a", { data = { a = "a\u{200b}b\u{202e}" } })]]
      assert.matches([[+  a: a\u{200b}b\u{202e}]], run("--plan", "-e", code).stdout, 1, true)
    end)

    it("is mentioned by --dry-run, on a terminal only", function()
      assert.equal("", run("--dry-run", "-e", PATCH).stderr)
      on_terminal("--dry-run", "-e", PATCH):expect "--plan shows what would change"
    end)
  end)

  describe("with --journal", function()
    it("writes a private file without credentials, which klua undo plans and takes back", function()
      assert.equal(1, run("--journal", "j", "-e", "syntax error").status)
      assert.equal(0, run("--sandbox", "--journal", "j", "-e", PATCH).status)
      assert.equal("600\n", helpers.output { "stat", "-c", "%a", folder .. "/j" })
      assert.is_nil(helpers.read_file(folder .. "/j"):find(helpers.cluster().token, 1, true))
      assert.matches("never overwrites", run("--journal", "j", "-e", "error 'ran'").stderr)
      for _, flag in ipairs { "--plan", "--dry-run" } do
        assert.matches('%+  a: "1"\n.*1 changed', run("undo", "j", flag).stdout)
      end
      assert.equal("2", stored())
      assert.matches("1 changed\n$", run("undo", "j").stdout)
      assert.same({ "1", "no changes\n" }, { stored(), run("undo", "j").stdout })
    end)

    it("plans the undo of a Namespace that is still going as if that had gone", function()
      ConfigMap:patch("a", { metadata = { finalizers = { "example.com/hold" } } })
      run("--journal", "j", "-e", 'kube:resource("ns"):delete(kube.namespace)')
      local planned = run("undo", "j", "--plan")
      ConfigMap:patch("a", { metadata = { finalizers = klua.array() } })
      assert.matches("^created   Namespace.*\ncreated   ConfigMap [%w-]+/a ", planned.stdout)
      assert.equal(0, planned.status)
    end)

    it("undoes a create without holding all of the object's versions", function()
      local code = [[local R, data = kube:resource "cm", { bulk = ("x"):rep(500000) }
        R:create { metadata = { name = "big" }, data = data }
        for n = 1, 100 do R:patch("big", { data = { n = tostring(n) } }) end]]
      run("--journal", "j", "-e", code)
      ConfigMap:patch("big", { data = { n = "later" } })
      local cap = helpers.sanitized and "" or "ulimit -d 45000 && "
      local command = cap .. 'exec "$0" undo "$1"'
      local undone = helpers.run({ "sh", "-c", command, helpers.build .. "/klua", "j" }, opts)
      assert.matches(".data.n has been written since", undone.stdout, 1, true)
    end)

    it("has status 1 for what undo leaves, and restores that with --force", function()
      run("--journal", "j", "-e", PATCH)
      ConfigMap:patch("a", { data = { a = "3" } }, { field_manager = "other" })
      assert.matches("left: .data.a", run("undo", "j", "--plan").stdout, 1, true)
      local result = run("undo", "j")
      assert.matches("left: .data.a: other has written it since", result.stdout, 1, true)
      assert.same({ 1, "3" }, { result.status, stored() })
      assert.same({ 0, "1" }, { run("undo", "--force", "j").status, stored() })
    end)

    it("makes no write that there is no room to record", function()
      local code = [[for n = 2, 99 do
        kube:resource("cm"):patch("a", { data = { a = tostring(n) } }) end]]
      local shell = 'trap "" XFSZ; ulimit -f 16; exec "$@"'
      local argv = {
        "sh",
        "-c",
        shell,
        "sh",
        helpers.build .. "/klua",
        "-n",
        kube.namespace,
        "--journal=j",
        "-e",
        code,
      }
      local result = helpers.run(argv, opts)
      assert.matches("not made, since the journal cannot record it", result.stderr)
      assert.are_not.equal("1", stored())
      assert.same({ 0, "1" }, { run("undo", "j").status, stored() })
    end)

    it("refuses another cluster, and follows a run over two", function()
      local second = helpers.own_cluster()
      local Far = klua.connect({ kubeconfig = second.kubeconfig }):resource "cm"
      local far = ([[klua.connect({ kubeconfig = %q, namespace = "default" }):resource("cm")
        :create { metadata = { name = "far" } }]]):format(second.kubeconfig)
      run("--journal", "near", "-e", PATCH)
      local result = run("undo", "near", "--kubeconfig", second.kubeconfig)
      assert.matches("the journal is of another cluster", result.stderr)
      assert.equal(1, result.status)
      run("--journal", "both", "-e", PATCH:gsub("2", "3") .. far)
      assert.is_table(Far:find "far")
      local undone = run("undo", "both")
      assert.equal(0, undone.status)
      -- Both kubeconfigs have the same name for their context.
      assert.matches("^in [%w-]+:\n.*\nin [%w-]+ %(https://", undone.stdout)
      assert.same({ "2" }, { stored(), Far:find "far" })
    end)

    it(
      "reads a journal as an editor saves it, and names what is wrong with any other file",
      function()
        run("--journal", "j", "-e", PATCH)
        local text = helpers.read_file(folder .. "/j")
        for problem, content in pairs {
          ["is not a journal"] = "kind: ConfigMap\n",
          ["of version 2"] = text:gsub('"version":1', '"version":2'),
          [":3: the journal is damaged"] = text:gsub('"write":1', '"write":null'),
          ["not UTF-8"] = helpers.utf16(text),
          [":2: the journal is damaged"] = text:gsub("\n", "\n?", 1),
        } do
          helpers.write_file(folder .. "/bad", content)
          assert.matches(problem, run("undo", "bad").stderr, 1, true)
        end
        helpers.write_file(folder .. "/saved", "\u{FEFF}" .. text:gsub("\n", "\r\n") .. '\r\n{"wri')
        assert.same({ 0, "1" }, { run("undo", "saved").status, stored() })
      end
    )

    it(
      "names an object that a later journal's undo has made again, and takes it with --force",
      function()
        run("--journal", "first", "-e", 'kube:resource("cm"):create { metadata = { name = "x" } }')
        run("--journal", "second", "-e", 'kube:resource("cm"):delete "x"')
        run("undo", "second")
        assert.matches("deleted and made again since", run("undo", "first").stdout)
        assert.equal(0, run("undo", "--force", "first").status)
        assert.is_nil(ConfigMap:find "x")
      end
    )

    it("still runs a script that is named undo", function()
      helpers.write_file(folder .. "/undo", "print 'mine'")
      assert.equal("mine\n", run("undo").stdout)
    end)
  end)

  it("lists a program in a plan, asks about it, and has undo name it", function()
    local code = 'klua.run({ "touch", "made" }, { dry_run = "skip" })'
    assert.matches("^changed   run touch made %(not checked", run("--plan", "-e", code).stdout)
    local session = on_terminal("--ask", "-e", 'klua.run { "false" }')
    session:expect "run false"
    session:send "q\r"
    session:expect "the answer was to quit"
    run("--journal", "j", "-e", code)
    assert.matches("^left      run touch made", run("undo", "j").stdout)
  end)

  describe("with --undo-on-error", function()
    it("takes the writes back after an error, a failing status or a limit", function()
      local statuses = { ['error "x"'] = 1, ["os.exit(3)"] = 3, ["while true do end"] = 1 }
      for ending, status in pairs(statuses) do
        local result = run("--undo-on-error", "--max-time", "2s", "-e", PATCH .. ending)
        assert.same({ status, "1" }, { result.status, stored() })
      end
      assert.same({ 0, "2" }, { run("--undo-on-error", "-e", PATCH).status, stored() })
    end)

    it("takes them back after a signal", function()
      local code = PATCH .. ' print "written" io.flush() klua.sleep(60)'
      local job = helpers.start_klua({ "-n", kube.namespace, "--undo-on-error", "-e", code }, opts)
      job:wait_for "written"
      job:signal "INT"
      assert.same({ 130, "1" }, { job:wait().status, stored() })
    end)
  end)

  describe("with --ask", function()
    local LOOP = [[for n = 1, 4 do
      kube:resource("cm"):patch("a", { data = { a = tostring(n) } }) end]]

    it("shows each write that changes something, until the answer is all or quit", function()
      for answer, expected in pairs { q = { 1, "2" }, a = { 0, "4" } } do
        ConfigMap:patch("a", { data = { a = "1" } })
        local session = on_terminal("--ask", "-e", LOOP)
        session:expect('%+  a: "2".*%[q%]uit', true)
        session:send "y\r"
        session:expect('%+  a: "3".*%[q%]uit', true)
        session:send(answer .. "\r")
        assert.same(expected, { session:wait(), stored() })
      end
    end)

    it("asks again if a yes would now overwrite or delete something else", function()
      local session =
        on_terminal("--ask", "-e", PATCH .. ' kube:resource("cm"):delete_all { labels = "tmp" }')
      session:expect('%-  a: "1".*%[q%]uit', true)
      ConfigMap:patch("a", { metadata = { labels = { tmp = "1" } }, data = { a = "other" } })
      session:send "y\r"
      session:expect("has changed since.*%-  a: other.*%[q%]uit", true)
      ConfigMap:patch("a", { data = { unrelated = "1" } })
      session:send "y\r"
      session:expect("deleted   ConfigMap.*%[q%]uit", true)
      ConfigMap:create { metadata = { name = "late", labels = { tmp = "1" } } }
      session:send "y\r"
      session:expect("has changed since.*/late.*%[q%]uit", true)
      session:send "q\r"
      assert.same({ 1, "2" }, { session:wait(), stored() })
      assert.truthy(ConfigMap:find "late")
    end)

    it("asks once about deleting an owner together with its dependent", function()
      local owner = { apiVersion = "v1", kind = "ConfigMap", name = "a" }
      owner.uid = ConfigMap:get("a").metadata.uid
      ConfigMap:create { metadata = { name = "kid", ownerReferences = { owner } } }
      local code = 'kube:resource("cm"):delete_all { everything = true }'
      local session = on_terminal("--ask", "-e", code)
      session:expect "[q]uit"
      session:send "y\r"
      assert.equal(0, session:wait())
    end)

    it("asks again for a Secret's masked value, and for what a deleted object holds", function()
      local Secret = kube:resource "secret"
      Secret:create { metadata = { name = "s" }, stringData = { k = "old" } }
      local code = [[local Secret = kube:resource "secret"
        Secret:patch("s", { stringData = { k = "mine" } }) kube:resource("cm"):delete "a"]]
      local session = on_terminal("--ask", "-e", code)
      session:expect(("Make this change in %s?"):format(helpers.cluster().context))
      Secret:patch("s", { stringData = { k = "theirs" } })
      session:send "y\r"
      session:expect("has changed since.*%[q%]uit", true)
      session:send "y\r"
      session:expect("deleted   ConfigMap.*%[q%]uit", true)
      ConfigMap:patch("a", { data = { a = "theirs" } })
      session:send "y\r"
      session:expect("has changed since.*%-  a: theirs.*%[q%]uit", true)
      session:send "q\r"
      assert.same({ 1, "theirs" }, { session:wait(), stored() })
    end)

    it("asks once about a write whose result is random", function()
      local code = [[kube:resource("svc"):create {
        metadata = { generateName = "s-" }, spec = { ports = { { port = 80 } } } }]]
      local session = on_terminal("--ask", "-e", code)
      session:expect "[q]uit"
      session:send "y\r"
      assert.equal(0, session:wait())
    end)

    it("writes nothing without a terminal", function()
      local argv =
        { "setsid", "-w", helpers.build .. "/klua", "-n", kube.namespace, "--ask", "-e", PATCH }
      assert.matches("needs a terminal", helpers.run(argv, opts).stderr)
      assert.equal("1", stored())
    end)
  end)

  it("takes back one entry after another with undo() at the prompt", function()
    local session = on_terminal()
    session:enter(PATCH)
    session:enter(PATCH:gsub("2", "3") .. PATCH:gsub("2", "4"))
    session:enter "#kube:resource('cm'):list()"
    for _, value in ipairs { "2", "1" } do
      assert.matches("1 changed$", session:enter "undo()")
      assert.equal(value, stored())
    end
    session:enter 'kube:resource("cm"):create { metadata = { name = "x" } }'
    session:enter 'kube:resource("cm"):delete "x"'
    assert.matches("1 created$", session:enter "undo()")
    assert.matches("1 deleted$", session:enter "undo()")
    assert.matches("nothing to take back", session:enter "undo()")
    assert.equal(0, session:leave())
  end)
end)
