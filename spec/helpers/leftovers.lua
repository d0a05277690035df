-- Finds what a cluster or an installer left behind.
local expect = require "spec.helpers.expect"
local private = require "spec.helpers.private"
local uv = require "luv"

local sys = private "klua.native.sys"

local M = {}

---The ids of the processes that work in `folder` or below it, by program name.
---@param folder string
---@return table<string, integer>
function M.processes_in(folder)
  local pids = {}
  for _, entry in ipairs(sys.list "/proc") do
    local cwd = entry:find "^%d+$" and uv.fs_readlink("/proc/" .. entry .. "/cwd")
    local program = cwd and uv.fs_readlink("/proc/" .. entry .. "/exe")
    if program and cwd:sub(1, #folder) == folder then
      pids[program:match "[^/]*$"] = tonumber(entry)
    end
  end
  return pids
end

---Waits until the folder holds only these names, and no process works there.
---@param folder string
---@param names? string[]
function M.assert_cleared(folder, names)
  local assert = require "luassert"
  expect.eventually(function()
    assert.same({}, M.processes_in(folder))
    assert.same(names or {}, sys.list(folder))
    return true
  end)
end

return M
