-- A whole controller: for each Website it keeps a ConfigMap with the site's page.
-- Run install.lua once, then this, until Ctrl-C. Any number of copies may run: one leads.
klua.args { "Keep a ConfigMap with the page of each Website, until Ctrl-C." }

local Website = kube:resource "example.com/v1/Website"
local ConfigMap = kube:resource "v1/ConfigMap"

local function reconcile(site, ctx)
  local page = ("# %s\n\n%s\n"):format(site.spec.title, site.spec.text or "")
  local stored = ctx:apply(ConfigMap:new {
    metadata = { name = site.metadata.name .. "-page" },
    data = { ["index.md"] = page },
  })
  if klua.dig(site, "status", "observedGeneration") ~= site.metadata.generation then
    ctx:event("Published", ("%d bytes in %s"):format(#page, stored.metadata.name))
  end
  ctx:set_status {
    configMap = stored.metadata.name,
    observedGeneration = site.metadata.generation,
    conditions = { { type = "Ready", status = true, reason = "Published" } },
  }
end

local controller = klua.controller {
  resource = Website,
  all_namespaces = true,
  owns = { ConfigMap }, -- a page that is edited or deleted is put right
  reconcile = reconcile,
  leader_election = true,
}
controller:run()
