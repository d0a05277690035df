local helpers = require "spec.helpers"
local klua = require "klua"

local function refuses(text, fn, value)
  return helpers.raises("Invalid", function()
    fn(value)
  end, text)
end

describe("klua.random", function()
  it("gives each letter and digit equally often", function()
    local counts, kinds = {}, 0
    for character in klua.random(620000):gmatch "." do
      counts[character] = (counts[character] or 0) + 1
    end
    for character, count in pairs(counts) do
      kinds = kinds + 1
      assert.matches("^[0-9A-Za-z]$", character)
      assert.near(10000, count, 800) -- eight standard deviations
    end
    assert.equal(62, kinds)
  end)

  it("gives the length asked for", function()
    for length = 1, 50 do
      assert.equal(length, #klua.random(length))
    end
    for _, length in ipairs { 0, 1.5, "8", 1 << 40 } do
      refuses("a length from 1 to", klua.random, length)
    end
  end)
end)

describe("klua.sha256", function()
  it("agrees with sha256sum", function()
    for _, bytes in ipairs { "", "a\0\255" } do
      assert.equal(
        helpers.output({ "sha256sum" }, { stdin = bytes }):sub(1, 64),
        klua.sha256(bytes)
      )
    end
    refuses("got table", klua.sha256, {})
  end)
end)

describe("klua.certificate", function()
  local pair
  setup(function()
    pair =
      helpers.certificate("web", "DNS:*.a.test,IP:10.0.0.1,IP:::1,URI:spiffe://a/b,email:a@a.test")
  end)

  it("agrees with openssl", function()
    -- stylua: ignore
    local said = helpers.output {
      "openssl", "x509", "-in", pair.cert_file, "-noout",
      "-dates", "-serial", "-fingerprint", "-sha256",
    }
    local function seconds(name)
      return tonumber(helpers.output { "date", "+%s", "-d", said:match(name .. "=(.-)\n") })
    end
    assert.same({
      subject = "CN=web",
      common_name = "web",
      issuer = "CN=klua test CA",
      names = { "*.a.test", "10.0.0.1", "::1", "spiffe://a/b", "a@a.test" },
      not_before = seconds "notBefore",
      not_after = seconds "notAfter",
      serial = said:match("serial=(%x+)"):lower(),
      fingerprint = said:match("Fingerprint=(%S+)"):gsub(":", ""):lower(),
      is_ca = false,
      chain = {},
    }, klua.certificate(pair.cert))
  end)

  it("reads a chain, also beside a key, indented or saved on Windows", function()
    local ca, text = helpers.ca().cert, pair.key .. pair.cert .. "a note\n" .. helpers.ca().cert
    local expected, root = klua.certificate(pair.cert), klua.certificate(ca)
    assert.same({ true, {} }, { root.is_ca, root.names })
    expected.chain, root.chain = { root }, nil
    local from_windows, indented = "\u{FEFF}" .. text:gsub("\n", "\r\n"), text:gsub("\n", "\n  ")
    for _, saved in ipairs { text, from_windows, indented } do
      assert.same(expected, klua.certificate(saved))
    end
  end)

  it("says why the text is no certificate", function()
    refuses("klua.base64.decode", klua.certificate, klua.base64.encode(pair.cert))
    refuses("UTF-16", klua.certificate, helpers.utf16(pair.cert))
    refuses("no line -----BEGIN CERTIFICATE-----", klua.certificate, pair.key)
    refuses(
      "certificate 2 of the text is damaged",
      klua.certificate,
      pair.cert .. pair.cert:sub(1, 93)
    )
    refuses("got nil", klua.certificate, nil)
  end)
end)
