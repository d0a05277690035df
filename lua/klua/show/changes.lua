-- Changes as a person reviews them: what is alike is said once, so that the odd one stands out.
local highlight = require "klua.show.highlight"
local json = require "klua.native.json"
local secrets = require "klua.object.secrets"
local text = require "klua.base.text"
local values = require "klua.base.values"

local M = {}

local ACTIONS = { "created", "changed", "replaced", "deleted", "unchanged", "left" }
local STYLES = {
  created = "green",
  changed = "yellow",
  replaced = "red",
  left = "red",
  deleted = "red",
  unchanged = "dim",
}
local INDENT = "  "
local USUAL_WIDTH = 100
-- With more variants than this of one edit, each gets a line instead of a diff.
local MOST_VARIANTS = 5
local SHORTEST_SERIES = 10
-- More objects than this that have no diff to show share their line.
local MOST_LINES = 20
local LONGEST_VALUE = 60

---@param change klua.Change
---@return string
local function name_of(change)
  local metadata = change.object.metadata
  local namespace = metadata.namespace and ("%s/"):format(metadata.namespace) or ""
  return text.one_line(
    tostring(change.name or ("%s %s%s"):format(change.object.kind, namespace, metadata.name or ""))
  )
end

---@param change klua.Change
---@return string
local function name_without_kind(change)
  return (name_of(change):gsub("^%S+ ", ""))
end

---@param value any
---@return string
local function brief(value)
  return text.cut(json.encode(value == nil and json.null or value), LONGEST_VALUE)
end

---@param result table A bundle's, which may have drifted fields.
---@param screen klua.Screen
---@return string[]
local function drift_lines(result, screen)
  local lines = {}
  local function add(style, format, ...)
    table.insert(lines, INDENT .. text.paint(screen, style, text.one_line(format:format(...))))
  end
  for _, one in ipairs(type(result.conflicts) == "table" and result.conflicts or {}) do
    local edit = ("%s → %s"):format(brief(one.live), brief(one.wanted))
    -- The server compares a list before it has filled in the defaults of its items.
    edit = values.equal(one.live, one.wanted) and "the value stays" or edit
    add("red", "conflict with %s: %s: %s", one.manager, one.field, edit)
  end
  for _, one in ipairs(type(result.additions) == "table" and result.additions or {}) do
    add("yellow", "added by %s: %s: %s", one.manager, one.field, brief(one.live))
  end
  return lines
end

---@param change klua.Change
---@param screen klua.Screen
---@return string
local function notes_of(change, screen)
  local notes = {}
  if change.takes_along then
    table.insert(
      notes,
      text.paint(screen, "red", text.one_line(", and with it " .. change.takes_along))
    )
  end
  if change.unchecked then
    table.insert(
      notes,
      text.paint(screen, "dim", text.one_line((" (not checked: %s)"):format(change.unchecked)))
    )
  end
  if type(change.notes) == "table" then
    table.insert(
      notes,
      text.paint(screen, "dim", text.one_line((" (%s)"):format(table.concat(change.notes, "; "))))
    )
  end
  for _, what in ipairs(type(change.left) == "table" and change.left or {}) do
    table.insert(
      notes,
      "\n" .. INDENT .. text.paint(screen, "red", text.one_line("left: " .. what))
    )
  end
  return table.concat(notes)
end

---@param change klua.Change
---@return string
local function word_for(change)
  return change.left and change.action == "unchanged" and "left" or change.action
end

