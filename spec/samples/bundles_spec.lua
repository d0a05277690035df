local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("the sample", function()
  local kube

  local function start(name, args, opts)
    local path = ("%s/samples/%s.lua"):format(helpers.root, name)
    local flags = { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace, path }
    return helpers.start_klua(table.move(args, 1, #args, #flags + 1, flags), opts)
  end

  before_each(function()
    kube = helpers.client()
  end)

  it("deploy previews, asks, applies and prunes", function()
    local function deploy(name, answer)
      local path = helpers.temp_file(klua.yaml.encode(bundles.config_map(name)))
      return start("deploy", { "shop", path }, { stdin = answer }):wait().stdout
    end
    assert.matches("^created +ConfigMap %S+/a\n.*\n%+  name: a\n", deploy("a", "n\n"))
    assert.same({}, bundles.names(kube, "v1/ConfigMap"))
    assert.matches("deployed\n$", deploy("a", "y\n"))
    assert.equal("nothing to do\n", deploy("a", ""))
    assert.matches("\ndeleted +ConfigMap %S+/a\n", deploy("b", "y\n"))
    assert.same({ "b", "shop" }, bundles.names(kube, "v1/ConfigMap"))
  end)

  it("maintenance restores the replicas after Ctrl-C, and after a run that was killed", function()
    local web = bundles.deployment "web"
    web.spec.replicas = 3
    kube:apply(web)
    for _, case in ipairs { { "INT", 3 }, { "KILL", 0 } } do
      local job = start("maintenance", { "web", "600" })
      job:wait_for "during: 0 replicas"
      job:signal(case[1])
      job:wait()
      assert.equal(case[2], kube:resource(web):get("web").spec.replicas)
    end
    local result = start("maintenance", { "web", "0" }):wait()
    assert.equal("during: 0 replicas\nafter: 3 replicas\n", result.stdout)
  end)
end)
