local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local contents = helpers.private "klua.client.contents"

local function summary(objects)
  local list = {}
  for i, obj in ipairs(objects) do
    list[i] = ("%s/%s %s"):format(obj.apiVersion, obj.kind, obj.metadata.name)
  end
  table.sort(list)
  return list
end

describe("the contents", function()
  local kube, namespace

  before_each(function()
    kube = helpers.client()
    namespace = bundles.object("v1/Namespace", kube.namespace)
  end)

  it("of a Namespace are its objects of every type, each once", function()
    kube:create(bundles.deployment "web")
    kube:create(
      bundles.object("v1/Event", "e", { involvedObject = { namespace = kube.namespace } })
    )
    helpers.client():create(bundles.config_map "elsewhere")
    for _, opts in ipairs { {}, { metadata_only = true } } do
      local objects = contents.of(kube, namespace, opts)
      assert.same({ "apps/v1/Deployment web", "v1/Event e" }, summary(objects))
    end
  end)

  it("of the cluster include what has no namespace", function()
    kube:create(bundles.config_map(kube.namespace))
    local named = helpers
      .private("klua.base.values")
      .filter(contents.in_namespace(kube, nil, { metadata_only = true }), function(obj)
        return obj.metadata.name == kube.namespace
      end)
    local expected = { "v1/ConfigMap " .. kube.namespace, "v1/Namespace " .. kube.namespace }
    assert.same(expected, summary(named))
  end)

  it("of a CRD are in every namespace, and unknown while it is not served", function()
    local crd, widget = bundles.widget_crd(kube)
    local far = bundles.object(widget, helpers.client().namespace .. "/far")
    klua.bundle({ objects = { crd, far }, skip_await = true }):apply(kube)
    local objects, unlisted = contents.of(kube, crd)
    assert.same({ { widget .. " far" }, {} }, { summary(objects), unlisted })

    crd.spec.versions[1].served = false
    kube:apply(crd)
    unlisted = helpers.eventually(function()
      local _, kinds = contents.of(kube, crd)
      return kinds[1] and kinds
    end)
    assert.same({ "Widget." .. crd.spec.group }, unlisted)
  end)

  it("name the kinds that the user may not list", function()
    local objects, unlisted = contents.of(kube:with { as = helpers.unique() }, namespace)
    assert.same({}, objects)
    assert.matches(" Deployment.apps ", table.concat(unlisted, " "), 1, true)
  end)
end)
