-- Folders of kustomize and helm.
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"

local on_path = helpers.private("klua.system.programs").on_path

local function hook(name, events)
  local metadata = { annotations = { ["helm.sh/hook"] = events } }
  return klua.yaml.encode(bundles.object("v1/ConfigMap", name, { metadata = metadata }))
end

local FILES = {
  ["k8s/base/kustomization.yaml"] = "resources: [a.yaml]",
  ["k8s/base/a.yaml"] = klua.yaml.encode(bundles.config_map "a"),
  ["k8s/prod/kustomization.yaml"] = "{ resources: [../base], namePrefix: prod- }",
  ["broken/kustomization.yaml"] = "resources: [absent.yaml]",
  ["chart/Chart.yaml"] = "{ apiVersion: v2, name: demo, version: 1.0.0 }",
  ["chart/values.yaml"] = "{ colour: red, size: small }",
  ["chart/templates/a.yaml"] = [[
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  look: {{ .Values.size }} {{ .Values.colour }}
  home: {{ .Release.Namespace }}
  version: {{ .Capabilities.KubeVersion.Version }}
  has: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}"
]],
  ["chart/templates/test.yaml"] = hook("test", "test"),
  ["chart/templates/setup.yaml"] = hook("setup", "pre-install, pre-upgrade"),
  ["chart/templates/wipe.yaml"] = hook("wipe", "pre-delete"),
  ["big.yaml"] = "size: big",
}

local function it_with(program, name, body)
  local declare = on_path(program) and it or pending
  declare(name, body)
end

describe("a folder to render", function()
  local folder
  before_each(function()
    folder = helpers.temp_dir(FILES)
  end)

  local function keys(path)
    local resources = klua.bundle(folder .. path).resources
    return helpers.private("klua.base.values").sorted_keys(resources)
  end

  it_with("kustomize", "goes through kustomize, whose complaint is the error", function()
    assert.same({ "v1/ConfigMap::prod-a" }, keys "/k8s/prod/")
    assert.same({ "v1/ConfigMap::a" }, keys "/k8s/base/kustomization.yaml")
    helpers.raises("Invalid", function()
      keys "/broken"
    end, "absent.yaml")
  end)

  it("goes through kubectl without kustomize, and otherwise says what is missing", function()
    local bin = helpers.temp_dir()
    helpers.output { "ln", "-s", on_path "kubectl", bin }
    helpers.setenv { PATH = bin }
    assert.same({ "v1/ConfigMap::prod-a" }, keys "/k8s/prod")
    helpers.raises("Config", function()
      keys "/chart"
    end, "needs helm, which is not on PATH")
    os.remove(bin .. "/kubectl")
    helpers.raises("Config", function()
      keys "/k8s/prod"
    end, "needs kustomize or kubectl")
  end)

  it("has to be named itself, and is not one for holding Flux's Kustomization", function()
    helpers.raises("Invalid", function()
      keys "/k8s"
    end, "/k8s/base, name that folder itself")
    local flux = bundles.object("kustomize.toolkit.fluxcd.io/v1/Kustomization", "apps")
    folder = helpers.temp_dir { ["kustomization.yaml"] = klua.yaml.encode(flux) }
    assert.same({ "kustomize.toolkit.fluxcd.io/v1/Kustomization::apps" }, keys "")
  end)

  it("is not one for an empty kustomization, or for a file without an extension", function()
    local a, b = FILES["k8s/base/a.yaml"], klua.yaml.encode(bundles.config_map "b")
    for name, text in pairs { ["kustomization.yaml"] = "# no", Kustomization = "resources: []" } do
      folder = helpers.temp_dir { ["sub/a.yaml"] = a, ["b.yaml"] = b, [name] = text }
      assert.same({ "v1/ConfigMap::a", "v1/ConfigMap::b" }, keys "")
    end
  end)

  it_with("helm", "leaves a chart's CRD while others have objects of it", function()
    local kube, group = helpers.client(), helpers.unique() .. ".example"
    local version = { name = "v1", served = true, storage = true }
    version.schema = { openAPIV3Schema = { type = "object" } }
    local crd = bundles.object("apiextensions.k8s.io/v1/CustomResourceDefinition", "toys." .. group)
    crd.spec = { group = group, scope = "Namespaced", versions = { version } }
    crd.spec.names = { kind = "Toy", plural = "toys" }
    local chart = klua.bundle(helpers.temp_dir {
      ["Chart.yaml"] = FILES["chart/Chart.yaml"],
      ["crds/toy.yaml"] = klua.yaml.encode(crd),
    })
    chart:apply(kube)
    kube:create(bundles.object(group .. "/v1/Toy", "theirs"))
    local log = bundles.capture_log()
    assert.equal("unchanged", chart:delete(kube)[1].action)
    assert.matches("stays: deleting it would delete 1 ", log[#log])
    assert.equal("deleted", chart:delete(kube, { cascade = true, wait = false })[1].action)
  end)

  it_with("helm", "goes through helm with the values and the cluster's facts", function()
    local kube = helpers.client()
    local function run(...)
      local env = { KUBECONFIG = helpers.cluster().kubeconfig }
      return helpers.klua({ "-n", kube.namespace, ... }, { cwd = folder, env = env })
    end
    assert.matches("/demo%-settings\n.*2 created", run("apply", "chart", "--plan").stdout)
    local result = run("apply", "chart", "--name=shop", "--values=big.yaml", "--set=colour=blue")
    assert.equal(0, result.status, result.stderr)
    assert.same({ "setup", "shop", "shop-settings" }, bundles.names(kube, "v1/ConfigMap"))
    local version = kube:version().gitVersion
    assert.same(
      { look = "big blue", home = kube.namespace, version = version, has = "true" },
      kube:resource("cm"):get("shop-settings").data
    )
    assert.matches("ConfigMap setup, a pre%-install, pre%-upgrade hook, is applied", result.stderr)
    assert.matches("ConfigMap wipe, a pre%-delete hook, is left out", result.stderr)
    assert.not_matches("ConfigMap test", result.stderr)
  end)
end)
