local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"

local function assert_reads(read, cases, refused)
  for text, number in pairs(cases) do
    assert.equal(number, read(text), text)
    assert.equal(math.type(number), math.type(read(text)), text)
  end
  for _, value in ipairs(refused) do
    helpers.raises("Invalid", function()
      read(value)
    end)
  end
end

describe("klua.quantity", function()
  it("is an exact integer when whole, and else the nearest float", function()
    assert_reads(klua.quantity, {
      ["500Mi"] = 524288000,
      ["1.5Gi"] = 1610612736,
      ["7Ei"] = 7 << 60,
      ["8Ei"] = 2 ^ 63,
      ["0.1Ki"] = 102.4,
      ["1.1k"] = 1100,
      ["2000m"] = 2,
      ["-100m"] = -0.1,
      ["5n"] = 5e-9,
      ["1E"] = 1000000000000000000,
      ["12E3"] = 12000,
      ["1e100"] = 1e100,
      ["1e+003"] = 1000,
      ["1.5e-100"] = 1.5e-100,
      ["10e9223372036854775807"] = math.huge,
      [" 1Ki "] = 1024,
      [".5"] = 0.5,
      ["0"] = 0,
      ["9007199254740993"] = 9007199254740993,
      [2] = 2,
    }, { "", "Mi", "1GB", "1K", "1 Mi", "1.2.3", "1e", "1e9223372036854775808", true })
  end)

  it("reads what the server reads, as the same value", function()
    local random, PodTemplate = Random.new(11), helpers.client():resource "v1/PodTemplate"
    local function stored(text)
      local spec = {
        containers = { { name = "a", image = "a" } },
        volumes = { { name = "a", emptyDir = { sizeLimit = text } } },
      }
      local template = { metadata = { name = "a" }, template = { spec = spec } }
      local created = PodTemplate:create(template, { dry_run = true })
      return created.template.spec.volumes[1].emptyDir.sizeLimit
    end
    -- The server rounds to 1n and caps a binary quantity at 2^63, so these stay within both.
    -- stylua: ignore
    local pieces = {
      { "", "", "", "+", " ", "++" },
      { "0", "1", "007", "5.", ".5", "1.25", "3.000", "1.2.3", "1,5", "0x1" },
      { "", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei",
        "e3", "E3", "e+3", "e-3", "e003", "e18", "e19", "e100", "E+250", "e-0006",
        "K", "ki", "i", "e", "e+", "e1.5", "e3k", " k" },
      { "", "", "", "", " ", "B" },
    }
    for _ = 1, 300 do
      local text = ""
      for _, choices in ipairs(pieces) do
        text = text .. random:pick(choices)
      end
      local accepted, canonical = pcall(stored, text)
      assert.equal(accepted, (pcall(klua.quantity, text)), text)
      if accepted then
        assert.equal(klua.quantity(canonical), klua.quantity(text), text)
      end
    end
  end)
end)

describe("klua.duration", function()
  it("gives seconds", function()
    assert_reads(klua.duration, {
      ["1h30m"] = 5400,
      ["1.5h"] = 5400,
      ["0.1s200ms"] = 0.3,
      ["-2m"] = -120,
      ["1\u{B5}s1ns"] = 1.001e-6,
      ["1w1d"] = 691200,
      ["0"] = 0,
      [1.5] = 1.5,
    }, { "", "90", "h", "1x", "1h 30m", "1.2.3s", ("9"):rep(30) .. "h", {} })
  end)
end)

describe("klua.time", function()
  it("parses RFC 3339 in any zone", function()
    assert_reads(klua.time.parse, {
      ["1970-01-01T00:00:00Z"] = 0,
      ["2000-02-29T01:30:00+01:30"] = 951782400,
      ["1969-12-31t23:59:59.000z"] = -1,
      ["1970-01-01T00:00:00.25-00:01"] = 60.25,
    }, {
      "2030-01-31",
      "2030-01-31T12:00:00",
      "2100-02-29T00:00:00Z",
      "2030-13-01T00:00:00Z",
      "2030-01-01T24:00:00Z",
      5,
    })
  end)

  it("formats as the C library does, and reads that back", function()
    local random = Random.new(3)
    for _ = 1, 3000 do
      local seconds = random:integer(1 << 35) - (1 << 33)
      assert.equal(os.date("!%Y-%m-%dT%H:%M:%SZ", seconds), klua.time.format(seconds))
      assert.equal(seconds, klua.time.parse(klua.time.format(seconds)))
    end
  end)

  it("keeps the six digits of a Lease", function()
    for _, text in ipairs {
      "2030-01-31T12:00:00.000000Z",
      "2030-01-31T12:00:59.999999Z",
      "2030-01-31T12:00:00.123457Z",
    } do
      assert.equal(text, klua.time.format(klua.time.parse(text), { digits = 6 }))
    end
  end)

  it("tells the time of day, and refuses to format what is none", function()
    assert.near(os.time(), klua.time.now(), 600)
    assert_reads(klua.time.format, {}, { "now", 0 / 0, 1e15 })
  end)
end)
