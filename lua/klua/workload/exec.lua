-- kube:exec
local address = require "klua.resource.address"
local command = require "klua.system.command"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local guard = require "klua.system.guard"
local native_client = require "klua.native.client"
local new_remote = require "klua.workload.remote"
local sys = require "klua.native.sys"
local targets = require "klua.workload.targets"
local task = require "klua.native.task"
local tunnel = require "klua.workload.tunnel"
local values = require "klua.base.values"

local M = {}

local OPTIONS = { namespace = "name", container = "name", tty = "boolean", dry_run = { "skip" } }

-- A library may not handle SIGWINCH.
local SIZE_POLL_INTERVAL = 0.1

local NEEDS_V5 = "stdin needs Kubernetes 1.30 or later, since an older server cannot tell the "
  .. "command where its input ends"

---Where a command's input comes from.
---@alias klua.ExecInput "none"|"script"|"terminal"

---@param opts table
---@return klua.ExecInput
local function input_of(opts)
  if opts.tty and not opts.stdin and sys.isatty "stdin" then
    return "terminal"
  end
  return (opts.stdin or "") == "" and "none" or "script"
end

---@param words string[]
---@param container string
---@param input klua.ExecInput
---@param tty? boolean
---@return string[]
local function query_of(words, container, input, tty)
  -- A terminal has one output.
  local query = { "container", container, "stdout", "true", tty and "tty" or "stderr", "true" }
  -- With v4, a node treats absent input as ended, and would then drop the output of a terminal.
  if input ~= "none" or tty then
    values.append(query, { "stdin", "true" })
  end
  for _, word in ipairs(words) do
    values.append(query, { "command", word })
  end
  return query
end

---Only v5 can end the input, but it is used for nothing else. The API server translates v5, and
---makes up a status of 0 when it loses the node, whatever output is missing. With v4 the status is
---the node's own, and follows the last byte.
---@param place klua.Address
---@param query string[]
---@param needs_end boolean
---@return klua.Channels
local function open(place, query, needs_end)
  local protocol = needs_end and tunnel.V5 or tunnel.V4
  return errors.on_error(function(err)
    -- The refusal of a protocol has no text.
    if needs_end and errors.reason(err) and err.message:find "^the server answered 40[03]$" then
      error(address.failure(place, "Failed", NEEDS_V5, err.code))
    end
  end, tunnel.open, place, { subresource = "exec", query = query, protocol = protocol })
end

---The keys as they are typed. Meanwhile it passes on the size of the window.
---@param keyboard klua.Keyboard
---@param remote klua.Remote
---@return fun(): string?
local function keys_of(keyboard, remote)
  local last_columns, last_rows
  return function()
    local columns, rows = sys.terminal_size "stdin"
    if columns and rows and (columns ~= last_columns or rows ~= last_rows) then
      last_columns, last_rows = columns, rows
      remote:resize(columns, rows)
    end
    return keyboard:read(core.now() + SIZE_POLL_INTERVAL)
  end
end

---A remote command is fed by a task, also from a string.
---@param input string
---@return fun(): string?
local function once(input)
  local left = { input }
  return function()
    return table.remove(left)
  end
end

---@param place klua.Address Of the pod.
---@param words string[]
---@param container string
---@param opts table
---@return klua.RunResult
local function run(place, words, container, opts)
  local name, input = ("%s %s"):format(place.verb, place.object), input_of(opts)
  if input ~= "none" and not task.can_join() then
    errors.raise("Failed", "%s: cannot send input where other tasks cannot run", name)
  end
  -- A node that is told of the end of a terminal's input drops the rest of its output.
  local needs_end = input == "script" and not opts.tty
  local channels <close> = open(place, query_of(words, container, input, opts.tty), needs_end)
  local remote = new_remote(place, channels, needs_end)
  local keyboard <close> = input == "terminal" and sys.take_keyboard()
  if keyboard then
    opts.stdin = keys_of(keyboard, remote)
    opts.stdout = opts.stdout or sys.print
  elseif input == "script" and type(opts.stdin) == "string" then
    opts.stdin = once(opts.stdin --[[@as string]])
  end
  return command.complete { name = name, opts = opts, child = remote, deadline = place.deadline }
end

---@param client klua.Client
---@param name string
local function note_skipped(client, name)
  local plan = gate.plan_of(client)
  if plan then
    plan:add_request(name)
  else
    guard.note_skipped(name)
  end
end

---@param client klua.Client
---@param target klua.Target
---@param argv (string|number)[]
---@param opts? klua.ExecOpts
---@return klua.RunResult
function M.exec(client, target, argv, opts)
  native_client.check(client)
  local words, checked = command.words(argv, "kube:exec", "third"), command.options(opts, OPTIONS)
  -- Any argument may be a credential, even one that looks like a subcommand.
  local verb = ("exec %s%s in"):format(words[1], words[2] and " …" or "")
  if checked.dry_run and client.dry_run then
    note_skipped(
      client,
      ("%s %s"):format(verb, targets.address(client, verb, target, checked).object)
    )
    return command.skipped()
  end
  tunnel.check_guards(client, verb, target, checked, "exec")
  local pod, place = targets.pod(client, verb, target, checked)
  local container = targets.container(place, pod, checked.container)
  tunnel.check_running(place, pod)
  return run(place, words, container, checked)
end

return M
