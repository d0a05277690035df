-- klua types
local core = require "klua.native.core"
local errors = require "klua.errors"
local sources = require "klua.types.sources"
local sys = require "klua.native.sys"
local types = require "klua.types"

local M = {}

local USAGE = [[
usage: klua types [--crds PATH]... -o DIR

Writes annotations with which lua-language-server completes and checks Kubernetes objects.

  --crds PATH  a file or folder of CRDs; without any, every kind that the cluster serves
  -o DIR       the folder to write; what an earlier run wrote there is replaced
]]

local FLAGS = { ["--crds"] = "crds", ["-o"] = "output" }

---@param args string[]
---@return { crds: string[], output: string[], help?: boolean } given
---@return string? problem
local function parse(args)
  local given, i = { crds = {}, output = {} }, 1
  while args[i] do
    local flag, value = args[i]:match "^(%-%-[^=]+)=(.*)$"
    if not flag then
      flag, value, i = args[i], args[i + 1], i + 1
    end
    if flag == "--help" or flag == "-h" then
      given.help = true
      return given
    elseif not FLAGS[flag] then
      local hint = flag:find "^%-" and errors.suggestion(flag, FLAGS) or "; CRDs go after --crds"
      return given, ("unexpected argument '%s'%s"):format(flag, hint)
    elseif not value or value == "" or FLAGS[value] then
      return given, flag .. " needs a path"
    end
    table.insert(given[FLAGS[flag]], value)
    i = i + 1
  end
  return given, #given.output ~= 1 and "types needs one folder to write: -o DIR" or nil
end

---@param args string[] The words after `types`.
---@return integer status
function M.main(args)
  local given, problem = parse(args)
  if given.help then
    sys.print(USAGE)
    return 0
  elseif problem then
    core.notice(problem .. "\n" .. USAGE:match "[^\n]*")
    return 2
  end
  local kinds = given.crds[1] and sources.files(given.crds)
    or sources.cluster(require("klua.client").connect())
  if not kinds[1] then
    errors.raise("Failed", "found no kind to describe, so nothing was written")
  end
  local count = types.write(kinds, given.output[1])
  core.notice(("wrote %d kind%s to %s"):format(count, count == 1 and "" or "s", given.output[1]))
  return 0
end

return M
