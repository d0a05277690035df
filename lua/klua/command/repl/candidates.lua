-- What may be typed at a site.
local cluster = require "klua.command.repl.cluster"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local help = require "klua.command.reference.help"
local lexer = require "klua.command.repl.lexer"
local lookup = require "klua.command.reference.lookup"
local peek = require "klua.command.repl.peek"
local reference = require "klua.command.reference"
local values = require "klua.base.values"

local PATIENCE_S = 1

---@class klua.Search
---@field session klua.ReplSession
---@field site klua.Site
---@field deadline number Shared by everything that is asked of the server.
local Search = {}
Search.__index = Search

---What is known of an expression: its value, and where in which type it lies.
---@class klua.Known
---@field value? any
---@field type? klua.Resource|{ apiVersion: string, kind: string }
---@field path? string[]

---@param value any
---@return klua.Known
local function known_of(value)
  local api_version, kind = peek.member(value, "apiVersion"), peek.member(value, "kind")
  if type(value) == "table" and type(api_version) == "string" and type(kind) == "string" then
    return { value = value, type = { apiVersion = api_version, kind = kind }, path = {} }
  end
  return { value = value }
end

---@param name any
---@param client? any By default `kube`.
---@return klua.Resource
function Search:resource(name, client)
  if peek.is_a(name, "klua.Resource") then
    return name
  end
  return discovery.resolve(client or self.session.scope:peek "kube", name, self.deadline)
end

---The entry that describes a function, and the value that it is a member of.
---@param callee klua.Expression
---@return klua.DocEntry?
---@return any receiver
function Search:called(callee)
  local receiver = callee.base and self:know(callee.base).value
  local fn = callee.base and peek.member(receiver, callee.key) or self:know(callee).value
  return type(fn) == "function" and lookup.of_function(self.session.klua, fn) or nil, receiver
end

---The only call that this makes is `kube:resource`.
---@param expression klua.Expression
---@return klua.Known
function Search:know(expression)
  if expression.variable then
    return known_of(self.session.scope:peek(expression.variable))
  elseif expression.base then
    local base, key = self:know(expression.base), expression.key
    local known = known_of(peek.member(base.value, key))
    if base.type and not (known.type and peek.member(known.value, "metadata")) then
      known.type, known.path = base.type, { table.unpack(base.path) }
      if type(key) == "string" then
        table.insert(known.path, key)
      end
    end
    return known
  end
  local entry, receiver = self:called(expression.callee)
  if entry and entry.name == "kube:resource" and expression.argument then
    return { value = self:resource(expression.argument, receiver) }
  end
  local result = entry and entry.owner == "klua.Resource" and entry.returns[1]
  return result and result.type:find "^klua%.Object" and { type = receiver, path = {} } or {}
end

---@param base klua.Expression
---@param methods boolean
---@return any[]
function Search:members(base, methods)
  local known = self:know(base)
  local keys = peek.keys(self.session.klua, known.value, methods)
  if known.type and not methods then
    -- Without a schema, the fields that the value has are still worth offering.
    local ok, fields = pcall(function()
      return cluster.field_names(self:resource(known.type), known.path, self.deadline)
    end)
    values.append(keys, ok and fields or {})
  end
  return keys
end

---The parameter that the frame lies in, with the keys that lead from there to the frame.
---@param frame klua.Frame
---@return klua.DocMember? param
---@return any receiver
---@return string[] path
function Search:argument(frame)
  local path = {}
  while frame.opener == "{" and not frame.subject do
    frame = assert(frame.outer)
    if frame.key then
      table.insert(path, 1, frame.key)
    end
  end
  if not frame.subject then
    return nil, nil, path
  end
  local entry, receiver = self:called(frame.subject)
  return entry and entry.params[frame.opener == "(" and frame.position or 1], receiver, path
end

---@param param? klua.DocMember
---@param path string[]
---@return klua.DocMember[]
local function option_fields(param, path)
  return param and #path == 0 and reference.fields_of(param.type) or {}
end

---@return string[]
function Search:table_keys()
  local param, receiver, path = self:argument(self.site.frame)
  if param and param.type:find "^table" and peek.is_a(receiver, "klua.Resource") then
    return cluster.field_names(receiver, path, self.deadline)
  end
  local names = {}
  for i, field in ipairs(option_fields(param, path)) do
    names[i] = field.name
  end
  return names
end

---@param client? any
---@return string[]
function Search:namespaces(client)
  return cluster.object_names(self:resource("v1/Namespace", client), "", self.deadline)
end

---@return string[]
function Search:option_values()
  local frame = self.site.frame
  local param, receiver, path = self:argument(frame)
  if frame.key == "namespace" then
    return self:namespaces(peek.is_a(receiver, "klua.Resource") and receiver.client or nil)
  end
  for _, field in ipairs(option_fields(param, path)) do
    if field.name == frame.key then
      return values.matches(field.type, '"(.-)"')
    end
  end
  return {}
end

---@param R klua.Resource
---@return string[]
function Search:field_paths(R)
  local parent = self.site.typed:match "^.*%." or ""
  local names = cluster.field_names(R, values.matches(parent, "[^.]+"), self.deadline)
  for i, name in ipairs(names) do
    names[i] = parent .. name
  end
  return names
end

---@class klua.Candidates
---@field [integer] any[] A later list is for when nothing in the earlier ones matches.
---@field ending? string What follows a word that is whole.

---@return klua.Candidates
function Search:in_string()
  local frame, commands = self.site.frame, self.session.commands
  local ending, typed = self.site.quote, self.site.typed
  if frame.opener == "{" then
    return { self:option_values(), ending = ending }
  elseif not frame.subject then
    return {}
  elseif frame.opener == "[" then
    return { self:members(frame.subject, false), ending = ending }
  end
  local callee = frame.subject.variable and self:know(frame.subject).value
  if rawequal(callee, commands.use) then
    return { self.session.klua.contexts(), ending = ending }
  elseif rawequal(callee, commands.ns) then
    return { self:namespaces(), ending = ending }
  elseif rawequal(callee, commands.help) then
    return { values.sorted_keys(help.names()), ending = ending }
  end

  local param, receiver = self:argument(frame)
  local is_resource = peek.is_a(receiver, "klua.Resource")
  if not param or not is_resource and not peek.is_a(receiver, "klua.Client") then
    return {}
  elseif param.type:find "klua%.ResourceName" then
    return { ending = ending, cluster.type_names(receiver, self.deadline) }
  elseif param.type == "klua.Ref" then
    local R = is_resource and receiver or self:resource("v1/Pod", receiver)
    return { cluster.object_names(R, typed, self.deadline), ending = ending }
  end
  return { is_resource and param.name == "path" and self:field_paths(receiver) or {} }
end

---@return klua.Candidates
function Search:all()
  local frame, before = self.site.frame, self.site.before
  if self.site.quote then
    return self:in_string()
  elseif before == "." or before == ":" then
    return { frame.current and self:members(frame.current, before == ":") }
  end
  local names = {}
  for name in pairs(self.session.scope:all()) do
    table.insert(names, name)
  end
  local variables = { names, values.sorted_keys(lexer.KEYWORDS) }
  if frame.opener == "{" and (before == "{" or before == ",") then
    local keys = self:table_keys()
    return #keys > 0 and { keys, ending = " = " } or variables
  end
  return variables
end

---Raises when the server is needed and fails, or takes too long.
---@param session klua.ReplSession
---@param site klua.Site
---@return klua.Candidates
return function(session, site)
  local search = { session = session, site = site, deadline = core.now() + PATIENCE_S }
  return setmetatable(search, Search):all()
end
