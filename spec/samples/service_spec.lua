local c_program = require "spec.helpers.c_program"
local helpers = require "spec.helpers"

local SCALE = [[klua.map({ "web", "api" }, function(name)
  kube:resource("apps/v1/Deployment"):patch(name, { spec = { replicas = replicas_for(250) } })
end)]]
local PATCH = 'kube:resource("apps/v1/Deployment"):patch("web", { spec = { %s } })'
local SCRIPTS = {
  approved = ("if not done then %s done = true end"):format(SCALE),
  declined = SCALE,
  pausing = PATCH:format "paused = true",
  disowning = [[kube:resource("deploy"):patch("web", { metadata = { managedFields = { {} } } })]],
  scaling = [[local Deployment = kube:resource "apps/v1/Deployment"
    Deployment:scale("web", 3)
    Deployment:apply({ metadata = { name = "api" }, spec = { replicas = 3 } }, { force = true })]],
  two_faced = PATCH:format "replicas = kube.dry_run and 2 or 50",
  misspelt = "if then",
  forging = [[error "oops\n+  replicas: forged"]],
  endless = "while true do end",
}

local function deployment(name)
  local labels, containers = { app = name }, { { name = "c", image = "i" } }
  local template = { metadata = { labels = labels }, spec = { containers = containers } }
  local spec = { selector = { matchLabels = labels }, template = template }
  return { metadata = { name = name }, spec = spec }
end

describe("samples/embed/service.c", function()
  it("runs what was planned and approved, and nothing else", function()
    local argv, tenants = { c_program.compile "samples/embed/service.c" }, {}
    for role, script in pairs(SCRIPTS) do
      local Deployment = helpers.client():resource "apps/v1/Deployment"
      Deployment:create(deployment "web")
      Deployment:create(deployment "api")
      tenants[role] = Deployment
      table.insert(argv, Deployment.client.namespace)
      table.insert(argv, script)
    end
    local function replicas(role, name)
      return tenants[role]:get(name).spec.replicas
    end

    local env = { KUBECONFIG = helpers.cluster().kubeconfig }
    local service = helpers.start(argv, { env = env, stdin = true })
    local answers = { approved = "yes", scaling = "yes", declined = "no", two_faced = "yes" }
    for role, answer in pairs(answers) do
      local namespace = tenants[role].client.namespace
      service:wait_for((namespace:gsub("%-", "%%-")) .. ": type")
      assert.equal(1, replicas(role, "web"))
      service:write(("%s %s\n"):format(answer, namespace))
    end
    local result = service:wait()

    assert.same({ 1, "" }, { result.status, result.stderr })
    assert.matches("-  replicas: 1\n+  replicas: 3\n", result.stdout, 1, true)
    assert.not_matches("forged", result.stdout)
    for role, outcome in pairs {
      forging = "oops",
      approved = "done",
      declined = "declined",
      pausing = "only spec.replicas may change",
      disowning = "only spec.replicas may change",
      scaling = "done",
      two_faced = "not in the plan",
      misspelt = "near 'then'",
      endless = "time limit",
    } do
      local name = tenants[role].client.namespace:gsub("%-", "%%-")
      assert.matches(name .. ": [^\n]*" .. outcome, result.stdout)
      local wanted = outcome == "done" and 3 or 1
      assert.same({ wanted, wanted }, { replicas(role, "web"), replicas(role, "api") })
    end
  end)
end)
