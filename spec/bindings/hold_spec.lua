local helpers = require "spec.helpers"

-- Each script runs in a process of its own, as a use after free may end it. `meddle` calls `fn`
-- from the first finalizer that runs inside the C function `interrupted`.
local PRELUDE = [[
  local ConfigMap = kube:resource "v1/ConfigMap"
  local private = debug.getregistry()["klua.require"]
  local meddled = false

  local function arm(interrupted, fn)
    setmetatable({}, { __gc = function()
      local frame = debug.getinfo(2, "f")
      if frame and frame.func == interrupted then
        meddled = true
        fn()
      else
        arm(interrupted, fn)
      end
    end })
  end

  local function meddle(interrupted, fn)
    collectgarbage("incremental", 4, 1000, 30) -- a whole cycle at each allocation
    collectgarbage()
    arm(interrupted, fn)
  end

  local function count(t)
    local total = 0
    for key, value in pairs(t) do
      assert(value == "value of " .. key)
      total = total + 1
    end
    return total
  end

  local wide = {}
  for i = 1, 50 do
    wide["key" .. i] = "value of key" .. i
  end
]]

describe("a finalizer that interrupts a conversion", function()
  local kube
  setup(function()
    kube = helpers.client()
    for _, name in ipairs { "a", "b", "c" } do
      local data = {}
      for i = 1, 50 do
        data[name .. i] = "value of " .. name .. i
      end
      kube:resource("v1/ConfigMap"):create { metadata = { name = name }, data = data }
    end
  end)

  local function assert_prints(expected, body)
    local script = PRELUDE .. body .. " assert(meddled)"
    local ran = helpers.klua {
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      kube.namespace,
      "-e",
      script,
    }
    assert.same({ status = 0, stdout = expected, stderr = "" }, ran)
  end

  it("closes a watch once the event is whole", function()
    assert_prints(
      "50\nnil\tnil\n",
      [[
      local watch = ConfigMap:watch()
      watch()
      meddle(private("klua.native.watch").receive, function() watch:close() end)
      print(count(select(2, watch()).data))
      print(watch())
    ]]
    )
  end)

  it("cannot take the watch's next event", function()
    assert_prints(
      "cannot wait inside a __gc finalizer\n50\nc\n",
      [[
      local watch = ConfigMap:watch()
      watch()
      meddle(private("klua.native.watch").receive, function()
        print(select(2, pcall(watch)).message)
      end)
      print(count(select(2, watch()).data))
      print(select(2, watch()).metadata.name)
    ]]
    )
  end)

  it("can neither free a pager's item nor take the next", function()
    assert_prints(
      "false\n50\n",
      [[
      local next_item, _, _, pager = ConfigMap:each()
      next_item(pager)
      meddle(pager.next, function()
        print((pcall(pager.next, pager)))
        pager:close()
      end)
      print(count(next_item(pager).data))
    ]]
    )
  end)

  it("closes a document once its value is whole", function()
    assert_prints(
      "50\tfalse\n",
      [[
      local next_document, source = private("klua.native.yaml").documents(klua.yaml.encode(wide))
      local document = next_document(source)
      meddle(document.value, function() document:close() end)
      print(count(document:value()), (pcall(document.value, document)))
    ]]
    )
  end)

  it("closes a schema once its source is whole", function()
    assert_prints(
      "50\n",
      [[
      local schema = private("klua.native.schema").new({ example = wide }, {})
      meddle(schema.source, function() local _ <close> = schema end)
      print(count(schema:source().root.example))
    ]]
    )
  end)

  it("closes a pager once its error has all the causes", function()
    local causes = {}
    for i = 1, 30 do
      causes[i] = { field = "field" .. i, message = "message" .. i }
    end
    local status =
      { kind = "Status", code = 422, reason = "Invalid", details = { causes = causes } }
    local server = helpers.server(function(request)
      if request.query.continue then
        return 422, status
      end
      return 200, { metadata = { continue = "more" }, items = { { metadata = { name = "a" } } } }
    end)
    assert_prints(
      "30\tmessage30\n",
      ([[
      local elsewhere = klua.connect { kubeconfig = %q }
      local address = { client = elsewhere, resource = ConfigMap }
      local pager = private("klua.native.pager").start(address, {})
      pager:next()
      meddle(pager.next, function() pager:close() end)
      local _, err = pcall(pager.next, pager)
      print(#err.causes, err.causes[30].message)
    ]]):format(server:kubeconfig())
    )
  end)
end)
