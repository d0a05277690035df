-- A whole controller: for each Website it keeps a ConfigMap with the site's page.
-- ../database/ shows how one runs in the cluster.
local website_type = require "website_type"

klua.args { "Install the Website type, and keep a ConfigMap with each one's page, until Ctrl-C." }

local controller = klua.controller {
  resource = kube:install(website_type),
  owns = { "v1/ConfigMap" }, -- a page that is edited or deleted is put right
  prune = true,
  reconcile = require "website",
  on_error = function(err, _, ctx)
    ctx:set_condition { type = "Ready", status = false, reason = err.reason, message = err }
  end,
}
controller:run()
