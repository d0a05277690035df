local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("controller:run", function()
  it("serves its webhooks from before the first reconcile, until it returns", function()
    local Job = controllers.install(helpers.client())
    Job:create { metadata = { name = "a" }, spec = {} }
    local webhook = klua.webhook {
      resource = Job,
      namespace = Job.client.namespace,
      validate = function()
        return "no more"
      end,
    }
    local controller, refusal
    controller = klua.controller {
      resource = Job,
      reconcile = function()
        refusal = select(2, pcall(Job.create, Job, { metadata = { name = "b" }, spec = {} }))
        controller:stop()
      end,
    }
    controller:run(webhook)
    assert.matches("no more", refusal.message)
    assert.matches("not running", tostring(webhook))
    Job:create { metadata = { name = "b" }, spec = {} }
  end)
end)
