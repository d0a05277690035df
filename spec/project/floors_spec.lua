local helpers = require "spec.helpers"

---Checks a tree of these files, which must give exactly these problems.
local function assert_finds(files, problems)
  local argv = { helpers.lua_path, helpers.root .. "/scripts/floors.lua" }
  for path in pairs(files) do
    table.insert(argv, path)
  end
  local ran = helpers.run(argv, { cwd = helpers.temp_dir(files) })
  local found = {}
  for line in ran.stderr:gmatch "[^\n]+" do
    table.insert(found, line)
  end
  assert.same(problems, found)
  assert.equal(problems[1] and 1 or 0, ran.status)
end

describe("the check of floors", function()
  it("takes imports that point down", function()
    assert_finds({
      ["lua/meta/native/core.lua"] = "",
      ["lua/klua/base/a.lua"] = 'require "klua.native.core"\n-- require "klua.show"',
      ["lua/klua/show/init.lua"] = 'require "klua.base.a"',
      ["runtime/data/a.h"] = "",
      ["runtime/data/a.c"] = '#include "data/a.h"',
      ["bindings/b.c"] = '#include "data/a.h"\n#include <lua.h>\n{"show", "klua.show"}',
    }, {})
  end)

  it("finds an upward require, also inside a function", function()
    assert_finds({
      ["lua/klua/base/a.lua"] = 'local show = require "klua.show"',
      ["lua/klua/base/b.lua"] = 'return function()\n  return require("klua.show").show()\nend',
      ["lua/klua/show/init.lua"] = "",
    }, {
      "lua/klua/base/a.lua:1: lua/klua/base/ may not import klua.show",
      "lua/klua/base/b.lua:2: lua/klua/base/ may not import klua.show",
    })
  end)

  it("finds an include that points up or sideways, or names a barred library", function()
    assert_finds({
      ["bindings/a.c"] = "#include <curl/curl.h>",
      ["runtime/data/schema/a.h"] = "#include <lauxlib.h>",
      ["runtime/data/yaml/a.c"] = '#include "data/schema/a.h"\n#include "net/a.h"',
      ["runtime/net/a.h"] = "",
    }, {
      "bindings/a.c:1: bindings/ may not include curl/curl.h",
      "runtime/data/schema/a.h:1: runtime/data/ may not include lauxlib.h",
      "runtime/data/yaml/a.c:1: runtime/data/yaml/ may not import data/schema/a.h",
      "runtime/data/yaml/a.c:2: runtime/data/yaml/ may not import net/a.h",
    })
  end)

  it("finds a circle within a floor", function()
    assert_finds({
      ["lua/klua/crd/a.lua"] = 'require "klua.crd.b"',
      ["lua/klua/crd/b.lua"] = 'return function()\n  require "klua.crd.a"\nend',
      ["runtime/net/a.c"] = '#include "net/b.h"',
      ["runtime/net/a.h"] = "",
      ["runtime/net/b.c"] = '#include "net/a.h"',
      ["runtime/net/b.h"] = "",
    }, {
      "lua/klua/crd/b.lua:2: a circle: "
        .. "lua/klua/crd/a.lua -> lua/klua/crd/b.lua -> lua/klua/crd/a.lua",
      "runtime/net/b.c:1: a circle: runtime/net/a -> runtime/net/b -> runtime/net/a",
    })
  end)

  it("finds a name without a module, and a folder without a floor", function()
    assert_finds({
      ["bindings/a.c"] = '{"get", "klua.resource.gone"}',
      ["lua/klua/attic/a.lua"] = "",
    }, {
      "bindings/a.c:1: klua.resource.gone does not exist",
      "lua/klua/attic/a.lua: its folder has no floor in scripts/floors.lua",
    })
  end)
end)
