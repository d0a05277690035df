-- The Lua for each of kubectl's verbs. A translation gives nil for a form that it does not know.
local phrases = require "klua.command.repl.habits.phrases"
local pods = require "klua.command.repl.habits.pods"
local values = require "klua.base.values"

---@type table<string?, { topic?: string, translate?: fun(command: klua.TypedCommand): string? }?>
local verbs = {}

local FORMATS = values.set { "wide", "yaml", "json", "name" }
local RESOURCE_OPTIONS = { "namespace" }
local SELECTING = { "namespace", "all-namespaces", "selector", "field-selector" }

local braces, call, quote, take = phrases.braces, phrases.call, phrases.quote, phrases.take
local client_of, on_object = phrases.client_of, phrases.on_object
local options_of, resource_of = phrases.options_of, phrases.resource_of
local take_subject = phrases.take_subject

---@param command klua.TypedCommand
---@return boolean
local function names_object(command)
  return command.operands[2] ~= nil or (command.operands[1] or ""):find "/" ~= nil
end

---@param command klua.TypedCommand
---@return string?
local function read(command)
  local kind = command.operands[1]
  if names_object(command) or not kind then
    return on_object(command, "get")
  elseif kind == "all" or kind:find "," then
    return call(client_of(command) .. ":list", quote(kind), options_of(command, SELECTING))
  end
  local R, opts = resource_of(command, kind), options_of(command, SELECTING)
  if take(command, "watch") then
    return ("for event, obj in %s do print(event, obj.metadata.name) end"):format(
      call(R .. ":watch", opts)
    )
  end
  return call(R .. ":list", opts)
end

---@param command klua.TypedCommand
---@return string?
local function get(command)
  local format = not command.flags.watch and take(command, "output")
  local lua = read(command)
  if not (lua and format) then
    return lua
  elseif FORMATS[format] then
    return ("klua.show(%s, { format = %q })"):format(lua, format)
  end
  local path = format:match "^jsonpath=({[^{}]*})$"
  return path and call("klua.query", lua, quote(path))
end

---`kube:METHOD("type/name")`
---@param command klua.TypedCommand
---@param method string
---@return string?
local function about(command, method)
  local kind, name = take_subject(command)
  if name and not command.operands[1] then
    local opts = options_of(command, RESOURCE_OPTIONS)
    return call(client_of(command) .. ":" .. method, quote(kind .. "/" .. name), opts)
  end
end

---@param command klua.TypedCommand
---@return string?
local function describe(command)
  local again = values.copy(command)
  local object, events = on_object(command, "get"), about(again, "events")
  return object and events and object .. ", " .. events
end

---@param command klua.TypedCommand
---@return string?
local function events(command)
  if command.operands[1] then
    return nil
  end
  local subject = take(command, "for")
  command.operands[1] = subject or "events"
  return subject and about(command, "events") or get(command)
end

---For `apply`, `diff` and `delete` with -f, which a Bundle has under the same names.
---@param command klua.TypedCommand
---@return string?
local function on_files(command)
  local path, namespace = take(command, "filename"), take(command, "namespace")
  if path and not command.operands[1] then
    local source = namespace and ("{ files = %q, namespace = %q }"):format(path, namespace)
    return ("klua.bundle(%s):%s(%s)"):format(
      source or quote(path),
      command.verb,
      client_of(command)
    )
  end
end

---@param command klua.TypedCommand
---@return string?
local function delete(command)
  local kind = command.operands[1]
  if not kind then
    return on_files(command)
  elseif names_object(command) then
    return on_object(command, "delete")
  elseif command.flags.all or command.flags.selector or command.flags["field-selector"] then
    local opts = options_of(command, { "all", table.unpack(SELECTING) })
    return call(resource_of(command, kind) .. ":delete_all", opts)
  end
end

---For `label` and `annotate`, with `KEY=VALUE` and `KEY-`.
---@param command klua.TypedCommand
---@return string?
local function set_metadata(command)
  local members, others = {}, {}
  for _, word in ipairs(command.operands) do
    local key, value = word:match "^([^=]+)=(.*)$"
    key = key or word:match "^(.+)%-$"
    if key then
      table.insert(members, ("[%q] = %s"):format(key, value and quote(value) or "klua.null"))
    else
      table.insert(others, word)
    end
  end
  command.operands, command.flags.overwrite = others, nil
  local field = command.verb == "label" and "labels" or "annotations"
  return members[1]
    and on_object(command, "patch", ("{ metadata = { %s = %s } }"):format(field, braces(members)))
end

