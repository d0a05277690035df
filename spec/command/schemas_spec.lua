local helpers = require "spec.helpers"
local klua = require "klua"

local function save(folder, kubeconfig)
  return helpers.klua {
    "--kubeconfig",
    kubeconfig or helpers.cluster().kubeconfig,
    "schemas",
    "-o",
    folder,
  }
end

local function validate(text, ...)
  return helpers.klua({ "validate", "-", ... }, { stdin = text })
end

local function document(api_version, kind, rest)
  local format = "{apiVersion: %s, kind: %s, metadata: {name: a}, %s}\n---\n"
  return format:format(api_version, kind, rest or "")
end

describe("klua schemas and validate --schemas", function()
  local kube, group, folder, saving

  local function widgets(size)
    return klua.crd { group = group, kind = "Widget", spec = { description = size } }
  end

  setup(function()
    kube, group, folder =
      helpers.client(), helpers.unique() .. ".example.com", helpers.temp_dir() .. "/new"
    local crd = widgets(klua.crd.integer { maximum = 9 })
    kube:install(crd)
    helpers.defer(function()
      kube:delete(crd:manifest())
    end)
    saving = save(folder)
  end)

  it("saves the schemas with the server's version", function()
    local version = kube:version().gitVersion
    assert.same({ 0, "" }, { saving.status, saving.stdout })
    assert.matches("schemas of Kubernetes " .. version, saving.stderr, 1, true)
    local saved = klua.json.decode(helpers.read_file(folder .. "/schemas.json"))
    assert.same({ 1, version }, { saved.version, saved.kubernetes })
  end)

  it("checks built-in and custom kinds with no cluster, after the CRDs that are given", function()
    local text = document("v1", "ReplicationController", "spec: {replicas: three}")
      .. document(group .. "/v1", "Widget", "spec: {description: 10}")
      .. document("v1", "ConfigMap")
    local result = validate(text, "--schemas", folder)
    assert.matches("^stdin:1: ReplicationController/a: spec.replicas: [^\n]*integer", result.stdout)
    assert.matches("\nstdin:3: Widget/a: spec.description: [^\n]*equal to 9\n", result.stdout)
    assert.matches("\n1 valid, 2 invalid, 0 skipped\n$", result.stdout)
    assert.same({ 1, "" }, { result.status, result.stderr })

    local newer = helpers.temp_file(klua.yaml.encode(widgets(klua.crd.integer()):manifest()))
    result = validate(text, "--schemas", folder, "--crds", newer)
    assert.matches("\n2 valid, 1 invalid, 0 skipped\n$", result.stdout)
  end)

  it("names the right kind or version, as the cluster's own schemas do", function()
    local cases = {
      { "apps/v1", "Deploymnet", "did you mean 'Deployment'?" },
      { "v1", "configmaps", "did you mean 'ConfigMap'?" },
      { "v1", "Deploymnet", "did you mean 'Deployment' of apps/v1?" },
      { "v1", "Zzzzz", "has no such kind in v1" },
      { group .. "/v1", "Widgte", "did you mean 'Widget'?" },
      { group .. "/v2", "Widget", "is served as " .. group .. "/v1" },
      { "extensions/v1beta1", "Ingress", "is served as networking.k8s.io/v1" },
      { "autoscaling/v2beta2", "HorizontalPodAutoscaler", "is served as autoscaling/v2" },
      { "events.k8s.io/v1beta1", "Event", "is served as events.k8s.io/v1" },
      { "policy/v1beta1", "PodSecurityPolicy", "Pod Security admission instead" },
      { "app/v1", "Deployment", "is served as apps/v1" },
      { "networking.k8s.oi/v1", "Ingress", "is served as networking.k8s.io/v1" },
    }
    local text = ""
    for _, case in ipairs(cases) do
      text = text .. document(case[1], case[2])
    end
    text = text .. document("serving.example.org/v1", "Service") .. document("tool/v1", "Config")
    text = text
      .. document(group .. "/v1", "NotInstalledYet")
      .. document(group .. "/v1", "Service")
    for _, source in ipairs {
      "--schemas=" .. folder,
      "--kubeconfig=" .. helpers.cluster().kubeconfig,
    } do
      local report = klua.json.decode(validate(text, source, "-o", "json").stdout)
      assert.same({ 0, #cases, 4 }, { report.valid, report.invalid, report.skipped })
      for position, case in ipairs(cases) do
        assert.equal(case[3], report.problems[position].message:sub(-#case[3]))
      end
    end
  end)

  it("finds an unknown field in a CRD", function()
    local crd = widgets(klua.crd.integer()):manifest()
    crd.spec.names.shortName = { "w" }
    local result = validate(klua.yaml.encode(crd), "--schemas", folder)
    assert.matches("spec.names.shortName: unknown field; did you mean 'shortNames'", result.stdout)
  end)

  it("says what is wrong with the saved file", function()
    local good = helpers.read_file(folder .. "/schemas.json")
    for content, message in pairs {
      [good:sub(1, 1000)] = "writes it again",
      ["[1]"] = "was not written by klua schemas",
      ['{"format": "klua schemas", "version": 2}'] = "has format version 2, and this klua reads 1",
      ['{"format": "klua schemas", "version": 1}'] = "is damaged",
    } do
      local result = validate(
        document("v1", "Pod"),
        "--schemas",
        helpers.temp_dir { ["schemas.json"] = content }
      )
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end
    assert.matches("cannot read", validate("", "--schemas", helpers.temp_dir()).stderr)
  end)

  it("reads a file of format 1", function()
    local text = document("v1", "ConfigMap", "data: {a: b}")
      .. document("v1", "ConfigMap", "data: 1")
    local result = validate(text, "--schemas", "spec/fixtures/schemas_1")
    assert.matches(
      "^stdin:3: ConfigMap/a: data: .*\n1 valid, 1 invalid, 0 skipped\n$",
      result.stdout
    )
  end)

  it("leaves a file that is not its own", function()
    local other = helpers.temp_dir { ["schemas.json"] = "{}" }
    assert.matches("is in the way", save(other).stderr)
    assert.equal("{}", helpers.read_file(other .. "/schemas.json"))
  end)

  it("keeps what it saved if the server fails, and has an unavailable API skipped", function()
    local server = helpers.server(function(request, _, state)
      state.runs = (state.runs or 0) + (request.path == "/version" and 1 or 0)
      local gvk = { { group = "", version = "v1", kind = "Pod" } }
      local pod = { type = "object", ["x-kubernetes-group-version-kind"] = gvk }
      local replies = {
        ["/version"] = { gitVersion = "v1.0." .. state.runs },
        ["/apis"] = {
          groups = { { name = "down.example.com", versions = { { version = "v1" } } } },
        },
        ["/api/v1"] = { resources = { { name = "pods", kind = "Pod", namespaced = true } } },
        ["/openapi/v3"] = { paths = { ["api/v1"] = { serverRelativeURL = "/openapi/v3/api/v1" } } },
        ["/openapi/v3/api/v1"] = { components = { schemas = { Pod = pod } } },
      }
      if state.runs > 1 and request.path == "/openapi/v3/api/v1" then
        return 400, "broken"
      end
      return replies[request.path] and 200 or 404, replies[request.path]
    end, { handles_version = true })
    local own, kubeconfig = helpers.temp_dir(), server:kubeconfig()
    assert.matches("will skip[^\n]*down.example.com/v1", save(own, kubeconfig).stderr)
    local before = helpers.read_file(own .. "/schemas.json")
    assert.equal(1, save(own, kubeconfig).status)
    assert.equal(before, helpers.read_file(own .. "/schemas.json"))
    local result = validate(document("down.example.com/v1", "Pod"), "--schemas", own)
    assert.matches("0 valid, 0 invalid, 1 skipped\n$", result.stdout)
  end)

  it("exits with 2 for wrong usage", function()
    for _, args in ipairs { {}, { "a" }, { "-o", "a", "-o", "b" } } do
      assert.equal(2, helpers.klua({ "schemas", table.unpack(args) }).status)
    end
  end)
end)
