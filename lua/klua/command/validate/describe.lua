-- A survey's report in words.
local text = require "klua.base.text"
local values = require "klua.base.values"

local describe = {}

---The problem without its place.
---@param problem klua.SurveyProblem
---@return string
function describe.problem(problem)
  local parts = {}
  if problem.kind then
    table.insert(parts, problem.kind .. "/" .. (problem.name or ""))
  end
  if problem.field ~= "" then
    table.insert(parts, problem.field)
  end
  table.insert(parts, problem.message)
  return text.one_line(table.concat(parts, ": "))
end

---@param count integer
---@param noun string
---@return string
local function not_checked(count, noun)
  return ("%s %s not checked"):format(text.count(count, noun), count == 1 and "was" or "were")
end

---A line for each sort of thing that was not checked.
---@param report klua.SurveyReport
---@return string[]
function describe.gaps(report)
  local lines, types = {}, {}
  for _, name in ipairs(values.sorted_keys(report.skipped_types)) do
    table.insert(types, ("%s (%d)"):format(text.one_line(name), report.skipped_types[name]))
  end
  if report.skipped > 0 then
    local format = "%s, for lack of a schema: %s"
    table.insert(
      lines,
      format:format(not_checked(report.skipped, "document"), table.concat(types, ", "))
    )
  end
  if report.unchecked > 0 then
    table.insert(
      lines,
      not_checked(report.unchecked, "rule") .. "; a dry run on a cluster checks them"
    )
  end
  if report.crds_with_rules > 0 then
    local format =
      "the rules of %s were not checked for their types and cost; a dry run on a cluster does that"
    table.insert(lines, format:format(text.count(report.crds_with_rules, "CRD")))
  end
  return lines
end

---@param problem klua.SurveyProblem
---@return string
local function place_of(problem)
  local place = text.one_line(problem.file) .. ":" .. problem.line
  return problem.column and place .. ":" .. problem.column or place
end

---@param report klua.SurveyReport
---@return string
function describe.report(report)
  local lines = {}
  for position, problem in ipairs(report.problems) do
    lines[position] = place_of(problem) .. ": " .. describe.problem(problem)
  end
  for _, warning in ipairs(report.warnings) do
    table.insert(lines, place_of(warning) .. ": warning: " .. describe.problem(warning))
  end
  values.append(lines, describe.gaps(report))
  local totals = "%d valid, %d invalid, %d skipped"
  table.insert(lines, totals:format(report.valid, report.invalid, report.skipped))
  return table.concat(lines, "\n")
end

return describe
