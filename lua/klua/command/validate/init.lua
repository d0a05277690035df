-- klua validate
local arguments = require "klua.command.arguments"
local core = require "klua.native.core"
local describe = require "klua.command.validate.describe"
local json = require "klua.native.json"
local survey = require "klua.command.validate.survey"
local sys = require "klua.native.sys"

local M = {}

local USAGE = [[
usage: klua validate [--schemas DIR] [--crds PATH]... [--strict] [--output FORMAT] PATH...

Checks manifests as the API server would, without sending them. A PATH is a file, a folder, a glob,
or - for stdin. Without --schemas and --crds, it asks the cluster for schemas.

  --schemas DIR        take schemas from what `klua schemas -o DIR` saved
  --crds PATH          take schemas from these CRDs, before those in the input and in DIR
  --strict             also fail if a document or a rule was not checked, or a key is repeated
  -o, --output FORMAT  text (the default), json or sarif

The exit status is 1 if any document is invalid.
]]

local SYNTAX = {
  usage = USAGE,
  flags = {
    ["--crds"] = "crds",
    ["--schemas"] = "schemas",
    ["--output"] = "output",
    ["-o"] = "output",
  },
  switches = { ["--strict"] = "strict" },
}

---@param wanted table<string, string[]>
---@return string
local function format_of(wanted)
  return wanted.output[#wanted.output] or "text"
end

---@param wanted table<string, string[]>
---@return string? problem
function SYNTAX.check(wanted)
  local format = format_of(wanted)
  if format ~= "text" and format ~= "json" and format ~= "sarif" then
    return ("--output is text, json or sarif, not '%s'"):format(format)
  elseif wanted.schemas[2] then
    return "--schemas can be given only once"
  elseif not wanted.paths[1] then
    return "validate needs a file, a folder, or - for stdin"
  end
end

---@param wanted table<string, string[]>
---@return integer status
local function run(wanted)
  local report = survey.run(wanted.paths, {
    crds = wanted.crds[1] and wanted.crds,
    saved = wanted.schemas[1] and require("klua.command.schemas.saved").read(wanted.schemas[1]),
    strict = wanted.strict[1] ~= nil,
  })
  local format = format_of(wanted)
  if format == "text" then
    sys.print(describe.report(report) .. "\n")
  elseif format == "json" then
    sys.print(json.encode(report, 2) .. "\n")
  else
    sys.print(json.encode(require "klua.command.validate.sarif"(report), 2) .. "\n")
    -- It goes to a file, and the log should still say why the job failed.
    for line in describe.report(report):gmatch "[^\n]+" do
      core.notice(line)
    end
  end
  return report.problems[1] and 1 or 0
end

M.main = arguments.main(SYNTAX, run)

return M
