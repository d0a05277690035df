local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local raises = helpers.raises

local function requests_of(script)
  local result = helpers.klua { "-v", "--kubeconfig", helpers.cluster().kubeconfig, "-e", script }
  assert.equal(0, result.status, result.stderr)
  local paths = {}
  for path in result.stderr:gmatch "%u+ (/[^%s?]*)" do
    paths[#paths + 1] = path
  end
  table.sort(paths)
  return paths
end

describe("kube:resource", function()
  local kube
  before_each(function()
    kube = helpers.client()
  end)

  local function unknown(name, text)
    return raises("UnknownResource", function()
      kube:resource(name)
    end, text)
  end

  it("describes the type", function()
    local R = kube:resource "apps/v1/Deployment"
    assert.equal("userdata", type(R))
    assert.same(
      { "apps", "v1", "apps/v1", "Deployment", "deployments", true, { "scale", "status" } },
      { R.group, R.version, R.api_version, R.kind, R.plural, R.namespaced, R.subresources }
    )
    assert.is_false(kube:resource("v1/Node").namespaced)
  end)

  it("takes what kubectl takes, definitions and objects", function()
    for full, names in pairs {
      ["v1/Pod"] = { "pods", "pod", "Pod", "PODS", "po", "pods.v1.", { plural = "pods" } },
      ["v1/Event"] = { "events" },
      ["events.k8s.io/v1/Event"] = { "events.events.k8s.io" },
      ["autoscaling/v2/HorizontalPodAutoscaler"] = { "hpa" },
      ["autoscaling/v1/HorizontalPodAutoscaler"] = { "hpa.v1.autoscaling" },
      ["apps/v1/Deployment"] = {
        "deployments.apps",
        "deploy.apps",
        "Deployment.v1.apps",
        "deployments.app",
        "apps/v1/DeploymentList",
        { group = "apps", version = "v1", kind = "Deployment" },
        { group = "apps", plural = "deployments" },
        { apiVersion = "apps/v1", kind = "Deployment" },
      },
    } do
      for _, name in ipairs(names) do
        assert.equal(full, tostring(kube:resource(name)))
      end
    end
  end)

  it("costs one request for a full name and one round for a short one, shared by tasks", function()
    local script = "klua.map({ 1, 2, 3 }, function() kube:resource %q end) kube:resource %q"
    assert.same(
      { "/apis/apps/v1" },
      requests_of(script:format("apps/v1/Deployment", "apps/v1/DaemonSet"))
    )
    assert.same({ "/api", "/apis" }, requests_of(script:format("deploy", "po")))
  end)

  it("fetches OpenAPI only for a new empty table, and once", function()
    local script = [[
      for _ = 1, 2 do
        local obj = { metadata = { name = "a", finalizers = {} }, data = %s }
        kube:resource("v1/ConfigMap"):create(obj, { dry_run = true })
      end
    ]]
    assert.not_matches("openapi", table.concat(requests_of(script:format '{ k = "v" }')))
    local paths = requests_of(script:format "{}")
    assert.same({ "/openapi/v3", "/openapi/v3/api/v1", "/version" }, { table.unpack(paths, 4) })
  end)

  it("names the versions that are served, or the nearest type", function()
    unknown("batch/v1beta1/CronJob", "batch/v1/CronJob")
    unknown("extensions/v1beta1/Ingress", "networking.k8s.io/v1/Ingress")
    unknown(
      "autoscaling/v2beta2/HorizontalPodAutoscaler",
      "autoscaling/v2/HorizontalPodAutoscaler, autoscaling/v1/"
    )
    unknown("confgmap", "did you mean v1/ConfigMap?")
    unknown("all", "category")
    for _, name in ipairs { "", "/", "../v1/Pod", "apps//Deployment", ("a"):rep(1000) } do
      unknown(name, "is not the name of a resource type")
    end
  end)

  it("finds a CRD that is added while the script runs", function()
    local crd = widgets.crd { kind = "Latecomer" }
    local full = crd.spec.group .. "/v1/Latecomer"
    unknown(full)
    helpers.kubectl({ "apply", "-f", "-" }, { stdin = klua.json.encode(crd) })
    helpers.eventually(function()
      return kube:resource(full) == kube:resource("latecomers." .. crd.spec.group)
    end)
  end)

  it("follows a CRD that is made again with another scope, and says when it has gone", function()
    local other = helpers.client()
    local Definition = other:resource "crd"
    local _, crd = widgets.install(other)
    local R = kube:resource(crd.spec.group .. "/v1/Widget")
    local plural = "widgets." .. crd.spec.group
    helpers.eventually(function()
      return kube:resource(plural)
    end)
    for _, scope in ipairs { "Cluster", "Namespaced" } do
      Definition:delete(crd, { wait = true })
      widgets.install(other, { group = crd.spec.group, scope = scope }):list()
      helpers.eventually(function()
        return other:request("GET", "/apis/" .. crd.spec.group .. "/v1").resources[1].namespaced
          == (scope ~= "Cluster")
      end)
      helpers.eventually(function()
        return helpers.client():resource(plural).namespaced == (scope ~= "Cluster")
      end)
      local made = R:create { metadata = { name = "a" } }
      assert.equal(scope == "Namespaced", kube:resource(plural).namespaced)
      assert.equal(scope == "Namespaced", R.namespaced)
      assert.equal(R.namespaced and kube.namespace or nil, made.metadata.namespace)
    end
    Definition:delete(crd, { wait = true })
    helpers.eventually(function()
      return raises("UnknownResource", function()
        R:find "a"
      end)
    end)
  end)

  it("waits for the plural of a CRD that it has just made", function()
    local crd = widgets.crd { group = helpers.unique() .. ".test" }
    kube:create(crd)
    assert.equal("Widget", kube:resource(crd.metadata.name).kind)
  end)

  it("does not wait for a type of another group than the CRD that it has just made", function()
    local script =
      "kube:create(klua.json.decode(%q)) pcall(kube.resource, kube, 'no.test/v1/Thing')"
    local paths = requests_of(script:format(klua.json.encode(widgets.crd())))
    local _, tries = table.concat(paths, " "):gsub("/apis/no%.test/v1", "")
    assert.equal(1, tries)
  end)

  it("keeps the whole of a long description, from a server with no core group", function()
    local kind, words = ("Long"):rep(40), {}
    local resources = { { name = kind:lower(), kind = kind } }
    for i = 1, 60 do
      words[i] = "a-rather-long-word-" .. i
      table.insert(resources, { name = kind:lower() .. "/" .. words[i], kind = kind })
    end
    resources[1].verbs, resources[1].shortNames, resources[1].categories = words, words, words
    local server = helpers.server(function(request)
      if request.path == "/apis" then
        return 200, { groups = { { name = "a.test", versions = { { version = "v1" } } } } }
      elseif request.path == "/apis/a.test/v1" then
        return 200, { resources = resources }
      end
    end)
    local client = klua.connect { server = server.url }
    local found =
      { client:resource("a.test/v1/" .. kind), client:resource(words[60]), client:resources()[1] }
    collectgarbage()
    for _, R in ipairs(found) do
      assert.same({ kind, kind:lower() }, { R.kind, R.plural })
      assert.same(
        { words, words, words, words },
        { R.verbs, R.short_names, R.categories, R.subresources }
      )
    end
    assert.equal(3, #found)
  end)

  it("refuses a name that two CRDs share, and lets built-ins win", function()
    local kind = "Twin" .. helpers.unique():sub(-8)
    local first, second =
      widgets.install(kube, { kind = kind }), widgets.install(kube, { kind = kind })
    local _, crd = widgets.install(kube, { kind = "Secret" })
    helpers.defer(function()
      kube:delete(crd)
    end)
    kube:resource("secrets." .. crd.spec.group)
    assert.matches(tostring(second), unknown(kind, tostring(first)).message, 1, true)
    assert.equal(second, kube:resource(kind .. "." .. second.group))
    assert.equal("v1/Secret", tostring(kube:resource "secrets"))
  end)

  it("carries on while an aggregated API is down, and calls that one unavailable", function()
    local group = helpers.unique() .. ".example.com"
    local service = kube:create {
      apiVersion = "apiregistration.k8s.io/v1",
      kind = "APIService",
      metadata = { name = "v1." .. group },
      spec = {
        group = group,
        version = "v1",
        groupPriorityMinimum = 100,
        versionPriority = 100,
        service = { name = "absent", namespace = kube.namespace },
      },
    }
    helpers.defer(function()
      kube:delete(service)
    end)
    for _, name in ipairs { "things." .. group, group .. "/v1/Thing" } do
      helpers.eventually(function()
        return raises("ServiceUnavailable", function()
          kube:resource(name)
        end, "unavailable")
      end)
    end
    assert.equal("Pod", kube:resource("po").kind)
  end)

  it("reads a server that has no aggregated discovery", function()
    local documents = {
      ["/api"] = { versions = { "v1" } },
      ["/apis"] = {
        groups = { { name = "a.test", versions = { { version = "v2" }, { version = "v1" } } } },
      },
      ["/api/v1"] = { resources = { { name = "pods", kind = "Pod" } } },
      ["/apis/a.test/v2"] = {
        resources = { { name = "things", kind = "Thing", shortNames = { "th" } } },
      },
      ["/apis/a.test/v1"] = {
        resources = { { name = "things", kind = "Thing" }, { name = "olds", kind = "Old" } },
      },
    }
    local server = helpers.server(function(request)
      return 200, documents[request.path]
    end)
    local old = klua.connect { server = server.url }
    assert.same(
      { "a.test/v2/Thing", "a.test/v1/Old" },
      { tostring(old:resource "th"), tostring(old:resource "olds") }
    )
    assert.equal(5, #server:requests())
  end)

  helpers.it_with_corpus(
    "resolves each built-in kind that is served, and explains the rest",
    function(corpus)
      local served = {}
      local function versions_of(api_version)
        local ok, list = pcall(
          helpers.kubectl,
          { "get", "--raw", (api_version == "v1" and "/api/" or "/apis/") .. api_version }
        )
        local kinds = {}
        for _, entry in ipairs(ok and klua.json.decode(list).resources or {}) do
          kinds[entry.kind] = true
        end
        return kinds
      end
      local current, resolved = {}, 0
      for _, R in ipairs(kube:resources()) do
        current[R.kind] = tostring(R)
      end
      for name in io.lines(corpus .. "/../data/builtin-kinds.txt") do
        local api_version, kind = name:gsub("List$", ""):match "^(.*)/(.*)$"
        served[api_version] = served[api_version] or versions_of(api_version)
        if served[api_version][kind] then
          assert.equal(api_version .. "/" .. kind, tostring(kube:resource(name)))
          resolved = resolved + 1
        else
          unknown(name, current[kind])
        end
      end
      assert.is_true(resolved > 100)
    end
  )
end)

describe("the client", function()
  it("lists types, by group, category or verb", function()
    local kube = helpers.client()
    local function kinds(opts)
      local found = {}
      for _, R in ipairs(kube:resources(opts)) do
        found[#found + 1] = R.kind
      end
      return found
    end
    assert.same({ "CronJob", "Job" }, kinds { group = "batch" })
    assert.same({ "HorizontalPodAutoscaler" }, kinds { group = "autoscaling", category = "all" })
    assert.same({}, kinds { group = "authorization.k8s.io", verb = "list" })
  end)

  it("gives the version that kubectl sees", function()
    local seen = klua.json.decode(helpers.kubectl { "get", "--raw", "/version" })
    assert.same(seen, helpers.client():version())
  end)

  it("reviews access, also when read-only", function()
    local kube = helpers.client()
    helpers.kubectl {
      "-n",
      kube.namespace,
      "create",
      "role",
      "r",
      "--verb=get",
      "--resource=pods/log,configmaps",
    }
    helpers.kubectl { "-n", kube.namespace, "create", "rolebinding", "r", "--role=r", "--user=ann" }
    local ann = kube:with { as = "ann", read_only = true }
    helpers.eventually(function()
      return ann:can("get", "cm")
    end)
    assert.is_true(ann:can("get", "pods/log"))
    assert.is_true(ann:can("get", kube:resource "v1/Pod", { subresource = "log" }))
    assert.is_true(ann:can("get", "/healthz"))
    assert.is_false(ann:can("get", "v1/Pod"))
    assert.is_false(ann:can("delete", "cm"))
    assert.is_false(ann:can("impersonate", "users"))
    assert.is_false(ann:can("get", "cm", { all_namespaces = true }))
    assert.same({ true, false }, { kube:can("*", "*"), ann:can("*", "*") })
  end)
end)
