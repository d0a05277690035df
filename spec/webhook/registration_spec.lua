local helpers = require "spec.helpers"
local webhooks = require "spec.helpers.webhooks"

local CRDS = "apiextensions.k8s.io/v1/CustomResourceDefinition"
local SCRIPT = [[
  local webhook = klua.webhook {
    resource = kube:resource(arg[1]),
    name = kube.namespace,
    keep = arg[2] == "keep",
    url = arg[2] == "keep" and "https://127.0.0.1:1" or nil,
    address = 0,
    validate = function() return "never" end,
    mutate = function() end,
    convert = function() end,
  }
  webhook:start()
  print "started"
  io.flush()
  if arg[2] == "raise" then error "stop" end
  if arg[2] == "exit" then os.exit(3) end
  if arg[2] == "wait" then klua.sleep(600) end]]

local function start(V1, ending, ...)
  local args = { "-n", V1.client.namespace, ... }
  table.move({ helpers.temp_file(SCRIPT), tostring(V1), ending }, 1, 3, #args + 1, args)
  return helpers.start_klua(args, webhooks.on_cluster())
end

local function traces(V1, suffix)
  local kube, found = V1.client, {}
  for _, kind in ipairs { "Mutating", "Validating" } do
    found[kind] = webhooks.configuration(kube, kind, kube.namespace .. (suffix or "-local"))
      and true
  end
  found.conversion = kube:resource(CRDS):get("databases." .. V1.group).spec.conversion.webhook
    and true
  found.secret = kube:resource("v1/Secret"):find(kube.namespace) and true
  return found
end

local function new_database()
  return (webhooks.install_database(helpers.client()))
end

describe("a webhook that a script runs against a local cluster", function()
  it("leaves nothing, however the script ends", function()
    local runs = {}
    for _, ending in ipairs { "return", "raise", "exit", "wait" } do
      local V1 = new_database()
      runs[ending] = { V1 = V1, job = start(V1, ending) }
    end
    runs.wait.job:wait_for "started"
    assert.same({ Mutating = true, Validating = true, conversion = true }, traces(runs.wait.V1))
    runs.wait.job:signal "INT"
    for ending, status in pairs { ["return"] = 0, raise = 1, exit = 3, wait = 130 } do
      local result = runs[ending].job:wait()
      assert.same({ "started\n", status }, { result.stdout, result.status }, result.stderr)
      assert.same({}, traces(runs[ending].V1))
    end
  end)

  it("blocks no write once it is killed, and the next run cleans up", function()
    local V1 = new_database()
    local job = start(V1, "wait")
    job:wait_for "started"
    job:signal "KILL"
    job:wait()
    assert.truthy(V1:create { metadata = { name = "a" } })
    local warnings = start(V1, "return"):wait().stderr
    assert.matches("which another run had registered.*replaced the conversion webhook", warnings)
    assert.same({}, traces(V1))
  end)

  it("does not replace the conversion of another", function()
    local V1 = new_database()
    local config = { service = { name = "other", namespace = "other" } }
    local webhook = { clientConfig = config, conversionReviewVersions = { "v1" } }
    local Crd, name = V1.client:resource(CRDS), "databases." .. V1.group
    Crd:patch(name, { spec = { conversion = { strategy = "Webhook", webhook = webhook } } })
    helpers.defer(function()
      Crd:delete(name)
    end)
    assert.matches("has a conversion webhook already", start(V1, "return"):wait().stderr)
    assert.same({ conversion = true }, traces(V1))
  end)

  it("does not replace the configuration of another, and leaves nothing of its own", function()
    local V1 = new_database()
    local kube = V1.client
    for ending, suffix in pairs { ["return"] = "-local", keep = "" } do
      local theirs = kube:apply {
        apiVersion = "admissionregistration.k8s.io/v1",
        kind = "ValidatingWebhookConfiguration",
        metadata = { name = kube.namespace .. suffix },
        webhooks = {
          {
            name = "policy.example.com",
            clientConfig = { service = { name = "other", namespace = "other" } },
            sideEffects = "None",
            admissionReviewVersions = { "v1" },
          },
        },
      }
      assert.matches("has hooks that klua did not write", start(V1, ending):wait().stderr)
      assert.same(theirs, webhooks.configuration(kube, "Validating", theirs.metadata.name))
      assert.is_nil(traces(V1, suffix).Mutating)
      kube:delete(theirs)
    end
  end)

  it("stores nothing in a dry run, in a plan, or when it is read-only", function()
    local V1 = new_database()
    for _, ending in ipairs { "return", "keep" } do
      local dry_run, plan = start(V1, ending, "--dry-run"), start(V1, ending, "--plan")
      local read_only = start(V1, ending, "--read-only"):wait()
      assert.same({ "", 1 }, { read_only.stdout, read_only.status })
      assert.matches("ReadOnly", read_only.stderr)
      assert.matches("dry run: not serving", dry_run:wait().stderr)
      assert.equal(0, dry_run:wait().status)
      local is_planned = plan:wait().stdout:find "ValidatingWebhookConfiguration" ~= nil
      assert.equal(ending == "keep", is_planned, plan:wait().stderr)
      assert.same({ {}, {} }, { traces(V1), traces(V1, "") })
    end
  end)
end)
