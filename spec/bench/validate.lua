-- Validating manifests with no cluster.
local records = require "records"
local routes = require "routes"
local tools = require "tools"

---kubectl only reads the file; klua also validates it.
local function validate(bench, count, rounds)
  local crd = tools.write_file(bench, "crd.yaml", klua.yaml.encode(records.crd))
  local file = tools.write_file(bench, "records.yaml", klua.yaml.encode_all(records.many(count)))
  local function lines(text)
    return select(2, text:gsub("\n", ""))
  end
  return bench.runner:compare({
    tools.fixed(
      "kubectl",
      { "kubectl", "label", "--local", "-f", file, "a=b", "-o", "name" },
      lines
    ),
    tools.fixed(
      "klua",
      { bench.klua, "validate", "--crds", crd, file },
      tools.sum_matches "(%d+) valid"
    ),
  }, rounds, count)
end

---The floor has the server validate the routes, in dry runs. klua must leave no rule unchecked.
local function validate_routes(bench, count, rounds)
  local crd_file = routes.crd_file(bench.peers:match "^(.*)/")
  local crd = klua.load_crds(crd_file)[1]
  bench.kube:install(crd)
  local all, requests = routes.many(crd, count), {}
  local address = ("%s/apis/%s/namespaces/default/%s"):format(
    bench.kube.server,
    crd.api_version,
    crd.plural
  )
  for i, route in ipairs(all) do
    requests[i] = table.concat({
      ('url = "%s?dryRun=All&fieldValidation=Strict"'):format(address),
      'header = "Content-Type: application/json"',
      "data = " .. klua.json.encode(klua.json.encode(route)),
      'output = "/dev/null"',
      'write-out = "%{http_code} "',
    }, "\n")
  end
  klua.sleep(5) -- until then, the server delays each create of a new type
  local function accepted(text)
    return select(2, text:gsub("201", ""))
  end
  local function fully_valid(text)
    local report = klua.json.decode(text)
    return report.unchecked == 0 and report.valid
  end
  local file = tools.write_file(bench, "routes.yaml", klua.yaml.encode_all(all))
  return bench.runner:compare({
    tools.fixed(
      "floor",
      tools.curl(bench, requests, "--parallel", "--parallel-max", tools.PARALLEL),
      accepted
    ),
    tools.fixed(
      "klua",
      { bench.klua, "validate", "--output", "json", "--crds", crd_file, file },
      fully_valid
    ),
  }, rounds, count)
end

return function(bench)
  local count = bench.count
  local plain = validate(bench, count, bench.rounds)
  bench.report(("Validate %d from YAML: CPU"):format(count), plain, "cpu", "kubectl", 0.25)
  local ruled = validate_routes(bench, count, bench.rounds)
  bench.report(
    ("Validate %d routes with CEL rules: wall"):format(count),
    ruled,
    "wall",
    "floor",
    0.1
  )
end
