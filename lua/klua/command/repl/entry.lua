-- Compiles what was entered: a final expression gives its value, and top-level locals live on.
local lexer = require "klua.command.repl.lexer"

local entry = {}

entry.CHUNK_NAME = "input"

-- stylua: ignore
local NESTING = {
  ["function"] = 1, ["do"] = 1, ["if"] = 1, ["repeat"] = 1, ["("] = 1, ["{"] = 1, ["["] = 1,
  ["end"] = -1, ["until"] = -1, [")"] = -1, ["}"] = -1, ["]"] = -1,
}

---@param source string
---@param env? table
---@param name? string
---@return function?
---@return string? problem
local function compile(source, env, name)
  -- After a newline, a quote that was left open is a mistake and not a reason to read on.
  return load(source .. "\n", "=" .. (name or entry.CHUNK_NAME), "t", env or {})
end

---Iterates over the tokens that are outside every block and bracket, with their positions.
---@param tokens klua.Token[]
---@return fun(): integer, klua.Token
local function top_level(tokens)
  local i, depth = 0, 0
  return function()
    while i < #tokens do
      i = i + 1
      local outside = depth == 0
      depth = depth + (NESTING[tokens[i].text] or 0)
      if outside then
        return i, tokens[i]
      end
    end ---@diagnostic disable-line: missing-return
  end
end

---Where the last statement or expression may start: at a line, or after a semicolon. Last first.
---@param source string
---@return integer[]
local function starts(source)
  local tokens, found = lexer.tokens(source), {}
  for i, token in top_level(tokens) do
    local before = tokens[i - 1]
    if not before or before.text == ";" or source:sub(before.to, token.from):find "\n" then
      table.insert(found, 1, token.from)
    end
  end
  return found
end

---The source as a chunk, with `return` before its final expression if it has one.
---@param source string
---@param name? string For the problem.
---@return string? chunk
---@return string? problem
---@return boolean? unfinished
local function as_chunk(source, name)
  local is_chunk, problem = compile(source, nil, name)
  local is_expression, expression_problem = compile("return " .. source)
  if is_expression then
    return "return " .. source
  end
  for _, from in ipairs(starts(source)) do
    local head, tail = source:sub(1, from - 1), source:sub(from)
    -- Lua reads a line that starts with a bracket, quote or sign as part of the line before.
    local continues = is_chunk and not tail:find "^[%w_]" and not head:find ";%s*$"
    if not continues and compile(head) then
      local chunk = head .. "return " .. tail
      if compile(chunk) then
        return chunk
      end
      break
    end
  end
  if is_chunk then
    return source
  end
  ---@cast problem string
  ---@cast expression_problem string
  return nil, problem, (problem:find "<eof>$" or expression_problem:find "<eof>$") ~= nil
end

---Whether more lines could make the source whole.
---@param source string
---@return boolean
function entry.is_unfinished(source)
  return select(3, as_chunk(source)) == true
end

---Compiles a source that stands alone, so that its locals stay its own.
---@param source string
---@param env? table
---@param name? string
---@return function? run
---@return string? problem
function entry.load(source, env, name)
  local chunk, problem = as_chunk(source, name)
  if not chunk then
    return nil, problem
  end
  return compile(chunk, env, name)
end

---@class klua.Declared
---@field name string
---@field closes boolean

---Turns each top-level `local` into an assignment. Lines keep their numbers.
---@param source string It compiles.
---@param declare string What to call before an assignment, with the number of each of its names.
---@return string
---@return klua.Declared[]
local function lift_locals(source, declare)
  local tokens, parts, copied, declared = lexer.tokens(source), {}, 0, {}
  local function replace(first, last, with)
    local dropped = source:sub(first.from, last.to):gsub("[^\n]", "")
    parts[#parts + 1] = source:sub(copied + 1, first.from - 1) .. with .. dropped
    copied = last.to
  end
  local function text_at(i)
    return tokens[i] and tokens[i].text
  end

  for i, token in top_level(tokens) do
    if token.text == "local" then
      local is_function = text_at(i + 1) == "function"
      local at, names, first = is_function and i + 1 or i, {}, #declared + 1
      repeat
        local attribute = text_at(at + 2) == "<" and text_at(at + 3)
        names[#names + 1] = text_at(at + 1)
        declared[#declared + 1] = { name = text_at(at + 1), closes = attribute == "close" }
        at = at + (attribute and 5 or 2)
      until text_at(at) ~= ","
      local ending = (is_function or text_at(at) == "=") and " " or " = nil;"
      local target = (is_function and "function " or "") .. table.concat(names, ", ") .. ending
      replace(token, tokens[at - 1], (";%s(%d, %d) %s"):format(declare, first, #declared, target))
    end
  end
  return table.concat(parts) .. source:sub(copied + 1), declared
end

---@param source string
---@param env table
---@param declare fun(variable: klua.Declared) Called just before each top-level local is assigned.
---@return function? run
---@return string? problem
function entry.compile(source, env, declare)
  local chunk, problem = as_chunk(source)
  if not chunk then
    return nil, problem
  end
  local lifted, declared = lift_locals(chunk, "_klua_declare")
  local outer
  outer, problem =
    compile(("local _klua_declare = ... return function(...) %s\nend"):format(lifted), env)
  if not outer then
    return nil, problem
  end
  return outer(function(first, last)
    for i = first, last do
      declare(declared[i])
    end
  end)
end

return entry
