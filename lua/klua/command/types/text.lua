-- Writes a schema's own words into annotations, so that none can become an annotation or code.
local text = {}

-- After `@field`, the language server reads these as a visibility.
local VISIBILITIES = { package = true, private = true, protected = true, public = true }

---@param value string
---@return string
function text.quoted(value)
  local escaped = value:gsub('[\0-\31\127"\\]', function(byte)
    return ("\\%03d"):format(byte:byte())
  end)
  return '"' .. escaped .. '"'
end

---The type that has this one value; nil where annotations cannot say it.
---@param value any
---@return string?
function text.literal(value)
  -- The language server strips a second pair of quotes.
  if type(value) == "string" and not value:find "^([\"']).*%1$" then
    return text.quoted(value)
  elseif type(value) == "boolean" or math.type(value) == "integer" then
    return tostring(value)
  end
end

---@param name string
---@return string
function text.field_name(name)
  if VISIBILITIES[name] then
    return "public " .. name
  end
  return name:match "^[A-Za-z_][A-Za-z0-9_]*$" or ("[%s]"):format(text.quoted(name))
end

---What is safe as the name of a class or a file.
---@param name string
---@return string
function text.name(name)
  local safe = name:gsub("[^A-Za-z0-9_.-]", "_"):gsub("%.%.+", "_"):gsub("^[^A-Za-z_]", "_%0")
  return safe
end

---Appends a description to `lines`, as comments. Editors show them as Markdown.
---@param lines string[]
---@param description any
function text.describe(lines, description)
  if type(description) ~= "string" then
    return
  end
  local plain = description:gsub("\r\n?", "\n"):gsub("[\0-\9\11-\31\127]", " ")
  -- No image is loaded from wherever the schema says.
  plain = plain:gsub("!%[", "!\\["):gsub("<([Ii][Mm][Gg])", "&lt;%1")
  for line in (plain:match "^.*[^ \n]" or ""):gsub(".$", "%0\n"):gmatch "(.-)\n" do
    -- These two would begin an annotation, or add to the type above.
    lines[#lines + 1] = "---" .. line:gsub("^( *)([@|])", "%1\\%2")
  end
end

return text