---@param command klua.TypedCommand
---@return string?
local function patch(command)
  local body = take(command, "patch")
  command.flags.type = command.flags.type or "strategic"
  local decoded = body and ("klua.yaml.decode(%q)"):format(body)
  return decoded and on_object(command, "patch", decoded, { "namespace", "type" })
end

---@param command klua.TypedCommand
---@return string?
local function scale(command)
  local replicas = (take(command, "replicas") or ""):match "^%d+$"
  return replicas and on_object(command, "scale", replicas)
end

---@param command klua.TypedCommand
---@return string?
local function explain(command)
  if #command.operands == 1 then
    local kind, path = command.operands[1]:match "^([^.]*)%.?(.*)$"
    return call(resource_of(command, kind) .. ":explain", path ~= "" and quote(path) or nil)
  end
end

---@param command klua.TypedCommand
---@return string?
local function create(command)
  local kind, name = take_subject(command)
  if (kind == "namespace" or kind == "ns") and name and not command.operands[1] then
    return call(
      resource_of(command, "ns") .. ":create",
      ("{ metadata = { name = %q } }"):format(name)
    )
  end
end

---@param command klua.TypedCommand
---@return string?
local function rollout_status(command)
  table.remove(command.operands, 1)
  return on_object(command, "wait", nil, { "namespace", "timeout" })
end

---@param command klua.TypedCommand
---@return string?
local function rollout_restart(command)
  table.remove(command.operands, 1)
  local kind = command.operands[1]
  if names_object(command) or not kind then
    return on_object(command, "restart")
  end
  local R, opts = resource_of(command, kind), options_of(command, { "namespace", "selector" })
  return ("for _, obj in ipairs(%s) do %s:restart(obj) end"):format(call(R .. ":list", opts), R)
end

---@param command klua.TypedCommand
---@return string?
local function auth(command)
  local action, verb, kind, more = table.unpack(command.operands)
  if action == "can-i" and kind and not (more or kind:find "./") then
    local opts = options_of(command, { "namespace", "all-namespaces" })
    return call(client_of(command) .. ":can", quote(verb), quote(kind), opts)
  end
end

---@param command klua.TypedCommand
---@return string?
local function config(command)
  local action, name = table.unpack(command.operands)
  if action == "use-context" and name then
    return call("use", quote(name))
  elseif action == "set-context" and take(command, "current") and command.flags.namespace then
    return call("ns", quote(take(command, "namespace")))
  end
  return ({ ["get-contexts"] = "use()", ["current-context"] = "kube.context" })[action]
end

---For a verb that is one method of the client.
---@param method string
---@return fun(command: klua.TypedCommand): string?
local function client_method(method)
  return function(command)
    return not command.operands[1] and call(client_of(command) .. ":" .. method) or nil
  end
end

---For a command of the prompt that was typed without quotes.
---@param name string
---@return fun(command: klua.TypedCommand): string?
local function with_quotes(name)
  return function(command)
    return #command.operands == 1 and call(name, quote(command.operands[1])) or nil
  end
end

---@param command klua.TypedCommand
---@return string?
local function edit(command)
  return on_object(command, "edit")
end

for names, verb in pairs {
  get = { "R:list", get },
  describe = { "kube:events", describe },
  events = { "kube:events", events },
  logs = { "kube:logs", pods.logs },
  exec = { "kube:exec", pods.exec },
  cp = { "kube:exec", pods.copy },
  ["port-forward"] = { "kube:forward", pods.forward },
  ["cordon uncordon"] = { "R:patch", pods.cordon },
  drain = { "kube:drain", pods.drain },
  ["apply diff"] = { "klua.bundle", on_files },
  create = { "R:create", create },
  delete = { "R:delete", delete },
  edit = { "R:edit", edit },
  ["label annotate"] = { "R:patch", set_metadata },
  patch = { "R:patch", patch },
  scale = { "R:scale", scale },
  ["rollout:status"] = { "R:wait", rollout_status },
  ["rollout:restart"] = { "R:restart", rollout_restart },
  ["rollout wait"] = { "R:wait" },
  explain = { "R:explain", explain },
  auth = { "kube:can", auth },
  config = { "klua.contexts", config },
  version = { "kube:version", client_method "version" },
  ["api-resources"] = { "kube:resources", client_method "resources" },
  ["ns kubens"] = { nil, with_quotes "ns" },
  ["use kubectx"] = { nil, with_quotes "use" },
  help = { nil, with_quotes "help" },
  ["top run expose"] = {},
} do
  for name in names:gmatch "%S+" do
    verbs[name] = { topic = verb[1], translate = verb[2] }
  end
end

return verbs
