local helpers = require "spec.helpers"
local node = require "spec.helpers.node"

local METRICS = "# TYPE http_total counter\nhttp_total 7\nup 1\n"

node.describe("with a running pod,", function()
  local kube

  setup(function()
    kube = node.client()
    node.pod(kube, {
      name = "web-0",
      labels = { app = "web" },
      env = { { name = "METRICS", value = METRICS } },
      command = 'cd /tmp; echo "$METRICS" > metrics; exec httpd -f -p 9090',
      ports = { { name = "metrics", containerPort = 9090 } },
      readinessProbe = { tcpSocket = { port = 9090 }, periodSeconds = 1 },
    })
  end)

  local function run(script, ...)
    return helpers.klua {
      "--kubeconfig",
      node.cluster().kubeconfig,
      "-n",
      kube.namespace,
      script,
      ...,
    }
  end

  local function sample(name, ...)
    local result = run(("%s/samples/%s.lua"):format(helpers.root, name), ...)
    assert.equal(0, result.status, result.stderr)
    return result.stdout
  end

  it("the sample metrics reads them through a forward", function()
    assert.equal("http_total 7\nup 1\n", sample("metrics", "web-0", "9090"))
    assert.equal("http_total 7\n", sample("metrics", "web-0", "metrics", "--prefix", "http_"))
  end)

  it("the sample folder copies one each way, and nothing of one that is missing", function()
    local from = helpers.temp_dir { ["a b/c"] = ("\0\255\r\n"):rep(100000), [".empty"] = "" }
    local to = helpers.temp_dir()
    sample("folder", "put", "web-0", from, "/tmp/my site")
    sample("folder", "get", "web-0", "/tmp/my site", to .. "/back")
    assert.equal("", helpers.output { "diff", "-r", from, to .. "/back" })
    local failed =
      run(helpers.root .. "/samples/folder.lua", "get", "web-0", "/absent", to .. "/none")
    assert.matches("exit status 1: tar: .*absent", failed.stderr)
    assert.is_false(helpers.exists(to .. "/none"))
  end)

  it("the sample folder writes nothing through a link, and no setuid file", function()
    local outside, to = helpers.temp_dir(), helpers.temp_dir() .. "/copy"
    local make = "mkdir -p /tmp/1 /tmp/2/link; cd /tmp; ln -s $0 1/link; touch 1/f 2/link/f; "
      .. "chmod 4755 1/f"
    kube:exec("web-0", { "sh", "-c", make, outside })
    sample("folder", "get", "web-0", "/tmp/1", to)
    assert.equal("", helpers.output { "find", to, "-perm", "-4000" })
    local again = run(helpers.root .. "/samples/folder.lua", "get", "web-0", "/tmp/2", to)
    assert.matches("File exists", again.stderr)
    assert.is_false(helpers.exists(outside .. "/f"))
  end)

  it("the examples of the manual run", function()
    kube:create {
      apiVersion = "v1",
      kind = "Service",
      metadata = { name = "web" },
      spec = { selector = { app = "web" }, ports = { { name = "metrics", port = 9090 } } },
    }
    local count = 0
    for example in helpers.read_file(helpers.root .. "/docs/pods.md"):gmatch "```lua\n(.-)```" do
      local result = run(helpers.temp_file(example, "example.lua"))
      assert.equal(0, result.status, result.stderr)
      count = count + 1
    end
    assert.is_true(count > 0)
  end)
end)