---@param change klua.Change
---@param subject string
---@param screen klua.Screen
---@return string
local function headline(change, subject, screen)
  local word = word_for(change)
  local action = text.pad(text.one_line(word), #"unchanged")
  return text.paint(screen, STYLES[word], action) .. " " .. subject .. notes_of(change, screen)
end

---"2 created, 1 changed; 1 not checked"
---@param changes klua.Change[]
---@return string
local function closing_count(changes)
  local counts, parts, unchecked, left, along = {}, {}, 0, 0, 0
  for _, change in ipairs(changes) do
    along = along + #(change.goes_along or {})
    local word = word_for(change)
    counts[word] = (counts[word] or 0) + 1
    unchecked = unchecked + (change.unchecked and 1 or 0)
    left = left + (change.left and word ~= "left" and 1 or 0)
  end
  for _, action in ipairs(ACTIONS) do
    if counts[action] then
      table.insert(parts, ("%d %s"):format(counts[action], action))
    end
  end
  return (parts[1] and table.concat(parts, ", ") or "no changes")
    .. (along > 0 and ("; %d more deleted with them"):format(along) or "")
    .. (unchecked > 0 and ("; %d not checked"):format(unchecked) or "")
    .. (left > 0 and ("; %d not fully taken back"):format(left) or "")
end

---A bundle's results, each with its diff.
---@param results klua.Change[]
---@param screen klua.Screen
---@param counted? klua.Change[] What the last line counts, if `results` are only some of those.
---@return string
function M.each(results, screen, counted)
  local lines = {}
  for _, result in ipairs(results) do
    table.insert(lines, headline(result, name_of(result), screen))
    values.append(lines, drift_lines(result, screen))
    if type(result.diff) == "string" and result.diff ~= "" then
      table.insert(lines, highlight.diff(result.diff, screen))
    end
  end
  table.insert(lines, closing_count(counted or results))
  return table.concat(lines, "\n")
end

---Without the two lines that name the object.
---@param change klua.Change
---@return string
local function hunks_of(change)
  return change.diff:match "^[^\n]*\n[^\n]*\n(.*)$" or ""
end

---The changed lines of a diff, and the fields that they are in.
---@param change klua.Change
---@return string
local function edits_of(change)
  return (("\n" .. hunks_of(change)):gsub("\n [^\n]*", ""):gsub("\n@@[^@]*@@", "\n@"))
end

---The name that comes next in a numbered series, such as "web-010" after "web-009".
---@param name string
---@return string?
local function successor_of(name)
  local stem, digits = name:match "^(.-)(%d?%d?%d?%d?%d?%d)$"
  return stem and stem .. ("%0" .. #digits .. "d"):format(tonumber(digits) + 1)
end

---With "web-1 to web-9" for each long series.
---@param names string[]
---@return string[]
local function in_series(names)
  local is_left, is_successor, parts = values.set(names), {}, {}
  for _, name in ipairs(names) do
    is_successor[successor_of(name) or false] = true
  end
  for _, first in ipairs(names) do
    local series, name = {}, not is_successor[first] and first or nil
    while name and is_left[name] do
      table.insert(series, name)
      is_left[name] = nil
      name = successor_of(name)
    end
    values.append(
      parts,
      #series < SHORTEST_SERIES and series or { first .. " to " .. series[#series] }
    )
  end
  return parts
end

---@param group klua.Change[] Of one kind.
---@param screen klua.Screen
---@param lines string[]
local function add_names(group, screen, lines)
  local function namespace_of(change)
    return change.object.metadata.namespace or false
  end
  for _, neighbours in ipairs(values.groups(group, namespace_of)) do
    local names, namespace = {}, namespace_of(neighbours[1])
    for position, change in ipairs(neighbours) do
      names[position] = text.one_line(change.object.metadata.name)
    end
    table.sort(names)
    names = in_series(names)
    local listed = (namespace and ("in %s: "):format(text.one_line(namespace)) or "")
      .. table.concat(names, ", ")
    for _, line in ipairs(text.wrap(listed, (screen.width or USUAL_WIDTH) - #INDENT)) do
      table.insert(lines, INDENT .. line)
    end
  end
end

---@param group klua.Change[] They have the same edits.
---@param screen klua.Screen
---@param lines string[]
---@param remark? string What is said of several.
local function add_group(group, screen, lines, remark)
  local first = group[1]
  if #group == 1 then
    table.insert(lines, headline(first, name_of(first), screen))
  else
    local subject = ("%d of %s%s"):format(#group, text.one_line(first.object.kind), remark or "")
    table.insert(lines, headline(first, subject, screen))
    add_names(group, screen, lines)
  end
end

---@param variants klua.Change[][] They edit the same fields, with other values.
---@param screen klua.Screen
---@param lines string[]
local function add_variants(variants, screen, lines)
  local first, count = variants[1][1], 0
  local heading = #lines + 1
  table.insert(lines, "")
  table.insert(lines, highlight.diff(hunks_of(first), screen))
  for _, group in ipairs(variants) do
    local edits = edits_of(group[1]):gsub("\n@[^\n]*", ""):gsub("\n([+-]) *", "  %1"):gsub("\n", "")
    for _, change in ipairs(group) do
      count = count + 1
      table.insert(lines, INDENT .. name_without_kind(change) .. ":" .. text.one_line(edits))
    end
  end
  local subject = ("%d of %s, alike but for their values"):format(
    count,
    text.one_line(first.object.kind)
  )
  lines[heading] = headline(first, subject, screen)
end

---@param similar klua.Change[] They edit the same fields.
---@param screen klua.Screen
---@param lines string[]
local function add_similar(similar, screen, lines)
  local groups, variants = values.groups(similar, edits_of), {}
  for _, group in ipairs(groups) do
    if #groups <= MOST_VARIANTS or #group * MOST_VARIANTS >= #similar then
      local is_masked = secrets.is_secret(group[1].object)
      add_group(
        group,
        screen,
        lines,
        is_masked and ", alike but for what is masked" or ", all alike"
      )
      table.insert(lines, highlight.diff(hunks_of(group[1]), screen))
    else
      table.insert(variants, group)
    end
  end
  if variants[1] then
    add_variants(variants, screen, lines)
  end
end

---@param changes klua.Change[] Of one cluster.
---@param screen klua.Screen
---@param is_full? boolean
---@param lines string[]
local function add_changes(changes, screen, is_full, lines)
  local function has_diff(change)
    return change.diff ~= ""
      and (is_full or change.action == "changed" or change.action == "replaced")
  end
  local function likeness(change)
    local edits = has_diff(change) and edits_of(change) or ""
    local edited_fields = edits:gsub(": [^\n]*", ":"):gsub("(\n[+-] *%- )[^\n:]*%f[\n]", "%1")
    return ("%s %s %s %s"):format(
      change.action,
      change.object.kind,
      notes_of(change, {}),
      edited_fields
    )
  end
  local told = values.filter(changes, function(change)
    return change.action ~= "unchanged" or change.left or change.notes or change.unchecked
  end)
  for _, similar in ipairs(values.groups(told, likeness)) do
    if has_diff(similar[1]) then
      add_similar(similar, screen, lines)
    elseif #similar > MOST_LINES then
      add_group(similar, screen, lines)
    else
      for _, change in ipairs(similar) do
        add_group({ change }, screen, lines)
      end
    end
    for _, change in ipairs(is_full and similar or {}) do
      for _, name in ipairs(change.goes_along or {}) do
        table.insert(lines, INDENT .. text.one_line(("with %s: %s"):format(name_of(change), name)))
      end
    end
  end
end

---A plan, a journal or an undo. What stays as it is, is only counted.
---@param changes klua.Change[]
---@param screen klua.Screen
---@param is_full? boolean New and deleted objects have their diffs too.
---@return string
function M.grouped(changes, screen, is_full)
  local lines, first_cluster = {}, false ---@type string[], string|false
  for _, change in ipairs(changes) do
    first_cluster = first_cluster or change.cluster or false
  end
  local clusters = values.groups(changes, function(change)
    return change.cluster or first_cluster
  end)
  for _, own in ipairs(clusters) do
    if clusters[2] then
      table.insert(
        lines,
        text.paint(
          screen,
          "bold",
          text.one_line(("in %s:"):format(own[1].cluster or first_cluster))
        )
      )
    end
    add_changes(own, screen, is_full, lines)
  end
  table.insert(lines, closing_count(changes))
  return table.concat(lines, "\n")
end

return M
