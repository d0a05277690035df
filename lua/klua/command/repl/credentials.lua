-- Tells which entries hold a credential, so that the history does not keep them.
local client = require "klua.client"
local lexer = require "klua.command.repl.lexer"
local values = require "klua.base.values"

local credentials = {}

local SENSITIVE_NAMES = { "token[\"']?$", "password[\"']?$", "^stringdata$" }
local SENSITIVE_TEXT = { "://[^/%s]*:[^/%s]*@", "PRIVATE KEY%-%-", "eyJ[%w_-]+%.eyJ" }
local SHORTEST_DISTINCTIVE = 8

---@param text string
---@param patterns string[]
---@return boolean
local function matches_any(text, patterns)
  return #values.filter(patterns, function(pattern)
    return text:find(pattern)
  end) > 0
end

---Whether the value that starts at `at` spells out a string, other than the name of a variable or
---file to read it from.
---@param tokens klua.Token[]
---@param at integer
---@return boolean
local function spells_string(tokens, at)
  for i = at, #tokens do
    local token = tokens[i]
    if token.kind == "string" then
      return true
    elseif token.text:find "^[,;}]$" or token.text == "getenv" or token.text == "io" then
      break
    end
  end
  return false
end

---@class klua.Credentials
---@field private _known table<string, true> Text that gives away a token in use.
---@field private _new string[]
local Credentials = {}
Credentials.__index = Credentials

---Starts to note each token that reaches `klua.connect`, under whatever name it was typed.
---@return klua.Credentials
function credentials.watch()
  local known, new = {}, {}
  local connect = client.connect
  ---@diagnostic disable-next-line: duplicate-set-field
  client.connect = function(opts)
    local token = type(opts) == "table" and opts.token
    if type(token) == "string" then
      local quoted = { '"' .. token .. '"', "'" .. token .. "'", "[" .. token .. "]" }
      for _, text in ipairs(#token >= SHORTEST_DISTINCTIVE and { token } or quoted) do
        if not known[text] then
          known[text] = true
          table.insert(new, text)
        end
      end
    end
    return connect(opts)
  end
  return setmetatable({ _known = known, _new = new }, Credentials)
end

---Text that earlier entries may hold and that has since turned out to be a credential; each once.
---@return string?
function Credentials:take_new()
  return table.remove(self._new)
end

---@param source string It need not compile.
---@return boolean
function Credentials:appear_in(source)
  for text in pairs(self._known) do
    if source:find(text, 1, true) then
      return true
    end
  end
  local tokens = lexer.tokens(source)
  for i, token in ipairs(tokens) do
    local after = tokens[i + 1] and tokens[i + 1].text == "]" and i + 2 or i + 1
    local is_assigned = tokens[after] and tokens[after].text:find "^[=:]$"
    local is_sensitive = is_assigned and matches_any(token.text:lower(), SENSITIVE_NAMES)
    if is_sensitive and spells_string(tokens, after) then
      return true
    end
  end
  return matches_any(source, SENSITIVE_TEXT)
end

return credentials
