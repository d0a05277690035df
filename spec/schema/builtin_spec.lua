-- Holds `klua validate --schemas` to the real server's verdicts on changed built-in objects.
local helpers = require "spec.helpers"
local klua = require "klua"

local reference = helpers.private "klua.schema.reference"
local values = helpers.private "klua.base.values"

-- The types with required fields that spec/fixtures/builtin_kinds.yaml cannot try.
local UNTRIED = {
  -- The server drops these unless a feature gate is on.
  "CapacityRequestPolicyRange",
  "ClusterTrustBundleProjection",
  "ContainerRestartRule",
  "ContainerRestartRuleOnExitCodes",
  "Counter",
  "CounterSet",
  "DeviceCounterConsumption",
  "DeviceTaint",
  "FileKeySelector",
  "PodCertificateProjection",
  -- No create stores these.
  "Binding",
  "ComponentCondition",
  "EphemeralContainer",
}

-- Prints the server's refusal of each case, or "". A process of its own keeps the warnings quiet.
local SEND = [[
  local TYPES = { POST = "application/json", PATCH = "application/apply-patch+yaml" }
  local query = { dryRun = "All", fieldValidation = "Strict", fieldManager = "spec" }
  local refusals = {}
  for position, case in ipairs(klua.json.decode(io.read "a")) do
    local opts = { body = case.body, content_type = TYPES[case.method], query = query }
    local ok, err = pcall(kube.request, kube, case.method, case.path, opts)
    refusals[position] = ok and "" or err.message
  end
  print(klua.json.encode(refusals))
]]

