local helpers = require "spec.helpers"
local klua = require "klua"

local sys = helpers.private "klua.native.sys"

local function raises(reason, text, fn, ...)
  local args = table.pack(...)
  return helpers.raises(reason, function()
    fn(table.unpack(args, 1, args.n))
  end, text)
end

describe("files", function()
  it("are replaced whole, with the mode asked for and no draft left", function()
    local folder = helpers.temp_dir { file = "old" }
    sys.write(folder .. "/file", "new\0bytes", tonumber("600", 8))
    assert.equal("new\0bytes", sys.read(folder .. "/file"))
    assert.equal(tonumber("600", 8), sys.stat(folder .. "/file").mode)
    assert.same({ "file" }, sys.list(folder))
  end)

  it("leave no draft when the write fails", function()
    local folder = helpers.temp_dir { ["taken/file"] = "" }
    raises("Failed", folder .. "/taken", sys.write, folder .. "/taken", "x")
    assert.same({ "taken" }, sys.list(folder))
  end)

  it("are named in errors", function()
    local folder = helpers.temp_dir { big = "12345" }
    raises("Failed", folder .. "/absent: No such file", sys.read, folder .. "/absent")
    raises("Failed", "Is a directory", sys.read, folder)
    raises("Failed", "limit of 4 bytes", sys.read, folder .. "/big", 4)
    raises("Failed", folder .. "/big", sys.mkdir, folder .. "/big/below")
    assert.is_nil(sys.stat(folder .. "/absent"))
  end)

  it("cannot be reached through a path that holds NUL", function()
    local path = helpers.temp_file "kept"
    raises("Invalid", "NUL", sys.remove, path .. "\0.bak")
    assert.is_true(helpers.exists(path))
  end)

  it("are listed in byte order", function()
    assert.same({ ".a", "B", "a" }, sys.list(helpers.temp_dir { a = "", B = "", [".a"] = "" }))
  end)

  it("are removed without following links", function()
    local outside, tree = helpers.temp_dir { kept = "" }, helpers.temp_dir { ["a/b"] = "" }
    helpers.output { "ln", "-s", outside, tree .. "/a/link" }
    assert.is_true(sys.stat(tree .. "/a/link").link)
    sys.remove(tree)
    assert.is_false(helpers.exists(tree))
    assert.is_true(helpers.exists(outside .. "/kept"))
  end)

  it("are locked by one holder at a time", function()
    local path = helpers.temp_dir() .. "/lock"
    do
      local _ <close> = assert(sys.try_lock(path))
      assert.is_nil(sys.try_lock(path))
    end
    assert(sys.try_lock(path)):close()
  end)
end)

describe("processes", function()
  it("get their arguments, folder and environment untouched by a shell", function()
    local folder = helpers.temp_dir()
    helpers.setenv { REMOVED = "x", REMOVED_NOT = "kept" }
    local script = 'printf "%s|" "$1" "$PWD" "$ADDED" "${REMOVED-unset}" "$REMOVED_NOT"; exit 3'
    local result = helpers.run({ "sh", "-c", script, "sh", "$(a) 'b'" }, {
      cwd = folder,
      env = { ADDED = "c=d", REMOVED = false },
    })
    assert.equal(("$(a) 'b'|%s|c=d|unset|kept|"):format(folder), result.stdout)
    assert.equal(3, result.status)
  end)

  it("that do not exist are named", function()
    raises("Failed", "cannot run klua-absent: No such", sys.spawn, { "klua-absent" }, {})
  end)

  it("let other tasks run during a wait, and report a signal", function()
    local child <close> = sys.spawn({ "sleep", "600" }, {})
    assert.is_nil(child:wait(0))
    local waiter = klua.spawn(child.wait, child)
    klua.spawn(child.signal, child, "TERM"):join()
    assert.equal(128 + 15, waiter:join())
  end)

  it("end when their handle is closed, which wakes a waiter", function()
    local child = sys.spawn({ "sleep", "600" }, {})
    local waiter = klua.spawn(child.wait, child)
    klua.sleep(0)
    child:close()
    assert.is_false(helpers.exists("/proc/" .. child.pid))
    raises("Failed", "closed", waiter.join, waiter)
  end)

  it("can be written to after they ended, without SIGPIPE", function()
    local child <close> = sys.spawn({ "true" }, { feed = true })
    child:wait()
    assert.is_false(child:write "late")
  end)
end)

describe("cryptography", function()
  it("hashes as coreutils does", function()
    for _, algorithm in ipairs { "sha1", "sha256", "sha512" } do
      local expected = helpers.output({ algorithm .. "sum" }, { stdin = "a\0b" }):match "%x+"
      assert.equal(expected, sys.hash(algorithm, "a\0b"))
    end
  end)

  it("gives new bytes and keys each time", function()
    assert.equal(32, #sys.random(32))
    assert.not_equal(sys.random(32), sys.random(32))
    assert.not_equal(sys.new_key(), sys.new_key())
  end)
end)
