-- Tests the controller on a private API server. In this folder:  busted website_spec.lua
local klua = require "klua"
local website_type = require "website_type"

describe("the Website controller", function()
  local cluster, kube, Website, controller, running

  setup(function()
    cluster = klua.local_cluster()
    kube = cluster:connect()
    Website = kube:install(website_type)
    controller = klua.controller {
      resource = Website,
      owns = { "v1/ConfigMap" },
      reconcile = require "website",
    }
    -- It works whenever a test waits.
    running = klua.spawn(controller.run, controller)
  end)

  teardown(function()
    controller:stop()
    running:join()
    cluster:stop()
  end)

  it("publishes a page, and makes it again when it is deleted", function()
    Website:create { metadata = { name = "home" }, spec = { title = "Hello" } }
    local name = Website:wait("home", { timeout = 30 }).status.configMap
    local ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:delete(name)
    assert.equal("# Hello\n\n\n", ConfigMap:wait(name, { timeout = 30 }).data["index.md"])
  end)

  it("refuses an empty title", function()
    Website:create { metadata = { name = "blank" }, spec = { title = "" } }
    local about_it = { fields = { ["involvedObject.name"] = "blank" }, timeout = 30 }
    local events <close> = kube:resource("v1/Event"):watch(about_it)
    local _, event = events:next()
    assert.equal("EmptyTitle", event.reason)
  end)
end)
