local helpers = require "spec.helpers"
local klua = require "klua"

local sys = helpers.private "klua.native.sys"

-- These specs build klua again from source, so the sanitizer run would only repeat them.
if helpers.sanitized then
  return
end

local BUILD_TIMEOUT = 900
local SCRIPT = [[
local kube = kube or require("klua").connect()
local Gadget = kube:resource "install.example.com/v1/Gadget"
Gadget:create { metadata = { name = "one" }, spec = { size = 1 } }
Gadget:patch("one", { spec = { size = 2 } })
for _, gadget in ipairs(Gadget:list()) do
  print(gadget.metadata.name, gadget.spec.size)
end
]]
local CRD = [[
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: gadgets.install.example.com }
spec:
  group: install.example.com
  scope: Namespaced
  names: { kind: Gadget, plural: gadgets }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
]]
local CMAKE_PROJECT = [[
cmake_minimum_required(VERSION 3.13)
project(program C)
find_package(klua 99 QUIET)
if(klua_FOUND)
  message(FATAL_ERROR "found a version that does not exist")
endif()
find_package(klua %s REQUIRED)
add_executable(shared main.c)
target_link_libraries(shared klua::klua)
add_executable(static main.c)
target_link_libraries(static klua::static)
]]

---Runs a shell command in `folder`, with the other arguments as $1, $2...
local function shell(folder, command, ...)
  local opts = { cwd = folder, timeout = BUILD_TIMEOUT, env = { CFLAGS = "-O0", BUILD = false } }
  return helpers.output({ "sh", "-ec", command, "sh", ... }, opts)
end

local function needs_library(program)
  return helpers.output({ "readelf", "-d", program }):find "libklua" ~= nil
end

local function files_in(folder)
  return shell(folder, "find . ! -type d | cut -c 3- | LC_ALL=C sort")
end

