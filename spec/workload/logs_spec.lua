-- The logs come from a scripted server, which lets nobody read a pod.
local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local raises = helpers.raises

local function serve(handler)
  local ConfigMap, requests, server = scripted.config_maps(function(request, reply, state)
    if not request.path:find "/log$" then
      return 403, { kind = "Status", code = 403, reason = "Forbidden" }
    end
    state.logs = (state.logs or 0) + 1
    request.turn = state.logs
    return handler(request, reply, state)
  end)
  local function log_requests()
    return helpers.private("klua.base.values").filter(requests(), function(request)
      return request.path:find "/log$"
    end)
  end
  return ConfigMap.client, log_requests, server
end

local function read_all(kube, ref, opts, lines)
  lines = lines or {}
  for line in kube:logs(ref, opts) do
    lines[#lines + 1] = line
  end
  return lines
end

describe("kube:logs", function()
  it("gives whole lines, however the bytes arrive", function()
    local long = ("x"):rep(300000)
    local kube = serve(function(_, reply)
      reply:start()
      reply:chunk("né\0\xff\r\n\nthird\n", 2)
      reply:chunk(long .. "\nlast")
    end)
    assert.same({ "né\0\xff", "", "third", long, "last" }, read_all(kube, "web"))
  end)

  it("passes on its options", function()
    local kube, requests = serve(function()
      return 200, ""
    end)
    assert.same(
      {},
      read_all(kube, "shop/web", { container = "a&b", since = "1m30s", tail = 0, previous = true })
    )
    read_all(kube, "web", { since = "2026-01-02T03:04:05Z" })
    assert.equal("/api/v1/namespaces/shop/pods/web/log", requests()[1].path)
    assert.same(
      { container = "a&b", sinceSeconds = "90", tailLines = "0", previous = "true" },
      requests()[1].query
    )
    assert.same({ sinceTime = "2026-01-02T03:04:05Z" }, requests()[2].query)
  end)

  it("follows until break", function()
    local kube, requests, server = serve(function(_, reply)
      reply:start()
      reply:chunk "one\n"
      reply:wait_for "more"
      reply:chunk "two\n"
      reply:stall()
    end)
    for line in kube:logs("web", { follow = true }) do
      server:release "more"
      if line == "two" then
        break
      end
    end
    assert.equal("true", requests()[1].query.follow)
    assert.equal(0, (helpers.private("klua.native.core").pending()))
  end)

  it("raises when the stream breaks or stalls, rather than ending", function()
    local kube = serve(function(request, reply)
      reply:start()
      reply:chunk "one\nhalf"
      return request.turn == 1 and reply:close() or reply:stall()
    end)
    for _, reason in ipairs { "Unreachable", "Timeout" } do
      local lines = {}
      raises(reason, function()
        read_all(kube, "web", { timeout = 2 }, lines)
      end)
      assert.same({ "one" }, lines)
    end
  end)

  it("refuses options that cannot work", function()
    local kube = helpers.client()
    for text, arguments in pairs {
      ["contradict each other"] = { "web", { container = "a", all_containers = true } },
      ["must be above 0"] = { "web", { since = 0 } },
      ["did you mean 'follow'"] = { { labels = "a", folow = true } },
      ["would match everything"] = { { labels = {} } },
    } do
      raises("Invalid", function()
        read_all(kube, table.unpack(arguments))
      end, text)
    end
  end)

  it("follows a node that gives no timestamps until its stream ends", function()
    local kube = serve(function(request, reply)
      reply:start()
      reply:chunk "one\nlast"
      return request.turn == 2 and reply:close() or nil
    end)
    assert.same({ "one", "last" }, read_all(kube, "web", { follow = true }))
    raises("Unreachable", function()
      read_all(kube, "web", { follow = true })
    end)
  end)

  it("stops following a selector when it is cancelled, and says where it cannot", function()
    local kube = helpers.client()
    local function follow()
      read_all(kube, { labels = "app=web", follow = true })
    end
    local follower, pending = klua.spawn(follow), helpers.private("klua.native.core").pending
    helpers.eventually(function()
      return select(2, pending()) > 1
    end)
    follower:cancel()
    raises("Cancelled", function()
      follower:join()
    end)
    raises("Invalid", function()
      klua
        .spawn(function()
          coroutine.wrap(follow)()
        end)
        :join()
    end, "needs tasks")
    helpers.eventually(function()
      return select(2, pending()) == 0
    end)
  end)

  it("hides its finalizer from the script", function()
    assert.is_false(getmetatable(select(4, helpers.client():logs "web")))
  end)

  it("raises the real server's error for an absent pod", function()
    raises("NotFound", function()
      read_all(helpers.client(), "absent")
    end, 'pods "absent" not found')
  end)
end)
