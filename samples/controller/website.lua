-- The reconcile function, in a module of its own so that website_spec.lua can run it too.
return function(site, ctx)
  if site.spec.title == "" then
    ctx:fail("EmptyTitle", "spec.title must not be empty")
  end
  local page = ("# %s\n\n%s\n"):format(site.spec.title, site.spec.text or "")
  local stored = ctx:apply {
    apiVersion = "v1",
    kind = "ConfigMap",
    metadata = { name = site.metadata.name .. "-page" },
    data = { ["index.md"] = page },
  }
  local generation = site.metadata.generation
  if not site.status or site.status.observedGeneration ~= generation then
    ctx:event("Published", ("%d bytes in %s"):format(#page, stored.metadata.name))
  end
  ctx:set_status {
    configMap = stored.metadata.name,
    observedGeneration = generation,
    conditions = { { type = "Ready", status = true, reason = "Published" } },
  }
end
