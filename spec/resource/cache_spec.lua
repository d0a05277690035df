local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

local names = helpers.names

describe("R:cache", function()
  local ConfigMap, owner
  before_each(function()
    ConfigMap = helpers.client():resource "v1/ConfigMap"
    owner = ConfigMap:create { metadata = { name = "a", labels = { team = "db", tier = "" } } }
    local reference =
      { apiVersion = "v1", kind = "ConfigMap", name = "a", uid = owner.metadata.uid }
    ConfigMap:create {
      metadata = { name = "b", labels = { team = "web" }, ownerReferences = { reference } },
    }
    ConfigMap:create { metadata = { name = "c" } }
  end)

  after_each(function()
    klua.sleep(0) -- lets the closed cache's task end
  end)

  it("is full when it is returned, and hands out copies", function()
    local cache <close> = ConfigMap:cache()
    cache:get("a").metadata.labels.team = "changed"
    assert.same(owner, cache:get(owner))
    assert.same(ConfigMap:list(), cache:list())
    assert.is_nil(cache:get "absent")
    helpers.raises("Invalid", function()
      cache:get "elsewhere/a"
    end, "holds only the namespace")
  end)

  it("selects by labels as the server does", function()
    local cache <close> = ConfigMap:cache()
    for _, labels in ipairs {
      { team = "db" },
      { team = { "db", "web" } },
      "team",
      "!team",
      "team!=db",
      "tier=",
      "team notin (db, x), !tier",
      " team == web ",
    } do
      assert.equal(names(ConfigMap:list { labels = labels }), names(cache:list { labels = labels }))
    end
    helpers.raises("Invalid", function()
      cache:list { labels = "team in db" }
    end)
  end)

  it("follows changes, owners included", function()
    local cache <close> = ConfigMap:cache()
    assert.equal("b", names(cache:list { owner = owner }))
    ConfigMap:patch("b", { metadata = { ownerReferences = klua.null } })
    ConfigMap:delete "c"
    helpers.eventually(function()
      return not cache:get "c"
    end)
    assert.same(
      { "", "a b" },
      { names(cache:list { owner = owner.metadata.uid }), names(cache:list()) }
    )
  end)

  it("refuses to answer once it is closed or its watch has failed", function()
    local closed = ConfigMap:cache()
    closed:close()
    helpers.raises("Failed", function()
      closed:list()
    end, "closed")
    local empty = scripted.list({}, 1)
    local Faulty = scripted.config_maps(function(request)
      return request.query.watch and 405 or 200, empty
    end)
    local failed <close> = Faulty:cache()
    helpers.eventually(function()
      return helpers.raises("MethodNotAllowed", function()
        failed:get "a"
      end)
    end)
  end)

  it("is collected, with its watch, once it is dropped", function()
    local core = helpers.private "klua.native.core"
    local before, kept = { core.pending() }, { ConfigMap:cache() }
    collectgarbage()
    ConfigMap:delete "c"
    helpers.eventually(function()
      return not kept[1]:get "c"
    end)
    kept[1] = nil
    collectgarbage()
    klua.sleep(0)
    assert.same(before, { core.pending() })
  end)

  it("is collected in a sandbox too", function()
    local script = [[
      local ConfigMap = kube:resource "v1/ConfigMap"
      for _ = 1, 50 do
        ConfigMap:cache()
        local _ = ("x"):rep(4 << 20) -- brings on a collection
        klua.sleep(0)
      end
    ]]
    -- stylua: ignore
    local result = helpers.run {
      "sh", "-c", 'ulimit -n 32 && exec "$@"', "sh", helpers.build .. "/klua", "--sandbox",
      "--kubeconfig", helpers.cluster().kubeconfig, "-n", ConfigMap.client.namespace, "-e", script,
    }
    assert.same({ 0, "" }, { result.status, result.stderr })
  end)

  it("refuses to answer while it has no descriptor, and then catches up", function()
    local script = [[
      local ConfigMap, files = kube:resource "v1/ConfigMap", {}
      ConfigMap:list()
      for file in function() return io.open "/dev/null" end do
        table.insert(files, file)
      end
      local cache = ConfigMap:cache()
      ConfigMap:delete "c"
      local ok, err
      for _ = 1, 500 do
        ok, err = pcall(cache.list, cache)
        if not ok then break end
        klua.sleep(0.01)
      end
      print(ok or err.message)
      for _, file in ipairs(files) do
        file:close()
      end
      repeat
        klua.sleep(0.01)
        local answered, found = pcall(cache.get, cache, "c")
      until answered and not found
    ]]
    -- stylua: ignore
    local result = helpers.run {
      "sh", "-c", 'ulimit -n 64 && exec "$@"', "sh", helpers.build .. "/klua",
      "--kubeconfig", helpers.cluster().kubeconfig, "-n", ConfigMap.client.namespace, "-e", script,
    }
    assert.equal(0, result.status, result.stderr)
    assert.matches("too many open files", result.stdout)
    assert.matches("warning: .*too many open files", result.stderr)
  end)

  it("does not keep a script from ending", function()
    local script = 'print(#kube:resource("cm"):cache():list())'
    local result = helpers.klua {
      "--kubeconfig",
      helpers.cluster().kubeconfig,
      "-n",
      ConfigMap.client.namespace,
      "-e",
      script,
    }
    assert.same({ 0, "3\n", "" }, { result.status, result.stdout, result.stderr })
  end)
end)
