#!/usr/bin/env klua
-- Two clusters in one script: copy the objects that match a selector from one context to another.
--   klua samples/copy.lua staging production configmaps app=shop --dry-run

local args = klua.args {
  "Copy the objects that match a selector from one context to another.",
  "FROM-CONTEXT",
  "TO-CONTEXT",
  "TYPE",
  "SELECTOR",
}

local source = klua.connect { context = args.from_context, read_only = true }
local target = klua.connect { context = args.to_context }

for obj in source:resource(args.type):each { labels = args.selector } do
  local copy = klua.clean(obj)
  copy.metadata.namespace = nil -- so that it goes to the target context's
  target:apply(copy)
  print(("%s %s"):format(target.dry_run and "would copy" or "copied", obj.metadata.name))
end
