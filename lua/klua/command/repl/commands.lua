-- The functions that only the REPL has: help, use, ns and undo.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local native_client = require "klua.native.client"
local native_resource = require "klua.native.resource"
local show = require "klua.show"

---Makes `client` the session's `kube`. A type keeps the client that it came from, which the prompt
---no longer shows, so the variables that hold one are named.
---@param scope klua.Scope
---@param client klua.Client
local function switch(scope, client)
  local before, left_behind = scope:peek "kube", {}
  scope.env.kube = client
  for name, value in pairs(scope:all()) do
    if name ~= "_" and native_resource.is(value) and rawequal(value.client, before) then
      local differs = before.server ~= client.server
        or before.context ~= client.context
        or (value.namespaced and before.namespace ~= client.namespace)
      if differs then
        table.insert(left_behind, tostring(name))
      end
    end
  end
  if #left_behind > 0 then
    table.sort(left_behind)
    local format = "still on %s/%s: %s; call kube:resource again to follow"
    local where = before.context or before.server
    core.notice(format:format(where, before.namespace, table.concat(left_behind, ", ")))
  end
end

---@param name any
---@param what string
local function check_name(name, what)
  if type(name) ~= "string" or name == "" then
    errors.invalid("expected the name of a %s, in quotes", what)
  end
end

---@param session klua.ReplSession
---@return table<string, function>
return function(session)
  local commands, scope, klua = {}, session.scope, session.klua

  function commands.help(...)
    if select("#", ...) > 0 and ... == nil then
      errors.invalid "no help for nil; check the spelling, or put the name in quotes"
    end
    print(require("klua.command.reference.help").text(klua, ..., show.screen "stdout"))
  end

  function commands.use(context)
    -- Through the script's own `klua`, so that this can do nothing that the script cannot.
    if not klua.connect then
      errors.raise("Forbidden", "the sandbox allows no other context")
    elseif context == nil then
      return klua.contexts()
    end
    check_name(context, "context")
    local before = session:client() or {}
    local dry_run = before.dry_run and gate.is_dry_run { client = before }
    local opts = { context = context, dry_run = dry_run, read_only = before.read_only }
    switch(scope, klua.connect(opts))
  end

  function commands.ns(namespace)
    local kube = scope:peek "kube"
    native_client.check(kube)
    if namespace == nil then
      return kube:resource("v1/Namespace"):list()
    end
    check_name(namespace, "namespace")
    switch(scope, kube:with { namespace = namespace })
  end

  function commands.undo(opts)
    return session.journals:undo(opts)
  end

  return commands
end
