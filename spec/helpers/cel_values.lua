-- The edge values of generated CEL expressions, by type. `fields` go into an object, where a schema
-- gives them their type, and those of strings serve as literals too. `literals` are source text.
local klua = require "klua"

local TEXT = { type = "string", maxLength = 80 }

local function texts(fields)
  return { schema = TEXT, fields = fields }
end

local function formatted(format, fields, literals)
  local schema = { type = "string", format = format, maxLength = 80 }
  return { schema = schema, fields = fields, literals = literals }
end

local function list_of(items, list_type, keys)
  return {
    type = "array",
    maxItems = 6,
    items = items,
    ["x-kubernetes-list-type"] = list_type,
    ["x-kubernetes-list-map-keys"] = keys,
  }
end

local INTEGER = { type = "integer" }
local PORT = {
  type = "object",
  required = { "name" },
  properties = { name = TEXT, port = INTEGER },
}

-- stylua: ignore
return {
  bool = { schema = { type = "boolean" }, fields = { true, false }, literals = { "true",
    "false" } },
  int = {
    schema = INTEGER,
    fields = { 0, 1, -1, 2, 7, -7, 255, 1 << 31, 1 << 53 | 1, math.maxinteger, math.mininteger },
    literals = { "0", "1", "-1", "3", "0x1F", "-0x10", "007", "1000000", "3037000500",
      "253402300800", "9223372036854775807", "-9223372036854775808" },
  },
  small = { schema = INTEGER, fields = { -1, 0, 1, 2, 3, 5 }, literals = { "0", "1", "2", "4" } },
  uint = {
    literals = { "0u", "1u", "2U", "0xFFu", "4294967296u", "9223372036854775807u",
      "9223372036854775808u", "18446744073709551615u" },
  },
  double = {
    schema = { type = "number" },
    fields = { 0, 1, -1, 0.5, 2.5, -0.1, 123456.789, 1e6, 1e21, 1e-5, 1e308, 5e-324 },
    literals = { "0.0", "-0.0", "1.0", ".5", "-1.5", "1e3", "2E-4", "0.1", "999999.5",
      "9007199254740992.0", "9223372036854775808.0", "-9223372036854775808.0",
      "18446744073709551616.0", "(1.0 / 0.0)", "(-1.0 / 0.0)", "(0.0 / 0.0)" },
  },
  string = {
    schema = TEXT,
    fields = { "", "a", "b", "ab", "aaa", "a,b,,c,", ",", " a b\t\n", "Hello World", "é", "añb😀a",
      "\u{A0}x\u{2003}", "\u{200B}", "a\0b", '"\\', "ÀZ[`{", "10", "9" },
    literals = { [[r'\d']], [["""a"b"""]], [['\x41\101\u00e9\U0001F600']], [['\a\b\f\v\?\`']],
      [['''a'b''']], [['\xff']] },
  },
  bytes = formatted("byte", { "YQ==", "YWJj", "AAE=", "w6k=", "gA==", "+/8=" },
    { "b''", "b'a'", [[b'\xff\000']], 'B"é"', [[br'\n']] }),
  timestamp = formatted("date-time", {
    "1970-01-01T00:00:00Z", "2024-02-29T23:59:59.999999999Z", "2021-03-14T09:59:59Z",
    "2021-03-14T10:00:00Z", "2021-10-31T02:30:00.5+02:00", "1969-12-31T23:59:59.25-00:30",
    "1883-11-18T12:00:00Z", "2100-03-28T01:00:00Z", "2100-03-28T00:59:59Z", "2450-12-31T20:00:00Z",
    "2060-07-01T00:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2020-01-01t00:00:00z",
  }),
  date = formatted("date", { "2024-02-29", "1970-01-01", "0001-01-01", "9999-12-31" }),
  duration = formatted("duration", { "0", "1s", "-1.5h", "1h30m", "1ns", "999ms", "-1us", "3d",
    "2 weeks 1 min", "P1DT2H", "2562047h47m16.854775807s", "-2562047h47m16.854775808s",
    "1000000h59m59.999999999s" }),
  choice = {
    schema = { ["x-kubernetes-int-or-string"] = true, maxLength = 80 },
    fields = { 0, 80, "80", "http", "50%" },
  },
  ints = {
    schema = list_of(INTEGER),
    fields = { klua.array(), { 1 }, { 1, 2, 3 }, { 3, 1, 2, 1 }, { 0, -7 }, { math.maxinteger,
    1 } },
  },
  doubles = { schema = list_of { type = "number" }, fields = { klua.array(), { 1, 2.5 }, { 2,
    -0.5 } } },
  strings = {
    schema = list_of(TEXT),
    fields = { klua.array(), { "" }, { "a", "b" }, { "b", "a", "b" }, { "é", "z", "10" } },
  },
  blobs = {
    schema = list_of { type = "string", format = "byte", maxLength = 8 },
    fields = { klua.array(), { "YQ==", "gA==" }, { "YWJj", "YQ==", "AAE=" } },
  },
  set = {
    schema = list_of(INTEGER, "set"),
    fields = { klua.array(), { 1 }, { 1, 2, 3 }, { 3, 2, 1 }, { 2, 7 } },
  },
  ports = {
    schema = list_of(PORT, "map", { "name" }),
    fields = {
      { { name = "a", port = 1 }, { name = "b" } }, { { name = "b" }, { name = "a", port = 1 } },
      { { name = "a", port = 2 } }, { { name = "c", port = 3 }, { name = "b", port = 0 } },
    },
  },
  map = {
    schema = { type = "object", maxProperties = 6, additionalProperties = INTEGER },
    fields = { klua.object(), { a = 1 }, { a = 1, b = 0 }, { ["é"] = 2, [""] = 7,
    a__dash__b = 3 } },
  },
  object = {
    schema = {
      type = "object",
      ["x-kubernetes-preserve-unknown-fields"] = true,
      properties = {
        namespace = TEXT, ["a-b"] = INTEGER, ["a.b/c"] = INTEGER, a__b = INTEGER,
        maybe = { type = "integer", nullable = true }, inner = PORT,
      },
    },
    fields = {
      klua.object(), { maybe = klua.null }, { maybe = 1, inner = { name = "a" } }, { other = 1 },
      { other = 2 }, { namespace = "n", ["a-b"] = 1, ["a.b/c"] = 2, a__b = 3 },
      { inner = { name = "b", port = 5 } },
    },
  },
  numeral = texts { "0", "-0", "+1", "-1", "007", "1.5", ".5", "5.", "1e3", "1e400", "1e-400", " 1",
    "0x10", "0x1p-2",
    "1_0", "1__0", "_1", "1_.5", "1e1_0", "0x_1p1",
    "", "inf", "-Infinity", "NaN", "+nan", "9223372036854775807",
    "9223372036854775808", "18446744073709551616", "true", "T", "False", "tRUE" },
  moment = texts { "2020-01-01T00:00:00Z", "2020-01-01T1:02:03Z", "2020-01-01T00:00:00,5+24:00",
    "2020-01-01T00:00:00.1234567891-01:60", "2021-02-29T00:00:00Z", "2020-00-10T00:00:00Z",
    "2020-01-00T00:00:00Z", "2020-01-01T24:00:00Z", "2020-01-01T00:00:60Z", "2020-01-01",
    "2020-01-01T00:00:00", "0000-12-31T23:59:59Z", "0001-01-01T00:00:00+01:00",
    "2020-01-01T00:00:00.Z", "2020-01-01T00:00:00+0100" },
  period = texts { "0", "+0", "1h", "-1.5m", ".5s", "1.s", "1µs", "1h1h", "1", "", "1d", "1 s",
    "2562048h", "0.0000000019s" },
  zone = texts { "UTC", "", "America/Los_Angeles", "Europe/Berlin", "Australia/Lord_Howe",
    "Asia/Kathmandu", "Europe/Dublin", "America/Nuuk", "Etc/GMT+5", "+05:30", "-00:30", "8:0",
    "-25:61", "1:x", "Mars/Olympus", "Europe", "../UTC" },
  regex = texts { "", "a", "a*", "a*?", "^a", "b$", "[a-z]+", "\\d+", "(?i)hello", "\\s", "\\pL",
    ".", "a|ab", "\\b", "(a)(b)?", "[^,]*", "(?m)$", "(", "a**", "(?=a)" },
  amount = texts { "0", "1", "-1", "+2", "1.0", "0.0", "1000m", "100m", "1n", "0.1n", "-1.5n", "1k",
    "1.5k", "1Ki", "1024", "1.5Gi", "100Ti", "1Pi", "7Ei", "8Ei", "-9Ei", "9E", "10E", "1e3",
    "1E-3", "1e19", "1e40", "9223372036854775807", "999999999999999999", "Mi", "Ei", ".", "-", "",
    "1K", " 1", "1e", "1.2.3" },
  link = texts { "https://example.com", "HTTPS://User:pw@Example.com:8443/a%2Fb/c d?x=1&x=2&y#top",
    "/path/é?q=a+b%21&bad=%zz&a;b=1&=v", "http://[::1]:80/", "http://[fe80::1%25en0]/", "//host/a",
    "///a", "http://host:/(a)*", "http://host:x/", "mailto:a@b?subject=x", "a:", "*", "a/b", "",
    "http://a b/", "/%zz", "http://h#f", "/a#%zz", "/a?b#%zz", "http://[::1", "http://[host]/",
    "http://%C3%A9.com/", "http://%41/", "file:///etc", "http://a@b@c/", "1a://b",
    "http://a:1:2/" },
  address = texts { "0.0.0.0", "127.0.0.1", "10.1.2.3", "169.254.0.1", "224.0.0.1", "224.0.1.1",
    "255.255.255.255", "::", "::1", "fe80::1", "ff02::1", "ff12::1", "ff05::1", "2001:db8::1",
    "2001:DB8::1", "1:0:0:2:0:0:0:3", "1:0:2:3:4:5:6:7", "1::", "::1.2.3.4", "::ffff:1.2.3.4",
    "fe80::1%en0", "010.1.1.1", "1.2.3", "" },
  block = texts { "0.0.0.0/0", "10.0.0.0/8", "10.1.2.3/8", "10.1.2.3/32", "10.1.0.0/17", "::/0",
    "2001:db8::/32", "2001:db8::1/127", "::ffff:1.2.3.4/120", "10.0.0.0/33", "10.0.0.0/08",
    "10.0.0.0/+8", "10.0.0.0" },
  release = texts { "0.0.0", "1.2.3", "1.2.3+b.01", "1.10.0", "1.2.3-rc.1", "1.2.3-rc.10",
    "1.2.3-rc.2", "1.2.3-rc", "1.2.3-1", "1.2.3-a-b+c-d", "1.2.3-01", "1.2.3-", "1.2.3+", "v1.2.3",
    "v1", "1.2", "01.002.00", "1.2-rc", "1.2.-rc", "1.2.00-rc", "1..3", "1.2.3.4", "",
    "18446744073709551615.0.0", "18446744073709551616.0.0" },
  name = texts { "", "a", "a-b", "a-", "-", "1-", "1a", "A", "a.b", "a.b-", "a_b", "a.io/B_c", "/a",
    "a/b/c", ("a"):rep(63), ("a"):rep(64), ("a"):rep(63) .. "-", "YQ==", "YQ", "2024-02-29",
    "2023-02-29", "2020-01-01T00:00:00Z", "123e4567-e89b-12d3-a456-426614174000", "http://a/b" },
  kind = texts { "dns1123Label", "labelValue", "uuid", "datetime", "date-time", "named", "" },
}
