local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local raises = helpers.raises
local object, status = scripted.object, scripted.status
local NEW = { metadata = { name = "a" } }

describe("retries", function()
  it("repeats a read after a reset, a cut reply and a 503", function()
    local ConfigMap, requests = scripted.config_maps(function(request, reply)
      if request.turn == 1 then
        reply:reset()
      elseif request.turn == 2 then
        reply:raw 'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"kind"'
        reply:close()
      end
      return request.turn == 3 and 503 or 200, object("a", 1)
    end)
    assert.equal("a", ConfigMap:get("a").metadata.name)
    assert.equal(4, #requests())
  end)

  it("repeats a read whose refusal was cut short, as its text matters", function()
    local ConfigMap, requests = scripted.config_maps(function(request, reply)
      if request.turn == 1 then
        reply:raw 'HTTP/1.1 404 Not Found\r\nContent-Length: 99\r\n\r\n{"kind"'
        reply:close()
      end
      return 404, { kind = "Status", reason = "NotFound", details = { name = "a" } }
    end)
    assert.is_nil(ConfigMap:find "a")
    assert.equal(2, #requests())
  end)

  it("repeats a write that was turned away, no sooner than Retry-After says", function()
    local ConfigMap = scripted.config_maps(function(request, _, state)
      local now = require("socket").gettime()
      state.first = state.first or now
      if request.turn == 1 then
        return 429, "storage is (re)initializing", { ["Retry-After"] = "1" }
      end
      return 201, { waited = now - state.first }
    end)
    assert.is_true(ConfigMap:create(NEW).waited >= 1)
  end)

  it("does not wait for a Retry-After beyond the deadline", function()
    local ConfigMap, requests = scripted.config_maps(function()
      return 429, "busy", { ["Retry-After"] = "600" }
    end)
    local err = raises("TooManyRequests", function()
      ConfigMap:get "a"
    end, "busy")
    assert.same({ 429, 1 }, { err.code, #requests() })
  end)

  for verb, write in pairs {
    create = function(R)
      R:create(NEW)
    end,
    replace = function(R)
      R:replace(NEW)
    end,
    patch = function(R)
      R:patch("a", { data = { k = "v" } })
    end,
    delete = function(R)
      R:delete "a"
    end,
  } do
    it(("does not repeat a %s whose reused connection dropped"):format(verb), function()
      local ConfigMap, requests = scripted.config_maps(function(_, reply)
        reply:close()
      end)
      raises("OutcomeUnknown", function()
        write(ConfigMap)
      end, "outcome is unknown")
      assert.same({ 1, 1 }, { #requests(), requests()[1].connection })
    end)
  end

  it("repeats an apply and a dry run, which do no harm twice", function()
    local ConfigMap, requests = scripted.config_maps(function(request, reply)
      if request.turn % 2 == 1 then
        reply:reset()
      end
      return 200, object("a", 1)
    end)
    ConfigMap:apply(NEW)
    ConfigMap:create(NEW, { dry_run = true })
    assert.equal(4, #requests())
  end)

  it(
    "calls a gateway's timeout on a write an unknown outcome, and repeats no other error",
    function()
      local ConfigMap, requests = scripted.config_maps(function(request)
        return ({ 504, 500, 503 })[request.turn], "no"
      end)
      for _, reason in ipairs { "OutcomeUnknown", "InternalError", "ServiceUnavailable" } do
        raises(reason, function()
          ConfigMap:create(NEW)
        end)
      end
      assert.equal(3, #requests())
    end
  )

  it("knows that a write which never connected was not made", function()
    local kube = klua.connect { server = "http://127.0.0.1:" .. helpers.free_port() }
    raises("Unreachable", function()
      kube:request("POST", "/api/v1/namespaces", { body = NEW })
    end, kube.server)
  end)
end)

describe("deadlines", function()
  local function stall(_, reply)
    reply:stall()
  end

  it("end a silent read, list and write", function()
    local ConfigMap = scripted.config_maps(stall)
    raises("Timeout", function()
      ConfigMap:get("a", { timeout = 0.2 })
    end, "get ConfigMap default/a")
    raises("Timeout", function()
      ConfigMap:list { timeout = 0.2 }
    end)
    raises("OutcomeUnknown", function()
      ConfigMap:create(NEW, { timeout = 1 })
    end, "timed out")
  end)

  it("end silent discovery, by the client's timeout", function()
    local kube = klua.connect { server = helpers.server(stall).url, timeout = 0.2 }
    for _, name in ipairs { "v1/Pod", "pods" } do
      raises("Timeout", function()
        kube:resource(name)
      end)
    end
  end)
end)

describe("replies", function()
  it("are refused past the size limit, however well they compress", function()
    local bomb = helpers.output { "sh", "-c", "head -c 270000000 /dev/zero | gzip -1" }
    local ConfigMap, requests = scripted.config_maps(function()
      return 200, bomb, { ["Content-Encoding"] = "gzip" }
    end)
    raises("Failed", function()
      ConfigMap:get "a"
    end, "limit of 256 MiB")
    assert.equal(1, #requests())
  end)

  it("that are not JSON raise, and never pass for an empty list", function()
    local ConfigMap = scripted.config_maps(function(request)
      return 200, request.turn == 1 and "<html>log in</html>" or '{"error":"log in"}'
    end)
    for _ = 1, 2 do
      raises("Failed", function()
        ConfigMap:list()
      end)
    end
  end)

  it("cannot put control characters on a terminal", function()
    local ConfigMap = scripted.config_maps(function()
      return 403, status(403, "Forbidden", "no\27[2J\u{9b}")
    end)
    raises("Forbidden", function()
      ConfigMap:get "a"
    end, "no\\x1b[2J\\x9b")
  end)

  it("have each of several warnings shown that a proxy has joined", function()
    local server = helpers.server(function()
      local joined =
        '299 - "a, \\"b\\"" "Sat, 25 Aug 2012 23:34:45 GMT", 110 - "stale",299 p:80 "c"'
      return 200, { a = 1 }, { Warning = joined }
    end)
    local result = helpers.klua { "--kubeconfig", server:kubeconfig(), "-e", "kube:version()" }
    assert.equal('klua: warning: a, "b"\nklua: warning: c\n', result.stderr)
  end)

  it("have each warning shown once, on stderr", function()
    local server = helpers.server(function()
      return 200, { a = 1 }, { Warning = { '299 - "old \\"field\\""', '299 - "another"' } }
    end)
    local script = ('k = require("klua").connect { server = %q } k:version() k:version()'):format(
      server.url
    )
    local result = helpers.lua { "-e", script }
    assert.same(
      { "", 'klua: warning: old "field"\nklua: warning: another\n' },
      { result.stdout, result.stderr }
    )
  end)
end)
