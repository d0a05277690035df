local helpers = require "spec.helpers"
local klua = require "klua"

describe("klua.log", function()
  local function records(code)
    local args = { "--log-format", "json", "-e", code }
    local result, found = helpers.klua(args), {}
    for line in result.stderr:gmatch "[^\n]+" do
      local record = klua.json.decode(line)
      assert.is_true(math.abs(klua.time.parse(record.ts) - klua.time.now()) < 600)
      record.ts = nil
      table.insert(found, record)
    end
    return found, result
  end

  it("writes one line of text for each call, whatever the text holds", function()
    local result = helpers.klua {
      "-e",
      [[klua.log.info("made", { size = 3, name = "a-b", note = "two words", list = { 1 } })
        klua.log.with { id = 1 }.warn("a\nklua: forged \27[2J", { v = "x\ny" })
        klua.log.error "broke"]],
    }
    assert.same({ 0, "" }, { result.status, result.stdout })
    assert.equal(
      'klua: made list=[1] name=a-b note="two words" size=3\n'
        .. 'klua: warning: a\\nklua: forged \\x1b[2J id=1 v="x\\ny"\n'
        .. "klua: error: broke\n",
      result.stderr
    )
  end)

  it("writes JSON, also in the sandbox and for values that have none", function()
    local code = [[
      local _, err = pcall(klua.quantity, "x")
      klua.log.info("a\n\255", { level = 1, nan = 0/0, bytes = "\255", t = { a = true } })
      klua.log.error(err, { err = err, s = { kind = "Secret", data = { k = "c2VjcmV0" } } })]]
    local found, result = records(code)
    assert.matches("nan", found[1].nan)
    found[1].nan = nil
    assert.same(
      { level = "info", msg = "a\n\\xff", ["fields.level"] = 1, bytes = "\\xff", t = { a = true } },
      found[1]
    )
    assert.same({ "error", found[2].msg }, { found[2].level, found[2].err })
    assert.matches("%(Invalid%)$", found[2].err)
    assert.not_matches("c2VjcmV0", result.stderr)
    local confined = helpers.klua { "--sandbox", "--log-format=json", "-e", "klua.log.warn 'w'" }
    assert.equal("w", klua.json.decode(confined.stderr).msg)
  end)

  it("writes a Secret as its name and an error as its text, wherever they are", function()
    local found = records [[
      local secret = { kind = "Secret", metadata = { name = "s" }, data = { k = "c2VjcmV0" } }
      local _, err = pcall(klua.quantity, "x")
      klua.log.info("inside", { all = { secret }, last = { err = err }, on = false })
      klua.log.info("as the fields", secret)
      klua.log.info("no object", { kind = "Secret", name = "s", size = 1 })]]
    assert.same({ { { kind = "Secret", name = "s" } }, false }, { found[1].all, found[1].on })
    assert.matches("%(Invalid%)$", found[1].last.err)
    assert.same({ level = "info", msg = "as the fields", kind = "Secret", name = "s" }, found[2])
    assert.equal(1, found[3].size)
  end)

  it("has klua's own warnings and the last error be JSON too", function()
    local found, result = records "warn 'careful' local t = nil; return t.x"
    assert.same({ 1, 2 }, { result.status, #found })
    assert.same({ level = "warn", msg = "careful" }, found[1])
    assert.equal("error", found[2].level)
    assert.matches("attempt to index", found[2].msg)
    assert.matches("stack traceback", found[2].traceback)
  end)

  it("refuses an unknown format, and fields that are not named", function()
    local result = helpers.klua { "--log-format", "xml", "-e", "" }
    assert.equal(2, result.status)
    assert.matches("text or json", result.stderr)
    for text, fields in pairs { ["not ':'"] = "message", ["need names"] = { 1 } } do
      helpers.raises("Invalid", function()
        klua.log.info("m", fields)
      end, text)
    end
  end)
end)
