-- Colours what klua's own YAML writer and differ have written.
local text = require "klua.base.text"

local highlight = {}

local WORDS =
  { ["true"] = "magenta", ["false"] = "magenta", null = "dim", ["{}"] = "dim", ["[]"] = "dim" }
local DIFF_STYLES = { ["+"] = "green", ["-"] = "red", ["@"] = "cyan" }

---@param entry string
---@return string key Empty when the entry is a value alone.
---@return string rest
local function split_key(entry)
  -- Escapes are blanked, so that the next quote is the closing one.
  local quoted = entry:gsub("\\.", "__"):match '^"[^"]*"()'
    or entry:gsub("''", "__"):match "^'[^']*'()"
  local colon = (entry .. " "):find(": ", quoted or 1, true)
  if not colon then
    return "", entry
  end
  return entry:sub(1, colon - 1), entry:sub(colon)
end

---@param yaml string
---@param screen klua.Screen
---@return string
function highlight.yaml(yaml, screen)
  if not screen.colour then
    return yaml
  end
  local block_indent
  local painted = yaml:gsub("[^\n]+", function(line)
    if block_indent and (line:find "[^ ]" or math.huge) > block_indent then
      return text.paint(screen, "green", line)
    end
    local lead = line:match "^ *"
    while line:sub(#lead + 1, #lead + 2) == "- " do
      lead = lead .. "- "
    end
    local key, rest = split_key(line:sub(#lead + 1))
    local colon = key == "" and "" or rest:sub(1, 2)
    local value = rest:sub(#colon + 1)
    local style = WORDS[value] or (tonumber(value) and "yellow" or "green")
    block_indent = nil
    if value:find "^|[%d+-]*$" then
      style = "dim"
      block_indent = key == "" and #lead - 1 or #lead + 1
    end
    return lead .. text.paint(screen, "cyan", key) .. colon .. text.paint(screen, style, value)
  end)
  return painted
end

---@param diff string Unified.
---@param screen klua.Screen
---@return string
function highlight.diff(diff, screen)
  local painted = text.visible(diff):gsub("\n$", ""):gsub("[^\n]+", function(line)
    return text.paint(screen, DIFF_STYLES[line:sub(1, 1)], line)
  end)
  return painted
end

return highlight