describe("with the checkout moved away,", function()
  local work, prefix, checkout, moved

  ---Runs a program with a current context whose namespace is new.
  local function output_on_cluster(argv, env)
    local config = klua.json.decode(helpers.read_file(helpers.cluster().kubeconfig))
    config.contexts[1].context.namespace = helpers.client().namespace
    env = env or {}
    env.KUBECONFIG = helpers.temp_file(klua.json.encode(config))
    return helpers.output(argv, { env = env, cwd = work })
  end

  local function assert_works(argv, env)
    argv[#argv + 1] = helpers.temp_file(SCRIPT, "gadget.lua")
    assert.equal("one\t2\n", output_on_cluster(argv, env))
  end

  setup(function()
    work = helpers.temp_dir()
    prefix, checkout, moved = work .. "/prefix", work .. "/klua", work .. "/moved"
    sys.mkdir(checkout)
    shell(helpers.root, 'tar -c --exclude=./.git --exclude=./build . | tar -xoC "$1"', checkout)
    shell(
      checkout,
      [[git init -q; git add -A; git -c user.name=spec -c user.email=spec@example.com commit -qm all
        git clone -q --bare . ../klua.git
        make -j2 install PREFIX="$1"
        make deb dist rockspec GIT_URL="file://$2/klua.git"
        mv build/*.deb ../klua.deb; mv build/*.tar.gz build/*.rockspec ..]],
      prefix,
      work
    )
    sys.rename(checkout, moved)
    helpers.kubectl({ "apply", "-f", "-" }, { stdin = CRD })
    helpers.eventually(function()
      return helpers.kubectl { "get", "--raw", "/apis/install.example.com/v1/gadgets" }
    end)
  end)

  describe("make install", function()
    it("gives a command that works", function()
      assert_works { prefix .. "/bin/klua" }
    end)

    it("gives a kubectl plugin", function()
      assert_works({ "kubectl", "lua" }, { PATH = prefix .. "/bin:" .. os.getenv "PATH" })
    end)

    it("gives a module for stock Lua", function()
      assert_works({ helpers.lua_path }, { LUA_CPATH_5_4 = prefix .. "/lib/lua/5.4/?.so" })
    end)

    for linking, flags in pairs {
      shared = "$(pkg-config --cflags --libs klua)",
      static = "$(pkg-config --static --cflags --libs klua)",
    } do
      it(("gives a %s library that needs only pkg-config"):format(linking), function()
        local source = moved .. "/samples/embed/minimal.c"
        shell(work, 'export PKG_CONFIG_PATH="$1/lib/pkgconfig"; cc "$2" ' .. flags, prefix, source)
        assert.equal("first\thello from C\n", output_on_cluster { work .. "/a.out" })
        assert.equal(linking == "shared", needs_library(work .. "/a.out"))
      end)
    end

    it("gives both libraries to CMake's find_package", function()
      local project = helpers.temp_dir {
        ["CMakeLists.txt"] = CMAKE_PROJECT:format(klua.version),
        ["main.c"] = "#include <klua.h>\nint main(void) { return !klua_new(); }",
      }
      shell(project, 'cmake -B out -DCMAKE_PREFIX_PATH="$1"; cmake --build out', prefix)
      shell(project, "out/shared; out/static")
      assert.is_true(needs_library(project .. "/out/shared"))
      assert.is_false(needs_library(project .. "/out/static"))
    end)

    it("gives the public stubs only", function()
      local stubs = files_in(prefix .. "/share/klua/meta")
      assert.matches("klua.lua", stubs, 1, true)
      assert.not_matches("native", stubs)
    end)

    it("stays inside DESTDIR, and uninstall removes its files and no others", function()
      local stage, odd_prefix = helpers.temp_dir(), work .. "/it's here"
      local variables = ' DESTDIR="$1" PREFIX="$2"'
      shell(moved, "make install" .. variables, stage, odd_prefix)
      assert.is_false(helpers.exists(odd_prefix))
      local installed = stage .. odd_prefix
      assert.equal(files_in(prefix), files_in(installed))
      local flags = 'eval "set -- $(PKG_CONFIG_PATH=lib/pkgconfig pkg-config --cflags klua)"'
      assert.equal("-I" .. odd_prefix .. "/include\n", shell(installed, flags .. '; echo "$1"'))

      helpers.write_file(installed .. "/bin/other", "")
      shell(moved, "make uninstall" .. variables, stage, odd_prefix)
      assert.equal("bin/other\n", files_in(installed))
    end)

    it("refuses a prefix that is not absolute", function()
      local result = helpers.run({ "make", "install", "PREFIX=~/.local" }, { cwd = moved })
      assert.matches("PREFIX must be an absolute path", result.stderr)
      assert.is_false(helpers.exists(moved .. "/~"))
    end)
  end)

  describe("the Debian package", function()
    it("holds a command that works", function()
      shell(work, "dpkg-deb -x klua.deb unpacked")
      assert_works { work .. "/unpacked/usr/bin/klua" }
    end)

    it("depends on each library that it links", function()
      local depends = shell(work, "dpkg-deb -f klua.deb Depends")
      local linked = shell(prefix, "readelf -d bin/klua")
      assert.matches("libcurl", linked)
      for name in linked:gmatch "%[(lib%a+)" do
        assert.matches(({ libm = "libc6", libcrypto = "libssl" })[name] or name, depends)
      end
    end)
  end)

  describe("the tarball", function()
    it("builds a command that works", function()
      local folder = work .. "/klua-" .. klua.version
      shell(work, 'tar -xzf "$1.tar.gz"; make -j2 -C "$1" build/klua', folder)
      assert_works { folder .. "/build/klua" }
    end)
  end)

  describe("the rock", function()
    -- No server is asked: the only dependency is Lua itself.
    local LUAROCKS = 'MAKEFLAGS=-j2 luarocks --lua-version 5.4 --tree "$1" --only-server "$1" '

    local function assert_rock_works(tree)
      assert_works({ helpers.lua_path }, { LUA_CPATH_5_4 = tree .. "/lib/lua/5.4/?.so" })
      assert.not_matches("liblua", shell(tree, "readelf -d lib/lua/5.4/klua.so"))
    end

    it("installs from a git URL, with no Lua of its own", function()
      local tree = helpers.temp_dir()
      shell(work, LUAROCKS .. "install klua-scm-1.rockspec CFLAGS=-O0", tree)
      assert_rock_works(tree)
    end)

    it("installs from a checkout", function()
      local tree = helpers.temp_dir()
      shell(moved, LUAROCKS .. "make CFLAGS=-O0", tree)
      assert_rock_works(tree)
    end)
  end)
end)
