local helpers = require "spec.helpers"
local klua = require "klua"

local SCRIPT = [[
local args = klua.args {
  "Does it.",
  "OLD-NAME",
  { "[FILE...]", help = "what to read" },
  type = "TYPE",
  max_count = { "N", default = 3, help = "at most", short = "m" },
  force = false,
  wait = true,
  since = { type = "duration", default = "1m" },
  mode = { choices = { "a", "b" } },
  label = { many = true },
}
print(klua.json.encode(args))]]

local function run(source, line, flags)
  local args = flags or {}
  table.insert(args, helpers.temp_file(source, "s.lua"))
  for word in line:gmatch "%S+" do
    table.insert(args, (word:gsub("^''$", "")))
  end
  return helpers.klua(args)
end

local function parsed(line, flags)
  local ran = run(SCRIPT, line, flags)
  assert.equal(0, ran.status, ran.stderr)
  return klua.json.decode(ran.stdout:match "[^\n]*")
end

describe("klua.args", function()
  local DEFAULTS = klua.json.decode [[{ "old_name": "x", "file": [], "type": "t", "max_count": 3,
    "force": false, "wait": true, "since": 60, "label": [] }]]

  it("gives defaults, also in the sandbox", function()
    assert.same(DEFAULTS, parsed "x --type t")
    assert.same(DEFAULTS, parsed("x --type t", { "--sandbox" }))
  end)

  it("takes flags among operands, and only operands after --", function()
    local line = "--force x --type=-t -m -5 --no-wait - --since 1h30m --mode b --label=a=1 "
      .. "--label b -- -n --help --plan"
    assert.same({
      old_name = "x",
      file = { "-", "-n", "--help", "--plan" },
      type = "-t",
      max_count = -5,
      force = true,
      wait = false,
      since = 5400,
      mode = "b",
      label = { "a=1", "b" },
    }, parsed(line))
  end)

  it("passes over the flags of plans and journals", function()
    local folder = helpers.temp_dir()
    assert.same(DEFAULTS, parsed(("--plan-file %s/p x --plan --type t --dry-run"):format(folder)))
    assert.same(DEFAULTS, parsed(("--journal=%s/j --undo-on-error x --type t"):format(folder)))
  end)

  it("prints help", function()
    local ran = run(SCRIPT, "--nonsense -h", { "--sandbox" })
    assert.same({ 0, "" }, { ran.status, ran.stderr })
    assert.equal(
      [[
usage: s.lua [flags] --type TYPE OLD-NAME [FILE...]

Does it.

  FILE               what to read (may be repeated)
  --force
  --label LABEL      (may be repeated)
  -m, --max-count N  at most (default 3)
  --mode MODE        (one of a, b)
  --since SINCE      (default 1m)
  --type TYPE
  --no-wait
  -h, --help         print this
]],
      ran.stdout:match "^(.*\n)\nklua's own flags"
    )
  end)

  it("exits with 2 for wrong usage", function()
    for line, expected in pairs {
      [""] = "missing OLD-NAME, --type\nusage: s.lua [flags] --type TYPE",
      ["--froce"] = "unknown flag --froce; did you mean '--force'?",
      ["--no-type"] = "unknown flag --no-type",
      ["--type --force"] = "--type needs a value",
      ["--type -- x"] = "--type needs a value",
      ["--type t ''"] = "OLD-NAME needs a value",
      ["-m 2.5"] = "--max-count needs a whole number, not '2.5'",
      ["-m 99999999999999999999"] = "needs a whole number",
      ["--since soon"] = "--since needs a time",
      ["--force=maybe"] = "--force needs true or false",
      ["--mode c"] = "--mode needs one of a, b, not 'c'",
      ["x --type t -n"] = "-n needs a value",
      ["x --type t -nshop"] = "unknown flag -nshop",
      ["x --type t --request-timeout soon"] = "--request-timeout needs a time",
      ["x --type t \u{2014}namespace shop"] = "typographic dash",
    } do
      local ran = run(SCRIPT, line)
      assert.same({ 2, "" }, { ran.status, ran.stdout }, line)
      assert.matches(expected, ran.stderr, 1, true)
    end
    assert.matches("unexpected argument 'x'", run("pcall(klua.args, {}) print 'on'", "x").stderr)
  end)

  it("raises for a mistake in the spec", function()
    for spec, expected in pairs {
      ['label = "app"'] = 'a default is { default = "app" }',
      ["a = { defualt = 1 }"] = "a: unknown option 'defualt'; did you mean 'default'?",
      ['"", "file"'] = "an operand is written",
      ['"", "[A]", "B"'] = "B: it cannot follow [A]",
      ['"", "A", a = 1'] = "the name is there twice",
      ['namespace = "NAME"'] = "its value is kube.namespace",
      ['as = "USER"'] = "--as is klua's own flag",
      ["dry_run = false"] = "--dry-run is klua's own flag",
      ['count = { short = "n" }'] = "-n is klua's own flag",
    } do
      local ran = run(("klua.args { %s }"):format(spec), "")
      assert.equal(1, ran.status)
      assert.matches(expected, ran.stderr, 1, true)
    end
  end)

  it("finds no arguments in a bare command line", function()
    local ran = helpers.klua({}, { stdin = "print(next(klua.args {}))" })
    assert.same({ status = 0, stdout = "nil\n", stderr = "" }, ran)
  end)

  it("works in stock Lua", function()
    local script = helpers.temp_file("klua = require 'klua' " .. SCRIPT)
    assert.same(
      DEFAULTS,
      klua.json.decode(helpers.lua({ script, "--type", "t", "--", "x" }).stdout)
    )
    assert.equal(2, helpers.lua({ script, "--type", "t", "x", "--dry-run" }).status)
  end)

  describe("on a cluster", function()
    local CREATE = " kube:resource('cm'):create { metadata = { generateName = 'a' } }"
    local home, shop

    local function run_at_home(source, line, ...)
      return run(
        source,
        line,
        { "--kubeconfig", helpers.cluster().kubeconfig, "-n", home.namespace, ... }
      )
    end

    local function counts()
      return { #home:resource("cm"):list(), #shop:resource("cm"):list() }
    end

    before_each(function()
      home, shop = helpers.client(), helpers.client()
    end)

    it("gives klua its connection flags", function()
      local source = "klua.args {}"
        .. CREATE
        .. " klua.args {} print(klua.connect().namespace, kube.timeout)"
      local ran =
        run_at_home(source, "-n default --request-timeout=7s -v --namespace " .. shop.namespace)
      assert.equal(shop.namespace .. "\t7.0\n", ran.stdout, ran.stderr)
      assert.matches("POST", ran.stderr)
      assert.same({ 0, 1 }, counts())
    end)

    it("impersonates the command line's user, and none that the script adds", function()
      local ran = run_at_home("klua.args {}" .. CREATE, "--as bob", "--sandbox")
      assert.matches('User "bob" cannot create', ran.stderr, 1, true)
      ran = run_at_home("arg[1] = '--as=bob' klua.args {}" .. CREATE, "", "--sandbox")
      assert.equal(0, ran.status, ran.stderr)
    end)

    it("raises when a client was made before it could take them", function()
      for _, client in ipairs { "kube", "klua.connect()" } do
        local source = "local C = %s:resource 'cm' print(pcall(klua.args, {})) "
          .. "C:create { metadata = { name = 'a' } }"
        local ran = run_at_home(source:format(client), "-n " .. shop.namespace)
        assert.matches("call it first", ran.stdout)
        assert.equal(1, ran.status)
      end
      assert.same({ 0, 0 }, counts())
    end)

    it("keeps refusing after such an error, however often it is called", function()
      local source = "local C = kube:resource 'cm' kube = nil pcall(klua.args, {}) "
        .. "pcall(klua.args, {}) C:create { metadata = { name = 'a' } }"
      assert.matches("not impersonated", run_at_home(source, "--as bob", "--sandbox").stderr)
    end)
  end)
end)
