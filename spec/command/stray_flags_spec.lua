local helpers = require "spec.helpers"

local CREATE = "C:create { metadata = { generateName = 'a' } }"

describe("a flag after the script", function()
  local kube, shop

  ---Runs `code` in the namespace of `kube`, with `C` for ConfigMaps.
  local function run(code, words, flags)
    local script = helpers.temp_file("local C = kube:resource 'cm' " .. code .. " print(...)")
    local args = { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace }
    for _, part in ipairs { flags or {}, { script }, words } do
      table.move(part, 1, #part, #args + 1, args)
    end
    return helpers.klua(args)
  end

  local function assert_refused(ran)
    assert.equal(1, ran.status)
    assert.matches("put it before the script", ran.stderr, 1, true)
  end

  local function assert_passes(code, words, flags)
    local ran = run(code, words, flags)
    local printed = table.concat(words, "\t"):gsub("^%-%-\t", "") .. "\n"
    assert.same({ status = 0, stdout = printed, stderr = "" }, ran)
  end

  before_each(function()
    kube, shop = helpers.client(), helpers.client().namespace
    kube:resource("cm"):create { metadata = { name = "old" } }
  end)

  it("that names a namespace refuses a write to the default one", function()
    for _, words in ipairs {
      { "-n", shop },
      { "-n" .. shop },
      { "--namespace=" .. shop, "-n", "5" },
      { "\u{2014}namespace", shop },
    } do
      assert_refused(run(CREATE, words))
    end
    assert_refused(run(CREATE, { "-n", shop }, { "--sandbox" }))
    for _, code in ipairs {
      "for obj in C:each() do C:patch(obj, { data = { a = 'b' } }) end",
      "for o in C:each() do C:delete(o.metadata.namespace .. '/' .. o.metadata.name) end",
      "C:delete('old', { namespace = C:get('old').metadata.namespace })",
      "C:delete_all { everything = true }",
      "klua.connect():with { timeout = 9 }:resource('cm'):delete 'old'",
      "klua.bundle { name = 'x', objects = { C:new { metadata = { name = 'b' } } } }:apply(kube)",
    } do
      assert_refused(run(code, { "-n", shop }))
    end
    local left = kube:resource("cm"):list()
    assert.same({ 1, "old" }, { #left, left[1].metadata.name, left[1].data })
  end)

  it("warns if the namespace may have come from an object of another kind", function()
    local code = "kube:resource('secrets'):list() C:delete('old', { namespace = kube.namespace })"
    local ran = run(code, { "-n", shop })
    assert.equal(0, ran.status)
    assert.matches("put it before the script", ran.stderr, 1, true)
  end)

  it("leaves alone a script whose own flag it is", function()
    assert_passes(CREATE, { "-n", "5" })
    assert_passes(CREATE, { "-n", "../x", "-name", "--namespace" })
    assert_passes(CREATE, { "-n", kube.namespace })
    assert_passes(CREATE, { "--", "-n", shop, "--as", "bob" })
    local code = [[
      local home, obj = %q, { metadata = { generateName = "a" } }
      C:create { metadata = { name = "own", namespace = home } }
      C:list()
      C:create(obj, { namespace = arg[2] })
      C:create(obj, { namespace = home })
      C:delete(home .. "/own")
      kube:with({ namespace = home }):with({ timeout = 9 }):resource("cm"):create(obj)
      klua.connect({ namespace = home }):resource("cm"):create(obj)
      kube:resource("ns"):patch(home, { metadata = { labels = { a = "b" } } })]]
    assert_passes(code:format(kube.namespace), { "-n", shop })
  end)

  it("knows a namespace by the user's rights, if they may not read it", function()
    local user = helpers.unique "user"
    for _, namespace in ipairs { kube.namespace, shop } do
      kube:resource("rolebindings"):create {
        metadata = { name = "all", namespace = namespace },
        roleRef = { kind = "Role", name = "all" },
        subjects = { { kind = "User", name = user } },
      }
      kube:resource("roles"):create {
        metadata = { name = "all", namespace = namespace },
        rules = { { apiGroups = { "" }, resources = { "configmaps" }, verbs = { "*" } } },
      }
      helpers.eventually(function()
        return kube:with({ as = user }):can("create", "cm", { namespace = namespace })
      end)
    end
    assert_refused(run(CREATE, { "-n", shop }, { "--as", user }))
    assert_passes(CREATE, { "-n", "5", "--as", user }, { "--as", user })
  end)

  it("that names a user refuses a write as the default one", function()
    assert_refused(run(CREATE, { "--as", "bob" }))
    assert_refused(run("kube:request('DELETE', '/api/v1/namespaces/absent')", { "--as=bob" }))
    assert.equal(1, #kube:resource("cm"):list())
    assert_passes("C:list() kube:can('get', 'pods')", { "--as", "bob" })
    local ran = run("C = kube:with({ as = arg[2] }):resource 'cm' " .. CREATE, { "--as", "bob" })
    assert.matches('User "bob" cannot create', ran.stderr, 1, true)
  end)
end)
