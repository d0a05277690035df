local helpers = require "spec.helpers"
local klua = require "klua"

local raises = helpers.raises
local EXEC_VERSION = "client.authentication.k8s.io/v1"

---Answers with who asked, and refuses the token "stale".
local function echo_server(opts)
  return helpers.server(function(request)
    local token = (request.headers.authorization or ""):match "^Bearer (.*)"
    if token == "stale" then
      return 401, { kind = "Status", reason = "Unauthorized", code = 401 }
    end
    return 200, { token = token, client = request.client, basic = request.headers.authorization }
  end, opts or { tls = true })
end

local function connect(server, user)
  return klua.connect { kubeconfig = server:kubeconfig { user = user } }
end

local function whoami(kube, opts)
  return kube:request("GET", "/whoami", opts)
end

---A plugin that counts its runs in $RUN, then runs `body`, which sets $STATUS.
local function plugin(body, fields)
  local folder = helpers.temp_dir {
    runs = "",
    plugin = ([[#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >> "${0%%/*}/runs"
RUN=$(wc -l < "${0%%/*}/runs")
%s
printf '{"apiVersion":"%s","kind":"ExecCredential","status":%%s}' "$STATUS"
]]):format(body, EXEC_VERSION),
  }
  local exec =
    { apiVersion = EXEC_VERSION, command = folder .. "/plugin", interactiveMode = "Never" }
  local function runs()
    local infos = {}
    for line in helpers.read_file(folder .. "/runs"):gmatch "[^\n]+" do
      infos[#infos + 1] = klua.json.decode(line)
    end
    return infos
  end
  return { exec = helpers.private("klua.base.options").merge(exec, fields) }, runs
end

describe("static credentials", function()
  it("sends a token or a password", function()
    local server = echo_server()
    assert.equal("abc", whoami(connect(server, { token = "abc" })).token)
    assert.equal("Basic YTpi", whoami(connect(server, { username = "a", password = "b" })).basic)
  end)

  it("sends none over plain HTTP", function()
    assert.is_nil(whoami(connect(echo_server {}, { token = "abc" })).token)
  end)

  it("presents a client certificate from data or files, and keeps users apart", function()
    local server = echo_server { client_certificate = "require" }
    local ann, bob = helpers.certificate "ann", helpers.certificate "bob"
    local first = connect(server, {
      ["client-certificate-data"] = klua.base64.encode(ann.cert),
      ["client-key-data"] = klua.base64.encode(ann.key),
    })
    local second = connect(server, {
      ["client-certificate"] = bob.cert_file,
      ["client-key-data"] = klua.base64.encode(bob.key),
    })
    assert.same(
      { "ann", "bob", "ann" },
      { whoami(first).client, whoami(second).client, whoami(first).client }
    )
  end)

  it("keeps an embedded key out of files, logs and errors", function()
    local server, pair = echo_server { client_certificate = "require" }, helpers.certificate "ann"
    local kubeconfig = server:kubeconfig {
      user = {
        token = "very-secret-token",
        ["client-certificate-data"] = klua.base64.encode(pair.cert),
        ["client-key-data"] = klua.base64.encode(pair.key),
      },
    }
    local scratch = helpers.temp_dir()
    local script =
      'kube:request("GET", "/a") io.write(io.popen("ls -A $TMPDIR"):read "a") error(kube)'
    local result = helpers.klua(
      { "-v", "--kubeconfig", kubeconfig, "-e", script },
      { env = { TMPDIR = scratch } }
    )
    assert.equal("", result.stdout)
    assert.matches("GET /a 200", result.stderr)
    assert.not_matches("very%-secret", result.stderr)
    assert.not_matches("PRIVATE KEY", result.stderr)
  end)

  it("masks a token that an error page quotes", function()
    local server = helpers.server(function(request)
      return 400,
        "bad header: " .. request.headers.authorization,
        { ["Content-Type"] = "text/plain" }
    end, { tls = true })
    local err = raises("BadRequest", function()
      whoami(connect(server, { token = "very-secret-token" }))
    end, "bad header: Bearer ***")
    assert.not_matches("secret", err.message)
  end)

  it("does not repeat a request that a fixed token failed", function()
    local server = echo_server()
    raises("Unauthorized", function()
      whoami(connect(server, { token = "stale" }))
    end)
    assert.equal(1, #server:requests())
  end)
end)

describe("a token file", function()
  it("wins over the token, trimmed, and is not read for each request", function()
    local path = helpers.temp_file "\xEF\xBB\xBF one\r\n"
    local kube = connect(echo_server(), { token = "inline", tokenFile = path })
    assert.equal("one", whoami(kube).token)
    helpers.write_file(path, "two")
    assert.equal("one", whoami(kube).token)
  end)

  it("is read again once after a 401", function()
    local server, path = echo_server(), helpers.temp_file "stale"
    local kube = connect(server, { tokenFile = path })
    raises("Unauthorized", function()
      whoami(kube)
    end)
    assert.equal(2, #server:requests())
    helpers.write_file(path, "fresh")
    assert.equal("fresh", whoami(kube).token)
  end)

  it("is named when it is missing, and never quoted", function()
    raises("Config", function()
      whoami(connect(echo_server(), { tokenFile = "/nonexistent/token" }))
    end, "/nonexistent/token")
    local err = raises("Config", function()
      whoami(connect(echo_server(), { tokenFile = helpers.temp_file "s3cret\nX-Evil: 1" }))
    end, "one line")
    assert.not_matches("s3cret", err.message)
  end)
end)

describe("an exec plugin", function()
  it("runs once for fifty tasks", function()
    local user, runs = plugin [[sleep 0.1; STATUS='{"token":"t'$RUN'"}']]
    local kube = connect(echo_server(), user)
    local tokens = klua.map({ ("x"):rep(50):byte(1, -1) }, function()
      return whoami(kube).token
    end, { concurrency = 50 })
    assert.equal(("t1"):rep(50), table.concat(tokens))
    assert.equal(1, #runs())
  end)

  it("runs again when its token has expired, and not before", function()
    local user, runs = plugin [[
      [ $RUN = 1 ] && LIFE=3 || LIFE=3600
      EXPIRY=$(TZ=XXX-2 date -d "+$LIFE sec" +%FT%T.5%:z)
      STATUS='{"token":"t'$RUN'","expirationTimestamp":"'$EXPIRY'"}']]
    local server = echo_server()
    local kube = connect(server, user)
    helpers.eventually(function()
      return whoami(kube).token == "t2"
    end)
    assert.equal("t2", whoami(kube).token)
    assert.equal(2, #runs())
    assert.equal("Bearer t1", server:requests()[2].headers.authorization)
  end)

  it("has an expired token used once", function()
    local user =
      plugin [[STATUS='{"token":"t'$RUN'","expirationTimestamp":"2001-01-01T00:00:00Z"}']]
    local kube = connect(echo_server(), user)
    assert.same({ "t1", "t2" }, { whoami(kube).token, whoami(kube).token })
  end)

  it("runs again after a 401, and the request is repeated", function()
    local user, runs =
      plugin [[[ $RUN = 1 ] && STATUS='{"token":"stale"}' || STATUS='{"token":"new"}']]
    assert.equal("new", connect(echo_server(), user):request("POST", "/whoami").token)
    assert.equal(2, #runs())
  end)

  it("gets its arguments, environment and the cluster", function()
    local server = echo_server()
    local user, runs = plugin([[STATUS='{"token":"'"$1-$WHO"'"}']], {
      args = { "a b;$(c)" },
      env = { { name = "WHO", value = "me" } },
      provideClusterInfo = true,
    })
    assert.equal("a b;$(c)-me", whoami(connect(server, user)).token)
    local spec = runs()[1].spec
    assert.same({ false, server.url }, { spec.interactive, spec.cluster.server })
    assert.equal(helpers.ca().cert, klua.base64.decode(spec.cluster["certificate-authority-data"]))
  end)

  it("can supply a certificate", function()
    local pair = helpers.certificate "carol"
    local status = klua.json.encode { clientCertificateData = pair.cert, clientKeyData = pair.key }
    local user = plugin(("STATUS='%s'"):format(status))
    assert.equal(
      "carol",
      whoami(connect(echo_server { client_certificate = "require" }, user)).client
    )
  end)

  for problem, case in pairs {
    ["exit status 3"] = { "echo s3cret; exit 3" },
    ["is not JSON"] = { "echo s3cret; exit" },
    ["neither a token"] = { "STATUS={}" },
    ["over the limit"] = { "exec yes s3cret" },
    ["install it from the wiki"] = {
      "",
      { command = "no-such-plugin", installHint = "install it from the wiki" },
    },
  } do
    it("is reported without its output: " .. problem, function()
      local kube = connect(echo_server(), (plugin(case[1], case[2])))
      local err = raises("Config", function()
        whoami(kube)
      end, problem)
      assert.not_matches("s3cret", tostring(err))
    end)
  end

  it("runs on past one call's deadline, and serves a later call", function()
    local gate = helpers.temp_dir() .. "/gate"
    local user, runs =
      plugin(([[until [ -e %s ]; do sleep 0.02; done; STATUS='{"token":"t'$RUN'"}']]):format(gate))
    local kube = connect(echo_server(), user)
    helpers.eventually(function()
      raises("Timeout", function()
        whoami(kube, { timeout = 0.05 })
      end)
      return #runs() > 0
    end)
    helpers.write_file(gate, "")
    assert.equal("t1", whoami(kube).token)
    assert.equal(1, #runs())
  end)

  it("is an outage to a watch while it fails", function()
    -- Discovery and the list take two runs. The next four outlast the 3 s that a refusal may last.
    local user = plugin [[
      case $RUN in 3 | 6) exit 1 ;; 4 | 5) sleep 1.6; exit 1 ;; esac
      STATUS='{"token":"t'$RUN'","expirationTimestamp":"2001-01-01T00:00:00Z"}']]
    local server = helpers.server(function(request)
      if request.path == "/api/v1" then
        return 200, { resources = { { name = "pods", kind = "Pod", namespaced = true } } }
      elseif not request.query.watch then
        return 200, '{"items":[],"metadata":{"resourceVersion":"1"}}'
      end
      local metadata = { name = request.headers.authorization, resourceVersion = "2" }
      return 200, { type = "ADDED", object = { metadata = metadata } }
    end, { tls = true })
    local watch <close> = connect(server, user):resource("v1/Pod"):watch()
    local _, pod = watch:next()
    assert.equal("Bearer t7", pod.metadata.name)
  end)

  it("is bound by the call's deadline", function()
    local kube = connect(echo_server(), (plugin "exec sleep 600"))
    raises("Timeout", function()
      whoami(kube, { timeout = 0.2 })
    end, "credential plugin")
  end)
end)
