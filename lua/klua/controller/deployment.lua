-- controller:bundle: the objects that run a controller's script in the cluster.
local bundles = require "klua.bundle"
local endpoints = require "klua.controller.endpoints"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local options = require "klua.base.options"
local rights = require "klua.controller.rights"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local deployment = {}

local OPTIONS = {
  image = "name",
  script = "name",
  files = "table",
  args = "table",
  name = "name",
  namespace = "name",
  replicas = "count",
  rules = "table",
  cluster_rules = "table",
  objects = "table|userdata",
  transforms = "function|table",
}
local FOLDER, USER = "/scripts", 65532
local CONFIG_MAP_SIZE = 1024 * 1024
local LONGEST_LABEL = 63
-- For cancelling what the grace has left, releasing the Lease, the webhooks' last answers, and the
-- script's own last lines.
local TIME_AFTER_GRACE = 7

---@param path string
---@return string
local function read_source(path)
  local source = sys.read(path, CONFIG_MAP_SIZE)
  if source:find "^\255\254" or source:find "^\254\255" then
    errors.invalid("%s is UTF-16; save it as UTF-8", path)
  elseif not utf8.len(source) then
    errors.invalid("%s is not UTF-8 text", path)
  end
  return source
end

---The modules that the running script has loaded from its own folder.
---@param script string
---@return string[] paths
local function modules_beside(script)
  local folder, paths = script:match "^(.-)[^/]*$", {}
  for name in pairs(debug.getregistry()._LOADED) do
    local stem = tostring(name):gsub("%.", "/")
    for _, path in ipairs { stem .. ".lua", stem .. "/init.lua" } do
      if sys.stat(folder .. path) then
        table.insert(paths, path)
      end
    end
  end
  table.sort(paths)
  return paths
end

---@param checked table
---@return table<string, string> data Of the ConfigMap.
---@return table[] items Where each of its keys is mounted. The script comes first.
local function read_scripts(checked)
  local folder, script = checked.script:match "^(.-)([^/]*)$"
  local data, items, size = {}, {}, 0
  local paths = values.append({ script, table.unpack(checked.files or {}) }, checked.modules)
  for i, path in ipairs(values.distinct(paths)) do
    if type(path) ~= "string" or path:find "^/" or ("/" .. path):find "/%.%." then
      errors.invalid("option 'files' takes paths below the script's folder, got '%s'", path)
    end
    local key = path:gsub("[^%w._-]", "_")
    while data[key] do
      key = "_" .. key
    end
    data[key], items[i] = read_source(folder .. path), { key = key, path = path }
    size = size + #data[key]
  end
  if size > CONFIG_MAP_SIZE then
    errors.invalid("the scripts have %d bytes, and a ConfigMap holds 1 MiB", size)
  end
  return data, items
end

---@param own klua.ControllerSettings
---@param option "probes"|"metrics"
---@return integer?
local function port_of(own, option)
  if not own[option] then
    return nil
  end
  local host, port = endpoints.split(own[option], option)
  if port == 0 or not (host == "" or host == "0.0.0.0" or host == "[::]") then
    local format = "nothing could reach %s at '%s' in a pod; give a port alone, such as \":8080\""
    errors.invalid(format, option, own[option])
  end
  return port
end

---@param own klua.ControllerSettings
---@param checked table
---@param script string
---@return table
local function container_of(own, checked, script)
  local container = {
    name = "controller",
    image = checked.image,
    args = { "--log-format", "json" },
    env = {
      { name = endpoints.HOST_VARIABLE, valueFrom = { fieldRef = { fieldPath = "status.podIP" } } },
    },
    resources = { requests = { cpu = "10m", memory = "32Mi" }, limits = { memory = "256Mi" } },
    securityContext = {
      allowPrivilegeEscalation = false,
      readOnlyRootFilesystem = true,
      capabilities = { drop = { "ALL" } },
    },
    volumeMounts = { { name = "scripts", mountPath = FOLDER, readOnly = true } },
  }
  for _, word in ipairs { FOLDER .. "/" .. script, table.unpack(checked.args or {}) } do
    if type(word) ~= "string" and type(word) ~= "number" then
      errors.invalid("option 'args' takes strings and numbers, got a %s", type(word))
    end
    -- The kubelet would expand $(NAME).
    table.insert(container.args, (tostring(word):gsub("%$", "$$")))
  end
  local probes, metrics = port_of(own, "probes"), port_of(own, "metrics")
  if metrics then
    container.ports = { { name = "metrics", containerPort = metrics } }
  end
  if probes then
    local function probe(path, period)
      local request = { path = path, port = probes }
      return { httpGet = request, periodSeconds = period, timeoutSeconds = 5 }
    end
    container.livenessProbe, container.readinessProbe = probe("/healthz", 20), probe("/readyz", 5)
  end
  return container
end

