local helpers = require "spec.helpers"

local manifests = helpers.private "klua.manifest"
local paths = helpers.private "klua.manifest.paths"

describe("manifest paths", function()
  local folder
  before_each(function()
    local files = {}
    for name in
      ("b.yaml a.YML c.txt [x].json sub/d.json sub/deep/e.yaml .git/f.yaml .g.yaml"):gmatch "%S+"
    do
      files[name] = ""
    end
    folder = helpers.temp_dir(files)
    helpers.output { "ln", "-s", "..", folder .. "/sub/loop" }
  end)

  local function expand(...)
    local given = { ... }
    for i, path in ipairs(given) do
      given[i] = folder .. "/" .. path
    end
    return (table.concat(paths.expand(given), " "):gsub(folder:gsub("%p", "%%%0") .. "/", ""))
  end

  it("give a folder's YAML and JSON files at any depth, but not hidden ones", function()
    assert.equal("[x].json a.YML b.yaml sub/d.json sub/deep/e.yaml", expand "")
  end)

  it("may be globs, and give each file once", function()
    assert.equal("b.yaml sub/deep/e.yaml", expand "**/*.yaml")
    assert.equal("b.yaml c.txt", expand "[b-c].*")
    assert.equal("sub/d.json", expand "s?b/[!e].json")
    assert.equal("sub/d.json sub/deep/e.yaml", expand "*/")
    assert.equal("[x].json b.yaml", expand("[x].json", "b.yaml", "sub/../b.yaml"))
  end)

  it("raise when they give nothing", function()
    for path, message in pairs { absent = "cannot read", ["*.toml"] = "matches no file" } do
      helpers.raises("Invalid", function()
        expand(path)
      end, message)
    end
    helpers.raises("Invalid", function()
      paths.expand(helpers.temp_dir())
    end, "holds no .yaml")
  end)
end)

describe("manifest text", function()
  local function summary(text)
    local found = {}
    for i, entry in ipairs(manifests.parse(text, "a.yaml")) do
      found[i] = ("%s:%d %s/%s"):format(
        entry.file,
        entry.line,
        entry.object.apiVersion,
        entry.object.kind
      )
    end
    return found
  end

  it("gives each object its line, and flattens Lists", function()
    assert.same(
      { "a.yaml:5 v1/Pod", "a.yaml:9 x/v1/A", "a.yaml:11 x/v1/AccessList" },
      summary [[
# a comment
apiVersion: v1
kind: PodList
items:
- metadata: {name: a}
---
kind: List
items:
- {apiVersion: x/v1, kind: A}
---
{apiVersion: x/v1, kind: AccessList, metadata: {name: a}, items: [1]}
]]
    )
  end)

  it("knows the lines of JSON too", function()
    local text =
      '{"kind":"List","items":[\n\n{"apiVersion":"v1","kind":"A"}]}\n{"apiVersion":"v1","kind":"B"}'
    assert.same({ "a.yaml:3 v1/A", "a.yaml:4 v1/B" }, summary(text))
  end)

  it("refuses a document that is no object of some type", function()
    for text, message in pairs {
      ["\n- 1"] = "a.yaml:2: expected an object, got array",
      ["apiVersion: v1"] = "a.yaml:1: the object has no kind",
      ["kind: List"] = "needs the field 'items'",
    } do
      helpers.raises("Invalid", function()
        summary(text)
      end, message)
    end
  end)
end)
