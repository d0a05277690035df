-- The sizes of docs/limits.md. Each case is far past its limit, and has to be refused within a cap
-- on memory, and one on processor time, which does not depend on the machine's load.
local helpers = require "spec.helpers"

local CPU_SECONDS = 10

---@param megabytes integer
---@param message string
local function refuses(megabytes, message, code, opts)
  local caps = ("ulimit -d %d && ulimit -t %d && "):format(megabytes * 1024, CPU_SECONDS)
  local command = (helpers.sanitized and "" or caps) .. 'exec "$0" -e "$1"'
  local ran = helpers.run({ "sh", "-c", command, helpers.build .. "/klua", code }, opts)
  assert.is_true(#ran.stderr < 2000, "the message quotes all of the input")
  assert.matches(message, ran.stderr, 1, true)
  assert.equal(1, ran.status)
end

---A file of 4 GiB that takes no room.
local function huge_file(name)
  local path = helpers.temp_file("", name)
  helpers.output { "truncate", "--size=4G", path }
  return path
end

local function on(server, fields)
  return { env = { KUBECONFIG = server:kubeconfig(fields) } }
end

local function endless_server()
  return helpers.server(function(request, reply)
    if request.path == "/api/v1" then
      local pods = { name = "pods", kind = "Pod", namespaced = true }
      return 200, { resources = { pods, { name = "pods/log", kind = "Pod", namespaced = true } } }
    elseif request.query.labelSelector and not request.query.watch then
      return 200, '{"items":[],"metadata":{"resourceVersion":"1"}}'
    end
    local piece = (" "):rep(1 << 20)
    reply:start()
    while true do
      reply:chunk(piece)
    end
  end)
end

describe("the limit", function()
  local DOUBLED = "local t = { %s } for _ = 1, 60 do t = { t, t } end "
  local NESTED = "local t = {} for _ = 1, 100000 do t = { t } end "
  for _, case in ipairs {
    { "nesting in JSON", 64, "512 levels", "klua.json.decode(('['):rep(1e7))" },
    { "nesting in YAML", 64, "512 levels", "klua.yaml.decode(('[{a: '):rep(2e6))" },
    { "nesting in a value to encode", 64, "512 levels", NESTED .. "klua.yaml.encode(t)" },
    { "nesting in a value to copy", 64, "512 levels", NESTED .. "klua.copy(t)" },
    { "values in JSON", 64, "4,000,000", "klua.json.decode('[' .. ('0,'):rep(1e7))" },
    { "values in YAML", 512, "4,000,000", "klua.yaml.decode(('- 0\\n'):rep(1e7))" },
    { "values to encode", 512, "4,000,000", DOUBLED:format "1" .. "klua.json.encode(t)" },
    { "text to encode", 1200, "1 GiB", DOUBLED:format "('x'):rep(1e7)" .. "klua.json.encode(t)" },
    {
      "aliases",
      128,
      "aliases expand",
      "klua.yaml.decode('- &a [x]' .. ('\\n- &b [*a, *a]\\n- &a [*b, *b]'):rep(100))",
    },
    {
      "%TAG directives",
      64,
      "100 %TAG",
      "klua.yaml.decode((('%TAG !t@! x\\n'):rep(1e5):gsub('()@', '%1')))",
    },
    {
      "a request's path",
      64,
      "limit of 1 MiB",
      "klua.connect({ server = 'http://127.0.0.1:1' }):request('GET', ('/a'):rep(5e6))",
    },
  } do
    it("on " .. case[1] .. " refuses early", function()
      refuses(table.unpack(case, 2))
    end)
  end

  for what, code in pairs {
    ["a reply"] = "kube:request('GET', '/version')",
    ["a page"] = "kube:resource('v1/Pod'):list()",
    ["an event"] = "kube:resource('v1/Pod'):watch({ labels = 'a' }):next()",
    ["a log line"] = "for _ in kube:logs('a', { container = 'b' }) do end",
  } do
    it("on " .. what .. " ends one that is endless", function()
      refuses(600, "limit of 256 MiB", code, on(endless_server()))
    end)
  end

  it("on a kubeconfig and the files that it names refuses a huge one", function()
    local huge, server = huge_file(), helpers.server(function() end, { tls = true })
    for _, opts in ipairs {
      { env = { KUBECONFIG = huge } },
      on(server, { cluster = { ["certificate-authority"] = huge } }),
      on(server, { user = { tokenFile = huge } }),
    } do
      refuses(64, "limit of 64 MiB", "kube:version()", opts)
    end
  end)

  it("on a credential plugin ends endless output", function()
    local exec = { apiVersion = "client.authentication.k8s.io/v1beta1", command = "yes" }
    local server = helpers.server(function() end, { tls = true })
    refuses(64, "limit of 1 MiB", "kube:version()", on(server, { user = { exec = exec } }))
  end)

  it("on a manifest refuses a huge file and an endless download", function()
    refuses(
      64,
      ("limit of %d bytes"):format(256 << 20),
      ("klua.bundle %q"):format(huge_file "a.yaml")
    )
    refuses(
      200,
      ("limit of %d bytes"):format(64 << 20),
      ("klua.bundle '%s/a.yaml'"):format(endless_server().url)
    )
  end)

  it("on a health script refuses a huge one", function()
    local folder = huge_file("a.io/A/health.lua"):match "(.*)/a%.io"
    local code = "klua.health.load(%q) print(klua.health.of { apiVersion = 'a.io/v1', kind = 'A' })"
    refuses(64, ("limit of %d bytes"):format(1 << 20), code:format(folder))
  end)
end)
