local helpers = require "spec.helpers"
local klua = require "klua"

local function echo(request)
  return 200, request
end

local function serve(opts)
  opts.routes = opts.routes or { ["/*"] = echo }
  local server = klua.serve(opts)
  helpers.defer(function()
    server:close()
  end)
  return server
end

local function get(server, path, opts)
  opts = opts or {}
  opts.url, opts.check = server.url .. path, false
  return klua.http(opts)
end

---Sends the bytes as they are, and gives all that comes back until the server closes.
local function exchange(server, bytes)
  local script = 'exec 3<>"/dev/tcp/127.0.0.1/$0"; cat >&3; cat <&3'
  return klua.run({ "bash", "-c", script, server.port }, { stdin = bytes, timeout = 60 }).stdout
end

local function statuses(replies)
  local found = {}
  for status in replies:gmatch "HTTP/1.1 (%d+)" do
    table.insert(found, tonumber(status))
  end
  return found
end

local function await(condition)
  while not condition() do
    klua.sleep(0.005)
  end
end

describe("klua.serve", function()
  it("keeps no connection once it prepares to close", function()
    local server = serve {}
    helpers.private("klua.system.serve").prepare_to_close(server)
    local replies = exchange(server, ("GET / HTTP/1.1\r\nHost: a\r\n\r\n"):rep(2))
    assert.same({ 200 }, statuses(replies))
    assert.matches("Connection: close", replies)
  end)

  it("gives a handler the request, and sends what it returns", function()
    local seen
    local function keep(request)
      seen = request
      return 201, "made", { ["X-Twice"] = { "a", "b" }, ["content-type"] = "text/csv" }
    end
    local server = serve { routes = { ["/a b"] = keep } }
    local reply = get(server, "/a%20b?x=1+2&x=3&y%26=%00&flag", {
      json = { size = 3 },
      headers = { ["X-Tag"] = { "one", "two" }, ["X-Empty"] = "" },
    })
    assert.same({ 201, "made" }, { reply.status, reply.body })
    assert.same({ "a, b", "text/csv" }, { reply.headers["x-twice"], reply.headers["content-type"] })
    assert.same({ "POST", "/a b", { size = 3 } }, { seen.method, seen.path, seen.json })
    assert.same({ x = "1 2", ["y&"] = "\0", flag = "" }, seen.query)
    assert.same({ "one, two", "" }, { seen.headers["x-tag"], seen.headers["x-empty"] })
  end)

  it("picks the exact path, then the longest folder, and then the method", function()
    local routes = {}
    for _, key in ipairs { "/a/*", "/a/b/*", "/a/b/c", "GET /d", "PUT /d" } do
      routes[key] = function()
        return 200, key
      end
    end
    local server = serve { routes = routes }
    for path, key in pairs { ["/a/bb"] = "/a/*", ["/a/b/d"] = "/a/b/*", ["/a/b/c"] = "/a/b/c" } do
      assert.equal(key, get(server, path).body)
    end
    assert.equal("PUT /d", get(server, "/d", { method = "PUT" }).body)
    assert.equal(404, get(server, "/a").status)
    local refused = get(server, "/d", { method = "POST" })
    assert.same({ 405, "GET, PUT" }, { refused.status, refused.headers.allow })
    local head = exchange(server, "HEAD /d HTTP/1.0\r\n\r\n")
    assert.matches("^HTTP/1.1 200 .*Content%-Length: 6\r\n.*\r\n\r\n$", head)
  end)

  it("listens on loopback unless it is given a host", function()
    for _, address in ipairs { 0, ":0", "0", "localhost:0" } do
      local server = serve { address = address }
      local listening = ("0100007F:%04X 00000000:0000 0A"):format(server.port)
      assert.truthy(helpers.read_file("/proc/net/tcp"):find(listening, 1, true))
    end
    if helpers.has_ipv6() then
      assert.equal(200, get(serve { address = "[::1]:0" }, "/").status)
    end
  end)

  it("refuses bad options, and an address that is taken", function()
    local routes = { ["/"] = echo }
    for text, opts in pairs {
      ["needs the option 'routes'"] = {},
      ["did you mean 'address'"] = { adress = ":0", routes = routes },
      ["is not like ':8080'"] = { address = ":70000", routes = routes },
      ["give an IP address"] = { address = "cluster.test:0", routes = routes },
      ["the route 'healthz'"] = { routes = { healthz = echo } },
      ["must be a function"] = { routes = { ["/"] = "ok" } },
      ["'key_file' and 'key'"] = { routes = routes, tls = { cert = "text" } },
    } do
      helpers.raises("Invalid", function()
        klua.serve(opts)
      end, text)
    end
    helpers.raises("Failed", function()
      klua.serve { address = serve({}).port, routes = routes }
    end, "Address already in use")
  end)

  it("answers pipelined, chunked and held-back requests in order", function()
    local replies = exchange(
      serve {},
      "POST /1 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        .. "2\r\nab\r\n1\r\nc\r\n0\r\nLate: x\r\n\r\n"
        .. "GET http://cluster.test/2 HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n"
        .. "GET /3 HTTP/1.1\r\nConnection: close\r\n\r\n"
    )
    assert.matches('"body":"abc".*"path":"/1".*"path":"/2".*"path":"/3"', replies)
    assert.not_matches("late", replies)
    local held = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n"
    assert.same({ 100, 408 }, statuses(exchange(serve { read_timeout = 0.5 }, held)))
  end)

  it("refuses what is malformed or too large, and goes on", function()
    local server = serve { max_size = 10 }
    local post = "POST / HTTP/1.1\r\n"
    for bytes, status in pairs {
      ["hello\r\n\r\n"] = 400,
      [post .. "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"] = 400,
      [post .. "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"] = 400,
      [post .. "Content-Length: 1000000\r\n\r\n" .. ("x"):rep(1000000)] = 413,
      [post .. "Transfer-Encoding: chunked\r\n\r\n" .. ("6\r\nabcdef\r\n"):rep(2)] = 413,
      [post .. ("A: b\r\n"):rep(40000)] = 431,
    } do
      assert.same({ status }, statuses(exchange(server, bytes)))
    end
    assert.equal("0123456789", get(server, "/", { body = "0123456789" }).json.body)
  end)

  it("answers 500 or 503 for a handler that fails or hangs, and tells only the log", function()
    local result = helpers.klua {
      "-e",
      [[
      local function returning(...)
        local results = table.pack(...)
        return function() return table.unpack(results, 1, results.n) end
      end
      local server = klua.serve { routes = {
        ["/1"] = function() error "the password" end,
        ["/2"] = returning "ok",
        ["/3"] = returning(200, "", { A = "b\r\nC: d" }),
      } }
      local function hang() klua.sleep(600) end
      local hasty = klua.serve { timeout = 0.2, routes = { ["/4"] = hang } }
      for i, one in ipairs { server, server, server, hasty } do
        local reply = klua.http { url = one.url .. "/" .. i .. "?token=hidden", check = false }
        io.write(reply.status, " ", reply.body)
      end]],
    }
    assert.equal(
      ("500 Internal Server Error\n"):rep(3) .. "503 Service Unavailable\n",
      result.stdout
    )
    assert.matches("GET /1 failed: .*the password.*a status.*line break.*no answer", result.stderr)
    assert.not_matches("hidden", result.stderr)
    assert.equal(0, result.status)
  end)

  it("runs handlers side by side, up to the limit on connections", function()
    local running, most = 0, 0
    local function count()
      running = running + 1
      most = math.max(most, running)
      await(function()
        return most >= 3
      end)
      klua.sleep(0.02)
      running = running - 1
      return 204
    end
    local server = serve { max_connections = 3, routes = { ["/"] = count } }
    local tasks = {}
    for i = 1, 12 do
      tasks[i] = klua.spawn(get, server, "/")
    end
    for _, task in ipairs(tasks) do
      assert.equal(204, task:join().status)
    end
    assert.equal(3, most)
  end)

  it("drops an idle connection for a new one, or when its time is up", function()
    local request = "GET / HTTP/1.1\r\n\r\n"
    local expiring = klua.spawn(exchange, serve { idle_timeout = 0.1 }, request)
    local silent = klua.spawn(exchange, serve { read_timeout = 0.1 }, "")
    local answered
    local function note()
      answered = true
      return 200
    end
    local server = serve { max_connections = 1, routes = { ["/"] = note } }
    local idle = klua.spawn(exchange, server, request)
    await(function()
      return answered
    end)
    assert.equal(200, get(server, "/").status)
    assert.same({ 200, 200 }, statuses(idle:join() .. expiring:join() .. silent:join()))
  end)

  it("frees the port when it is closed, and answers the request that is running", function()
    local server
    local function last()
      server:close()
      klua.sleep(0.05)
      return 200, "bye"
    end
    server = serve { routes = { ["/"] = last } }
    local reply = klua.spawn(get, server, "/")
    server:wait()
    assert.equal("bye", reply:join().body)
    assert.equal(200, get(serve { address = server.port }, "/").status)
  end)

  it("waits until SIGTERM", function()
    local job = helpers.start_klua {
      "-e",
      [[local server = klua.serve { routes = { ["/"] = function() return 200, "ok" end } }
        io.stderr:write(server.url, "\n")
        server:wait()
        print "ended"]],
    }
    job:wait_for "http://.*\n"
    assert.equal("ok", klua.http(job:stderr():match "%S+").body)
    job:signal "TERM"
    job:wait()
    assert.equal("ended\n", job:stdout())
  end)
end)

