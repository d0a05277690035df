-- klua validate
local core = require "klua.native.core"
local errors = require "klua.errors"
local json = require "klua.native.json"
local survey = require "klua.schema.survey"
local sys = require "klua.native.sys"
local text = require "klua.show.text"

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

---@param args string[]
---@return { paths: string[], crds: string[], output: string[], help?: boolean } wanted
---@return string? problem
local function parse(args)
  local wanted = { paths = {}, crds = {}, output = {} }
  local position, takes_flags = 1, true
  while args[position] do
    local word = args[position]
    local flag, value = word:match "^(%-%-[^=]+)=(.*)$"
    flag = takes_flags and word:find "^%-." and (flag or word)
    if flag == "--" then
      takes_flags = false
    elseif flag == "--help" or flag == "-h" then
      wanted.help = true
    elseif FLAGS[flag] then
      position = value and position or position + 1
      if (value or args[position] or "") == "" then
        return wanted, flag .. " needs a value"
      end
      table.insert(wanted[FLAGS[flag]], value or args[position])
    elseif flag then
      return wanted, ("unknown flag %s%s"):format(flag, errors.suggestion(flag, FLAGS))
    else
      table.insert(wanted.paths, word)
    end
    position = position + 1
  end
  local format = wanted.output[#wanted.output] or "text"
  if format ~= "text" and format ~= "json" then
    return wanted, ("--output is text or json, not '%s'"):format(format)
  end
  return wanted, not wanted.paths[1] and "validate needs a file, a folder, or - for stdin" or nil
end

---@param problem klua.SurveyProblem
---@return string
local function problem_line(problem)
  local parts =
    { problem.file .. ":" .. problem.line .. (problem.column and ":" .. problem.column or "") }
  parts[#parts + 1] = problem.kind and problem.kind .. "/" .. (problem.name or "")
  parts[#parts + 1] = problem.field ~= "" and problem.field or nil
  parts[#parts + 1] = problem.message
  return text.one_line(table.concat(parts, ": "))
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
    lines[#lines + 1] = ("%d CEL %s not checked; a dry run on a cluster checks them"):format(
      report.unchecked,
      noun
    )
  end
  lines[#lines + 1] = ("%d valid, %d invalid, %d skipped\n"):format(
    report.valid,
    report.invalid,
    report.skipped
  )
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

---@param args string[] The words after `validate`.
---@return integer status
function M.main(args)
  local wanted, problem = parse(args)
  if wanted.help then
    sys.print(USAGE)
    return 0
  elseif problem then
    core.notice(problem .. "\n" .. USAGE:match "[^\n]*")
    return 2
  end
  local crds = wanted.crds[1] and require("klua.crd.load").load_crds(wanted.crds)
  local report = survey.run(wanted.paths, crds)
  if wanted.output[#wanted.output] == "json" then
    sys.print(json.encode(report, 2) .. "\n")
  else
    name_skipped(report.skipped_types)
    sys.print(as_text(report))
  end
  return report.invalid > 0 and 1 or 0
end

return M
