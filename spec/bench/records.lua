-- The benchmark's custom resource, which is about 1.6 KB as served.
local records = {}

local TEXT = { type = "string" }
local TARGET = {
  type = "object",
  properties = {
    host = TEXT,
    port = { type = "integer" },
    path = TEXT,
    secure = { type = "boolean" },
  },
}

records.PATH = "/apis/bench.example.com/v1/namespaces/%s/records"

records.crd = {
  apiVersion = "apiextensions.k8s.io/v1",
  kind = "CustomResourceDefinition",
  metadata = { name = "records.bench.example.com" },
  spec = {
    group = "bench.example.com",
    scope = "Namespaced",
    names = { kind = "Record", plural = "records" },
    versions = {
      {
        name = "v1",
        served = true,
        storage = true,
        schema = {
          openAPIV3Schema = {
            type = "object",
            required = { "spec" },
            properties = {
              spec = {
                type = "object",
                required = { "size" },
                properties = {
                  size = { type = "integer", minimum = 0 },
                  schedule = { type = "string", pattern = "^[0-9*/ ]+$" },
                  tier = { type = "string", enum = { "gold", "silver" }, default = "silver" },
                  description = { type = "string", maxLength = 1024 },
                  settings = { type = "object", additionalProperties = TEXT },
                  targets = { type = "array", items = TARGET },
                },
              },
            },
          },
        },
      },
    },
  },
}

---The record whose size is `n`.
function records.new(n)
  local targets = {}
  for i = 1, 4 do
    local host = ("node-%d.zone-%d.example.com"):format(n % 97, i)
    targets[i] = { host = host, port = 8000 + i, path = "/data/" .. n, secure = i % 2 == 0 }
  end
  return {
    apiVersion = "bench.example.com/v1",
    kind = "Record",
    metadata = {
      name = "record-" .. n,
      labels = { app = "bench", team = "team-" .. n % 10, shard = tostring(n % 100) },
      annotations = { ["example.com/owner"] = "platform", ["example.com/ticket"] = "T-" .. n },
    },
    spec = {
      size = n,
      schedule = "*/5 * * * *",
      description = ("Record %d of the benchmark. "):format(n):rep(10),
      settings = { retention = "720h", compression = "zstd", region = "north", mode = "full" },
      targets = targets,
    },
  }
end

function records.many(count)
  local all = {}
  for n = 1, count do
    all[n] = records.new(n)
  end
  return all
end

return records
