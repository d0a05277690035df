local helpers = require "spec.helpers"
local leftovers = require "spec.helpers.leftovers"

local programs = helpers.private "klua.local.programs"
local sys = helpers.private "klua.native.sys"

describe("installing the control plane", function()
  local cache, bin, env

  before_each(function()
    local home = helpers.temp_dir()
    cache, bin = home .. "/klua", helpers.temp_dir()
    for _, name in ipairs { "tar", "gzip" } do
      helpers.output { "ln", "-s", programs.on_path(name), bin }
    end
    env = { XDG_CACHE_HOME = home, PATH = bin }
  end)

  ---The command has no way to name another archive, so this calls what it calls.
  local function install(url, sha512)
    local code = [[
      require "klua"
      print(debug.getregistry()["klua.require"]("klua.local.install").run { url = %q, sha512 = %q })
    ]]
    return helpers.lua({ "-e", code:format(url, sha512) }, { env = env })
  end

  ---Serves an archive laid out as upstream's, behind a redirect as there.
  local function serve(names)
    local contents = {}
    for _, name in ipairs(names) do
      contents["controller-tools/envtest/" .. name] = "#!/bin/sh\necho " .. name
    end
    local bytes = helpers.output { "tar", "-czC", helpers.temp_dir(contents), "controller-tools" }
    local server = helpers.server(function(request)
      return request.path == "/asset" and 200 or 302, bytes, { Location = "/asset" }
    end)
    return server, sys.hash("sha512", bytes)
  end

  it("unpacks a verified archive, and only once", function()
    local server, sha512 = serve { "etcd", "kube-apiserver", "kubectl" }
    for _ = 1, 2 do
      assert.equal(cache .. "/control-plane/bin\n", install(server.url, sha512).stdout)
    end
    assert.equal(2, #server:requests())
    assert.equal("etcd\n", helpers.output { cache .. "/control-plane/bin/etcd" })
    leftovers.assert_cleared(cache, { "control-plane", "lock" })
  end)

  it("installs nothing from an archive with another checksum", function()
    local server = serve { "etcd", "kube-apiserver", "kubectl" }
    assert.matches("wrong SHA-512", install(server.url, ("0"):rep(128)).stderr, 1, true)
    leftovers.assert_cleared(cache, { "lock" })
  end)

  it("installs nothing from an archive that lacks a program", function()
    local server, sha512 = serve { "etcd", "kubectl" }
    assert.matches("holds no kube-apiserver", install(server.url, sha512).stderr, 1, true)
    leftovers.assert_cleared(cache, { "lock" })
  end)

  it("asks micromamba for conda-forge's packages, and reports its failure", function()
    helpers.write_file(bin .. "/micromamba", '#!/bin/sh\nshift 7; echo "$@"; exit 5')
    local server, sha512 = serve { "etcd" }
    local stderr = install(server.url, sha512).stderr
    assert.matches("status 5\n.* %-c conda%-forge etcd kubernetes%-server=", stderr)
    assert.same({}, server:requests())
    leftovers.assert_cleared(cache, { "lock" })
  end)
end)
