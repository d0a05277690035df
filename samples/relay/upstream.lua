-- An Upstream keeps a Backend for its DNS name in every target cluster. Owner references do not
-- reach across clusters, so a label marks the copies and a finalizer removes them.
local crds = require "crds"

local OWNER_LABEL = "lb.kilic.dev/upstream-uid"

local function identity(obj)
  local name, namespace = obj.metadata.name, obj.metadata.namespace
  return { apiVersion = obj.apiVersion, kind = obj.kind, name = name, namespace = namespace }
end

local function is_copy_of(upstream, backend)
  return klua.dig(backend, "metadata", "labels", OWNER_LABEL) == upstream.metadata.uid
end

---Every cluster that should have a copy, or is recorded as having one, sorted by name.
local function clusters_of(upstream, profiles)
  local by_name, clusters = {}, {}
  local function cluster(name)
    if not by_name[name] then
      by_name[name] = { name = name }
      table.insert(clusters, by_name[name])
    end
    return by_name[name]
  end
  for _, profile in ipairs(profiles) do
    cluster(profile.metadata.name).profile = profile
  end
  for _, relay in ipairs(klua.dig(upstream, "status", "relays") or {}) do
    cluster(relay.cluster.name).relay = relay
  end
  table.sort(clusters, function(a, b)
    return a.name < b.name
  end)
  return clusters
end

---`hub` holds the Resources of the cluster that the controller runs on.
return function(hub, targets)
  local controller

  local function put_copy(upstream, cluster)
    local client, metadata = targets:client(cluster.name), upstream.metadata
    local Backend, Namespace = crds.ensure(client, crds.Backend), client:resource "v1/Namespace"
    local existing = targets:find(cluster.name, Backend, metadata, controller, upstream)
    if existing and not is_copy_of(upstream, existing) then
      error("a Backend of that name belongs to someone else", 0)
    elseif not existing and not Namespace:find(metadata.namespace) then
      Namespace:apply { metadata = { name = metadata.namespace } }
    end
    local backend = Backend:apply({
      metadata = {
        name = metadata.name,
        namespace = metadata.namespace,
        labels = { [OWNER_LABEL] = metadata.uid },
      },
      spec = {
        endpoints = { { fqdn = { hostname = upstream.spec.fqdn, port = upstream.spec.port } } },
      },
    }, { force = true })
    return { cluster = identity(cluster.profile), object = identity(backend) }
  end

  local function remove_copy(upstream, cluster)
    local ok, err = pcall(function()
      local Backend = targets:client(cluster.name):resource(crds.Backend.api_version .. "/Backend")
      local backend = Backend:find(upstream.metadata.namespace .. "/" .. upstream.metadata.name)
      if is_copy_of(upstream, backend) then
        Backend:delete(backend)
      end
    end)
    -- A cluster that never had a copy must not hold up the deletion, nor one without the type.
    if
      not ok
      and (cluster.relay or err.reason == "Cancelled")
      and err.reason ~= "UnknownResource"
    then
      error(err)
    end
  end

  ---Both reconcile and cleanup. One cluster's failure does not keep the others waiting.
  local function spread(upstream, ctx)
    local profiles = ctx:cache(hub.ClusterProfile):list()
    local clusters, deleting = clusters_of(upstream, profiles), upstream.metadata.deletionTimestamp
    local results, failures = klua.map(clusters, function(cluster)
      return (cluster.profile and not deleting and put_copy or remove_copy)(upstream, cluster)
    end, { on_error = "collect" })
    targets:keep_only(ctx:cache(hub.ClusterProfile):list())

    local relays, problems = {}, {}
    for i, cluster in ipairs(clusters) do
      relays[#relays + 1] = failures[i] and cluster.relay or results[i]
      problems[#problems + 1] = failures[i] and cluster.name .. ": " .. failures[i].message
    end
    local ok, message = #problems == 0, table.concat(problems, "; ")
    local reason = not ok and "ClusterFailed" or deleting and "Removed" or "Relayed"
    ctx:set_status {
      relays = relays,
      conditions = {
        { type = "Ready", status = ok and not deleting, reason = reason, message = message },
      },
    }
    if not ok then
      ctx:event(reason, message, { type = "Warning" })
      error(message, 0)
    end
    return not deleting and targets.RECHECK or nil
  end

  controller = klua.controller {
    resource = hub.Upstream,
    all_namespaces = true,
    watches = {
      {
        resource = hub.ClusterProfile,
        map = function(_, upstreams)
          return upstreams:list()
        end,
      },
    },
    reconcile = spread,
    finalizer = { name = "lb.kilic.dev/backends", cleanup = spread },
  }
  return controller
end
