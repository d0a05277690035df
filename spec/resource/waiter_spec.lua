local helpers = require "spec.helpers"
local klua = require "klua"

describe("waiting for many objects", function()
  it("takes one watch, and names what is still there", function()
    local kube = helpers.client()
    klua.map({ "a", "b", "c", "d" }, function(name)
      local metadata = { name = name, finalizers = { "example.com/hold" } }
      kube:resource("v1/ConfigMap"):create { metadata = metadata }
    end)
    local script = "kube:resource('cm'):delete_all { everything = true, wait = true, timeout = 3 }"
    local kubeconfig = helpers.cluster().kubeconfig
    local result =
      helpers.klua { "--kubeconfig", kubeconfig, "-n", kube.namespace, "-v", "-e", script }
    assert.matches("ConfigMap %S+/a: .*held by the finalizers example.com/hold", result.stderr)
    assert.equal(1, select(2, result.stderr:gsub("watch=", "")))
  end)
end)
