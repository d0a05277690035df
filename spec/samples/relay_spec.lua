local helpers = require "spec.helpers"
local klua = require "klua"

local FOLDER = helpers.root .. "/samples/relay/"
local GATEWAY = "gateway.networking.k8s.io/v1/Gateway"
local BACKEND = "gateway.envoyproxy.io/v1alpha1/Backend"

describe("samples/relay/demo.lua", function()
  it("runs on two local clusters with one command", function()
    local result = helpers.klua({ FOLDER .. "demo.lua" }, { timeout = 300 })
    assert.equal(0, result.status, result.stderr)
    assert.not_matches("warning", result.stderr)
    for _, line in ipairs {
      "Gateway shop-relay listens on HTTP/80",
      "LoadBalancer shop is ready at 192.0.2.10",
      "edge: Backend payments is pay.example.com:443",
      "edge: 0 Backends are left",
    } do
      assert.matches(line, result.stdout, 1, true)
    end
  end)
end)

describe("samples/relay/main.lua", function()
  local kubeconfig, hub, edge, relay
  local LoadBalancer, Upstream, ClusterProfile

  ---The contexts `hub` and `edge`, and `away`, where nothing listens.
  local function write_kubeconfig(servers)
    local config = { clusters = {}, users = {}, contexts = {}, ["current-context"] = "hub" }
    servers.away = { server = "https://127.0.0.1:" .. helpers.free_port(), token = "none" }
    for name, server in pairs(servers) do
      local cluster = { server = server.server, ["certificate-authority"] = server.ca_file }
      table.insert(config.clusters, { name = name, cluster = cluster })
      table.insert(config.users, { name = name, user = { token = server.token } })
      table.insert(config.contexts, { name = name, context = { cluster = name, user = name } })
    end
    return helpers.temp_file(klua.json.encode(config))
  end

  setup(function()
    kubeconfig = write_kubeconfig { hub = helpers.own_cluster(), edge = helpers.own_cluster() }
  end)

  local function add_profile(name)
    ClusterProfile:create { metadata = { name = name } }
  end

  local function start()
    local namespace = helpers.unique()
    hub = klua.connect { kubeconfig = kubeconfig, namespace = namespace }
    edge = klua.connect { kubeconfig = kubeconfig, namespace = namespace, context = "edge" }
    hub:create { apiVersion = "v1", kind = "Namespace", metadata = { name = namespace } }
    relay = helpers.start_klua { "--kubeconfig", kubeconfig, "-n", namespace, FOLDER .. "main.lua" }
    relay:wait_for "leading as"
    LoadBalancer = hub:resource "lb.kilic.dev/v1alpha1/LoadBalancer"
    Upstream = hub:resource "lb.kilic.dev/v1alpha1/Upstream"
    ClusterProfile = hub:resource "multicluster.x-k8s.io/v1alpha1/ClusterProfile"
    helpers.defer(function()
      ClusterProfile:delete_all { everything = true }
      LoadBalancer:delete_all { everything = true }
    end)
  end

  local function stop()
    relay:signal "TERM"
    assert.equal(0, relay:wait().status)
  end

  local function await(R, name, test)
    return R:wait(name, { test = test, timeout = 60 })
  end

  local function await_reason(R, name, reason)
    return await(R, name, function(obj)
      return (klua.condition(obj, "Ready") or {}).reason == reason
    end)
  end

  local function check_load_balancer()
    local Source, Mirror = edge:resource(GATEWAY), hub:resource(GATEWAY)
    local name = helpers.unique()
    local ref = "default/" .. name
    LoadBalancer:create {
      metadata = { name = "lb" },
      spec = {
        clusterRef = { name = "edge", namespace = hub.namespace },
        gatewayRef = { name = name, namespace = "default" },
      },
    }
    await_reason(LoadBalancer, "lb", "ClusterNotFound")
    add_profile "edge"
    await_reason(LoadBalancer, "lb", "GatewayNotFound")

    local tls = { mode = "Passthrough" }
    local listeners = {
      { name = "web", port = 80, protocol = "HTTP" },
      { name = "tls", port = 443, protocol = "TLS", hostname = "a.example.com", tls = tls },
    }
    local source = Source:create {
      metadata = { name = name, namespace = "default" },
      spec = { gatewayClassName = "edge", listeners = listeners },
    }
    await_reason(LoadBalancer, "lb", "NoAddress")
    local mirror = Mirror:get "lb-relay"
    assert.same(source.spec.listeners, mirror.spec.listeners)
    assert.equal("LoadBalancer", mirror.metadata.ownerReferences[1].kind)

    local addresses = { { type = "IPAddress", value = "192.0.2.7" } }
    Source:patch(ref, { status = { addresses = addresses } }, { subresource = "status" })
    assert.same(addresses, await_reason(LoadBalancer, "lb", "Relayed").status.addresses)

    Source:patch(ref, { spec = { listeners = { listeners[2] } } })
    await(Mirror, "lb-relay", function(obj)
      return #obj.spec.listeners == 1 and obj.spec.listeners[1].name == "tls"
    end)
    Mirror:delete "lb-relay"
    await(Mirror, "lb-relay", function(obj)
      return obj.metadata.uid ~= mirror.metadata.uid
    end)

    Source:delete(ref)
    assert.is_nil(await_reason(LoadBalancer, "lb", "GatewayNotFound").status.addresses)
    Mirror:wait("lb-relay", { deleted = true, timeout = 60 })
    stop()
  end

  it("defines its kinds with their required fields", function()
    start()
    local function crd_of(R)
      return klua.crd(hub:resource("crds"):get(R.plural .. "." .. R.group))
    end
    local function missing(R, obj)
      local fields = {}
      obj.metadata = { name = "x" }
      for _, problem in ipairs(select(2, crd_of(R):validate(R:new(obj)))) do
        fields[#fields + 1] = problem.field
      end
      table.sort(fields)
      return table.concat(fields, " ")
    end
    assert.equal(
      "spec.clusterRef spec.gatewayRef.name spec.gatewayRef.namespace",
      missing(LoadBalancer, { spec = { gatewayRef = { group = "g", kind = "k", version = "v" } } })
    )
    assert.equal("spec.fqdn", missing(Upstream, { spec = { port = 1 } }))
    assert.is_true(crd_of(LoadBalancer):explain("status.addresses.value").required)
    assert.is_true(crd_of(Upstream):explain("status.relays.object.apiVersion").required)
    assert.is_false(crd_of(Upstream):explain("status.relays.cluster.namespace").required)
    assert.is_true(crd_of(Upstream):explain("status.conditions.lastTransitionTime").required)
  end)

  it("follows a Gateway of another cluster through its life", function()
    start()
    local stand_in = hub:resource("crds"):get "gateways.gateway.networking.k8s.io"
    edge:install(klua.clean(stand_in))
    check_load_balancer()
  end)

  it("keeps a Backend in every target, and removes them all", function()
    start()
    add_profile "edge"
    Upstream:create { metadata = { name = "pay" }, spec = { fqdn = "pay.example.com" } }
    local function await_relays(count)
      return await(Upstream, "pay", function(obj)
        return #obj.status.relays == count
      end).status.relays
    end
    await_reason(Upstream, "pay", "Relayed")
    local namespace = hub.namespace
    assert.same({
      {
        cluster = {
          apiVersion = ClusterProfile.api_version,
          kind = "ClusterProfile",
          name = "edge",
          namespace = namespace,
        },
        object = {
          apiVersion = "gateway.envoyproxy.io/v1alpha1",
          kind = "Backend",
          name = "pay",
          namespace = namespace,
        },
      },
    }, await_relays(1))
    local Backend = edge:resource(BACKEND)
    local function await_hostname(hostname)
      await(Backend, "pay", function(obj)
        return obj.spec.endpoints[1].fqdn.hostname == hostname
      end)
    end
    Backend:delete "pay"
    await_hostname "pay.example.com"

    add_profile "hub"
    await_relays(2)
    ClusterProfile:delete "hub"
    await_relays(1)
    assert.is_nil(hub:resource(BACKEND):find "pay")

    add_profile "away"
    local failed = await_reason(Upstream, "pay", "ClusterFailed")
    assert.matches("^away: ", klua.condition(failed, "Ready").message)
    Upstream:patch("pay", { spec = { fqdn = "new.example.com" } })
    await_hostname "new.example.com"
    Upstream:delete("pay", { wait = true, timeout = 60 })
    assert.is_nil(Backend:find "pay")

    ClusterProfile:delete "away"
    local stranger = Backend:create { metadata = { name = "taken" } }
    Upstream:create { metadata = { name = "taken" }, spec = { fqdn = "a.example.com" } }
    await_reason(Upstream, "taken", "ClusterFailed")
    Upstream:delete("taken", { wait = true, timeout = 60 })
    assert.same(stranger, Backend:get "taken")
    stop()
  end)

  helpers.it_with_corpus("works with the real Gateway CRD, and leaves it as it is", function(corpus)
    local path = corpus .. "/gateway-api/crds/gateway.networking.k8s.io_gateways.yaml"
    local real = klua.load_crds(path)[1]
    for _, context in ipairs { "hub", "edge" } do
      local client = klua.connect { kubeconfig = kubeconfig, context = context }
      client:resource("crds"):delete(real.name, { wait = true })
      client:install(real)
    end
    start()
    check_load_balancer()
    assert.equal(1, hub:resource("crds"):get(real.name).metadata.generation)
  end)
end)
