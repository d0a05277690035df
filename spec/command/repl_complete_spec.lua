local helpers = require "spec.helpers"
local klua = require "klua"

describe("completion", function()
  local globals, session

  local function open(kube)
    local client = helpers.private "klua.client"
    local connect = client.connect
    globals = { klua = klua, kube = kube, string = string }
    session = helpers.private("klua.command.repl").open(globals)
    client.connect = connect -- a session watches it for good
  end

  ---Retries, since a loaded machine may outlast the patience of completion.
  local function complete(before, after)
    return table.unpack(helpers.eventually(function()
      local insertion, shown = session:complete(before, after or "")
      return not (shown or ""):find "the server is slow" and { insertion, shown }
    end))
  end

  local function assert_inserts(cases)
    for before, insertion in pairs(cases) do
      assert.same({ before, insertion }, { before, complete(before) })
    end
  end

  describe("on a cluster", function()
    setup(function()
      open(helpers.client())
      globals.R = globals.kube:resource "v1/ConfigMap"
      globals.Role = globals.kube:resource "roles"
      globals.Deployment = globals.kube:resource "deployments"
      globals.obj =
        globals.R:create { metadata = { name = "alpha", labels = { ["a.io/b"] = "c" } } }
      for _, name in ipairs { 'quo"te\27', "é1", "è2" } do
        globals.Role:create { metadata = { name = name } }
      end
      session:run "local mine = { one = 1, other = function() end, ['no name'] = 2 }"
    end)

    it("knows variables, keywords, fields and methods", function()
      assert_inserts {
        ["x = Depl"] = "oyment",
        ["print(min"] = "e",
        ["func"] = "tion",
        ["mine.on"] = "e",
        ["mine.n"] = "",
        ["mine:"] = "other",
        ["mine['no"] = " name'",
        ["klua.json.en"] = "code",
        ["klua.catalog.HTTP_ROU"] = "TE",
        ["R:pat"] = "ch",
        ["R.plu"] = "ral",
        ["R.client.namesp"] = "ace",
        ['obj.metadata.labels["'] = 'a.io/b"',
        ["-- Depl"] = "",
        ['"Depl'] = "",
      }
    end)

    it("lists the choices when it can add nothing", function()
      assert.same({ "", "delete      delete_all" }, { complete "R:delete" })
    end)

    it("knows the names of types, in each spelling", function()
      assert_inserts {
        ['kube:resource "statefuls'] = 'ets"',
        ["kube:resource('StatefulS"] = "et'",
        ['kube:resource "apps/v1/Sta'] = 'tefulSet"',
        ['kube:resource "statefulsets.'] = 'apps"',
        ['kube:can("get", "statefuls'] = 'ets"',
      }
      assert.equal("ets", (complete('kube:resource "statefuls', '")')))
    end)

    it("knows the names of objects, and writes them as Lua", function()
      assert_inserts {
        ['R:get "al'] = 'pha"',
        ['R:patch("al'] = 'pha"',
        [('R:get "%s/al'):format(globals.kube.namespace)] = 'pha"',
        ['kube:resource("cm"):delete "al'] = 'pha"',
        ['Role:get "q'] = 'uo\\"te\\x1b"',
        ['ns "kube-sy'] = 'stem"',
      }
    end)

    it("knows options and their values", function()
      assert_inserts {
        ["R:list { limit = 1,\n all_"] = "namespaces = ",
        ['R:patch("a", {}, { type = "str'] = 'ategic"',
        ['R:list { namespace = "kube-sy'] = 'stem"',
        ['help "R:pat'] = 'ch"',
      }
    end)

    it("knows field paths from the schema", function()
      assert_inserts {
        ["obj.immu"] = "table",
        ["obj.metadata.finali"] = "zers",
        ['Deployment:get("x").spec.template.spec.containers[1].imagePullP'] = "olicy",
        ['Deployment:explain "spec.strategy.roll'] = "ingUpdate",
        ['Deployment:patch("x", { spec = { paused = true, repl'] = "icas = ",
        ["Deployment:create { spec = { template = { spec = { containers = { { workingD"] = "ir = ",
        ["Deployment:create { nonsense = { zz"] = "",
      }
    end)

    it("never runs the user's code", function()
      local ran = {}
      local function spy()
        ran[#ran + 1] = debug.traceback()
      end
      local traps = { __index = spy, __pairs = spy, __call = spy, __eq = spy, __tostring = spy }
      globals.f, globals.trap = spy, setmetatable({ kind = "Pod" }, traps)
      setmetatable(globals, traps)
      for _, before in ipairs {
        "f().",
        "f 'x':",
        "trap.",
        "trap:",
        "trap.a.b.",
        'trap:get "',
        "trap { ",
        'trap "',
        "absent.",
        "R:delete('alpha').",
        "kube:resource(f()):get '",
      } do
        complete(before)
      end
      setmetatable(globals, nil)
      assert.same({}, ran)
      assert.truthy(globals.R:find "alpha")
    end)
  end)

  it("gives up on a server that does not answer", function()
    local server = helpers.server(function(_, reply)
      reply:stall()
    end)
    open(klua.connect { server = server.url, timeout = 3600 })
    assert.same(
      { "", "no completions: the server is slow" },
      { session:complete('kube:resource "', "") }
    )
  end)
end)
