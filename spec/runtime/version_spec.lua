local helpers = require "spec.helpers"
local klua = require "klua"

local PATH = "/api/v1/namespaces/default/configmaps"

---@param version string|integer What /version says, or the status that it fails with.
local function server_of(version)
  return helpers.server(function(request)
    if request.path == "/api/v1" then
      return 200, { resources = { { name = "configmaps", kind = "ConfigMap", namespaced = true } } }
    elseif request.path ~= "/version" then
      return 200, { metadata = { name = "a" } }
    elseif type(version) == "string" then
      return 200, { gitVersion = version }
    end
    return version, {}
  end, { handles_version = true })
end

local function count(server, path)
  local total = 0
  for _, request in ipairs(server:requests()) do
    total = total + (request.path == path and 1 or 0)
  end
  return total
end

local function stderr_of(server, script)
  local prelude = 'R = kube:resource "v1/ConfigMap" '
  local result = helpers.klua { "--kubeconfig", server:kubeconfig(), "-e", prelude .. script }
  assert.equal(0, result.status, result.stderr)
  return result.stderr
end

local WRITES = 'klua.map({ "a", "b", "c" }, function(n) R:create { metadata = { name = n } } end)'

describe("the server's version", function()
  it("is asked for once, and brings one warning where validation is not strict", function()
    local server = server_of "v1.24.17-eks-1"
    assert.matches(
      "^klua: warning: the server is Kubernetes 1%.24, which ignores strict validation[^\n]*\n$",
      stderr_of(server, WRITES .. WRITES)
    )
    assert.same({ 1, 6 }, { count(server, "/version"), count(server, PATH) })
  end)

  it("brings no warning when it is recent, or is not told", function()
    for _, version in ipairs { "v1.25.0", "v0.0.0-master", 403, 404 } do
      local server = server_of(version)
      assert.equal("", stderr_of(server, WRITES .. WRITES))
      assert.same({ 1, 6 }, { count(server, "/version"), count(server, PATH) })
    end
  end)

  it("is not asked for by a run that only reads", function()
    local server = server_of "v1.24.0"
    assert.equal("", stderr_of(server, 'R:get "a"'))
    assert.equal(0, count(server, "/version"))
  end)

  it("keeps a dry run from a server that would carry it out", function()
    local server = server_of "v1.10.13"
    local kube = klua.connect { server = server.url, dry_run = true }
    for _, method in ipairs { "POST", "DELETE" } do
      helpers.raises("ReadOnly", function()
        kube:request(method, PATH)
      end, "Kubernetes 1.10, which has no dry run")
    end
    assert.same({ 1, 0 }, { count(server, "/version"), count(server, PATH) })
  end)

  it("reaches a call that keeps the task that asked from running", function()
    local server = server_of "v1.34.0"
    local kube = klua.connect { server = server.url, dry_run = true }
    local first = klua.spawn(kube.request, kube, "POST", PATH)
    local second = klua.spawn(function()
      coroutine.wrap(kube.request)(kube, "POST", PATH, { timeout = 10 })
    end)
    first:join()
    second:join()
    assert.same({ 1, 2 }, { count(server, "/version"), count(server, PATH) })
  end)

  it("is asked for again by the others when one call has timed out", function()
    local server = helpers.server(function(request, reply)
      if request.number == 1 then
        reply:stall()
      end
      return 200, { gitVersion = "v1.34.0" }
    end, { handles_version = true })
    local kube = klua.connect { server = server.url, dry_run = true }
    local first = klua.spawn(kube.request, kube, "POST", PATH)
    helpers.eventually(function()
      return count(server, "/version") == 1
    end)
    local second = klua.spawn(kube.request, kube, "POST", PATH)
    klua.sleep(0)
    first:cancel()
    helpers.raises("Timeout", function()
      kube:request("POST", PATH, { timeout = 0.05 })
    end)
    second:join()
    assert.same({ 2, 1 }, { count(server, "/version"), count(server, PATH) })
  end)
end)
