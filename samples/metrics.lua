#!/usr/bin/env klua
-- Reads Prometheus metrics from a port that only the cluster can reach.
--   klua samples/metrics.lua web-0 metrics --prefix http_

local args = klua.args {
  "Print a pod's metrics.",
  "POD",
  { "PORT", help = "its number or its name" },
  prefix = { default = "", help = "only the metrics whose names start with this" },
}

local forward <close> = kube:forward(args.pod, args.port)
local reply = klua.http { url = forward.url .. "/metrics" }
for line in reply.body:gmatch "[^\n]+" do
  if not line:find "^#" and line:sub(1, #args.prefix) == args.prefix then
    print(line)
  end
end
