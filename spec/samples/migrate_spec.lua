local helpers = require "spec.helpers"
local klua = require "klua"

local COUNT, BAD = 500, 350

describe("samples/migrate.lua", function()
  it("has a plan that finds the bad object, and a run that can be taken back", function()
    local kube, field = helpers.client(), klua.crd
    local spec = { size = field.string(), engine = field.string() }
    local Cache =
      kube:install(klua.crd { group = "samples.example.com", kind = "Cache", spec = spec })
    local numbers = {}
    for n = 1, COUNT do
      numbers[n] = n
    end
    klua.map(numbers, function(n)
      local own = { engine = "redis", size = n == BAD and "three" or "3" }
      Cache:create { metadata = { name = ("cache-%03d"):format(n) }, spec = own }
    end)
    local function migrate(flag)
      local opts =
        { cwd = helpers.root, env = { KUBECONFIG = helpers.cluster().kubeconfig }, timeout = 180 }
      return helpers.klua({ "-n", kube.namespace, flag, "samples/migrate.lua" }, opts)
    end
    local function count_unmoved()
      return #Cache:list {
        where = function(cache)
          return cache.spec.size and not cache.spec.replicas
        end,
      }
    end

    local plan = migrate "--plan"
    local printed = (plan.stdout .. plan.stderr):gsub(kube.namespace:gsub("%-", "%%-"), "default")
    local readme = helpers.read_file(helpers.root .. "/README.md")
    assert.equal(readme:match "\n%.%.%.\n(.-)```", printed:match "\n(changed   349.*)")
    assert.equal(COUNT, count_unmoved())

    local failed = migrate "--undo-on-error"
    assert.matches("cache%-350.*\n350 changed", failed.stderr)
    assert.equal(COUNT, count_unmoved())
  end)
end)
