-- The relay on two real local clusters:  klua samples/relay/demo.lua
local crds = require "crds"
local relay = require "relay"

klua.args { "Show the relay on two local clusters." }

print "Starting two clusters, hub and edge."
local clusters = klua.map({ "hub", "edge" }, function()
  return klua.local_cluster()
end)
local hub_cluster <close> = clusters[1]
local edge_cluster <close> = clusters[2]
local hub, edge = relay.install(hub_cluster:connect()), edge_cluster:connect()

local running <close> = klua.spawn(relay.run, hub, function()
  return edge
end)
hub.ClusterProfile:create {
  metadata = { name = "edge" },
  spec = { clusterManager = { name = "demo" } },
}

print "\nA LoadBalancer on the hub points to a Gateway on the edge."
local Gateway = crds.ensure(edge, crds.Gateway)
Gateway:create {
  metadata = { name = "shop" },
  spec = {
    gatewayClassName = "edge",
    listeners = { { name = "web", port = 80, protocol = "HTTP" } },
  },
}
hub.LoadBalancer:create {
  metadata = { name = "shop" },
  spec = {
    clusterRef = { name = "edge", namespace = "default" },
    gatewayRef = { name = "shop", namespace = "default" },
  },
}
local mirror = hub.Gateway:wait("shop-relay", {
  test = function(gateway)
    return gateway.spec.listeners
  end,
})
for _, listener in ipairs(mirror.spec.listeners) do
  print(("  hub:  Gateway shop-relay listens on %s/%d"):format(listener.protocol, listener.port))
end

print "\nThe edge gives its Gateway an address."
local addresses = { { type = "IPAddress", value = "192.0.2.10" } }
Gateway:patch("shop", { status = { addresses = addresses } }, { subresource = "status" })
local lb = hub.LoadBalancer:wait "shop"
print("  hub:  LoadBalancer shop is ready at " .. lb.status.addresses[1].value)

print "\nAn Upstream on the hub becomes a Backend in every target cluster."
hub.Upstream:create { metadata = { name = "payments" }, spec = { fqdn = "pay.example.com" } }
local copy = hub.Upstream:wait("payments").status.relays[1]
local Backend = edge:resource { apiVersion = copy.object.apiVersion, kind = copy.object.kind }
local fqdn = Backend:get(copy.object.name).spec.endpoints[1].fqdn
print(("  %s: Backend payments is %s:%d"):format(copy.cluster.name, fqdn.hostname, fqdn.port))

print "\nDeleting the Upstream removes its copies."
hub.Upstream:delete("payments", { wait = true })
print(("  edge: %d Backends are left"):format(#Backend:list()))

-- The relay gives back its Lease, so it has to end before the clusters do.
running:cancel()
pcall(running.join, running)
