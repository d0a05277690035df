-- A scripted server that answers discovery for ConfigMaps and Pods by itself.
local helpers = require "spec.helpers"
local klua = require "klua"

local scripted = {}

local CORE = {
  resources = {
    { name = "configmaps", kind = "ConfigMap", namespaced = true, verbs = { "deletecollection" } },
    { name = "pods", kind = "Pod", namespaced = true },
    { name = "pods/log", kind = "Pod", namespaced = true },
  },
}

---`handler` gets every other request, with `request.turn` counting them. Returns the ConfigMap
---Resource, and a function that gives those requests.
---@param opts? table For klua.connect.
function scripted.config_maps(handler, opts)
  local server = helpers.server(function(request, reply, state)
    if request.path == "/api/v1" then
      return 200, CORE
    end
    state.turn = (state.turn or 0) + 1
    request.turn = state.turn
    return handler(request, reply, state)
  end)
  local kube = klua.connect({ server = server.url }):with(opts)
  local function requests()
    local others = {}
    for _, request in ipairs(server:requests()) do
      others[#others + 1] = request.path ~= "/api/v1" and request or nil
    end
    return others
  end
  return kube:resource "v1/ConfigMap", requests, server
end

function scripted.object(name, version, uid)
  local metadata =
    { name = name, namespace = "default", uid = uid or name, resourceVersion = tostring(version) }
  return { apiVersion = "v1", kind = "ConfigMap", metadata = metadata }
end

function scripted.list(items, version, token)
  return { items = items, metadata = { resourceVersion = tostring(version), continue = token } }
end

function scripted.status(code, reason, message)
  return { kind = "Status", code = code, reason = reason, message = message or reason }
end

return scripted
