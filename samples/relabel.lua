#!/usr/bin/env klua
-- A bulk change: rename a label on every object that has it, several at a time.
--   klua samples/relabel.lua configmaps team owner --dry-run

local args = klua.args {
  "Rename a label on every object that has it.",
  "TYPE",
  "OLD-LABEL",
  "NEW-LABEL",
  concurrency = { "N", default = 16, help = "patches in flight" },
}
local old, new = args.old_label, args.new_label

local R = kube:resource(args.type)
local objects = R:list { labels = old, metadata_only = true }

-- Passing the object, not its name, keeps the patch off a later object of that name.
local results, failures = klua.map(objects, function(obj)
  local labels = { [old] = klua.null }
  labels[new] = obj.metadata.labels[old]
  return R:patch(obj, { metadata = { labels = labels } })
end, { concurrency = args.concurrency, on_error = "collect", progress = true })

for i, obj in ipairs(objects) do
  if results[i] then
    print(("%s %s"):format(kube.dry_run and "would relabel" or "relabelled", obj.metadata.name))
  else
    io.stderr:write(failures[i] .. "\n")
  end
end
os.exit(next(failures) == nil)
