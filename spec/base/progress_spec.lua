local helpers = require "spec.helpers"

local ERASE = "\r\27[K"
local PRELUDE = [[
local klua = require "klua"
local private = debug.getregistry()["klua.require"]
local line <close> = private("klua.base.progress").start()
]]

---What a terminal of 20 columns receives.
local function on_terminal(code, term)
  local folder = helpers.temp_dir { ["main.lua"] = PRELUDE .. code }
  local env = helpers.lua_env { TERM = term or "xterm", SHELL = "/bin/sh", LUA = helpers.lua_path }
  env.PRELOAD, env.LD_PRELOAD = env.LD_PRELOAD or "", false
  local command = 'stty cols 20; LD_PRELOAD=$PRELOAD "$LUA" main.lua'
  local argv = { "script", "-qec", command, "/dev/null" }
  return helpers.output(argv, { env = env, cwd = folder, stdin = true })
end

describe("a progress line", function()
  it("is drawn and erased on a terminal", function()
    assert.equal(ERASE .. "working" .. ERASE, on_terminal [[line:update "working"]])
  end)

  it("is silent elsewhere", function()
    local result = helpers.lua { "-e", PRELUDE .. [[line:update "working"]] }
    assert.same({ status = 0, stdout = "", stderr = "" }, result)
    assert.equal("", on_terminal([[line:update "working"]], "dumb"))
  end)

  it("escapes control characters and bytes that are not UTF-8", function()
    local expected = ERASE .. [[\x1b\x0a\x9b\xffé]] .. ERASE
    assert.equal(expected, on_terminal [[line:update "\27\n\u{9b}\255é"]])
  end)

  it("never wraps", function()
    assert.equal(ERASE .. ("x"):rep(19) .. ERASE, on_terminal [[line:update(("x"):rep(99))]])
    assert.equal(ERASE .. ("語"):rep(9) .. ERASE, on_terminal [[line:update(("語"):rep(99))]])
  end)

  it("skips updates that come in a burst", function()
    local _, draws = on_terminal([[for _ = 1, 10000 do line:update "x" end]]):gsub("x", "")
    assert.is_true(draws >= 1 and draws < 100)
  end)

  it("makes way for a warning", function()
    local shown = on_terminal [[line:update "working"; private("klua.native.core").warn "odd"]]
    assert.matches("working" .. ERASE .. "klua: warning: odd", shown, 1, true)
  end)
end)
