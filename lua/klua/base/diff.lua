-- Unified diffs of text.
local diff = {}

local CONTEXT = 3
-- The search needs time and memory in the square of this. Past it, the rest is one replacement.
local MOST_EDITS = 1000

---A plain search is several times as fast as a pattern.
---@param text string
---@return string[]
local function lines_of(text)
  local lines, start = {}, 1
  local stop = text:find("\n", start, true)
  while stop do
    lines[#lines + 1] = text:sub(start, stop - 1)
    start = stop + 1
    stop = text:find("\n", start, true)
  end
  return lines
end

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

---Lines that are removed or added side by side. Each number counts the lines that come before.
---@alias klua.DiffBlock { old: integer, new: integer, old_end: integer, new_end: integer }

---The blocks of edits, with those together that share a hunk.
---@param old string[]
---@param new string[]
---@return klua.DiffBlock[][]
local function hunks_between(old, new)
  local removed, added = edits_between(old, new)
  local hunks, x, y, previous = {}, 0, 0, nil
  while x < #old or y < #new do
    if removed[x + 1] or added[y + 1] then
      local block = { old = x, new = y }
      while removed[x + 1] do
        x = x + 1
      end
      while added[y + 1] do
        y = y + 1
      end
      block.old_end, block.new_end = x, y
      if not previous or block.old - previous.old_end > 2 * CONTEXT then
        table.insert(hunks, {})
      end
      table.insert(hunks[#hunks], block)
      previous = block
    else
      x, y = x + 1, y + 1
    end
  end
  return hunks
end

---@param before integer
---@param after integer
---@return string
local function range(before, after)
  return ("%d,%d"):format(after > before and before + 1 or before, after - before)
end

---The keys of the YAML maps that a line is in, such as " spec.template".
---@param lines string[]
---@param position integer
---@return string
local function heading(lines, position)
  local keys, depth = {}, #lines[position]:match "^ *" + 1
  if not lines[position]:find "^ *%- " then
    depth = depth - 1
  end
  for above = position - 1, 1, -1 do
    if depth == 0 then
      break
    end
    local start = lines[above]:match "^[ -]*()"
    local key = start <= depth and lines[above]:match("^([^ ]+):[ |>+-]*$", start)
    if key then
      depth = start - 1
      table.insert(keys, 1, key)
    end
  end
  return keys[1] and " " .. table.concat(keys, ".") or ""
end

---@param out string[]
---@param blocks klua.DiffBlock[]
---@param old string[]
---@param new string[]
---@param has_heading? boolean
local function add_hunk(out, blocks, old, new, has_heading)
  local first, last = blocks[1], blocks[#blocks]
  local lead, trail = math.min(CONTEXT, first.old), math.min(CONTEXT, #old - last.old_end)
  local header = ("@@ -%s +%s @@"):format(
    range(first.old - lead, last.old_end + trail),
    range(first.new - lead, last.new_end + trail)
  )
  if has_heading and first.old_end > first.old then
    header = header .. heading(old, first.old + 1)
  elseif has_heading then
    header = header .. heading(new, first.new + 1)
  end
  table.insert(out, header)

  local function add(mark, lines, before, finish)
    for position = before + 1, finish do
      table.insert(out, mark .. lines[position])
    end
  end
  local shown = first.old - lead
  for _, block in ipairs(blocks) do
    add(" ", old, shown, block.old)
    add("-", old, block.old, block.old_end)
    add("+", new, block.new, block.new_end)
    shown = block.old_end
  end
  add(" ", old, shown, shown + trail)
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
  local old_lines, new_lines = lines_of(old), lines_of(new)
  local out = { "--- " .. old_name, "+++ " .. new_name }
  for _, blocks in ipairs(hunks_between(old_lines, new_lines)) do
    add_hunk(out, blocks, old_lines, new_lines, has_headings)
  end
  return table.concat(out, "\n") .. "\n"
end

return diff
