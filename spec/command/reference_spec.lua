local helpers = require "spec.helpers"
local klua = require "klua"

local help = helpers.private "klua.command.reference.help"

local function help_on(subject)
  return help.text(klua, subject, {})
end

describe("help", function()
  it("lists the commands and the topics", function()
    assert.matches('use "context".*Topics.*client, resource', help_on())
    assert.matches(
      "\n  R:patch +Patches the object and returns it as stored%.\n",
      help_on "resource"
    )
  end)

  it("describes a function with its options, inherited ones included", function()
    local text = help_on(helpers.client():resource("pods").patch)
    assert.matches("^R:patch%(ref, patch, opts%?%) %-> Object\n  Patches", text)
    assert.matches('\n  type +%("merge"|"json"|"strategic"%) Default.*\n  timeout ', text)
    for _, name in ipairs { "patch", "R:patch", "R.patch" } do
      assert.equal(text, help_on(name))
    end
  end)

  it("knows functions and values however they are implemented", function()
    local cache <close> = helpers.client():resource("pods"):cache()
    for subject, title in pairs {
      [klua.spawn] = "klua.spawn(",
      [klua.connect] = "klua.connect(",
      [klua.json.encode] = "klua.json.encode(",
      [klua.json] = "klua.json\n",
      [cache.get] = "cache:get(",
      [cache] = "klua.Cache\n",
      [helpers.client()] = "klua.Client\n",
    } do
      assert.equal(title, help_on(subject):sub(1, #title))
    end
  end)

  it("has a page for every name, within the width of the screen", function()
    for name in pairs(help.names()) do
      for line in help.text(klua, name, { width = 100 }):gmatch "\n( [^\n]*)" do
        assert.is_true(utf8.len(line) <= 100, line)
      end
    end
  end)

  it("refuses what it does not know", function()
    local subjects = { conect = "did you mean 'connect'", [print] = "not part of klua" }
    for subject, text in pairs(subjects) do
      helpers.raises("Invalid", function()
        help_on(subject)
      end, text)
    end
  end)
end)

describe("the reference", function()
  it("reads types that hold spaces", function()
    local entry = helpers.private "klua.command.reference.parse"(table.concat({
      "---Does it.",
      "---@param f? fun(a: table<string, any>): integer, string Is called.",
      "---@return { a: string }[] rows In order.",
      "function klua.it(f) end",
    }, "\n"))[1]
    assert.same({ "klua.it", "Does it." }, { entry.name, entry.text })
    local wanted = "fun(a: table<string, any>): integer, string"
    assert.same(
      { { name = "f", optional = true, type = wanted, text = "Is called." } },
      entry.params
    )
    assert.same(
      { { name = "rows", optional = false, type = "{ a: string }[]", text = "In order." } },
      entry.returns
    )
  end)

  it("becomes a page in which every link has its heading", function()
    local page = helpers.lua({ "scripts/reference.lua" }, { cwd = helpers.root }).stdout
    assert.matches("### `R:patch(ref, patch, opts?) -> Object`", page, 1, true)
    local anchors = {}
    for heading in page:gmatch "\n#+ ([^\n]*)" do
      anchors[heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-")] = true
    end
    for anchor in page:gmatch "%]%(#(.-)%)" do
      assert.is_true(anchors[anchor], anchor)
    end
  end)
end)

describe("the reference", function()
  it("is current in docs/reference.md", function()
    local page = helpers.lua({ "scripts/reference.lua" }, { cwd = helpers.root }).stdout
    assert.is_true(page == helpers.read_file "docs/reference.md", "run make reference")
  end)
end)
