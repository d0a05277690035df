-- Puts the relay together.
local Targets = require "targets"
local crds = require "crds"
local load_balancer = require "load_balancer"
local upstream = require "upstream"

local relay = {}

---Installs what the hub cluster lacks, and returns its Resources by kind.
function relay.install(client)
  return {
    LoadBalancer = client:install(crds.LoadBalancer),
    Upstream = client:install(crds.Upstream),
    ClusterProfile = crds.ensure(client, crds.ClusterProfile),
    Gateway = crds.ensure(client, crds.Gateway),
  }
end

---Runs both controllers under one Lease. `connect(name)` returns a client for a target cluster.
function relay.run(hub, connect)
  local targets <close> = Targets.new(connect)
  load_balancer(hub, targets):run(upstream(hub, targets))
end

return relay
