local helpers = require "spec.helpers"
local klua = require "klua"

describe("the sample", function()
  local kube, ConfigMap
  before_each(function()
    kube = helpers.client()
    ConfigMap = kube:resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "a", labels = { team = "db" } }, data = { k = "v" } }
    ConfigMap:create { metadata = { name = "b" } }
  end)

  local function start(name, ...)
    local path = ("%s/samples/%s.lua"):format(helpers.root, name)
    return helpers.start_klua {
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      kube.namespace,
      path,
      ...,
    }
  end

  local function output(job)
    local result = job:wait()
    assert.equal(0, result.status, result.stderr)
    return result.stdout
  end

  it("tour goes through a custom resource's life", function()
    local text = output(start "tour")
    assert.matches("created nightly with ttl 24h\n", text)
    assert.matches(
      "  nightly  48h  Completed\n  weekly   24h  New\nrefused: Invalid",
      text,
      1,
      true
    )
    assert.matches("deleted 3 backups\nremoved the type\n$", text)
  end)

  it("report sums requests", function()
    for _, name in ipairs { "a", "b" } do
      local container =
        { name = "c", image = "i", resources = { requests = { cpu = "250m", memory = "1Gi" } } }
      kube
        :resource("pod")
        :create { metadata = { name = name }, spec = { containers = { container } } }
    end
    assert.matches(kube.namespace:gsub("%-", "%%-") .. " +2 +0.50 +2048Mi", output(start "report"))
  end)

  it("relabel renames a label, but not in a dry run", function()
    assert.equal("would relabel a\n", output(start("relabel", "cm", "team", "owner", "--dry-run")))
    assert.same({ team = "db" }, ConfigMap:get("a").metadata.labels)
    assert.equal("relabelled a\n", output(start("relabel", "cm", "team", "owner")))
    assert.same({ owner = "db" }, ConfigMap:get("a").metadata.labels)
  end)

  it("relabel takes the namespace after its arguments", function()
    local other = helpers.client()
    other:resource("cm"):create { metadata = { name = "c", labels = { team = "db" } } }
    local job = start("relabel", "cm", "team", "owner", "-n", other.namespace)
    assert.equal("relabelled c\n", output(job))
    assert.same({ team = "db" }, ConfigMap:get("a").metadata.labels)
  end)

  it("answers --help, and does nothing else", function()
    local names = "copy crd deploy maintenance relabel report tour wait controller/controller "
      .. "database/operator relay/demo relay/main migrate"
    for name in names:gmatch "%S+" do
      local ran = helpers.klua { ("%s/samples/%s.lua"):format(helpers.root, name), "--help" }
      assert.same({ 0, "" }, { ran.status, ran.stderr })
      assert.matches("^usage: " .. name:match "%a+$", ran.stdout)
    end
  end)

  it("copy takes objects to another context", function()
    local other = helpers.client()
    local config = klua.json.decode(helpers.read_file(helpers.cluster().kubeconfig))
    for name, namespace in pairs { from = kube.namespace, to = other.namespace } do
      local entry = klua.copy(config.contexts[1])
      entry.name, entry.context.namespace = name, namespace
      table.insert(config.contexts, entry)
    end
    local args = { helpers.root .. "/samples/copy.lua", "from", "to", "cm", "team=db" }
    local job = helpers.start_klua(
      args,
      { env = { KUBECONFIG = helpers.temp_file(klua.json.encode(config)) } }
    )
    assert.equal("copied a\n", output(job))
    assert.same({ k = "v" }, other:resource("cm"):get("a").data)
  end)

  it("wait returns when the new generation is available", function()
    local Deployment, labels = kube:resource "deploy", { app = "web" }
    local template =
      { metadata = { labels = labels }, spec = { containers = { { name = "c", image = "i" } } } }
    Deployment:create {
      metadata = { name = "web" },
      spec = { selector = { matchLabels = labels }, template = template },
    }
    local job = start("wait", "web")
    helpers.eventually(function()
      return Deployment:get("web").metadata.generation == 2
    end)
    local status = {
      observedGeneration = 2,
      replicas = 1,
      updatedReplicas = 1,
      readyReplicas = 1,
      availableReplicas = 1,
    }
    Deployment:patch("web", { status = status }, { subresource = "status" })
    assert.equal("Healthy\t1 replicas are available\n", output(job))
  end)
end)
