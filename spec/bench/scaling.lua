-- How klua's own processor time grows with ten times the input. Linear work gives about 10.
-- Usage: build/klua --local spec/bench/scaling.lua [SMALL]

local SMALL = tonumber(arg[1]) or 300
local RUNS = 3

local function times(count, make)
  local list = {}
  for i = 1, count do
    list[i] = make(i)
  end
  return list
end

local function config_maps(count)
  return times(count, function(i)
    local metadata = { name = "map-" .. i, labels = { team = "team-" .. i % 10 } }
    return { apiVersion = "v1", kind = "ConfigMap", metadata = metadata, data = { n = "n" .. i } }
  end)
end

local function as_yaml(objects)
  return klua.bundle({ objects = objects }):yaml()
end

local function wide_map(count, format)
  local map = {}
  for i = 1, count do
    map["key-" .. i] = format:format(i)
  end
  return map
end

local namespaces = 0

---A client whose namespace holds these objects and no others.
local function holding(objects)
  namespaces = namespaces + 1
  local name = "scaling-" .. namespaces
  kube:create { apiVersion = "v1", kind = "Namespace", metadata = { name = name } }
  local client = kube:with { namespace = name }
  klua.bundle({ objects = objects }):apply(client)
  return client
end

local populated = setmetatable({}, {
  __index = function(self, count)
    self[count] = holding(config_maps(count))
    return self[count]
  end,
})

local function validating(field, count, make)
  local crd = klua.crd { group = "bench.example.com", kind = "Long", spec = { list = field } }
  local obj = { metadata = { name = "a" }, spec = { list = times(count, make) } }
  obj.apiVersion, obj.kind = "bench.example.com/v1", "Long"
  return function()
    assert(crd:validate(obj))
  end
end

local function decoding(text)
  return function()
    klua.yaml.decode_all(text)
  end
end

local function port(i)
  return { name = "port-" .. i, port = i }
end

-- Each has a name, its size in multiples of SMALL, and a function that prepares what is timed.
local jobs = {}

local function job(name, scale, prepare)
  jobs[#jobs + 1] = { name = name, size = scale * SMALL, prepare = prepare }
end

job("list objects", 1, function(count)
  local ConfigMap = populated[count]:resource "v1/ConfigMap"
  return function()
    assert(#ConfigMap:list { labels = "team" } == count)
  end
end)

job("bundle: load objects", 3, function(count)
  local text = as_yaml(config_maps(count))
  return function()
    klua.bundle { yaml = text }
  end
end)

job("bundle: diff objects", 1, function(count)
  local client, bundle = populated[count], klua.bundle { objects = config_maps(count) }
  return function()
    assert(#bundle:diff(client) == count)
  end
end)

for _, change in ipairs { { "ten lines", 10 }, { "every line", math.huge } } do
  job("diff: change " .. change[1], 5, function(count)
    local obj = config_maps(1)[1]
    obj.data = wide_map(count, "old-%d")
    local client = holding { obj }
    for i = 1, count, math.ceil(math.max(1, count / change[2])) do
      obj.data["key-" .. i] = "new"
    end
    local bundle = klua.bundle { objects = obj }
    return function()
      assert(bundle:diff(client)[1].action == "changed")
    end
  end)
end

job("YAML: read documents", 10, function(count)
  return decoding(as_yaml(config_maps(count)))
end)

job("YAML: read keys of one map", 50, function(count)
  return decoding(klua.yaml.encode(wide_map(count, "v%d")))
end)

job("YAML: read anchors and merges", 20, function(count)
  return decoding(table.concat(times(count, function(i)
    return ("- &a%d {x: 1}\n- {<<: *a%d, z: 2}\n"):format(i, (i + 1) // 2)
  end)))
end)

job("YAML: write keys of one map", 50, function(count)
  local map = wide_map(count, "v%d")
  return function()
    klua.yaml.encode(map)
  end
end)

job("validate: items of a set", 50, function(count)
  return validating(klua.crd.array(klua.crd.string(), { listType = "set" }), count, tostring)
end)

job("validate: items of a map list", 50, function(count)
  local item = { name = klua.crd.string { required = true }, port = klua.crd.integer() }
  return validating(klua.crd.array(item, { listMapKeys = { "name" } }), count, port)
end)

job("validate: items and their enum", 10, function(count)
  return validating(klua.crd.array(klua.crd.enum(times(count, tostring))), count, tostring)
end)

local function least_seconds(run)
  local least = math.huge
  for _ = 1, RUNS do
    collectgarbage()
    local started = os.clock()
    run()
    least = math.min(least, os.clock() - started)
  end
  return least
end

print(("%-30s %7s %9s %9s %6s"):format("job", "n", "n, ms", "10 n, ms", "ratio"))
for _, each in ipairs(jobs) do
  local small = least_seconds(each.prepare(each.size))
  local large = least_seconds(each.prepare(each.size * 10))
  local row = "%-30s %7d %9.1f %9.1f %6.1f"
  print(row:format(each.name, each.size, small * 1e3, large * 1e3, large / small))
end
