#!/usr/bin/env klua
klua.args { "Add spec.replicas to a CRD, and move each spec.size there. Try it with --plan first." }
local CRDs, Caches = kube:resource "crd", kube:resource "caches.samples.example.com"

CRDs:update("caches.samples.example.com", function(crd)
  local spec = crd.spec.versions[1].schema.openAPIV3Schema.properties.spec
  spec.properties.replicas = { type = "integer", minimum = 1 }
end)

for cache in Caches:each() do
  local size = cache.spec.size
  if size then
    Caches:patch(cache, { spec = { replicas = tonumber(size) or size, size = klua.null } })
  end
end
