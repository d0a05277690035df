#!/usr/bin/env klua
-- Deploy manifests with a preview: show what would change, ask, then apply and prune.
--   klua samples/deploy.lua shop manifests/

local args =
  klua.args { "Show what manifests would change, ask, then apply and prune.", "NAME", "PATH" }

local bundle = klua.bundle {
  name = args.name,
  files = args.path,
  transforms = function(obj)
    obj.metadata.labels = obj.metadata.labels or {}
    obj.metadata.labels["app.kubernetes.io/part-of"] = args.name
  end,
}
local how = { prune = true }

local changes = {}
for _, result in ipairs(bundle:diff(kube, how)) do
  if result.action ~= "unchanged" then
    changes[#changes + 1] = result
  end
end
if #changes == 0 then
  print "nothing to do"
  return
end

klua.show(changes)
io.stderr:write(("Apply this to %s? [y/N] "):format(kube.context or kube.server))
if io.read() == "y" then
  bundle:apply(kube, how)
  print "deployed"
end
