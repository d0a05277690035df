-- An operator that deploys itself: two replicas, with probes, metrics and webhooks.
--   klua -n databases operator.lua --deploy IMAGE
--   klua -n databases delete --name database-controller --cascade
local database_type = require "database_type"
local hooks = require "hooks"

local args = klua.args {
  "Run a database for each Database. Without --deploy, this is what the pods run.",
  deploy = { "IMAGE", help = "install or update it, from an image whose entry point is klua" },
  lease = { default = 15, help = "seconds after which a silent leader is replaced" },
}

local controller = klua.controller {
  resource = database_type,
  all_namespaces = true,
  owns = { "apps/v1/StatefulSet", "v1/Service" },
  reconcile = require "reconcile",
  leader_election = { lease_duration = args.lease },
  probes = 8080,
  metrics = 8080,
}

local webhook = klua.webhook {
  resource = database_type,
  mutate = hooks.mutate,
  validate = hooks.validate,
  convert = hooks.convert,
}

if args.deploy then
  local bundle = controller:bundle({
    image = args.deploy,
    args = { "--lease", args.lease },
    objects = database_type,
    -- All that ctx:ensure needs. With Secrets in `owns`, it would list and cache every one.
    rules = { { apiGroups = { "" }, resources = { "secrets" }, verbs = { "get", "create" } } },
  }, webhook)
  klua.show(bundle:apply(kube, { create_namespace = true, prune = true }))
else
  controller:run(webhook)
end
