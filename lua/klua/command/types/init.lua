-- klua types
local arguments = require "klua.command.arguments"
local client = require "klua.client"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local sources = require "klua.command.types.sources"
local text = require "klua.base.text"
local write = require "klua.command.types.write"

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
  elseif #given.output ~= 1 then
    return "types needs one folder to write: -o DIR"
  end
end

---@param given table<string, string[]>
---@return integer status
local function run(given)
  local kinds = given.crds[1] and sources.files(given.crds) or sources.cluster(client.connect())
  if not kinds[1] then
    errors.raise("Failed", "found no kind to describe, so nothing was written")
  end
  local count = write(kinds, given.output[1])
  core.notice(("wrote %s to %s"):format(text.count(count, "kind"), given.output[1]))
  return 0
end

M.main = arguments.main({ usage = USAGE, flags = FLAGS, check = check }, run)

return M
