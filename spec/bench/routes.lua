-- The benchmark's HTTP routes. Their CRD is Gateway API's own if KLUA_CORPUS has it, and else one
-- in its manner, routes.yaml.
local routes = {}

local FROM_CORPUS = "/gateway-api/crds/gateway.networking.k8s.io_httproutes.yaml"

---@param folder string The benchmark's own.
function routes.crd_file(folder)
  local corpus = os.getenv "KLUA_CORPUS"
  local real <close> = corpus and io.open(corpus .. FROM_CORPUS)
  return real and corpus .. FROM_CORPUS or folder .. "/routes.yaml"
end

local function prefix(value)
  return { path = { type = "PathPrefix", value = value } }
end

local function new(crd, n)
  local service = "service-" .. n
  local headers = { set = { { name = "X-Route", value = tostring(n) } } }
  local rewrite = { path = { type = "ReplacePrefixMatch", replacePrefixMatch = "/" } }
  return {
    apiVersion = crd.api_version,
    kind = crd.kind,
    metadata = { name = "route-" .. n, labels = { app = "bench" } },
    spec = {
      parentRefs = { { name = "public", sectionName = "https" } },
      hostnames = { service .. ".example.com" },
      rules = {
        {
          matches = { prefix("/api/" .. n) },
          filters = {
            { type = "RequestHeaderModifier", requestHeaderModifier = headers },
            { type = "URLRewrite", urlRewrite = rewrite },
          },
          backendRefs = {
            { name = service, port = 8080, weight = 90 },
            { name = service .. "-canary", port = 8080, weight = 10 },
          },
          timeouts = { request = "30s", backendRequest = "10s" },
        },
        { matches = { prefix "/" }, backendRefs = { { name = "web", port = 80 } } },
      },
    },
  }
end

function routes.many(crd, count)
  local all = {}
  for n = 1, count do
    all[n] = new(crd, n)
  end
  return all
end

return routes
