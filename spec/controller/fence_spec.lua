local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

local now = helpers.private("klua.native.core").now
local task = helpers.private "klua.native.task"

describe("a Lease that has lapsed", function()
  it("lets no write of a reconcile out, by any way", function()
    local kube = helpers.client()
    local Job = controllers.install(kube)
    local before = Job:create { metadata = { name = "a" } }
    local job = controllers.start_script(
      kube,
      [[
      local other = klua.connect { kubeconfig = arg[1], namespace = kube.namespace }
      local function named(name)
        return { apiVersion = "v1", kind = "ConfigMap", metadata = { name = name } }
      end
      other:create(named "in-time")
      klua.controller {
        resource = Job,
        leader_election = { name = "lock", lease_duration = 3 },
        reconcile = function(obj, ctx)
          local path = "/api/v1/namespaces/" .. kube.namespace .. "/configmaps"
          local ways = {
            function() ctx:set_status { late = true } end,
            function() ctx.client:create(named "by-ctx") end,
            function() other:apply(named "by-other") end,
            function() other:delete(named "in-time") end,
            function() kube:request("POST", path, { body = named "by-request" }) end,
            function() klua.run { "true" } end,
          }
          -- This one has started, and libcurl has yet to send it.
          klua.spawn(pcall, kube.create, kube, named "queued")
          klua.spawn(function()
            local ends_at = klua.time.now() + 2.1
            while klua.time.now() < ends_at do end
            for _, way in ipairs(ways) do print(select(2, pcall(way))) end
          end):join()
        end,
      }:run()]],
      { helpers.cluster().kubeconfig }
    )
    local result = job:wait()
    assert.equal(1, result.status)
    assert.matches("lost the Lease", result.stderr)
    assert.equal(6, select(2, result.stdout:gsub("no longer holds the Lease", "")), result.stdout)
    assert.same(before, Job:get "a")
    local left = kube:resource("cm"):list()
    assert.same({ 1, "in-time" }, { #left, left[1].metadata.name })
  end)

  it("opens no command in a pod", function()
    local kube, fence = helpers.client(), task.fence()
    kube:resource("pods"):create {
      metadata = { name = "p" },
      spec = { nodeName = "absent", containers = { { name = "main", image = "none" } } },
    }
    local caller = klua.spawn(helpers.raises, "Failed", function()
      kube:exec("p", { "true" })
    end, "no longer holds the Lease")
    fence:enclose(caller)
    caller:join()
  end)

  it("stops the retries of a write, and no read", function()
    local server = helpers.server(function(request)
      return request.method == "GET" and 200 or 429, { kind = "Status" }, { ["Retry-After"] = "1" }
    end)
    local kube, fence = klua.connect { kubeconfig = server:kubeconfig() }, task.fence()
    local writer = klua.spawn(function()
      helpers.raises("Failed", function()
        kube:request("POST", "/api/v1/namespaces/a/configmaps", { body = { kind = "ConfigMap" } })
      end, "no longer holds the Lease")
      return kube:request("GET", "/api")
    end)
    fence:move(now() + 3600)
    fence:enclose(writer)
    helpers.eventually(function()
      return server:requests()[1]
    end)
    fence:move(0)
    local sent = #server:requests()
    assert.equal("Status", writer:join().kind)
    assert.equal(sent + 1, #server:requests())
  end)
end)
