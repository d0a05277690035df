-- A client of a real cluster that goes through an HTTP proxy.
local helpers = require "spec.helpers"
local klua = require "klua"

---@return klua.Client
---@return table proxy A scripted server, which gets one request for each connection.
return function(cluster, namespace)
  local proxy = helpers.server(function(_, reply)
    reply:tunnel()
  end)
  local config = klua.yaml.decode(helpers.read_file(cluster.kubeconfig))
  config.clusters[1].cluster["proxy-url"] = proxy.url
  local kubeconfig = helpers.temp_file(klua.json.encode(config))
  return klua.connect { kubeconfig = kubeconfig, namespace = namespace }, proxy
end
