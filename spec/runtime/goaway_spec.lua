local helpers = require "spec.helpers"
local klua = require "klua"

local programs = helpers.private "klua.local.programs"

---A cluster whose API server closes the connection gracefully after one request in fifty.
local function restless_cluster()
  local wrapper = '#!/bin/sh\nexec "%s" "$@" --goaway-chance=0.02\n'
  local assets = { ["kube-apiserver"] = wrapper:format(programs.need "kube-apiserver") }
  helpers.setenv { KUBEBUILDER_ASSETS = helpers.temp_dir(assets) }
  return helpers.own_cluster()
end

-- With generateName, a create that is sent twice is stored twice.
local CREATE_MANY = [[
  local ConfigMap, numbers = kube:resource "v1/ConfigMap", {}
  for number = 1, 1000 do
    numbers[number] = tostring(number)
  end
  klua.map(numbers, function(number)
    ConfigMap:create { metadata = { generateName = "a-", labels = { number = number } } }
  end, { concurrency = 16 })
]]

describe("a graceful GOAWAY", function()
  it("has the writes that it left unprocessed sent again, and no other", function()
    local kubeconfig = restless_cluster().kubeconfig
    local result = helpers.klua { "-v", "--kubeconfig", kubeconfig, "-e", CREATE_MANY }
    assert.equal(0, result.status, result.stderr:sub(-500))
    assert.matches("POST %S+ failed", result.stderr)

    local ConfigMap = klua.connect({ kubeconfig = kubeconfig }):resource "v1/ConfigMap"
    local stored, seen = ConfigMap:list { labels = "number" }, {}
    for _, obj in ipairs(stored) do
      assert.is_nil(seen[obj.metadata.labels.number])
      seen[obj.metadata.labels.number] = true
    end
    assert.equal(1000, #stored)
  end)
end)
