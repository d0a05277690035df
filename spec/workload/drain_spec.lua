-- On the shared cluster, whose nodes are only objects: a pod with no grace period goes at once.
local helpers = require "spec.helpers"
local klua = require "klua"

local raises = helpers.raises

local ALL = { force = true, ignore_daemonsets = true, delete_emptydir_data = true }
local SCRATCH = { { name = "scratch", emptyDir = klua.object() } }

local function with(opts, more)
  return helpers.private("klua.base.options").merge(opts, more)
end

local function template(labels)
  return {
    selector = { matchLabels = labels },
    template = {
      metadata = { labels = labels },
      spec = { containers = { { name = "app", image = "none" } } },
    },
  }
end

---A node and a namespace, with a ReplicaSet and a DaemonSet to own pods.
local function new_site()
  local kube, site = helpers.client(), { node = helpers.unique "node", owners = {} }
  site.kube, site.Pod, site.Node = kube, kube:resource "v1/Pod", kube:resource "v1/Node"
  site.Node:create { metadata = { name = site.node } }
  helpers.defer(function()
    site.Node:delete(site.node)
  end)
  for _, kind in ipairs { "ReplicaSet", "DaemonSet" } do
    local owner = { metadata = { name = "owner" }, spec = template { app = "other" } }
    local uid = kube:resource("apps/v1/" .. kind):create(owner).metadata.uid
    site.owners[kind] =
      { apiVersion = "apps/v1", kind = kind, name = "owner", uid = uid, controller = true }
  end
  -- The garbage collector cannot look this one up, so it leaves its pods.
  site.owners.gone =
    with(site.owners.DaemonSet, { apiVersion = "example.com/v1", name = "gone", uid = "1" })
  return site
end

local function add_pod(site, name, traits)
  site.Pod:create {
    metadata = {
      name = name,
      labels = { app = name },
      annotations = traits.mirror and { ["kubernetes.io/config.mirror"] = "hash" } or nil,
      ownerReferences = traits.owner and { site.owners[traits.owner] } or nil,
      finalizers = traits.finalizers,
    },
    spec = {
      nodeName = traits.node or site.node,
      terminationGracePeriodSeconds = traits.grace or 0,
      containers = { { name = "app", image = "none" } },
      volumes = traits.scratch and SCRATCH or nil,
    },
  }
  local ready = { { type = "Ready", status = "True" } }
  local status = { phase = traits.phase or "Running", conditions = ready }
  site.Pod:patch(name, { status = status }, { subresource = "status" })
end

---A budget for the pod of this name. Returns a function that lifts it.
local function protect(site, name)
  local Budget = site.kube:resource "policy/v1/PodDisruptionBudget"
  local spec = { minAvailable = 1, selector = { matchLabels = { app = name } } }
  Budget:create { metadata = { name = name }, spec = spec }
  local status = { observedGeneration = 1, currentHealthy = 1, desiredHealthy = 1 }
  Budget:patch(name, { status = status }, { subresource = "status" })
  return function()
    Budget:delete(name)
  end
end

local function left(site)
  return klua.query(site.Pod:list(), ".items[*].metadata.name")
end

local function is_cordoned(site)
  return site.Node:get(site.node).spec.unschedulable == true
end

local function actions(rows)
  local by_name = {}
  for _, row in ipairs(rows) do
    by_name[row.name] = row.action
  end
  return by_name
end

local function command(site, ...)
  return { "--kubeconfig", helpers.cluster().kubeconfig, "-n", site.kube.namespace, ... }
end

