local controllers = require "spec.helpers.controllers"
local helpers = require "spec.helpers"
local klua = require "klua"

local merge = helpers.private("klua.base.options").merge

describe("a controller's children", function()
  local kube, Job, ConfigMap, Secret, job

  before_each(function()
    kube = helpers.client()
    Job, ConfigMap, Secret = controllers.install(kube), kube:resource "cm", kube:resource "secrets"
    job = Job:create { metadata = { name = "a" }, spec = { n = 0 } }
  end)

  local function config_map(name, data)
    return ConfigMap:new { metadata = { name = name }, data = data }
  end

  local function with_context(fn, opts)
    return controllers.with_context(merge({ resource = Job }, opts or {}), "a", fn)
  end

  local function managers_of(R, name)
    local found = {}
    for _, entry in ipairs(R:get(name, { managed_fields = true }).metadata.managedFields) do
      found[entry.manager .. " " .. entry.operation] = true
    end
    return found
  end

  it("keep their data and owner when another script applies a label", function()
    with_context(function(ctx)
      ctx:apply(config_map("one", { k = "v" }))
      ctx.client:apply(ctx:own(config_map("two", { k = "v" })))
      ctx:set_status { done = true }
    end)
    for _, name in ipairs { "one", "two" } do
      local stored = ConfigMap:apply { metadata = { name = name, labels = { team = "a" } } }
      assert.same(
        { "v", job.metadata.uid },
        { stored.data.k, stored.metadata.ownerReferences[1].uid }
      )
    end
    local again = with_context(function(ctx)
      return ctx:apply(config_map("one", { other = "v" }))
    end)
    assert.same({ { other = "v" }, { team = "a" } }, { again.data, again.metadata.labels })
    assert.is_true(managers_of(Job, "a")["job-controller Update"])
  end)

  it("are written under field_manager, or the one that the client was given", function()
    for manager, opts in pairs {
      named = { name = "named" },
      option = { name = "named", field_manager = "option" },
      client = { resource = "jobs." .. Job.group, client = kube:with { field_manager = "client" } },
    } do
      with_context(function(ctx)
        ctx:apply(config_map(manager))
      end, opts)
      assert.same({ [manager .. " Apply"] = true }, managers_of(ConfigMap, manager))
    end
  end)

  describe("that 0.1.0 wrote", function()
    before_each(function()
      local text = helpers.read_file(helpers.root .. "/spec/fixtures/0.1.0/children.json")
      local old_uid = klua.json.decode(text)[1].metadata.ownerReferences[1].uid
      for _, child in
        ipairs(klua.json.decode((text:gsub(old_uid:gsub("-", "%%-"), job.metadata.uid))))
      do
        local metadata, R = child.metadata, kube:resource(child)
        metadata.namespace = nil
        metadata.ownerReferences[1] = merge(
          metadata.ownerReferences[1],
          { apiVersion = job.apiVersion, kind = "Job", name = "a" }
        )
        R:create(child)
        R:patch(metadata.name, { metadata = { managedFields = metadata.managedFields } })
      end
    end)

    for way, apply in pairs {
      ["ctx:apply"] = function(ctx, child)
        return ctx:apply(child)
      end,
      ["ctx.client"] = function(ctx, child)
        return ctx.client:apply(ctx:own(child))
      end,
    } do
      it("lose what " .. way .. " drops, and keep what a script patched in", function()
        assert.same(
          { ["klua Apply"] = true, ["klua Update"] = true },
          managers_of(ConfigMap, "page")
        )
        with_context(function(ctx)
          apply(ctx, config_map("page", { kept = "new" }))
          apply(ctx, Secret:new { metadata = { name = "login" }, stringData = { kept = "new" } })
        end, { owns = { ConfigMap } })
        local page = ConfigMap:get "page"
        assert.same({ { kept = "new" }, { patched = "yes" } }, { page.data, page.metadata.labels })
        assert.same({ kept = klua.base64.encode "new" }, Secret:get("login").data)
        assert.same(
          { ["job-controller Apply"] = true, ["klua Update"] = true },
          managers_of(ConfigMap, "page")
        )
      end)
    end

    it("are left as they are by a dry run", function()
      local before = ConfigMap:get("page", { managed_fields = true })
      with_context(function(ctx)
        ctx:apply(config_map("page", { kept = "new" }))
      end, { client = kube:with { dry_run = true } })
      assert.same(before, ConfigMap:get("page", { managed_fields = true }))
    end)
  end)

  it("lose a dropped field also if they were applied as klua with no owner", function()
    ConfigMap:apply(config_map("earlier", { kept = "v", dropped = "v" }))
    ConfigMap:apply(config_map("shared", { kept = "v", theirs = "v" }))
    with_context(function(ctx)
      for _, name in ipairs { "earlier", "shared" } do
        ctx.client:apply(config_map(name, { kept = "new", dropped = "v" }))
        ctx.client:apply(config_map(name, { kept = "new" }))
      end
    end)
    assert.same({ kept = "new" }, ConfigMap:get("earlier").data)
    assert.same({ kept = "new", theirs = "v" }, ConfigMap:get("shared").data)
  end)

  it("keep what a script applied, even if it sent the owner along", function()
    with_context(function(ctx)
      ctx:apply(config_map("page", { k = "v" }))
    end)
    local copy = ConfigMap:get "page"
    copy.metadata.labels = { team = "a" }
    ConfigMap:apply(copy)
    with_context(function(ctx)
      assert.same({ team = "a" }, ctx:apply(config_map("page", { k = "v" })).metadata.labels)
    end)
  end)

  it("are not the only objects whose earlier values it may change, but others' are safe", function()
    ConfigMap:apply(config_map("shared", { k = "old" }))
    ConfigMap:apply(config_map("theirs", { k = "old" }), { field_manager = "someone" })
    with_context(function(ctx)
      assert.equal("new", ctx.client:apply(config_map("shared", { k = "new" })).data.k)
      helpers.raises("Conflict", function()
        ctx.client:apply(config_map("theirs", { k = "new" }))
      end)
    end)
  end)

  it("are created once by ensure, which leaves a stranger alone", function()
    Secret:create { metadata = { name = "taken" } }
    local function ensure(ctx, name)
      return ctx:ensure(
        Secret:new { metadata = { name = name }, stringData = { p = klua.random(20) } }
      )
    end
    with_context(function(ctx)
      local first, created = ensure(ctx, "login")
      assert.same({ true, job.metadata.uid }, { created, first.metadata.ownerReferences[1].uid })
      assert.same({ first, false }, { ensure(ctx, "login") })
      helpers.raises("AlreadyExists", function()
        ensure(ctx, "taken")
      end, "Secret taken exists, and does not belong to this Job")
    end)
  end)

  describe("with prune", function()
    ---Runs `fn` once, in a controller that starts with a full cache, and returns what is left.
    local function left_after(fn, opts)
      local controller
      controller = klua.controller(merge({
        resource = Job,
        fields = { ["metadata.name"] = "a" },
        owns = { ConfigMap },
        prune = true,
        reconcile = function(_, ctx)
          controller:stop()
          return fn(ctx)
        end,
      }, opts or {}))
      controller:run()
      local names = {}
      for i, obj in ipairs(ConfigMap:list()) do
        names[i] = obj.metadata.name
      end
      return table.concat(names, " ")
    end

    local function apply_old(ctx)
      ctx:apply(config_map "old")
    end

    it("go once they are no longer applied or ensured, and nothing else does", function()
      Job:create { metadata = { name = "b" } }
      controllers.with_context({ resource = Job }, "b", function(ctx)
        ctx:apply(config_map "of-b")
      end)
      with_context(function(ctx)
        ctx:apply(config_map "of-rival")
      end, { name = "rival" })
      ConfigMap:create(config_map "stranger")
      local function wanted(ctx)
        ctx:apply(config_map "applied")
        ctx:ensure(config_map "ensured")
        ctx.client:apply(ctx:own(config_map "by-client"))
      end
      left_after(function(ctx)
        wanted(ctx)
        apply_old(ctx)
        ctx:ensure(config_map "old-ensured")
        ctx.client:create(ctx:own(config_map "created"))
        kube:apply(ctx:own(config_map "of-script"))
      end)
      assert.equal(
        "applied by-client created ensured of-b of-rival of-script stranger",
        left_after(wanted)
      )
    end)

    it("stay after a run that failed, or may have stopped early", function()
      left_after(apply_old)
      local bad = config_map "Bad Name"
      for case, fn in pairs {
        raises = error,
        fails = function(ctx)
          ctx:fail("Broken", "for good")
        end,
        ["catches an apply"] = function(ctx)
          pcall(ctx.apply, ctx, bad)
        end,
        ["catches the client's apply"] = function(ctx)
          pcall(ctx.client.apply, ctx.client, bad)
        end,
        ["catches an apply that was never sent"] = function(ctx)
          pcall(ctx.client.apply, ctx.client, ctx:own(config_map("old", { k = 0 / 0 })))
        end,
        ["leaves the apply to a task"] = function(ctx)
          klua.spawn(pcall, apply_old, ctx)
        end,
        ["catches its timeout"] = function()
          pcall(klua.sleep, 3600)
        end,
        waits = function()
          return 60
        end,
        ["is overtaken"] = function(ctx)
          Job:patch("a", { spec = { n = 1 } })
          ctx:set_status { n = 0 }
        end,
      } do
        local opts = case == "catches its timeout" and { timeout = 0.05 } or nil
        assert.equal("old", left_after(fn, opts), case)
      end
      assert.equal(
        "",
        left_after(function(ctx)
          ctx:prune()
          return 60
        end)
      )
    end)

    it("stay, and fail no run, if they change just before the delete", function()
      left_after(apply_old)
      local client = helpers.private("klua.resource.gate").derive(kube, {}, {
        observer = function(write, proceed)
          ConfigMap:patch("old", { data = { k = klua.random(8) } })
          return proceed(write)
        end,
      })
      assert.equal("old", left_after(function() end, { client = client }))
      assert.equal(0, #kube:resource("v1/Event"):list())
    end)

    it("stay if they were disowned, though the cache has yet to hear", function()
      left_after(apply_old)
      local kubeconfig = helpers.cluster().kubeconfig
      local code =
        'kube:resource("cm"):patch("old", { metadata = { ownerReferences = klua.null } })'
      local command = ("%s/klua --kubeconfig %s -n %s -e '%s'"):format(
        helpers.build,
        kubeconfig,
        kube.namespace,
        code
      )
      assert.equal(
        "old",
        left_after(function(ctx)
          -- It blocks, so the cache cannot follow.
          os.execute(command)
          assert.equal(1, #ctx:owned(ConfigMap))
        end)
      )
      assert.is_nil(ConfigMap:get("old").metadata.ownerReferences)
    end)
  end)
end)
