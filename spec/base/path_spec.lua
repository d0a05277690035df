local Random = require "spec.helpers.random"
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local show = helpers.private "klua.show"

local POD = klua.json.decode [[{
  "apiVersion": "v1", "kind": "Pod",
  "metadata": { "name": "web", "labels": { "app.kubernetes.io/name": "shop" }, "gone": null },
  "spec": { "containers": [
    { "name": "a", "image": "a:1", "tty": false, "ports": [{ "port": 80 }, { "port": 443 }] },
    { "name": "b", "image": "b:2", "ports": [] },
    { "name": "c", "image": "c:3", "ports": [{ "port": 8080 }] }
  ] }
}]]

describe("klua.query", function()
  it("gives every match of either form of path", function()
    for path, expected in pairs {
      [".spec.containers[0].image"] = { "a:1" },
      ["{.spec.containers[-1].name}"] = { "c" },
      ["$.spec.containers[1:].name"] = { "b", "c" },
      [".spec.containers[0].tty"] = { false },
      [".metadata.gone"] = { klua.null },
      [".metadata.labels.app\\.kubernetes\\.io/name"] = { "shop" },
      [".metadata.labels['app.kubernetes.io/name']"] = { "shop" },
      ["{['metadata.name', 'kind']}"] = { "web", "Pod" },
      ['.spec.containers[?(@.name == "b")].image'] = { "b:2" },
      ["..ports[?(@.port>=443)].port"] = { 443, 8080 },
      -- kubectl stops at the empty array, and fails on the three after it.
      [".spec.containers[*].ports[*].port"] = { 80, 443, 8080 },
      [".spec.containers[*].ports[1].port"] = { 443 },
      [".spec.containers[1:99].name"] = { "b", "c" },
      [".kind[0]"] = {},
      ["spec.containers[1].image"] = { "a:1" },
      ["spec.containers[*].name"] = { "a", "b", "c" },
      ["metadata.labels.app.kubernetes.io/name"] = { "shop" },
      ["spec.absent.deeper"] = {},
    } do
      assert.same(expected, klua.query(POD, path), path)
    end
    assert.same({ "web", "web" }, klua.query({ POD, POD }, "{.items[*].metadata.name}"))
    assert.same({ "x" }, klua.query({ [".dockerconfigjson"] = "x" }, ".dockerconfigjson"))
    assert.equal("[]", klua.json.encode(klua.query(nil, ".")))
  end)

  it("says what is wrong with a path", function()
    for path, problem in pairs {
      [".a[1"] = "character 5: expected ']'",
      ["{.a"] = "expected '}'",
      [".a[b]"] = "a quoted name",
      [".a[::0]"] = "step must be above 0",
      [".a[99999999999999999999]"] = "too large",
      ['.a[?(@.b=="c"&&@.d)]'] = "one comparison",
      [".a[?(@.b==c)]"] = "quoted text",
      [".a | length"] = "expected '.' or '['",
      ['{.a}{"\\n"}'] = "is a template",
      ["{range .items[*]}{.a}{end}"] = "is a template",
      ["a[?(@.b)]"] = "must start with a dot",
      [(".a[?(@"):rep(1000)] = "limit of 20 levels",
    } do
      helpers.raises("Invalid", function()
        klua.query(POD, path)
      end, problem)
    end
    local cycle = {}
    cycle.a, cycle.b = cycle, cycle
    helpers.raises("Invalid", function()
      klua.query(cycle, "..c")
    end, "limit of 512 levels")
  end)

  it("warns once of [0] in a path that counts from 1", function()
    local log = bundles.capture_log()
    for _ = 1, 2 do
      assert.same({}, klua.query(POD, "spec.containers[0].name"))
    end
    assert.equal(1, #log)
    assert.matches("counts from 1; with a dot in front", log[1], 1, true)
  end)

  it("agrees with kubectl on random paths", function()
    local random = Random.new(13)
    local WORDS = { "a", "b", "c d", "é" }
    -- Arrays have three items or more, since kubectl fails on an index past the end.
    local function record(depth)
      local made = { n = random:integer(5), s = random:pick(WORDS), on = random:integer(2) == 1 }
      made["x.io/k"] = random:pick { random:integer(9), false } or nil
      if depth > 0 then
        made.one, made.list = record(depth - 1), {}
        for i = 1, 2 + random:integer(2) do
          made.list[i] = record(depth - 1)
        end
      end
      return made
    end
    local function subscript()
      local order = random:pick { "==", "!=", "<", "<=", ">", ">=" }
      local space, quote = random:pick { "", " " }, random:pick { '"', "'" }
      return random:pick {
        "*",
        tostring(random:integer(6) - 4),
        random:pick { "", "0", "1", "-3" } .. ":" .. random:pick { "", "2", "3", "-1" },
        random:pick { "", "1" } .. "::" .. random:integer(3),
        ("%d,%d"):format(random:integer(3) - 1, random:integer(3) - 1),
        ("?(@.n%s%s%s%d)"):format(space, order, space, random:integer(5)),
        ("?(@.s%s%s%s%s)"):format(order, quote, random:pick(WORDS), quote),
        ("?(@.one.n%s@.n)"):format(order),
        ("?(@.on==%s)"):format(random:pick { true, false }),
        "?(@.x\\.io/k)",
      }
    end
    local function random_path()
      local path, descends = random:pick { ".spec", "$.spec", "@.spec" }, false
      for _ = 1, random:integer(4) - 1 do
        local list = random:pick { ".list", ".list", "['list']", descends and ".list" or "..list" }
        descends = descends or list == "..list"
        path = path .. random:pick { ".one", list .. "[" .. subscript() .. "]" }
      end
      return path .. random:pick { "", ".n", ".s", ".x\\.io/k", "['s','n']", "..n", ".*", ".no" }
    end
    local function texts(matches, path)
      local encoded = {}
      for i, match in ipairs(matches) do
        encoded[i] = klua.json.encode(match)
      end
      -- kubectl takes the members of a map in no fixed order.
      if path:find "%.[.*]" then
        table.sort(encoded)
      end
      return encoded
    end

    local obj = bundles.object("example.com/v1/Widget", "w", { spec = record(3) })
    local paths = {}
    for i = 1, 300 do
      paths[i] = "{" .. random_path() .. "}"
    end
    local file = helpers.temp_file(klua.json.encode(obj), "widget.json")
    local format = "jsonpath-as-json=" .. table.concat(paths)
    local answers = klua.json.decode_all(
      helpers.kubectl { "patch", "--local", "-f", file, "--type=merge", "-p", "{}", "-o", format }
    )
    assert.equal(#paths, #answers)
    local with_matches = 0
    for i, path in ipairs(paths) do
      assert.same(texts(answers[i], path), texts(klua.query(obj, path), path), path)
      with_matches = with_matches + math.min(#answers[i], 1)
    end
    assert.is_true(with_matches > #paths // 2)
  end)
end)

describe("a path", function()
  it("is a column, whose matches are joined by commas", function()
    local columns = { ".metadata.name", "{..port}", '.spec.containers[?(@.name=="b")].image' }
    local shown = show.render({ POD }, { columns = columns, format = "csv" }, {})
    assert.equal('web,"80,443,8080",b:2', shown:match "\n(.*)")
  end)

  it("does not unmask a Secret in a column", function()
    local secret = bundles.object("v1/Secret", "s", { data = { a = "aGk=" } })
    assert.equal("A\n***", show.render({ secret }, { columns = { { "A", "..a" } } }, {}))
  end)

  it("is a bundle's property", function()
    local bundle = klua.bundle { objects = { POD } }
    local function property(path)
      return bundle:property("v1/Pod", "web", path)
    end
    assert.equal("a:1", property ".spec.containers[0].image")
    assert.equal("a:1", property "spec.containers[1].image")
    assert.same({ 8080 }, property ".spec.containers[2].ports[*].port")
    assert.is_nil(property "metadata.gone")
  end)

  it("gets a warning as a column that is always empty, unless the schema has it", function()
    local Pod, log = helpers.client():resource "v1/Pod", bundles.capture_log()
    Pod:create(bundles.pod "web")
    local columns = {
      "Name",
      "spec.nodeName",
      "metadata.labels.a.io/b",
      ".spec.containers[*].env[0].value",
      "spec.nodename",
      ".spec.containers[0].imag",
    }
    show.render(Pod:list(), { columns = columns }, {})
    show.render({ { team = "db" } }, { columns = { "team", "taem" } }, {})
    assert.same({
      "the column 'spec.nodename' is empty: Pod.spec has no field 'nodename'; "
        .. "did you mean 'nodeName'?",
      "the column '.spec.containers[0].imag' is empty: Pod.spec.containers has no field 'imag'; "
        .. "did you mean 'image'?",
      "the column 'taem' is empty: no row has that field; did you mean 'team'?",
    }, log)
  end)
end)
