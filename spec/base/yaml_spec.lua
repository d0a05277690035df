local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"

local encode, decode, decode_all = klua.yaml.encode, klua.yaml.decode, klua.yaml.decode_all

local function refused(text, message)
  return helpers.raises("Invalid", function()
    decode_all(text, { name = "a.yaml" })
  end, message)
end

---What kubectl makes of the lines, put under the key `v` of an object. It asks no server.
local function kubectl_reads(lines)
  local text = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nv:\n" .. lines
  local argv = { "kubectl", "label", "--local", "-f", helpers.temp_file(text), "a=b", "-o", "json" }
  return klua.json.decode(helpers.output(argv)).v
end

local utf16 = helpers.utf16

describe("klua.yaml.decode", function()
  it("types scalars, keys, tags and merges as kubectl does", function()
    local cases = [[
      y; Yes; ON; true; n; No; OFF; false; yEs; tRUE; nULL; ~; null; Null; NULL; ; 0; -0; 00
      0644; 0o644; 0O7; 089; -089; 0x1F; -0x1F; 0X1f; 0x; 0b101; -0b11; 0b2; +1; 1_000; 1_
      1_0.5; 0_7
      1e3; 1E+3; 1.0; 1.; 1.10; .5; -.5; +.5e1; .5_0; ._5; .; -x; +; 1234e56; 1e-400; 0x0x1
      9223372036854775807; -9223372036854775808; 9223372036854775808; 99999999999999999999
      1000000000000000; 9007199254740993; 0.30000000000000004; 0xFFFFFFFFFFFFFFFFF
      12:30; 2001-12-14; 2001-12-14T21:59:43Z; =; _1; 1e999; 0x1p4; 1.2.3; inf; 1e; "yes"; '1'
      !!str 1; !foo 1; ! 1; !!int "1"; !!float 1; !!bool "yes"; !!null ""; !!binary aGk=; "a\0b"
      {1: a, 0x10: b, 2.0: c, on: d, n: e, 1.5: f}; &b {p: 1, q: 1}; &c {p: 3, r: 3}
      {<<: *b, p: 2}; {<<: [*b, *c]}; {"<<": *b}; {<<: {z: 1}}; &k key; {*k : *k}; []; {}]]
    local lines = ""
    for case in (cases:gsub("\n", ";") .. ";"):gmatch " *(.-);" do
      lines = lines .. "- " .. case .. "\n"
    end
    lines = lines .. "- |\n  the last line has no end"
    local theirs, ours = kubectl_reads(lines), decode(lines)
    assert.equal(#theirs, #ours)
    assert.equal(klua.json.encode(theirs, { indent = 1 }), klua.json.encode(ours, { indent = 1 }))
    assert.equal("integer", math.type(decode "1e3"))
  end)

  it("warns of a repeated key with its line, and keeps the last", function()
    local script = [[
      print(klua.json.encode(klua.yaml.decode_all(io.read "a", { name = "a.yaml" })))]]
    local text =
      "a: &x {s: hidden}\nb: 1\na: 2\nc: *x\n---\n{p: 2, <<: {p: 1}}\n---\n{<<: {q: 1}, q: 2}"
    local result = helpers.klua({ "-e", script }, { stdin = text })
    assert.equal('[{"a":2,"b":1,"c":{"s":"hidden"}},{"p":1},{"q":2}]\n', result.stdout)
    assert.equal(
      'klua: warning: a.yaml:1: the key "a" is repeated; the last value wins\n'
        .. 'klua: warning: a.yaml:6: the key "p" is repeated; the last value wins\n',
      result.stderr
    )
  end)

  it("warns once of a no-break space where a space was meant, and reads as kubectl does", function()
    local script = 'print(klua.json.encode(klua.yaml.decode(io.read "a")))'
    local text = "a: 5\u{A0}kg\nb:\n\u{A0}c: 1\n\u{A0}d: 2"
    local result = helpers.klua({ "-e", script }, { stdin = text })
    assert.equal('{"a":"5\u{A0}kg","b":null,"\u{A0}c":1,"\u{A0}d":2}\n', result.stdout)
    assert.matches("^klua: warning: YAML:3: a no%-break space[^\n]*\n$", result.stderr)
  end)

  it("gives the position of a mistake, and never the value", function()
    for text, message in pairs {
      ["a:\n\tb: secret"] = "a.yaml:2:1: a tab is used for indentation",
      ["a:\n  b: secret\n\tc: 1"] = "a.yaml:3:1: a tab is used for indentation",
      ["a: secret: b"] = "a.yaml:1:10: mapping values are not allowed",
      ['a: "secret\nb: 1'] = "quoted scalar that starts on line 1",
      ["a: !!int secret"] = "a.yaml:1:4: the value is not of the type",
      ["a: !!binary secret!"] = "a.yaml:1:4: the !!binary value is not base64",
      ["a: *secret"] = "a.yaml:1:4: the alias names no anchor",
      ["a: &x 1\n---\nb: *x"] = "a.yaml:3:4: the alias names no anchor",
      ["a: &x [*x]"] = "a.yaml:1:8: the alias is inside",
      ["a: .inf"] = "a.yaml:1:4: infinity",
      ["~: secret"] = "a.yaml:1:1: a key cannot be null",
      ["a: {{ secret }}"] = "template",
      ["<<: secret"] = "a.yaml:1:5: the value of << must be a mapping",
      ["a: 1\nb: secret\255"] = "a.yaml:2:10: invalid",
      ["a: 1\n...\nb: secret"] = "a.yaml:3:1:",
      ['{"a":1}\n{"b":secret}'] = "a.yaml:2:6:",
      [utf16("a: secret"):sub(3)] = "byte order mark",
    } do
      assert.not_matches("secret", refused(text, message).message)
    end
  end)

  it("reads the same from a BOM, CRLF and UTF-16", function()
    local text = "a: é\nb: |\n  x\n  y"
    local crlf = text:gsub("\n", "\r\n")
    for _, saved in ipairs { "\u{FEFF}" .. text, crlf, utf16(crlf), utf16(text, ">I2") } do
      assert.same({ a = "é", b = "x\ny\n" }, decode(saved))
    end
  end)

  it("skips empty documents, and raises for a second one", function()
    assert.is_nil(decode "# nothing")
    assert.is_false(decode "---\n---\nfalse\n---\nnull")
    assert.same({ { a = 1 }, { 2 } }, decode_all "---\na: 1\n--- # note\n--- [2]\n")
    assert.equal("[]", klua.json.encode(decode_all ""))
    helpers.raises("Invalid", function()
      decode "false\n---\nb: 2"
    end, "YAML:3:1: a second document")
  end)

  it("reads a run of JSON objects, and YAML that only starts like one", function()
    assert.same({ { a = "\u{1F600}" }, { b = 2 } }, decode_all '{"a":"\\ud83d\\ude00"}\n\t{"b":2}')
    assert.same({ { a = 1 }, { b = 2 } }, decode_all '{"a":1}\n---\n{b: 2}')
  end)

  it("gives each alias a copy, of the latest anchor of its name", function()
    local value = decode "- &a [&a 1, *a]\n- *a\n- &b {}\n- *b"
    assert.same({ { 1, 1 }, 1, {}, {} }, value)
    assert.not_equal(value[3], value[4])
  end)

  it("refuses input past its limits", function()
    assert.is_table(decode(("["):rep(512) .. ("]"):rep(512)))
    refused(("["):rep(2000000), "a.yaml:1:513: nesting is over the limit of 512")
    refused(("- "):rep(513), "512 levels")
    local half, closers = ("["):rep(300), ("]"):rep(300)
    refused(("- &a %s%s\n- %s*a%s"):format(half, closers, half, closers), "512 levels")
    local bomb = { "- &a0 [x]" }
    for i = 1, 12 do
      bomb[i + 1] = ("- &a%d [%s]"):format(i, ("*a%d,"):format(i - 1):rep(9))
    end
    refused(table.concat(bomb, "\n"), "aliases expand past the limit")
    refused("- &a " .. ("x"):rep(1 << 20) .. ("\n- *a"):rep(1000), "aliases expand past the limit")
    local directives = {}
    for i = 1, 5000 do
      directives[i] = ("%%TAG !t%d! x\n"):format(i)
    end
    refused(table.concat(directives) .. "--- a", "100 %TAG")
  end)

  it("charges its tree to the memory limit", function()
    local script = 'klua.yaml.decode("[" .. ("0,"):rep(500000) .. "0]")'
    local result = helpers.klua { "--max-memory", "32M", "-e", script }
    assert.equal(1, result.status)
    assert.matches("memory", result.stderr)
  end)
end)

describe("klua.yaml.encode", function()
  it("writes block style with sorted keys and literal blocks", function()
    local value = { z = { { b = 1, a = "x\ny\n" }, { 1 }, klua.array() }, a = { e = {}, f = 1e-7 } }
    assert.equal(
      "a:\n  e: {}\n  f: 1.0e-07\nz:\n- a: |\n    x\n    y\n  b: 1\n- - 1\n- []\n",
      encode(value)
    )
    assert.equal("a: 1\n---\n- 2\n", klua.yaml.encode_all { { a = 1 }, { 2 } })
    helpers.raises("Invalid", function()
      klua.yaml.encode_all { kind = "Pod" }
    end, "an array of documents")
  end)

  it("quotes every string that some reader would retype, and leaves ordinary ones plain", function()
    local risky = "y N yEs on Null ~ = << 0644 0o7 0x1F 0b1 1e3 1_000 .5 -1 +1 .inf -.INF .NaN "
      .. "12:30 190:20:30.15 2001-12-14 2001-12-14t21:59:43.10-05:00 1,000 _1 --- ... -"
    for text in risky:gmatch "%S+" do
      assert.equal(('"%s": "%s"\n'):format(text, text), encode { [text] = text })
    end
    for text in ("nginx:1.27 500Mi 250m --verbose /bin/sh apps/v1 é 24h"):gmatch "%S+" do
      assert.equal(text .. "\n", encode(text))
    end
  end)

  it("writes long keys, which YAML allows only in the explicit form", function()
    local value = { [("k"):rep(2000)] = { 1, { a = 2 } } }
    assert.same(value, decode(encode(value)))
  end)

  it("writes what it and kubectl read back, with no raw control character", function()
    local random, values = Random.new(2), {}
    for i = 1, 3000 do
      values[i] = random:value(3)
      local text = encode(values[i])
      assert.not_matches("[\0-\8\11-\31\127]", text)
      local back = decode(text)
      assert.equal(klua.json.encode(values[i]), klua.json.encode(back), text)
    end
    local theirs = kubectl_reads(encode(values))
    for i, value in ipairs(values) do
      assert.equal(klua.json.encode(value), klua.json.encode(theirs[i]))
    end
  end)
end)
