#!/usr/bin/env klua
-- Two clusters in one script: copy the objects that match a selector from one context to another.
--   klua samples/copy.lua staging production configmaps app=shop --dry-run

local from, to, type_name, selector = ...
if not selector then
  io.stderr:write "usage: copy.lua FROM-CONTEXT TO-CONTEXT TYPE SELECTOR\n"
  os.exit(2)
end

local source = klua.connect { context = from, read_only = true }
local target = klua.connect { context = to }

for obj in source:resource(type_name):each { labels = selector } do
  local copy = klua.clean(obj)
  copy.metadata.namespace = nil -- so that it goes to the target context's
  target:apply(copy)
  print(("%s %s"):format(target.dry_run and "would copy" or "copied", obj.metadata.name))
end
