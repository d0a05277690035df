-- The Lua for kubectl's verbs on running pods and their nodes.
local phrases = require "klua.command.repl.habits.phrases"
local values = require "klua.base.values"

local pods = {}

local call, options_of, quote, take = phrases.call, phrases.options_of, phrases.quote, phrases.take

local POD_TYPES = values.set { "po", "pod", "pods" }
local LOG_FLAGS = {
  "namespace",
  "container",
  "all-containers",
  "follow",
  "previous",
  "since",
  "tail",
  "timestamps",
}
-- stylua: ignore
local DRAIN_FLAGS = {
  "ignore-daemonsets", "delete-emptydir-data", "force", "disable-eviction", "grace-period",
  "pod-selector", "timeout",
}
-- The shell must outlast cat: a runtime may cut the input once nothing holds the output open.
-- After a failure the rest is read, or the node may never report the status.
local WRITE_FILE = 'f=$0; [ -d "$f" ] && f=$f/$1; cat > "$f" || { cat > /dev/null; exit 1; }'

---`kube:METHOD(target, ...)`, for the operand `NAME` or `TYPE/NAME`.
---@param command klua.TypedCommand
---@param method string
---@param operand string
---@param more fun(): string?, string? The other arguments, from the flags that the target leaves.
---@return string lua
---@return boolean is_pod
local function on_target(command, method, operand, more)
  local kind, name = operand:match "^([^/]+)/(.+)$"
  local target, is_pod = quote(name or operand), not kind or POD_TYPES[kind] == true
  if not is_pod then
    -- The object carries its namespace, but both calls need the context.
    local context = command.flags.context
    command.operands = { operand }
    target = assert(phrases.on_object(command, "get"))
    command.flags.context = context
  end
  return call(phrases.client_of(command) .. ":" .. method, target, more()), is_pod
end

---@param command klua.TypedCommand
---@return string?
function pods.logs(command)
  local has_all_containers, lines, is_pod = command.flags["all-containers"], nil, false
  if command.flags.selector and not command.operands[1] then
    command.flags.tail = command.flags.tail or "10" -- As kubectl does with a selector.
    local selector = options_of(command, { "selector", table.unpack(LOG_FLAGS) })
    lines = call(phrases.client_of(command) .. ":logs", selector)
  elseif #command.operands == 1 then
    command.flags["all-pods"] = nil
    lines, is_pod = on_target(command, "logs", command.operands[1], function()
      return options_of(command, LOG_FLAGS)
    end)
  end
  if is_pod and not has_all_containers then
    return ("for line in %s do print(line) end"):format(lines)
  end
  return lines
    and ("for line, pod, container in %s do print(pod, container, line) end"):format(lines)
end

---@param command klua.TypedCommand
---@param operand string
---@param argv string[]
---@param members? string[] Of the options.
---@return string
local function exec(command, operand, argv, members)
  local words = {}
  for position, word in ipairs(argv) do
    words[position] = quote(word)
  end
  local lua = on_target(command, "exec", operand, function()
    return phrases.braces(words), options_of(command, { "namespace", "container" }, members)
  end)
  return lua
end

---@param command klua.TypedCommand
---@return string?
function pods.exec(command)
  local argv, stdin, tty = take(command, "--"), take(command, "stdin"), take(command, "tty")
  if argv and argv[1] and #command.operands == 1 and stdin == tty then
    return exec(command, command.operands[1], argv, { tty and "tty = true" or "on_line = print" })
  end
end

---One file, either way. The line raises for a folder.
---@param command klua.TypedCommand
---@return string?
function pods.copy(command)
  local from, to, more = table.unpack(command.operands)
  local source, source_path = (from or ""):match "^([^:]+):(.+)$"
  local destination, path = (to or ""):match "^([^:]+):(.+)$"
  local pod = source or destination
  local name = (source_path or from or ""):match "[^/]*[^/.]$"
  if more or not (to and pod and name) or (source and destination) then
    return nil
  end
  -- Here a slash follows a namespace, as in a ref.
  local operand = "pod/" .. pod
  if source then
    local cat = exec(command, operand, { "cat", "--", source_path })
    local is_folder = ("/" .. to):find "/%.?%.?$"
    local file = is_folder and to:gsub("/?$", "/", 1) .. name or to
    return call("klua.fs.write", quote(file), cat .. ".stdout")
  end
  local stdin = "stdin = " .. call("klua.fs.read", quote(from))
  return exec(command, operand, { "sh", "-c", WRITE_FILE, path, name }, { stdin })
end

---@param command klua.TypedCommand
---@return string?
function pods.forward(command)
  local operand, ports, more = table.unpack(command.operands)
  local own, port = (ports or ""):match "^(%d*):([%w-]+)$"
  port = port or (ports or ""):match "^[%w-]+$"
  if more or not port then
    return nil
  end
  own = (own or port):match "^[1-9]%d*$"
  local lua = on_target(command, "forward", operand, function()
    local opts = options_of(command, { "namespace" }, { own and "local_port = " .. own })
    return port:match "^%d+$" or quote(port), opts
  end)
  return "forward = " .. lua
end

---@param command klua.TypedCommand
---@return string?
local function node_of(command)
  local name = #command.operands == 1 and command.operands[1]:gsub("^nodes?/", "")
  return name and quote(name) or nil
end

---For `cordon` and `uncordon`.
---@param command klua.TypedCommand
---@return string?
function pods.cordon(command)
  local node = node_of(command)
  local patch = ("{ spec = { unschedulable = %s } }"):format(command.verb == "cordon")
  return node and call(phrases.resource_of(command, "nodes") .. ":patch", node, patch)
end

---@param command klua.TypedCommand
---@return string?
function pods.drain(command)
  local node = node_of(command)
  return node
    and call(phrases.client_of(command) .. ":drain", node, options_of(command, DRAIN_FLAGS))
end

return pods
