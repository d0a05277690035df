-- Plans, credentials from memory and klua_check.
local c_program = require "spec.helpers.c_program"
local helpers = require "spec.helpers"
local klua = require "klua"

describe("a host", function()
  local program

  setup(function()
    program = c_program.compile "spec/embed/hosting.c"
  end)

  local function passes(case, env)
    local result = helpers.run({ program, case }, { env = env })
    assert.same({ status = 0, stdout = "", stderr = "" }, result)
  end

  local function tenant_of(kube)
    return { KUBECONFIG = helpers.cluster().kubeconfig, SPEC_NAMESPACE = kube.namespace }
  end

  it("plans each run in a sandbox, and then runs for real", function()
    local kube = helpers.client()
    local stdout = helpers.output({ program, "plan" }, { env = tenant_of(kube) })
    local whole, failed = stdout:match "^(.-)\n(.-)\n$"
    whole, failed = klua.json.decode(whole), klua.json.decode(failed)
    assert.same({ 1, 1 }, { whole.version, #whole.changes })
    assert.equal("created", whole.changes[1].action)
    assert.same({ n = "2" }, whole.changes[1].object.data)
    assert.is_nil(whole.incomplete)
    assert.same({ n = "1" }, failed.changes[1].object.data)
    assert.is_true(failed.incomplete)
    assert.same({ n = "1" }, kube:resource("cm"):get("a").data)
  end)

  it("starts no process under a plan, and lists one that is skipped", function()
    passes "plan_and_system"
  end)

  it("adds jobs to the plan, and gives none while one is in flight", function()
    passes "plan_with_jobs"
  end)

  it("stays under a plan, which is incomplete, while it keeps tasks", function()
    passes("plan_with_kept_tasks", { KUBECONFIG = helpers.cluster().kubeconfig })
  end)

  it("keeps its identity while a job is in flight", function()
    passes "identity_of_jobs"
  end)

  it("keeps plans and journals within its memory limit", function()
    passes("plan_limits", tenant_of(helpers.client()))
  end)

  it("checks code within its limits, and runs none", function()
    passes "check"
  end)

  it("has the version of its header", function()
    passes "version"
  end)

  it("takes a kubeconfig from memory", function()
    passes("kubeconfig_data", { SPEC_KUBECONFIG = helpers.read_file(helpers.cluster().kubeconfig) })
  end)

  it("takes a CA and a client certificate from memory", function()
    local server = helpers.server(function(request)
      return 200, { kind = "Who", name = request.client }
    end, { tls = true, client_certificate = "request" })
    local pair = helpers.certificate "tenant"
    passes("certificate_data", {
      SPEC_SERVER = server.url,
      SPEC_CA = helpers.ca().cert,
      SPEC_CERTIFICATE = pair.cert,
      SPEC_KEY = pair.key,
    })
  end)

  it("asks its source for each token, and says when one was refused", function()
    local cluster = helpers.cluster()
    passes("token_source", {
      SPEC_SERVER = cluster.server,
      SPEC_CA = helpers.read_file(cluster.ca_file),
      SPEC_TOKEN = cluster.token,
    })
  end)
end)