describe("klua.serve with TLS", function()
  local function name_served(server)
    local result = klua.run { "openssl", "s_client", "-connect", "127.0.0.1:" .. server.port }
    return klua.certificate(result.stdout).common_name
  end

  it("carries large bodies both ways, and outlives a client that speaks no TLS", function()
    local pair = helpers.certificate "first"
    local server = serve { tls = { cert = pair.cert, key = pair.key } }
    assert.same({}, statuses(exchange(server, "GET / HTTP/1.1\r\n\r\n")))
    local body = klua.random(1 << 20):rep(6)
    local reply = get(server, "/", { body = body, ca_file = helpers.ca().cert_file })
    assert.is_true(reply.json.body == body)
  end)

  it("reads the files again, and keeps the old pair until the new one is whole", function()
    local first, second = helpers.certificate "first", helpers.certificate "second"
    local folder = helpers.temp_dir { crt = "\u{FEFF}" .. first.cert, key = first.key }
    local job = helpers.start_klua({
      "-e",
      [[local server = klua.serve { routes = {}, tls = { cert_file = "crt", key_file = "key" } }
        io.stderr:write(server.port, "\n")
        server:wait()]],
    }, { cwd = folder })
    job:wait_for "%d\n"
    local server = { port = job:stderr():match "%d+" }
    assert.equal("first", name_served(server))
    helpers.write_file(folder .. "/crt", (second.cert:gsub("\n", "\r\n")))
    assert.same({ "first", "first" }, { name_served(server), name_served(server) })
    helpers.write_file(folder .. "/key", second.key)
    assert.equal("second", name_served(server))
    job:wait_for "does not belong"
    assert.equal(1, select(2, job:stderr():gsub("still serving the previous certificate", "")))
  end)

  it("names what is wrong with a pair", function()
    local pair = helpers.certificate "first"
    for text, tls in pairs {
      ["UTF-16"] = { cert_file = helpers.temp_file(helpers.utf16(pair.cert)), key = pair.key },
      ["the certificate is not PEM"] = { cert = pair.cert .. pair.cert:sub(1, 99), key = pair.key },
      ["the key is not PEM"] = { cert = pair.cert, key = pair.cert },
      ["got PEM text"] = { cert = pair.cert, key_file = pair.key },
      ["does not belong"] = { cert = pair.cert, key = helpers.ca().key },
    } do
      helpers.raises("Invalid", function()
        serve { tls = tls }
      end, text)
    end
  end)
end)
