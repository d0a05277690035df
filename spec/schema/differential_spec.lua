-- The real server judges the schema engine: both get the same damaged objects.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local mutate = require "spec.helpers.mutate"

local manifests = helpers.private "klua.manifest"

local CASES = tonumber(os.getenv "KLUA_CASES") or 2000
local SERVER_SET = { "creationTimestamp", "generation", "managedFields", "namespace", "uid" }

local function comparable(obj)
  local copy = klua.copy(obj)
  for _, key in ipairs(SERVER_SET) do
    copy.metadata[key] = nil
  end
  klua.object(copy.metadata)
  copy.metadata.name = not copy.metadata.generateName and copy.metadata.name or nil
  return klua.json.encode(copy)
end

---Installs the CRDs among the paths' documents, in groups of their own, and returns the others.
local function install(kube, paths)
  local suffix, crds, samples = "." .. helpers.unique() .. ".test", {}, {}
  for _, entry in ipairs(manifests.read(paths)) do
    local obj = entry.object
    if obj.kind == "CustomResourceDefinition" then
      obj.metadata = { name = obj.metadata.name .. suffix }
      obj.spec.group, obj.spec.conversion, obj.spec.names.categories =
        obj.spec.group .. suffix, nil, nil
      obj.spec.names.shortNames = nil
      crds[obj.spec.group .. "/" .. obj.spec.names.kind] = klua.crd(obj)
    else
      obj.apiVersion = obj.apiVersion:gsub("/", suffix .. "/")
      obj.metadata = obj.metadata or {}
      obj.metadata.namespace = nil
      samples[#samples + 1] = obj
    end
  end
  local cases, installed = {}, {}
  for _, obj in ipairs(samples) do
    local crd = crds[(obj.apiVersion:match "^.*/" or "") .. obj.kind]
    cases[#cases + 1] = crd and { crd = crd, obj = obj }
    if crd and not installed[crd] then
      installed[crd] = kube:install(crd)
      helpers.defer(function()
        kube:delete(crd:manifest())
      end)
    end
  end
  return cases
end

local function dry_run(kube, crd, obj, field_validation)
  local scope = crd.namespaced and "/namespaces/" .. kube.namespace or ""
  local path = ("/apis/%s%s/%s"):format(obj.apiVersion, scope, crd.plural)
  return pcall(kube.request, kube, "POST", path .. "?fieldValidation=" .. field_validation, {
    body = klua.json.encode(obj),
    dry_run = true,
  })
end

---@return string? difference
---@return boolean? accepted
local function compare(kube, crd, obj)
  local valid, problems = crd:validate(obj)
  local accepted, reply = dry_run(kube, crd, obj, "Strict")
  if valid ~= accepted then
    return ("server: %s\nklua: %s"):format(accepted or reply, klua.json.encode(problems))
  end
  local fields, only_unknown = { ["<nil>"] = true }, true
  for _, problem in ipairs(problems) do
    fields[problem.field] = true
    only_unknown = only_unknown and problem.reason == "UnknownField"
  end
  if only_unknown and not valid then
    accepted, reply = dry_run(kube, crd, obj, "Ignore")
    if not accepted then
      return ("server, ignoring unknown fields: %s"):format(reply)
    end
  end
  if accepted and comparable(reply) ~= comparable(crd:normalize(obj)) then
    return ("server: %s\nklua: %s"):format(comparable(reply), comparable(crd:normalize(obj)))
  end
  for _, cause in ipairs(not accepted and reply.causes or {}) do
    -- A path of the scale subresource starts with a dot, and may go past the value at fault.
    if not fields[cause.field or "<nil>"] and not cause.field:find "^%." then
      return ("server: %s\nklua: %s"):format(klua.json.encode(cause), klua.json.encode(problems))
    end
  end
  return nil, valid
end

local function assert_agreement(paths, seed)
  local kube, random, cases = helpers.client(), Random.new(seed), {}
  local samples = install(kube, paths)
  for i = 1, CASES do
    local sample = samples[i] or random:pick(samples)
    cases[i] = { crd = sample.crd, obj = samples[i] and sample.obj or mutate(random, sample.obj) }
  end
  local differences, accepted = {}, 0
  klua.map(cases, function(case)
    local difference, valid = compare(kube, case.crd, case.obj)
    accepted = accepted + (valid and 1 or 0)
    differences[#differences + 1] = difference
      and difference .. "\nsent: " .. klua.json.encode(case.obj)
  end)
  if differences[1] then
    local shown = table.concat(differences, "\n\n", 1, math.min(#differences, 20))
    error(("%d of %d cases differ:\n%s"):format(#differences, CASES, shown))
  end
  assert.is_true(accepted > CASES / 5 and accepted < CASES * 4 / 5, "both verdicts are common")
end

describe("the schema engine", function()
  it("agrees with the server under a CRD that uses every keyword", function()
    assert_agreement("spec/fixtures/every_keyword.yaml", 1)
  end)

  helpers.it_with_corpus("agrees with the server under real CRDs", function(corpus)
    assert_agreement({ corpus .. "/*/crds", corpus .. "/*/examples", corpus .. "/*/invalid" }, 2)
  end)

  helpers.it_with_corpus("gives the server's recorded verdicts offline", function(corpus)
    local crds, files, counts = {}, {}, { accepted = 0, rejected = 0 }
    for _, crd in ipairs(klua.load_crds(corpus .. "/*/crds")) do
      crds[crd.group .. "/" .. crd.kind] = crd
    end
    local recorded = klua.json.decode(helpers.read_file(corpus .. "/verdicts.json"))
    for _, case in ipairs(recorded.verdicts) do
      files[case.file] = files[case.file]
        or klua.yaml.decode_all(helpers.read_file(corpus .. "/" .. case.file))
      local obj = files[case.file][case.index + 1]
      local crd = crds[obj.apiVersion:match "^.*/" .. obj.kind]
      local valid, _, unchecked = crd:validate(obj)
      local outcome = valid and "accepted" or "rejected"
      counts[outcome] = counts[outcome] + 1
      assert.same({ case.accepted, 0 }, { valid, unchecked }, case.file)
      if case.accepted then
        assert.equal(comparable(case.object), comparable(crd:normalize(obj)))
      end
    end
    assert.same({ accepted = 149, rejected = 34 }, counts)
  end)
end)
