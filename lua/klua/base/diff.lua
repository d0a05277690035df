-- Unified diffs of text.
local values = require "klua.base.values"

local diff = {}

local LINE = "([^\n]*)\n"
local CONTEXT = 3
-- The search needs time and memory in the square of this. Past it, the rest is one replacement.
local MOST_EDITS = 1000

---Whether the best path to `diagonal` comes from the one above it, by adding a line.
---@param reach table<integer, integer> For each diagonal, how many old lines a path has passed.
---@param diagonal integer
---@return boolean
local function comes_by_adding(reach, diagonal)
  return (reach[diagonal - 1] or -1) < (reach[diagonal + 1] or -1)
end

---Myers' search for the fewest edits. Returns the reach after each number of them.
---@param old string[]
---@param new string[]
---@return table<integer, integer>[]? rounds Nil when there are too many.
local function search(old, new)
  local rounds = { [-1] = { 0 } }
  for edits = 0, MOST_EDITS do
    local before, reach = rounds[edits - 1], {}
    rounds[edits] = reach
    for diagonal = -edits, edits, 2 do
      local x = comes_by_adding(before, diagonal) and before[diagonal + 1]
        or before[diagonal - 1] + 1
      while old[x + 1] and old[x + 1] == new[x + 1 - diagonal] do
        x = x + 1
      end
      reach[diagonal] = x
      if x == #old and x - diagonal == #new then
        return rounds
      end
    end
  end
end

---The positions of the lines that the other side lacks.
---@param old string[]
---@param new string[]
---@return table<integer, true> removed
---@return table<integer, true> added
local function edits_between(old, new)
  local removed, added = {}, {}
  local rounds = #old > 0 and #new > 0 and search(old, new)
  if rounds then
    local diagonal = #old - #new
    for edits = #rounds, 1, -1 do
      local before = rounds[edits - 1]
      if comes_by_adding(before, diagonal) then
        diagonal = diagonal + 1
        added[before[diagonal] - diagonal + 1] = true
      else
        diagonal = diagonal - 1
        removed[before[diagonal] + 1] = true
      end
    end
    return removed, added
  end
  local first, last_old, last_new = 1, #old, #new
  while old[first] and old[first] == new[first] do
    first = first + 1
  end
  while math.min(last_old, last_new) >= first and old[last_old] == new[last_new] do
    last_old, last_new = last_old - 1, last_new - 1
  end
  for position = first, math.max(last_old, last_new) do
    removed[position], added[position] = position <= last_old or nil, position <= last_new or nil
  end
  return removed, added
end

---Every line of both sides with its mark, and how many lines of each side come before it.
---@param old string[]
---@param new string[]
---@return { mark: string, text: string, old: integer, new: integer }[]
local function align(old, new)
  local removed, added = edits_between(old, new)
  local rows, x, y = {}, 0, 0
  while x < #old or y < #new do
    local mark = removed[x + 1] and "-" or added[y + 1] and "+" or " "
    rows[#rows + 1] =
      { mark = mark, text = mark == "+" and new[y + 1] or old[x + 1], old = x, new = y }
    x, y = mark == "+" and x or x + 1, mark == "-" and y or y + 1
  end
  rows[#rows + 1] = { mark = " ", old = x, new = y }
  return rows
end

---@param before integer
---@param after integer
---@return string
local function range(before, after)
  return ("%d,%d"):format(after > before and before + 1 or before, after - before)
end

---The keys of the YAML maps that a row is in, such as " spec.template".
---@param rows { text: string }[]
---@param position integer
---@return string
local function heading(rows, position)
  local keys, depth = {}, #rows[position].text:match "^ *" + 1
  if not rows[position].text:find "^ *%- " then
    depth = depth - 1
  end
  for above = position - 1, 1, -1 do
    local indent, key = rows[above].text:match "^([ -]*)([^ ]+):[ |>+-]*$"
    if indent and #indent < depth then
      depth = #indent
      table.insert(keys, 1, key)
    end
  end
  return keys[1] and " " .. table.concat(keys, ".") or ""
end

---Empty when the two are the same. Each text is empty or ends with a newline.
---@param old string
---@param new string
---@param old_name string
---@param new_name string
---@param has_headings? boolean The texts are YAML, and each hunk names the field that it is in.
---@return string
function diff.unified(old, new, old_name, new_name, has_headings)
  if old == new then
    return ""
  end
  local rows, hunks = align(values.matches(old, LINE), values.matches(new, LINE)), {}
  for position, row in ipairs(rows) do
    if row.mark ~= " " then
      if not hunks[1] or position - CONTEXT > hunks[#hunks].last + 1 then
        hunks[#hunks + 1] = { first = math.max(1, position - CONTEXT), edit = position }
      end
      hunks[#hunks].last = math.min(#rows - 1, position + CONTEXT)
    end
  end
  local out = { "--- " .. old_name, "+++ " .. new_name }
  for _, hunk in ipairs(hunks) do
    local from, to = rows[hunk.first], rows[hunk.last + 1]
    out[#out + 1] = ("@@ -%s +%s @@"):format(range(from.old, to.old), range(from.new, to.new))
      .. (has_headings and heading(rows, hunk.edit) or "")
    for position = hunk.first, hunk.last do
      out[#out + 1] = rows[position].mark .. rows[position].text
    end
  end
  return table.concat(out, "\n") .. "\n"
end

return diff
