#!/usr/bin/env klua
-- Copies a folder to or from a pod, in constant memory. Both sides need tar.
-- `get` makes a new folder.
--   klua samples/folder.lua put web-0 ./site /srv/site
--   klua samples/folder.lua get web-0 /srv/site ./site

local args = klua.args {
  "Copy the contents of a folder to or from a pod.",
  { "DIRECTION", choices = { "put", "get" } },
  "POD",
  "FROM",
  "TO",
}

-- The archive is whole before anything is unpacked.
local archive = klua.fs.temp_dir() .. "/folder.tar"

if args.direction == "put" then
  klua.run({ "tar", "-cf", archive, "-C", args.from, "." }, { dry_run = "run" })
  local file <close> = assert(io.open(archive, "rb"))
  kube:exec(args.pod, { "mkdir", "-p", "--", args.to })
  kube:exec(args.pod, { "tar", "-xof", "-", "-C", args.to }, { stdin = file:lines(65536) })
else
  local file <close> = assert(io.open(archive, "wb"))
  kube:exec(args.pod, { "tar", "-cf", "-", "-C", args.from, "." }, {
    stdout = function(piece)
      assert(file:write(piece))
    end,
  })
  assert(file:flush())
  -- The pod chose what is in the archive. In a folder that exists, tar would follow links that lead
  -- out of it; and for root it would keep the setuid bit.
  klua.run { "mkdir", "--", args.to }
  klua.run { "tar", "-xof", archive, "--no-same-permissions", "-C", args.to }
end
print(("copied %s to %s"):format(args.from, args.to))
