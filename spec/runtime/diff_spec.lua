local helpers = require "spec.helpers"

local hunks = helpers.private("klua.native.diff").hunks

local function text_of(letters)
  return (letters:gsub(".", "%0\n"))
end

local function count(text, pattern)
  return select(2, text:gsub(pattern, ""))
end

---What `old` becomes under the diff, which has to fit it exactly.
local function patched(old, diff)
  local lines, out, position = {}, {}, 1
  for line in old:gmatch "[^\n]*\n" do
    lines[#lines + 1] = line
  end
  for line in diff:gmatch "[^\n]*\n" do
    local start, size = line:match "^@@ %-(%d+),(%d+)"
    if start then
      local first = tonumber(start) + (size == "0" and 1 or 0)
      table.move(lines, position, first - 1, #out + 1, out)
      position = first
    else
      if not line:find "^%+" then
        assert.equal(lines[position], line:sub(2))
        position = position + 1
      end
      out[#out + 1] = not line:find "^%-" and line:sub(2) or nil
    end
  end
  return table.concat(table.move(lines, position, #lines, #out + 1, out))
end

describe("the unified diff", function()
  it("is empty for equal texts", function()
    assert.equal("", hunks("a\n", "a\n"))
  end)

  it("gives distant changes a hunk each, with three lines around", function()
    local old, new = text_of "abcdefghijklm", text_of "aBcdefghijkl"
    local expected = "@@ -1,5 +1,5 @@\n a\n-b\n+B\n c\n d\n e\n"
      .. "@@ -10,4 +10,3 @@\n j\n k\n l\n-m\n"
    assert.equal(expected, hunks(old, new))
  end)

  it("counts an empty side from line 0", function()
    assert.equal("@@ -0,0 +1,1 @@\n+x\n", hunks("", "x\n"))
    assert.equal("@@ -1,1 +0,0 @@\n-x\n", hunks("x\n", ""))
  end)

  it("names the maps and lists that a hunk is in", function()
    local old = "a:\n  b:\n  - c: |-\n      x: y\n      z\n  - d\ne: 1\n"
    for line, expected in pairs { z = " a.b.c", d = " a.b", ["1"] = "" } do
      assert.equal(expected, hunks(old, old:gsub(line, "new"), true):match " @@([^\n]*)")
    end
  end)

  it("turns any text into any other with as few edits as diff --minimal", function()
    local state = 1
    local function random_text()
      local letters = {}
      for i = 0, state % 23 do
        state = (state * 1103515245 + 12345) % 2 ^ 31 // 1 | 0
        letters[i] = string.char(97 + (state >> 16) % 3)
      end
      return text_of(table.concat(letters))
    end
    for _ = 1, 40 do
      local old, new = random_text(), random_text()
      local diff = hunks(old, new)
      assert.equal(new, patched(old, diff))
      local peer =
        helpers.run { "diff", "--minimal", helpers.temp_file(old), helpers.temp_file(new) }
      assert.equal(count(peer.stdout, "\n[<>]"), count(diff, "\n[+-]%a"))
    end
  end)

  it("stays right for long texts that share little", function()
    local old, new =
      "top\n" .. ("a\n"):rep(5000) .. "end\n", "top\n" .. ("b\n"):rep(4000) .. "end\n"
    assert.equal(new, patched(old, hunks(old, new)))
  end)
end)
