local helpers = require "spec.helpers"

local FOLDER = helpers.root .. "/samples/controller/"

describe("samples/controller", function()
  it("keeps a page for each Website, until SIGTERM", function()
    local kube, kubeconfig = helpers.client(), helpers.cluster().kubeconfig
    local job = helpers.start_klua {
      "--kubeconfig",
      kubeconfig,
      "-n",
      kube.namespace,
      FOLDER .. "controller.lua",
    }
    local Website = helpers.eventually(function()
      local R = kube:resource "example.com/v1/Website"
      R:apply { metadata = { name = "home" }, spec = { title = "Hello", text = "World" } }
      return R
    end)
    assert.equal("home-page", Website:wait("home").status.configMap)
    assert.equal("# Hello\n\nWorld\n", kube:resource("cm"):get("home-page").data["index.md"])
    Website:patch("home", { spec = { title = "" } })
    helpers.eventually(function()
      return Website:get("home").status.conditions[1].status == "False"
    end)
    job:signal "TERM"
    assert.equal(0, job:wait().status)
    Website:delete "home"
  end)

  it("passes its own tests under busted", function()
    local runner = helpers.temp_file 'require "busted.runner" { standalone = false }'
    local result = helpers.lua({ runner, "website_spec.lua" }, { cwd = FOLDER, timeout = 180 })
    assert.equal(0, result.status, result.stdout .. result.stderr)
    assert.matches("2 successes / 0 failures", result.stdout)
  end)
end)
