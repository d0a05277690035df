-- Subprocesses. Tasks of the spec keep running while it waits for one.
local expect = require "spec.helpers.expect"
local files = require "spec.helpers.files"
local paths = require "spec.helpers.paths"
local private = require "spec.helpers.private"
local scope = require "spec.helpers.scope"

local merge = private("klua.base.options").merge
local sys = private "klua.native.sys"

local process = {}

local Job = {}
Job.__index = Job

function Job:stdout()
  return sys.read(self._folder .. "/stdout")
end

function Job:stderr()
  return sys.read(self._folder .. "/stderr")
end

function Job:running()
  return self._process:wait(0) == nil
end

function Job:signal(name)
  self._process:signal(name)
end

function Job:write(bytes)
  assert(self._process:write(bytes), "the process does not read its stdin")
end

function Job:close_stdin()
  self._process:close_input()
end

---@private
function Job:_fail(problem)
  error(
    ("%s %s\nstdout: %s\nstderr: %s"):format(self._name, problem, self:stdout(), self:stderr()),
    3
  )
end

---Waits until stdout or stderr matches the pattern, and returns the first capture.
function Job:wait_for(pattern)
  local match
  pcall(expect.eventually, function()
    local ended = not self:running()
    match = self:stdout():match(pattern) or self:stderr():match(pattern)
    return match or ended
  end, self._timeout)
  return match or self:_fail(("did not print %q"):format(pattern))
end

---@return { status: integer, stdout: string, stderr: string }
function Job:wait(seconds)
  local status = self._process:wait(seconds or self._timeout)
  if not status then
    self._process:kill()
    self:_fail "did not end in time"
  end
  local result = { status = status, stdout = self:stdout(), stderr = self:stderr() }
  if result.stderr:find "ERROR: %a+Sanitizer" or result.stderr:find ":%d+: runtime error: " then
    self:_fail "upset a sanitizer"
  end
  return result
end

function process.start(argv, opts)
  opts = opts or {}
  local folder, env = files.temp_dir(), {}
  for name, value in pairs(opts.env or {}) do
    env[#env + 1] = value and name .. "=" .. value or name
  end
  local child = sys.spawn(argv, {
    env = env,
    cwd = opts.cwd,
    feed = opts.stdin == true,
    stdin = type(opts.stdin) == "string" and files.write_file(folder .. "/stdin", opts.stdin)
      or nil,
    stdout = folder .. "/stdout",
    stderr = folder .. "/stderr",
  })
  scope.defer(function()
    child:kill()
  end)
  return setmetatable({
    pid = child.pid,
    _process = child,
    _folder = folder,
    _name = argv[1],
    _timeout = opts.timeout or expect.PATIENCE,
  }, Job)
end

function process.run(argv, opts)
  return process.start(argv, opts):wait()
end

---As `run`, but raises unless the status is 0, and returns stdout.
function process.output(argv, opts)
  local result = process.run(argv, opts)
  if result.status ~= 0 then
    local command = table.concat(argv, " ")
    error(
      ("%s ended with %d:\n%s%s"):format(command, result.status, result.stdout, result.stderr),
      2
    )
  end
  return result.stdout
end

function process.start_klua(args, opts)
  return process.start({ paths.build .. "/klua", table.unpack(args) }, opts)
end

function process.klua(args, opts)
  return process.start_klua(args, opts):wait()
end

process.lua_path = paths.lua

---The variables with which stock Lua can `require "klua"`, and those of `extra`.
function process.lua_env(extra)
  return merge({
    LUA_CPATH_5_4 = paths.build .. "/?.so;;",
    LD_PRELOAD = paths.preload,
    -- Or the sanitizer would report the leaks of the programs that it starts.
    LUA_INIT_5_4 = paths.preload and 'require("luv").os_unsetenv "LD_PRELOAD"',
  }, extra)
end

function process.start_lua(args, opts)
  opts = merge(opts or {}, { env = process.lua_env(opts and opts.env) })
  return process.start({ paths.lua, table.unpack(args) }, opts)
end

function process.lua(args, opts)
  return process.start_lua(args, opts):wait()
end

return process
