-- A LoadBalancer mirrors a Gateway of a target cluster into a relay Gateway beside itself.
local GATEWAY_CLASS = "relay"

local function ready(status, reason, message)
  return { { type = "Ready", status = status, reason = reason, message = message } }
end

---`hub` holds the Resources of the cluster that the controller runs on.
return function(hub, targets)
  local controller

  ---The Gateway that `lb` points to; or nil, a reason and a message.
  local function find_source(lb, ctx)
    local cluster, ref, Profile = lb.spec.clusterRef, lb.spec.gatewayRef, hub.ClusterProfile
    if
      (cluster.group or Profile.group) ~= Profile.group
      or (cluster.kind or Profile.kind) ~= Profile.kind
    then
      return nil, "UnsupportedCluster", "clusterRef must point to a ClusterProfile"
    elseif not ctx:cache(Profile):get { metadata = cluster } then
      local message = ("no ClusterProfile %s/%s"):format(cluster.namespace, cluster.name)
      return nil, "ClusterNotFound", message
    end
    local R = targets:client(cluster.name):resource {
      group = ref.group or hub.Gateway.group,
      version = ref.version,
      kind = ref.kind or hub.Gateway.kind,
    }
    local message = ("no %s %s/%s in %s"):format(R.kind, ref.namespace, ref.name, cluster.name)
    return targets:find(cluster.name, R, ref, controller, lb), "GatewayNotFound", message
  end

  local function mirror(lb, ctx)
    local source, reason, message = find_source(lb, ctx)
    if not source then
      for _, relay in ipairs(ctx:owned(hub.Gateway)) do
        hub.Gateway:delete(relay)
      end
      return { addresses = klua.null, conditions = ready(false, reason, message) }
    end
    local listeners = klua.dig(source, "spec", "listeners")
    ctx:apply(hub.Gateway:new {
      metadata = { name = lb.metadata.name .. "-relay" },
      spec = { gatewayClassName = GATEWAY_CLASS, listeners = listeners },
    })
    local addresses = klua.dig(source, "status", "addresses") or {}
    if #addresses == 0 then
      local conditions = ready(false, "NoAddress", "the Gateway has no address yet")
      return { addresses = klua.null, conditions = conditions }
    end
    return { addresses = addresses, conditions = ready(true, "Relayed") }
  end

  controller = klua.controller {
    resource = hub.LoadBalancer,
    all_namespaces = true,
    leader_election = "relay",
    owns = { hub.Gateway },
    watches = {
      {
        resource = hub.ClusterProfile,
        map = function(_, balancers)
          return balancers:list()
        end,
      },
    },
    reconcile = function(lb, ctx)
      targets:keep_only(ctx:cache(hub.ClusterProfile):list())
      local ok, result = pcall(mirror, lb, ctx)
      if ok then
        ctx:set_status(result)
        return targets.RECHECK
      elseif result.reason ~= "Cancelled" then
        -- The relay and its addresses stay: a cluster that we cannot reach may still be serving.
        ctx:set_status { conditions = ready(false, result.reason, result.message) }
      end
      error(result)
    end,
  }
  return controller
end
