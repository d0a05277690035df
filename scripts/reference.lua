-- Prints docs/reference.md for `make reference`, from the stubs that are built into the module.
require "klua"
local reference = debug.getregistry()["klua.require"] "klua.command.reference"

local blocks = {
  "# Reference",
  "Generated from the annotations in `lua/meta/` by `make reference`. `help` shows the same in\n"
    .. "the REPL. `kube` is a client, `R` a resource type, and `?` marks what is optional.",
}

local shown_types = {}
for _, topic in ipairs(reference.topics) do
  for _, entry in ipairs(topic.entries) do
    shown_types[entry.name] = reference.types[entry.name] == entry or nil
  end
end

---A heading that no function or topic shares, so that its anchor is plain.
local function type_heading(name)
  return "type " .. reference.short(name)
end

local function link(label, heading)
  return ("[%s](#%s)"):format(label, heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-"))
end

---A type as code, which links to the first of klua's own that it mentions.
local function type_text(text)
  local code = ("`%s`"):format(reference.short(text))
  local name = text:match "klua%.[%w_.]+"
  return shown_types[name] and link(code, type_heading(name)) or code
end

local function member_name(member)
  return ("`%s%s`"):format(member.name, member.optional and "?" or "")
end

local function add(block)
  blocks[#blocks + 1] = block ~= "" and block or nil
end

local function add_function(entry)
  local call, results = reference.signature(entry)
  add(("### `%s%s`"):format(call, results))
  add(entry.text)
  local parts = {}
  for _, param in ipairs(entry.params) do
    local note = param.text ~= "" and (" (%s)"):format((param.text:gsub("%.$", ""))) or ""
    parts[#parts + 1] = ("%s %s%s"):format(member_name(param), type_text(param.type), note)
  end
  for _, result in ipairs(entry.returns) do
    if result.text ~= "" then
      parts[#parts + 1] = ("returns `%s` (%s)"):format(result.name, (result.text:gsub("%.$", "")))
    end
  end
  add(table.concat(parts, " · "))
end

local function add_type(entry)
  add(
    "### " .. (entry.kind == "variable" and ("`%s`"):format(entry.name) or type_heading(entry.name))
  )
  local sentences = { entry.text ~= "" and entry.text or nil }
  sentences[#sentences + 1] = entry.type and ("It is %s."):format(type_text(entry.type))
  for _, parent in ipairs(entry.parents) do
    sentences[#sentences + 1] = ("It has the fields of %s."):format(type_text(parent))
  end
  add(table.concat(sentences, "\n"))
  local rows = { "| Field | Type | Meaning |", "| --- | --- | --- |" }
  for _, field in ipairs(entry.fields) do
    local cells = { member_name(field), type_text(field.type), field.text }
    rows[#rows + 1] = ("| %s |"):format(
      (table.concat(cells, "\0"):gsub("|", "\\|"):gsub("\0", " | "))
    )
  end
  add(#entry.fields > 0 and table.concat(rows, "\n") or "")
end

local contents = { "| Topic | Functions |", "| --- | --- |" }
for _, topic in ipairs(reference.topics) do
  local names = {}
  for _, entry in ipairs(topic.entries) do
    if entry.kind == "function" then
      names[#names + 1] = ("`%s`"):format(entry.name)
    end
  end
  contents[#contents + 1] = ("| %s | %s |"):format(
    link(topic.name, topic.name),
    table.concat(names, " ")
  )
end
add(table.concat(contents, "\n"))

for _, topic in ipairs(reference.topics) do
  add("## " .. topic.name)
  for _, entry in ipairs(topic.entries) do
    if entry.kind == "function" then
      add_function(entry)
    end
  end
  for _, entry in ipairs(topic.entries) do
    if entry.kind ~= "function" then
      add_type(entry)
    end
  end
end
print(table.concat(blocks, "\n\n"))
