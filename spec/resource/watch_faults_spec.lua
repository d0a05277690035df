local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local object, list, status = scripted.object, scripted.list, scripted.status

local function take(R, count, opts)
  local events = {}
  for event, obj in R:watch(opts) do
    events[#events + 1] = ("%s %s@%s"):format(event, obj.metadata.uid, obj.metadata.resourceVersion)
    if #events == count then
      break
    end
  end
  return events
end

describe("a watch on a faulty server", function()
  it("gets each event once and in order, however the stream ends", function()
    local ConfigMap = scripted.config_maps(function(request, reply)
      if not request.query.watch then
        return 200, list({}, 0)
      end
      local from = tonumber(request.query.resourceVersion)
      reply:start()
      for version = from + 1, from + 3 do
        reply:chunk({ type = "ADDED", object = object("n" .. version, version) }, 50)
      end
      if request.turn % 4 ~= 0 then
        reply:chunk '{"type":"ADDED","object":{"metad'
      end
      return request.turn % 4 == 1 and reply:close()
        or request.turn % 4 == 2 and reply:reset()
        or nil
    end)
    local expected = {}
    for version = 1, 30 do
      expected[version] = ("ADDED n%d@%d"):format(version, version)
    end
    assert.same(expected, take(ConfigMap, 30))
  end)

  it("replaces a silent stream, and resumes from the last bookmark", function()
    local ConfigMap, requests = scripted.config_maps(function(request, reply)
      if not request.query.watch then
        return 200, list({}, 1)
      end
      reply:start()
      local first = request.query.resourceVersion == "1"
      reply:chunk(
        first and { type = "BOOKMARK", object = object("", 7) }
          or { type = "ADDED", object = object("a", 8) }
      )
      reply:stall()
    end)
    assert.same({ "ADDED a@8" }, take(ConfigMap, 1, { idle_timeout = 1 }))
    local last = table.remove(requests()).query
    assert.same({ "7", "true" }, { last.resourceVersion, last.allowWatchBookmarks })
  end)

  for _, form in ipairs { "an event", "a status" } do
    it("reports exactly the difference after a 410 as " .. form, function()
      local ConfigMap = scripted.config_maps(function(request, reply)
        local same, version = object("same", 1), request.query.resourceVersion
        if request.turn == 1 then
          return 200,
            list({ object("changed", 2), object("gone", 3), object("remade", 4), same }, 4)
        elseif not request.query.watch then
          return 200,
            list(
              { object("changed", 5), object("new", 6), object("remade", 7, "remade2"), same },
              9
            )
        elseif version == "4" and form == "a status" then
          return 410, status(410, "Expired")
        end
        reply:start()
        reply:chunk(
          version == "4" and { type = "ERROR", object = status(410, "Expired") }
            or { type = "ADDED", object = object("end", 10) }
        )
      end)
      assert.same({
        "MODIFIED changed@5",
        "ADDED new@6",
        "DELETED remade@4",
        "ADDED remade2@7",
        "DELETED gone@3",
        "ADDED end@10",
      }, take(ConfigMap, 6, { initial = false }))
    end)
  end

  it("rides out a restarting server's 503, 429, 403 and 404", function()
    local ConfigMap = scripted.config_maps(function(request, reply)
      local code = ({ 200, 503, 429, 403, 404, 500 })[request.turn]
      if code then
        return code, code == 200 and list({}, 1) or status(code, "Starting")
      end
      reply:start()
      reply:chunk { type = "ADDED", object = object("a", 2) }
    end)
    assert.same({ "ADDED a@2" }, take(ConfigMap, 1))
  end)

  it("raises a refusal that still stands at its timeout", function()
    local ConfigMap = scripted.config_maps(function(request)
      return request.query.watch and 403 or 200, list({}, 1)
    end)
    helpers.raises("Forbidden", function()
      take(ConfigMap, 1, { timeout = 2.5 })
    end)
  end)

  it("backs off from a server that ends every stream at once", function()
    local ConfigMap, requests = scripted.config_maps(function(request)
      return 200, request.query.watch and "" or list({}, 1)
    end)
    assert.same({}, take(ConfigMap, 1, { timeout = 1.5 }))
    assert.is_true(#requests() < 10)
  end)

  it("raises for a server that was never there, and for a stream of nonsense", function()
    local ConfigMap, _, server = scripted.config_maps(function(request)
      return 200, request.query.watch and "<html>\n" or list({}, 1)
    end)
    helpers.raises("Failed", function()
      take(ConfigMap, 1)
    end, "not an event")
    server:stop()
    helpers.raises("Unreachable", function()
      ConfigMap:watch()
    end)
  end)

  it("holds the server back for a slow consumer", function()
    local total, marker = 2000, helpers.temp_dir() .. "/all-sent"
    local ConfigMap = scripted.config_maps(function(request, reply)
      if not request.query.watch then
        return 200, list({}, 0)
      end
      reply:start()
      local format =
        '{"type":"ADDED","object":{"data":"%s","metadata":{"name":"a","resourceVersion":"%d"}}}\n'
      for version = 1, total do
        reply:chunk(format:format(("x"):rep(50000), version))
      end
      io.open(marker, "w"):close()
      reply:stall()
    end)
    local watch <close> = ConfigMap:watch()
    watch:next()
    klua.sleep(2)
    assert.is_false(helpers.exists(marker))
    for version = 2, total do
      assert.equal(tostring(version), select(2, watch:next()).metadata.resourceVersion)
    end
  end)

  it("renews an expired token when it reconnects", function()
    local server = helpers.server(function(request, reply)
      if not request.query.watch then
        return 200,
          {
            resources = { { name = "configmaps", kind = "ConfigMap" } },
            items = {},
            metadata = { resourceVersion = "1" },
          }
      end
      reply:start()
      reply:chunk { type = "ADDED", object = object("a", 1, request.headers.authorization) }
    end, { tls = true })
    local plugin = helpers.temp_file [[#!/bin/sh
printf '{"apiVersion":"client.authentication.k8s.io/v1beta1",'
printf '"status":{"token":"t%s","expirationTimestamp":"2001-01-01T00:00:00Z"}}' $$
]]
    local user = {
      exec = {
        apiVersion = "client.authentication.k8s.io/v1beta1",
        command = plugin,
        interactiveMode = "Never",
      },
    }
    local events = take(
      klua.connect({ kubeconfig = server:kubeconfig { user = user } }):resource "v1/ConfigMap",
      2
    )
    assert.matches("Bearer t%d", events[2])
    assert.not_equal(events[1], events[2])
  end)
end)
