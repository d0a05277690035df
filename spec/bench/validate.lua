-- The CPU time of `klua validate`, beside what kubectl needs only to read the same objects.
-- Usage: build/klua spec/bench/validate.lua [OBJECTS]     (kubectl must be on PATH)

local COUNT = tonumber(arg[1]) or 10000
local RUNS = 3
local KLUA = os.getenv "KLUA" or "build/klua"

local field = klua.crd
local port = { name = field.string { required = true }, port = field.integer { maximum = 65535 } }
local crd = klua.crd {
  group = "bench.example.com",
  kind = "App",
  spec = {
    image = field.string { required = true, pattern = "^[a-z0-9./-]+:[a-z0-9.]+$" },
    replicas = field.integer { minimum = 0, default = 1 },
    tier = field.enum({ "web", "batch" }, { default = "web" }),
    expires = field.string { format = "date-time" },
    hosts = field.array(field.string { format = "hostname" }, { listType = "set" }),
    ports = field.array(port, { listMapKeys = { "name" } }),
    env = field.array { name = field.string { required = true }, value = field.string() },
    limits = field.map(field.int_or_string()),
  },
}

local OBJECT = [[
---
apiVersion: bench.example.com/v1
kind: App
metadata:
  name: app-NUMBER
  namespace: production
  labels:
    app.kubernetes.io/name: app-NUMBER
    team: payments
  annotations:
    example.com/owner: The team that runs app NUMBER
spec:
  image: registry.example.com/payments/app:1.NUMBER
  replicas: 3
  expires: "2030-01-31T12:00:00Z"
  hosts:
  - app-NUMBER.example.com
  - app-NUMBER.internal.example.com
  ports:
  - name: http
    port: 8080
  - name: metrics
    port: 9090
  env:
  - name: LOG_LEVEL
    value: info
  - name: DATABASE_URL
    value: postgres://db-NUMBER.production:5432/app
  - name: REGION
    value: north
  limits:
    cpu: 2
    memory: 512Mi
]]

local function write_file(text)
  local path = os.tmpname()
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
  return path
end

local function write_objects(count)
  local texts = {}
  for i = 1, count do
    texts[i] = OBJECT:gsub("NUMBER", i)
  end
  local text = table.concat(texts)
  return write_file(text), #text / 1e6
end

---The least user and system time of a few runs, as the shell's `times` gives it.
local function cpu_seconds(...)
  local words = {}
  for i, word in ipairs { ... } do
    words[i] = "'" .. word:gsub("'", "'\\''") .. "'"
  end
  local least = math.huge
  for _ = 1, RUNS do
    local shell = assert(io.popen(table.concat(words, " ") .. " >/dev/null && times"))
    local output = shell:read "a"
    assert(shell:close(), words[1] .. " failed")
    local user, system = output:match "(%S+) (%S+)%s*$"
    least = math.min(least, klua.duration(user) + klua.duration(system))
  end
  return least
end

local crd_file = write_file(klua.yaml.encode(crd:manifest()))
local small, megabytes = write_objects(COUNT)
local large = write_objects(COUNT * 10)
local ok, err = pcall(function()
  local theirs = cpu_seconds("kubectl", "label", "--local", "-f", small, "a=b", "-o", "name")
  local ours = cpu_seconds(KLUA, "validate", "--crds", crd_file, small)
  local tenfold = cpu_seconds(KLUA, "validate", "--crds", crd_file, large)
  print(("%d objects, %.1f MB"):format(COUNT, megabytes))
  print(("kubectl reads them    %6.2f s"):format(theirs))
  print(("klua validates them   %6.2f s  %.2f of kubectl's time"):format(ours, ours / theirs))
  print(("ten times as many     %6.2f s  %.1f times as long"):format(tenfold, tenfold / ours))
end)
for _, path in ipairs { crd_file, small, large } do
  os.remove(path)
end
assert(ok, err)