describe("built-in kinds", function()
  local kube, folder, saved, samples

  setup(function()
    kube, folder = helpers.client(), helpers.temp_dir()
    local result =
      helpers.klua { "--kubeconfig", helpers.cluster().kubeconfig, "schemas", "-o", folder }
    assert.equal(0, result.status, result.stderr)
    saved = klua.json.decode(helpers.read_file(folder .. "/schemas.json"))
    local fixture = klua.yaml.decode(helpers.read_file "spec/fixtures/builtin_kinds.yaml").objects
    samples = {}
    for _, described in ipairs(saved.types) do
      for _, given in ipairs(fixture[described.api_version .. "/" .. described.kind] or {}) do
        local obj = klua.copy(given)
        obj.apiVersion, obj.kind = described.api_version, described.kind
        obj.metadata = obj.metadata or { name = helpers.unique() }
        table.insert(samples, { object = obj, described = described, R = kube:resource(obj) })
      end
    end
  end)

  ---Calls `visit(value, schema, go_type, path)` for each table of a sample.
  local function walk(sample, visit)
    local function descend(value, schema, go_type, path)
      go_type = reference(schema) or go_type
      schema = saved.components[reference(schema)] or schema
      visit(value, schema, go_type, path)
      for _, key in ipairs(values.sorted_keys(value)) do
        local inner = schema.items
          or klua.dig(schema, "properties", key)
          or schema.additionalProperties
        if type(value[key]) == "table" and type(inner) == "table" then
          descend(value[key], inner, nil, path .. "." .. key)
        end
      end
    end
    descend(sample.object, sample.described.schema, sample.described.go_type, sample.object.kind)
  end

  ---The sample as it is now, with the way to create it or apply it.
  local function case_of(sample, name, method)
    local R, obj = sample.R, sample.object
    local prefix = (R.group == "" and "/api/" or "/apis/") .. R.api_version
    local path = prefix .. (R.namespaced and "/namespaces/default/" or "/") .. R.plural
    path = method == "PATCH" and path .. "/" .. obj.metadata.name or path
    return { name = name, method = method, path = path, body = klua.json.encode(obj) }
  end

  ---The cases in which only one of the server and klua gives a message with that pattern.
  local function disagreements(cases, servers_pattern, own_pattern)
    local sender = { "--kubeconfig", helpers.cluster().kubeconfig, "-e", SEND }
    local sent = helpers.klua(sender, { stdin = klua.json.encode(cases) })
    assert.equal(0, sent.status, sent.stderr)
    local refusals, lines = klua.json.decode(sent.stdout), {}
    for position, case in ipairs(cases) do
      lines[position] = case.body
    end
    local args = { "validate", "--schemas", folder, "-o", "json", "-" }
    local checked = helpers.klua(args, { stdin = table.concat(lines, "\n") })
    local report = klua.json.decode(checked.stdout)
    assert.equal(#cases, report.valid + report.invalid)
    local is_refused, names = {}, {}
    for _, problem in ipairs(report.problems) do
      is_refused[problem.line] = is_refused[problem.line] or problem.message:find(own_pattern)
    end
    assert.is_true(#values.sorted_keys(is_refused) > 20)
    for line, case in ipairs(cases) do
      assert(not case.is_sample or refusals[line] == "", refusals[line])
      if (refusals[line]:find(servers_pattern) == nil) ~= (is_refused[line] == nil) then
        table.insert(names, (is_refused[line] and "refused " or "passed ") .. case.name)
      end
    end
    return names
  end

  ---The types with required fields that a create of any kind may hold.
  local function types_with_requirements()
    local found, seen = {}, {}
    local function visit(schema, go_type)
      if type(schema) ~= "table" or seen[schema] then
        return
      end
      seen[schema] = true
      if schema.required then
        found[go_type] = true
      end
      visit(saved.components[reference(schema)], reference(schema))
      visit(schema.items)
      visit(schema.additionalProperties)
      for key, property in pairs(schema.properties or {}) do
        if key ~= "status" then
          visit(property)
        end
      end
    end
    for _, described in ipairs(saved.types) do
      visit(described.go_type and described.schema, described.go_type)
    end
    return found
  end

  it("need a field only where the server does", function()
    local cases, untried = {}, types_with_requirements()
    for _, sample in ipairs(samples) do
      table.insert(cases, case_of(sample, sample.object.kind, "POST"))
      cases[#cases].is_sample = true
      walk(sample, function(value, schema, go_type, path)
        local fields = values.append({}, schema.required or {})
        if value.spec and not values.position(fields, "spec") then
          table.insert(fields, "spec") -- often needed, though published as optional
        end
        for _, field in ipairs(fields) do
          local kept = value[field]
          value[field], untried[go_type] = nil, nil
          table.insert(cases, case_of(sample, path .. "." .. field, "POST"))
          value[field] = kept
        end
      end)
    end
    assert.same({
      "refused PersistentVolumeClaim.spec.dataSource.kind", -- the server drops the data source
    }, disagreements(cases, ".", "."))
    for go_type in pairs(untried) do
      assert.truthy(values.position(UNTRIED, go_type:match "%w+$"), "no sample has a " .. go_type)
    end
  end)

  it("may repeat an item only where server-side apply takes it", function()
    local cases = {}
    for _, sample in ipairs(samples) do
      walk(sample, function(value, _, _, path)
        if value[1] and sample.object.metadata.name then
          table.insert(value, value[1])
          table.insert(cases, case_of(sample, path, "PATCH"))
          table.remove(value)
        end
      end)
    end
    assert.same({}, disagreements(cases, "duplicate entries for key", "server%-side apply"))
  end)

  it("are relaxed for R:validate and R:explain too", function()
    local RoleBinding, PriorityClass = kube:resource "rolebindings", kube:resource "priorityclasses"
    assert.is_false((kube:resource("deployments"):validate { metadata = { name = "a" } }))
    local binding = { metadata = { name = "a" }, roleRef = { kind = "Role", name = "a" } }
    assert.same({ true, {}, 0 }, { RoleBinding:validate(binding) })
    binding.roleRef.name = nil
    local _, problems = RoleBinding:validate(binding)
    assert.same({ 1, "roleRef.name" }, { #problems, problems[1].field })
    assert.is_false(RoleBinding:explain("roleRef.apiGroup").required)
    assert.is_true((PriorityClass:validate { metadata = { name = "a" } }))
    assert.is_false(PriorityClass:explain("value").required)
  end)
end)
