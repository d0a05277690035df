-- Runs the relay until Ctrl-C:  klua --context HUB samples/relay/main.lua
-- Each ClusterProfile on the hub is named after the kubeconfig context of a target cluster.
local relay = require "relay"

klua.args { "Run the relay on the hub, until Ctrl-C." }

relay.run(relay.install(kube), function(name)
  return klua.connect { context = name }
end)
