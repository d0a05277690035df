local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local raises = helpers.raises

---Each way to write to the Widget "a" or its collection.
local function writes(Widget, opts)
  local kube, current = Widget.client, Widget:get "a"
  local path = ("/apis/%s/namespaces/%s/widgets"):format(Widget.api_version, kube.namespace)
  local changed, change = klua.copy(current), { spec = { count = 2 } }
  changed.spec.count = 2
  local function with(own)
    return helpers.private("klua.base.options").merge(own, opts)
  end
  local function edit(obj)
    obj.spec.count = 2
  end
  return {
    { Widget.create, Widget, { metadata = { name = "b" } }, with {} },
    { Widget.replace, Widget, changed, with {} },
    { Widget.apply, Widget, changed, with {} },
    { Widget.patch, Widget, "a", change, with {} },
    { Widget.patch, Widget, current, { status = { a = 1 } }, with { subresource = "status" } },
    { Widget.update, Widget, "a", edit, with {} },
    { Widget.scale, Widget, "a", 5, with {} },
    { Widget.delete, Widget, "a", with { propagation = "Foreground" } },
    { Widget.delete_all, Widget, with { everything = true } },
    { Widget.delete_all, Widget, with { where = next } },
    { kube.delete, kube, { current }, with {} },
    { kube.request, kube, "patch", path .. "/a", with { body = change } },
    { kube.request, kube, "DELETE", path .. "/a", with {} },
    { kube.request, kube, "DELETE", path .. "/a", with { body = { gracePeriodSeconds = 0 } } },
    { kube.request, kube, "DELETE", path .. "/%61", with { body = '{"dryRun":[],"dryRun":null}' } },
    { kube.request, kube, "DELETE", path, with { body = "{}", content_type = "application/yaml" } },
  }
end

describe("guards", function()
  local Widget, kube, before
  before_each(function()
    Widget = widgets.shared()
    kube = Widget.client
    before = { Widget:create { metadata = { name = "a" }, spec = { count = 1, replicas = 1 } } }
  end)

  local function guarded(opts)
    return kube:with(opts):resource(Widget)
  end

  it("let a dry run of any verb change nothing", function()
    for _, all in ipairs {
      writes(guarded { dry_run = true }, { dry_run = false }),
      writes(Widget, { dry_run = true }),
      writes(guarded { read_only = true }, { dry_run = true }),
    } do
      for _, write in ipairs(all) do
        assert.truthy(write[1](table.unpack(write, 2)))
      end
      assert.same(before, Widget:list())
    end
  end)

  it("honour ?dryRun on a delete with a body, which the server would not", function()
    local path = ("/apis/%s/namespaces/%s/widgets/a?dry%%52un=All"):format(
      Widget.api_version,
      kube.namespace
    )
    kube:with({ read_only = true }):request("DELETE", path, { body = { gracePeriodSeconds = 0 } })
    assert.same(before, Widget:list())
  end)

  it("refuse every write of a read-only client", function()
    for _, write in ipairs(writes(guarded { read_only = true })) do
      raises("ReadOnly", function()
        write[1](table.unpack(write, 2))
      end)
    end
    assert.same(before, Widget:list())
  end)

  it("cannot be lifted", function()
    local lifted =
      kube:with({ read_only = true, dry_run = true }):with { read_only = false, dry_run = false }
    assert.same({ true, true, false }, { lifted.read_only, lifted.dry_run, kube.read_only })
    raises("Invalid", function()
      lifted.read_only = false
    end)
  end)

  it("count exec, attach and proxy as writes that have no dry run", function()
    local server = helpers.server(function()
      return 200, { sent = true }
    end)
    for _, opts in ipairs { { read_only = true }, { dry_run = true } } do
      local client = klua.connect({ server = server.url }):with(opts)
      for _, request in ipairs {
        { "GET", "/api/v1/namespaces/n/pods/p/exec?command=rm" },
        { "GET", "/api/v1/namespaces/n/pods/p/%65xec" },
        { "POST", "/api/v1/namespaces/n/pods/p/attach?dryRun=All" },
        { "GET", "/api/v1/namespaces/n/services/s/proxy/admin/" },
        { "GET", "/api/v1/proxy/nodes/n/run" },
        { "PUT", "/apis/subresources.example.com/v1/namespaces/n/machines/m/restart" },
        { "PUT", "/debug/flags/v" },
      } do
        raises("ReadOnly", function()
          client:request(request[1], request[2])
        end)
      end
    end
    assert.same({}, server:requests())
  end)
end)

describe("kube:request", function()
  local server, kube
  before_each(function()
    server = helpers.server(function(request)
      if request.path == "/healthz" then
        return 200, "ok", { ["Content-Type"] = "text/plain" }
      end
      return 200, { target = request.target, body = request.body, headers = request.headers }
    end)
    kube = klua.connect { server = server.url }
  end)

  it("decodes JSON, and returns anything else as text", function()
    assert.equal("ok", kube:request("GET", "/healthz"))
    assert.matches('^{.*"/a"', kube:request("GET", "/a", { raw = true }))
  end)

  it("encodes the query, the path and the body", function()
    local query = { a = "x&y=z #", b = { 1, 2.0 }, c = true }
    local echo = kube:request(
      "PATCH",
      "/a b?q=1+2",
      { query = query, body = { k = 1 }, headers = { ["X-A"] = "1" } }
    )
    assert.equal("/a%20b?q=1%202&a=x%26y%3Dz%20%23&b=1&b=2&c=true", echo.target)
    assert.same(
      { '{"k":1}', "application/merge-patch+json", "1" },
      { echo.body, echo.headers["content-type"], echo.headers["x-a"] }
    )
  end)

  it("refuses what could mislead the guards or the server", function()
    for _, request in ipairs {
      { "DELETE", "/api/v1/namespaces/n/configmaps/" },
      { "DELETE", "/api/v1/namespaces//configmaps/a" },
      { "GET", "/api/v1/namespaces/n/pods/p/log/../exec" },
      { "GET", "/api/v1/namespaces/n/pods/p%2Fexec" },
      { "GET", "/a%00" },
      { "GET /a HTTP/1.1\r\n", "/a" },
      { "GET", "/a", { headers = { ["X-A"] = "1\r\nX-B: 2" } } },
      { "GET", "/a", { headers = { ["X-A: 1\r\nX-B"] = "2" } } },
      { "GET", "/a", { headers = { ["Impersonate-User"] = "root" } } },
      { "GET", "/a", { accept = "a\nX-B: 2" } },
      { "DELETE", "/api/v1/nodes/a", { body = "dryRun: []" } },
    } do
      raises("Invalid", function()
        kube:request(table.unpack(request))
      end)
    end
    assert.same({}, server:requests())
  end)
end)
