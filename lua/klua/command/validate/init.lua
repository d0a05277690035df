-- klua validate
local arguments = require "klua.command.arguments"
local core = require "klua.native.core"
local crd_load = require "klua.crd.load"
local json = require "klua.native.json"
local survey = require "klua.command.validate.survey"
local sys = require "klua.native.sys"
local text = require "klua.base.text"

local M = {}

local USAGE = [[
usage: klua validate [--crds PATH]... [--output text|json] PATH...

Checks manifests as the API server would, without sending them. A PATH is a file, a folder, a glob,
or - for stdin.

  --crds PATH          take schemas from these CRDs and from those in the input; ask no cluster
  -o, --output FORMAT  text (the default) or json

The exit status is 1 if any document is invalid.
]]

local FLAGS = { ["--crds"] = "crds", ["--output"] = "output", ["-o"] = "output" }

---@param wanted table<string, string[]>
---@return string? problem
local function check(wanted)
  local format = wanted.output[#wanted.output] or "text"
  if format ~= "text" and format ~= "json" then
    return ("--output is text or json, not '%s'"):format(format)
  elseif not wanted.paths[1] then
    return "validate needs a file, a folder, or - for stdin"
  end
end

---@param problem klua.SurveyProblem
---@return string
local function problem_line(problem)
  local line = problem.file .. ":" .. problem.line
  if problem.column then
    line = line .. ":" .. problem.column
  end
  if problem.kind then
    line = line .. ": " .. problem.kind .. "/" .. (problem.name or "")
  end
  if problem.field ~= "" then
    line = line .. ": " .. problem.field
  end
  return text.one_line(line .. ": " .. problem.message)
end

---@param report klua.SurveyReport
---@return string
local function as_text(report)
  local lines = {}
  for position, problem in ipairs(report.problems) do
    lines[position] = problem_line(problem)
  end
  if report.unchecked > 0 then
    local noun = report.unchecked == 1 and "rule was" or "rules were"
    local note = "%d CEL %s not checked; a dry run on a cluster checks them"
    table.insert(lines, note:format(report.unchecked, noun))
  end
  local totals = "%d valid, %d invalid, %d skipped\n"
  table.insert(lines, totals:format(report.valid, report.invalid, report.skipped))
  return table.concat(lines, "\n")
end

---@param skipped_types table<string, integer>
local function name_skipped(skipped_types)
  local names = {}
  for name, count in pairs(skipped_types) do
    names[#names + 1] = ("%s (%d)"):format(name, count)
  end
  table.sort(names)
  if names[1] then
    core.notice("skipped for lack of a schema: " .. table.concat(names, ", "))
  end
end

---@param wanted table<string, string[]>
---@return integer status
local function run(wanted)
  local crds = wanted.crds[1] and crd_load.load_crds(wanted.crds)
  local report = survey.run(wanted.paths, crds)
  if wanted.output[#wanted.output] == "json" then
    sys.print(json.encode(report, 2) .. "\n")
  else
    name_skipped(report.skipped_types)
    sys.print(as_text(report))
  end
  return report.invalid > 0 and 1 or 0
end

M.main = arguments.main({ usage = USAGE, flags = FLAGS, check = check }, run)

return M
