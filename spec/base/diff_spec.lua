local helpers = require "spec.helpers"

local unified = helpers.private("klua.base.diff").unified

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
  for line in diff:gsub("^.-\n.-\n", "", 1):gmatch "[^\n]*\n" do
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
    assert.equal("", unified("a\n", "a\n", "old", "new"))
  end)

  it("gives distant changes a hunk each, with three lines around", function()
    local old, new = text_of "abcdefghijklm", text_of "aBcdefghijkl"
    local expected = "--- old\n+++ new\n@@ -1,5 +1,5 @@\n a\n-b\n+B\n c\n d\n e\n"
      .. "@@ -10,4 +10,3 @@\n j\n k\n l\n-m\n"
    assert.equal(expected, unified(old, new, "old", "new"))
  end)

  it("counts an empty side from line 0", function()
    assert.equal("--- a\n+++ b\n@@ -0,0 +1,1 @@\n+x\n", unified("", "x\n", "a", "b"))
    assert.equal("--- a\n+++ b\n@@ -1,1 +0,0 @@\n-x\n", unified("x\n", "", "a", "b"))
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
      local diff = unified(old, new, "old", "new")
      assert.equal(new, patched(old, diff))
      local peer =
        helpers.run { "diff", "--minimal", helpers.temp_file(old), helpers.temp_file(new) }
      assert.equal(count(peer.stdout, "\n[<>]"), count(diff, "\n[+-]%a"))
    end
  end)

  it("stays right for long texts that share little", function()
    local old, new =
      "top\n" .. ("a\n"):rep(5000) .. "end\n", "top\n" .. ("b\n"):rep(4000) .. "end\n"
    assert.equal(new, patched(old, unified(old, new, "old", "new")))
  end)
end)