---@param all klua.ControllerSettings[]
---@param checked table
---@param scripts { name: string, items: table[] } The ConfigMap's volume.
---@param labels table
---@return table
local function pod_of(all, checked, scripts, labels)
  local grace = 0
  for _, own in ipairs(all) do
    grace = math.max(grace, own.shutdown_grace)
  end
  return {
    serviceAccountName = checked.name,
    terminationGracePeriodSeconds = math.ceil(grace) + TIME_AFTER_GRACE,
    securityContext = {
      runAsNonRoot = true,
      runAsUser = USER,
      runAsGroup = USER,
      seccompProfile = { type = "RuntimeDefault" },
    },
    topologySpreadConstraints = {
      {
        maxSkew = 1,
        topologyKey = "kubernetes.io/hostname",
        whenUnsatisfiable = "ScheduleAnyway",
        labelSelector = { matchLabels = labels },
      },
    },
    containers = { container_of(all[1], checked, scripts.items[1].path) },
    volumes = { { name = "scripts", configMap = scripts } },
  }
end

---@param own klua.ControllerSettings
---@param opts any
---@return table checked With every default filled in.
local function check(own, opts)
  local arguments = debug.getregistry()["klua.arguments"] or rawget(_G, "arg") or {}
  local checked = options.merge({
    script = arguments[0],
    name = own.name,
    namespace = own.resource.client.namespace,
    replicas = own.election and 2 or 1,
  }, options.check(opts, OPTIONS))
  for _, option in ipairs { "files", "args", "rules", "cluster_rules" } do
    if not values.is_sequence(checked[option] or {}) then
      errors.invalid("option '%s' must be an array", option)
    end
  end
  if not checked.image then
    errors.invalid "controller:bundle needs the option 'image', one whose entry point is klua"
  elseif not opts.script and not (checked.script or ""):find "%.lua$" then
    errors.invalid "controller:bundle needs the option 'script', the file that runs the controller"
  elseif #checked.name > LONGEST_LABEL then
    errors.invalid("the name '%s' has to fit a label; give a shorter 'name'", checked.name)
  elseif checked.replicas > 1 and not own.election then
    errors.invalid "more than one replica needs the controller's option leader_election"
  elseif checked.replicas > 1 and own.election.identity then
    errors.invalid "every replica would have the same leader_election.identity; leave it out"
  end
  checked.modules = opts.script and {} or modules_beside(checked.script)
  return checked
end

---Until the first pod has registered, the server would convert by dropping fields. So a CRD names
---its webhook from the start, and such a request fails instead.
---@param needs klua.WebhookNeeds
---@return klua.Transform
local function declare_conversions(needs)
  return function(obj)
    if identity.group_kind(obj) == identity.CRD and needs.conversions[obj.metadata.name] then
      obj.spec.conversion = obj.spec.conversion or needs.conversions[obj.metadata.name]
    end
  end
end

---@param given any One value, an array or nil.
---@return any[]
local function list_of(given)
  return values.is_sequence(given) and given or { given }
end

---Waits for discovery.
---@param all klua.ControllerSettings[] Of the controllers that the script runs together.
---@param webhooks klua.Webhook[] Those that it serves.
---@param opts any
---@return klua.Bundle
function deployment.bundle(all, webhooks, opts)
  local checked = check(all[1], opts)
  local data, items = read_scripts(checked)
  local metadata = { name = checked.name, namespace = checked.namespace }
  local labels = { ["app.kubernetes.io/name"] = checked.name }
  -- Each version has a ConfigMap of its own. So a change replaces the pods, and those of the last
  -- version keep their scripts if the new ones fail.
  local version = sys.hash("sha256", json.encode(data)):sub(1, 10)
  local scripts = { name = ("%s-scripts-%s"):format(checked.name, version), items = items }
  local objects = {
    { apiVersion = "v1", kind = "ServiceAccount", metadata = metadata },
    {
      apiVersion = "v1",
      kind = "ConfigMap",
      metadata = { name = scripts.name, namespace = checked.namespace },
      data = data,
    },
    {
      apiVersion = "apps/v1",
      kind = "Deployment",
      metadata = options.merge(metadata, { labels = labels }),
      spec = {
        replicas = checked.replicas,
        -- With no Lease, the old pod has to be gone before the new one starts.
        strategy = { type = all[1].election and "RollingUpdate" or "Recreate" },
        selector = { matchLabels = labels },
        template = {
          metadata = { labels = labels },
          spec = pod_of(all, checked, scripts, labels),
        },
      },
    },
  }
  local pods, transforms = { selector = labels, namespace = checked.namespace }, {}
  local needs = webhooks[1] and webhooks[1]:needs(pods, table.unpack(webhooks, 2))
  if needs then
    values.append(objects, needs.objects)
    table.insert(transforms, declare_conversions(needs))
  end
  values.append(objects, rights.objects(all, metadata, checked, needs))
  return bundles.bundle {
    name = checked.name,
    namespace = checked.namespace,
    objects = values.append(objects, list_of(checked.objects)),
    transforms = values.append(transforms, list_of(checked.transforms)),
  }
end

return deployment
