-- Public CRDs and objects, against the verdicts that a real server gave.
local helpers = require "spec.helpers"
local klua = require "klua"

local function documents(path)
  return klua.yaml.decode_all(helpers.read_file(path), { name = path })
end

describe("real CRDs", function()
  local cluster, kube

  local function install(corpus)
    if kube then
      return
    end
    kube = klua.connect { kubeconfig = cluster.kubeconfig }
    local crds = {}
    for path in helpers.output({ "find", corpus, "-path", "*/crds/*.yaml" }):gmatch "[^\n]+" do
      crds[#crds + 1] = documents(path)[1]
    end
    assert.equal(38, #kube:apply(crds))
  end

  local function ensure_namespace(name)
    kube:apply { apiVersion = "v1", kind = "Namespace", metadata = { name = name } }
  end

  setup(function()
    cluster = helpers.corpus and helpers.own_cluster()
  end)

  helpers.it_with_corpus("get the same verdict on each object", function(corpus)
    install(corpus)
    local verdicts = klua.json.decode(helpers.read_file(corpus .. "/verdicts.json")).verdicts
    assert.equal(183, #verdicts)
    for _, verdict in ipairs(verdicts) do
      local label = verdict.file .. " #" .. verdict.index
      local obj = documents(corpus .. "/" .. verdict.file)[verdict.index + 1]
      assert.equal(verdict.kind, obj.kind, label)
      ensure_namespace(klua.dig(obj, "metadata", "namespace") or "default")
      local accepted, result = pcall(kube.create, kube, obj, { dry_run = true })
      assert.equal(verdict.accepted, accepted, label .. ": " .. tostring(result))
      if accepted then
        assert.equal(klua.json.encode(verdict.object.spec), klua.json.encode(result.spec), label)
      else
        assert.same({ verdict.code, verdict.status.reason }, { result.code, result.reason }, label)
      end
    end
  end)

  local function life_of(R, obj, field)
    local name = obj.metadata.name
    local function kubectl_get(...)
      local argv = {
        "kubectl",
        "--kubeconfig",
        cluster.kubeconfig,
        "-n",
        "velero",
        "get",
        R.plural .. ".velero.io",
        ...,
      }
      return helpers.output(argv)
    end
    local function check(expected, stored)
      assert.equal(expected, stored.status[field])
      assert.same(stored, klua.json.decode(kubectl_get(name, "-o", "json")))
    end
    R:create(obj)
    check(
      "merged",
      R:patch(name, { metadata = { labels = { team = "db" } }, status = { [field] = "merged" } })
    )
    check(
      "json",
      R:patch(
        name,
        { { op = "replace", path = "/status/" .. field, value = "json" } },
        { type = "json" }
      )
    )
    check("applied", R:apply { metadata = { name = name }, status = { [field] = "applied" } })
    check(
      "updated",
      R:update(name, function(current)
        current.status[field] = "updated"
      end)
    )
    helpers.raises("UnsupportedMediaType", function()
      R:patch(name, { status = { [field] = "strategic" } }, { type = "strategic" })
    end)
    assert.same({ R:get(name) }, R:list { labels = { team = "db" } })
    assert.same({}, R:list { labels = { team = "web" } })
    assert.is_true(R:delete(name))
    assert.equal("", kubectl_get("-o", "name"))
  end

  helpers.it_with_corpus(
    "let Velero's objects be created, patched, listed and deleted",
    function(corpus)
      install(corpus)
      ensure_namespace "velero"
      local velero = kube:with { namespace = "velero" }
      local request = documents(corpus .. "/velero/examples/velero_v1_serverstatusrequest.yaml")[1]
      life_of(velero:resource(request), request, "serverVersion")
      local backup = {
        metadata = { name = "nightly" },
        spec = { ttl = "24h", includedNamespaces = {}, hooks = {} },
      }
      life_of(velero:resource "velero.io/v1/Backup", backup, "failureReason")
    end
  )
end)