describe("kube:drain", function()
  it("takes and refuses the pods that kubectl does", function()
    local random = require("spec.helpers.random").new(16)
    local outcomes = {}
    for _ = 1, 8 do
      local opts, site, twin = {}, new_site(), new_site()
      local argv = { "kubectl", "--kubeconfig", helpers.cluster().kubeconfig, "drain", twin.node }
      for _, name in ipairs { "force", "ignore_daemonsets", "delete_emptydir_data" } do
        opts[name] = random:integer(4) > 1
        table.insert(argv, ("--%s=%s"):format(name:gsub("_", "-"), opts[name]))
      end
      for number = 1, 4 do
        local traits = {
          owner = random:pick { "ReplicaSet", "ReplicaSet", "DaemonSet", "gone", false },
          scratch = random:integer(3) == 1,
          phase = random:pick { "Running", "Running", "Pending", "Succeeded", "Failed" },
        }
        traits.mirror = not traits.owner and random:integer(2) == 1
        add_pod(site, "p" .. number, traits)
        add_pod(twin, "p" .. number, traits)
      end
      local theirs = helpers.start(argv)
      local ok, err = pcall(site.kube.drain, site.kube, site.node, opts)
      local result = theirs:wait()
      assert.equal(result.status == 0, ok, result.stderr .. tostring(err))
      assert.same(left(twin), left(site))
      assert.equal(ok, is_cordoned(site))
      outcomes[ok] = true
    end
    assert.same({ [true] = true, [false] = true }, outcomes)
  end)

  it("names every option that it needs, and then says what it did", function()
    local site = new_site()
    add_pod(site, "agent", { owner = "DaemonSet" })
    add_pod(site, "bare", { scratch = true })
    add_pod(site, "far", { node = "elsewhere" })
    add_pod(site, "static", { mirror = true })
    local err = raises("Invalid", function()
      site.kube:drain(site.node)
    end, ("no controller would replace (%s/bare); pass force = true"):format(
      site.kube.namespace
    ))
    assert.matches(
      "/bare%); pass delete_emptydir_data.*/agent%); pass ignore_daemonsets",
      err.message
    )
    assert.is_false(is_cordoned(site))

    local rows = site.kube:drain(site.Node:get(site.node), ALL)
    assert.same({ agent = "kept", bare = "evicted", static = "kept" }, actions(rows))
    assert.equal("no controller will replace it, and its emptyDir data goes with it", rows[2].why)
    assert.same({ "agent", "far", "static" }, left(site))
    local shown = helpers.klua(
      command(site, "-p", ("kube:drain(%q, { ignore_daemonsets = true })"):format(site.node))
    )
    assert.matches(
      "^NAMESPACE +NAME +ACTION +WHY\n%S+ +agent +kept +a DaemonSet runs it\n",
      shown.stdout
    )
  end)

  it("says at once that a budget blocks it, shows progress, and goes on when it may", function()
    local site = new_site()
    add_pod(site, "db", { owner = "ReplicaSet" })
    add_pod(site, "web", { owner = "ReplicaSet" })
    local lift, journal = protect(site, "db"), helpers.temp_dir() .. "/journal"
    local args = command(site, "--journal", journal, "-e", ("kube:drain %q"):format(site.node))
    local terminal = require "spec.helpers.terminal"(args, { prompts = false })
    terminal:expect "/db cannot be evicted yet: The disruption budget db needs 1 healthy pods"
    terminal:expect(": 1/2 pods gone; %S+/db: The disruption budget[^(]*%(1 s%)", true)
    assert.same({ "db" }, left(site))
    lift()
    assert.equal(0, terminal:wait())
    assert.same({}, left(site))
    assert.equal(3, select(2, helpers.read_file(journal):gsub('"verb":"evict"', "")))
  end)

  it("times out with what holds each pod", function()
    local site = new_site()
    add_pod(site, "db", { owner = "ReplicaSet" })
    add_pod(site, "held", { owner = "ReplicaSet", finalizers = { "example.com/hold" } })
    add_pod(site, "slow", { owner = "ReplicaSet", grace = 600 })
    protect(site, "db")
    local code = ("kube:drain(%q, { timeout = 3 })"):format(site.node)
    local said = helpers.klua(command(site, "-e", code)).stderr
    assert.matches("the node is cordoned, but then: timed out waiting for 3 pods:", said, 1, true)
    assert.matches("\n +%S+/db: The disruption budget db", said)
    assert.matches("/held: held by the finalizers example.com/hold", said, 1, true)
    assert.matches("/slow: it is shutting down", said, 1, true)

    local opts = { skip_deleted_after = 0.5, disable_eviction = true, grace_period = 0 }
    local rows = site.kube:drain(site.node, opts)
    assert.same({ db = "deleted", held = "kept", slow = "deleted" }, actions(rows))
    assert.same({ "held" }, left(site))
  end)

  it("stops waiting for a pod whose deletion becomes overdue", function()
    local site = new_site()
    add_pod(site, "web", { owner = "ReplicaSet", grace = 1 })
    local rows = site.kube:drain(site.node, { skip_deleted_after = 0.5, timeout = 60 })
    assert.same({ "evicted", "its deletion is overdue" }, { rows[1].action, rows[1].why })
    assert.same({ "web" }, left(site))
  end)

  it("asks for each change once it can be made, and stops at a quit", function()
    local site = new_site()
    add_pod(site, "db", { owner = "ReplicaSet" })
    add_pod(site, "web", { owner = "ReplicaSet" })
    local lift = protect(site, "db")
    local args = command(site, "--ask", "-e", ("kube:drain %q"):format(site.node))
    local terminal = require "spec.helpers.terminal"(args, { prompts = false })
    for _, subject in ipairs { "Node node", "Pod %S+/web" } do
      terminal:expect(subject .. ".-Make this change", true)
      terminal:send "y\n"
    end
    terminal:expect "1/2 pods gone"
    lift()
    terminal:expect("Pod %S+/db\n.-Make this change", true)
    terminal:send "q\n"
    terminal:expect "the answer was to quit"
    assert.equal(1, terminal:wait())
    assert.same({ "db" }, left(site))
  end)

  it("evicts the others when the server refuses one for good", function()
    local site = new_site()
    add_pod(site, "db", { owner = "ReplicaSet" })
    add_pod(site, "web", { owner = "ReplicaSet" })
    protect(site, "db")
    site.kube:resource("pdb"):create {
      metadata = { name = "second" },
      spec = { minAvailable = 1, selector = { matchLabels = { app = "db" } } },
    }
    raises("InternalError", function()
      site.kube:drain(site.node)
    end, "/db: This pod has more than one PodDisruptionBudget")
    assert.same({ "db" }, left(site))
  end)

  it("stores nothing in a dry run or a plan, or when read-only", function()
    local site = new_site()
    add_pod(site, "db", { owner = "ReplicaSet" })
    add_pod(site, "web", { owner = "ReplicaSet", grace = 600 })
    protect(site, "db")
    local code = ([[
      local node = %q
      local function act(rows) print(rows[1].action, rows[2].action) end
      act(kube:drain(node, { dry_run = true }))
      act(kube:with({ dry_run = true }):drain(node))
      for _, change in ipairs(kube:plan(function(planning)
        act(planning:drain(node))
        print(#planning:drain(node))
      end)) do print(change.action, change.object.kind) end]]):format(site.node)
    local ran = helpers.klua(command(site, "-e", code))
    assert.equal(
      ("blocked\tevicted\n"):rep(3) .. "0\nchanged\tNode\ndeleted\tPod\ndeleted\tPod\n",
      ran.stdout,
      ran.stderr
    )
    raises("ReadOnly", function()
      site.kube:with({ read_only = true }):drain(site.node)
    end)
    assert.is_false(is_cordoned(site))
    assert.same({}, klua.query(site.Pod:list(), ".items[*].metadata.deletionTimestamp"))
    assert.same({ "db", "web" }, left(site))
  end)

  it("is undone but for the pods that a controller replaces", function()
    local site = new_site()
    add_pod(site, "bare", {})
    add_pod(site, "other", {})
    add_pod(site, "web", { owner = "ReplicaSet" })
    local journal = site.kube:journal()
    journal.client:drain(site.node, { force = true, labels = "app!=other" })
    assert.same({ "other" }, left(site))
    journal:undo()
    assert.is_false(is_cordoned(site))
    assert.same({ "bare", "other" }, left(site))
  end)

  it("refuses an absent node and an unknown option", function()
    local kube = helpers.client()
    raises("NotFound", function()
      kube:drain "absent"
    end)
    raises("Invalid", function()
      kube:drain("absent", { ignore_daemonset = true })
    end, "did you mean 'ignore_daemonsets'")
  end)
end)

describe("an eviction that a budget blocks", function()
  it("is sent once, and raises with the budget's reason", function()
    local site = new_site()
    add_pod(site, "db", {})
    protect(site, "db")
    local code = 'kube:resource("pods"):create("db", { subresource = "eviction" })'
    local said = helpers.klua(command(site, "-v", "-e", code)).stderr
    assert.equal(1, select(2, said:gsub("POST %S+/eviction", "")), said)
    assert.matches("The disruption budget db needs 1 healthy pods", said, 1, true)
  end)
end)
