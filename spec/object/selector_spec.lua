local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"

local selector = helpers.private "klua.object.selector"

---The names that `list` gives, or "refused".
local function verdict(list)
  local ok, result = pcall(list)
  if ok then
    return helpers.names(result)
  end
  assert(result.reason == "BadRequest" or result.reason == "Invalid", result)
  return "refused"
end

local function random_selector(random, random_term)
  local terms = {}
  for i = 1, random:pick { 1, 1, 2, 3 } do
    terms[i] = random_term()
  end
  return table.concat(terms, ",")
end

describe("a label selector", function()
  it("selects from a cache what it selects on the server", function()
    local random, ConfigMap = Random.new(5), helpers.client():resource "v1/ConfigMap"
    local keys = { "n", "in", "a.io/b", "X_y" }
    local values = { "", "0", "1", "01", "2", "10", "1e1", "0x2", "in", "a.b", ("9"):rep(19) }
    for i = 1, 24 do
      local labels = {}
      for _ = 1, 3 do
        labels[random:pick(keys)] = random:pick(values)
      end
      ConfigMap:create { metadata = { name = "c" .. i, labels = labels } }
    end
    local cache <close> = ConfigMap:cache()

    local mistakes = { "a b", "=", "(", ")", "!" }
    local function word(choices)
      local space = random:pick { "", "", " ", "\t" }
      return space .. random:pick(random:integer(15) == 1 and mistakes or choices) .. space
    end
    local function random_term()
      local key = word(keys)
      return random:pick {
        word { "", "!" } .. key,
        key .. word { "=", "==", "!=" } .. word(values),
        key .. word { "<", ">" } .. word(values),
        key .. word { " in", " notin" } .. "(" .. word(values) .. ")",
        key .. word { " in", " notin" } .. "(" .. word(values) .. "," .. word(values) .. ")",
      }
    end
    for _ = 1, 600 do
      local opts = { labels = random_selector(random, random_term) }
      local expected = verdict(function()
        return ConfigMap:list(opts)
      end)
      local actual = verdict(function()
        return cache:list(opts)
      end)
      assert.equal(expected, actual, opts.labels)
    end
  end)

  it("finds nothing in a cache for a key or a value that no label can have", function()
    local ConfigMap = helpers.client():resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "a", labels = { app = "a" } } }
    local cache <close> = ConfigMap:cache()
    for _, labels in ipairs { { app = ("a"):rep(64) }, { app = "a-" }, "A/b/c", "app in (a/b)" } do
      assert.same({}, cache:list { labels = labels })
    end
  end)
end)

describe("selector.field_matcher", function()
  local function assert_agrees(R, objects, fields)
    local expected = verdict(function()
      return R:list { fields = fields }
    end)
    local actual = verdict(function()
      local matches, found = selector.field_matcher(fields), {}
      for _, obj in ipairs(objects) do
        if matches(obj) then
          table.insert(found, obj)
        end
      end
      return found
    end)
    assert.equal(expected, actual, fields)
  end

  it("reads operators and escapes as the server does", function()
    local random, kube = Random.new(6), helpers.client()
    local Event = kube:resource "v1/Event"
    local texts = { "", "a", "a,b", "a=b", "=", "\\", "\\,", " a", "!" }
    for i = 1, 20 do
      Event:create {
        metadata = { name = "e" .. i },
        involvedObject = { namespace = kube.namespace, name = random:pick(texts) },
        reason = random:pick(texts),
        source = { component = random:pick(texts) },
        reportingComponent = random:pick(texts),
      }
    end
    local function random_term()
      local text = random:pick(texts)
      local escaped = random:integer(6) == 1 and text or text:gsub("[\\,=]", "\\%0")
      local field = random:pick { "reason", "involvedObject.name", "source", "type" }
      return field .. random:pick { "=", "==", "!=", "!=" } .. escaped
    end
    local events = Event:list()
    for _ = 1, 300 do
      assert_agrees(Event, events, random_selector(random, random_term))
    end
  end)

  it("reads booleans and integers as text, also where a built-in kind omits them", function()
    local kube = helpers.client()
    local Pod, Job = kube:resource "v1/Pod", kube:resource "batch/v1/Job"
    kube:resource("v1/ServiceAccount"):apply { metadata = { name = "default" } }
    local spec = { containers = { { name = "a", image = "a" } }, restartPolicy = "Never" }
    for _, name in ipairs { "a", "b" } do
      Pod:create { metadata = { name = name }, spec = spec }
      Job:create { metadata = { name = name }, spec = { template = { spec = spec } } }
      spec.hostNetwork, spec.nodeName = true, "n"
    end
    Job:patch("b", { status = { succeeded = 2 } }, { subresource = "status" })
    for _, fields in ipairs { "spec.hostNetwork=true", "spec.hostNetwork=false", "spec.host=n" } do
      assert_agrees(Pod, Pod:list(), fields)
    end
    for _, count in ipairs { "0", "2", "" } do
      assert_agrees(Job, Job:list(), "status.successful=" .. count)
    end
  end)
end)
