-- A whole controller: for each Website it keeps a ConfigMap with the site's page.
-- Run install.lua once, then this, until Ctrl-C. Copies with another --port stand by for it.
local args = klua.args {
  "Keep a ConfigMap with the page of each Website, until Ctrl-C.",
  deploy = { "IMAGE", help = "run in the cluster, from an image whose entry point is klua" },
  port = { default = 8080, help = "for probes and metrics" },
}

local controller = klua.controller {
  resource = "example.com/v1/Website",
  all_namespaces = true,
  owns = { "v1/ConfigMap" }, -- a page that is edited or deleted is put right
  prune = true,
  reconcile = require "website",
  on_error = function(err, _, ctx)
    ctx:set_condition { type = "Ready", status = false, reason = err.reason, message = err }
  end,
  leader_election = true,
  probes = args.port,
  metrics = args.port,
}

if args.deploy then
  local bundle = controller:bundle {
    image = args.deploy,
    namespace = "website-system",
    files = { "website.lua" },
    args = { "--port", args.port },
  }
  klua.show(bundle:apply(kube, { create_namespace = true, wait = false }))
else
  controller:run()
end
