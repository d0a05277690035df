local helpers = require "spec.helpers"
local klua = require "klua"
local uv = require "luv"

local fs = klua.fs
local sys = helpers.private "klua.native.sys"

local function raises(reason, text, fn, ...)
  local arguments = { ... }
  helpers.raises(reason, function()
    fn(table.unpack(arguments))
  end, text)
end

local function mode_of(path)
  return ("%o"):format(sys.stat(path).mode)
end

describe("klua.fs", function()
  local folder, file
  before_each(function()
    folder = helpers.temp_dir()
    file = folder .. "/a"
  end)

  it("writes and reads bytes", function()
    assert.is_false(fs.exists(file))
    fs.write(file, "a\0\255\r\n")
    assert.is_true(fs.exists(file))
    assert.equal("a\0\255\r\n", fs.read(file))
    raises("Failed", "limit of 4 bytes", fs.read, file, { max_size = 4 })
    raises("Failed", file .. "b: No such file", fs.read, file .. "b")
  end)

  it("replaces a file in one step, behind its link and with its mode", function()
    fs.write(file, "old", { mode = "0660" })
    uv.fs_symlink(file, folder .. "/link")
    local reader <close> = assert(io.open(file))
    fs.write(folder .. "/link", "new")
    assert.same({ "old", "new", "660" }, { reader:read "a", fs.read(file), mode_of(file) })
    assert.same({ "a", "link" }, sys.list(folder))
    fs.write(file, "", { mode = tonumber("600", 8) })
    assert.equal("600", mode_of(file))
  end)

  it("leaves all as it was when it cannot write", function()
    fs.write(file, "old")
    for _, mode in ipairs { 600, 400, "rw", "888", "60", 1.5 } do
      raises("Invalid", "octal digits", fs.write, file, "new", { mode = mode })
    end
    raises("Invalid", "must be a string, got table", fs.write, file, {})
    klua.run { "mkfifo", folder .. "/fifo" }
    raises("Failed", "not a regular file", fs.write, folder .. "/fifo", "")
    raises("Failed", "No such file", fs.write, folder .. "/absent/a", "")
    assert.same({ "old", { "a", "fifo" } }, { fs.read(file), sys.list(folder) })
  end)

  it("does not replace the file behind /dev/stdout", function()
    fs.write(file, "old")
    local script = [["$0"/klua -e 'klua.fs.write("/dev/stdout", "new")' >> "$1"]]
    assert.matches("not a regular", helpers.run({ "sh", "-c", script, helpers.build, file }).stderr)
    assert.equal("old", fs.read(file))
  end)

  it("globs files and folders", function()
    local tree =
      helpers.temp_dir { ["a.txt"] = "", [".b.txt"] = "", ["d/c.txt"] = "", ["d/e/f"] = "" }
    for pattern, expected in pairs {
      ["*"] = "a.txt d",
      ["*/"] = "d/",
      [".*"] = ".b.txt",
      ["**/*.txt"] = "a.txt d/c.txt",
      ["d/**"] = "d/c.txt d/e d/e/f",
      ["**/**/f"] = "d/e/f",
      ["[a-c].tx?"] = "a.txt",
      ["d"] = "d",
      ["absent/*"] = "",
    } do
      local found = table.concat(fs.glob(tree .. "/" .. pattern), " ")
      assert.equal(expected, (found:gsub(tree:gsub("%p", "%%%0") .. "/", "")), pattern)
    end
  end)

  it("makes and removes trees, but not through a link or a missing name", function()
    fs.mkdir(file .. "/b/c", { mode = "700" })
    fs.mkdir(file .. "/b/c")
    fs.mkdir(folder .. "/plain")
    assert.same({ mode_of(folder .. "/plain"), "700" }, { mode_of(file), mode_of(file .. "/b/c") })
    uv.fs_symlink(file, folder .. "/link")
    for _, path in ipairs { folder .. "/link/", file .. "/.", file .. "/b/.." } do
      raises("Invalid", "must end in a name", fs.remove, path)
    end
    raises("Invalid", 'got ""', fs.remove, "")
    fs.remove(folder .. "/link")
    assert.is_true(fs.exists(file .. "/b/c"))
    fs.remove(file)
    fs.remove(file)
    assert.same({ "plain" }, sys.list(folder))
  end)

  it("removes a temporary folder when the script ends, unless it is kept", function()
    local code = [[
      local gone = klua.fs.temp_dir()
      collectgarbage()
      klua.fs.write(gone .. "/key", "secret")
      io.write(klua.fs.temp_dir { keep = true })
      error "failed"]]
    local ran = helpers.klua({ "-e", code }, { env = { TMPDIR = folder } })
    assert.matches("failed", ran.stderr)
    assert.same({ ran.stdout }, fs.glob(folder .. "/*"))
    assert.equal("700", mode_of(ran.stdout))
  end)
end)
