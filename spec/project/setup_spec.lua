local helpers = require "spec.helpers"

local programs = helpers.private "klua.local.programs"

local RECORDER = '#!/bin/sh\necho "${0##*/} $*" >> "$CALLS"\n'

---Runs the set-up script on a machine that has only these programs, a compiler and Lua, and where
---pkg-config finds every library but libedit.
local function set_up(stand_ins)
  stand_ins.cc, stand_ins["lua5.4"] = "#!/bin/sh\n", "#!/bin/sh\n"
  stand_ins["pkg-config"] = stand_ins["pkg-config"] or '#!/bin/sh\n[ "$2" != libedit ]\n'
  local bin = helpers.temp_dir(stand_ins)
  helpers.output { "ln", "-s", programs.on_path "dirname", programs.on_path "env", bin }
  local calls = helpers.temp_file ""
  local env = { CALLS = calls, PATH = bin, CC = false, LUA = false, PKG_CONFIG = false }
  local result = helpers.run({ "scripts/setup", "build" }, { env = env })
  return { status = result.status, stderr = result.stderr, calls = helpers.read_file(calls) }
end

local function user(id)
  return ("#!/bin/sh\necho %d\n"):format(id)
end

describe("the set-up script", function()
  it("installs only what is missing, and says so", function()
    local result = set_up { id = user(0), ["apt-get"] = RECORDER }
    assert.equal("setup: installing with apt-get: libedit-dev\n", result.stderr)
    assert.matches(
      "^apt%-get .*update\napt%-get .*install .*recommends libedit%-dev\n$",
      result.calls
    )
  end)

  it("does nothing when nothing is missing", function()
    local result = set_up { ["pkg-config"] = "#!/bin/sh\n", ["apt-get"] = RECORDER }
    assert.same({ status = 0, calls = "", stderr = "" }, result)
  end)

  it("uses sudo for anyone but root", function()
    local result = set_up { id = user(1000), ["apt-get"] = RECORDER, sudo = RECORDER }
    assert.matches("^sudo apt%-get .*update\nsudo .*libedit%-dev\n$", result.calls)
  end)

  it("names what is missing where it cannot install", function()
    for _, machine in ipairs { { id = user(0) }, { id = user(1000), ["apt-get"] = RECORDER } } do
      local result = set_up(machine)
      assert.same({ 1, "" }, { result.status, result.calls })
      assert.matches(" libedit%-dev\n$", result.stderr)
    end
  end)
end)
