-- klua types
local arguments = require "klua.command.arguments"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local sources = require "klua.command.types.sources"
local types = require "klua.command.types.write"

local M = {}

local USAGE = [[
usage: klua types [--crds PATH]... -o DIR

Writes annotations with which lua-language-server completes and checks Kubernetes objects.

  --crds PATH  a file or folder of CRDs; without any, every kind that the cluster serves
  -o DIR       the folder to write; what an earlier run wrote there is replaced
]]

local FLAGS = { ["--crds"] = "crds", ["-o"] = "output" }

---@param given table<string, string[]>
---@return string? problem
local function check(given)
  if given.paths[1] then
    return ("unexpected argument '%s'; CRDs go after --crds"):format(given.paths[1])
  end
  return #given.output ~= 1 and "types needs one folder to write: -o DIR" or nil
end

---@param given table<string, string[]>
---@return integer status
local function run(given)
  local kinds = given.crds[1] and sources.files(given.crds)
    or sources.cluster(require("klua.client").connect())
  if not kinds[1] then
    errors.raise("Failed", "found no kind to describe, so nothing was written")
  end
  local count = types.write(kinds, given.output[1])
  core.notice(("wrote %d kind%s to %s"):format(count, count == 1 and "" or "s", given.output[1]))
  return 0
end

M.main = arguments.main({ usage = USAGE, flags = FLAGS, check = check }, run)

return M
