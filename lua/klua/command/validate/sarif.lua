-- A survey's report as SARIF 2.1.0, which code-scanning views read. Each reason is a rule.
local describe = require "klua.command.validate.describe"
local values = require "klua.base.values"

local RULES = {
  FieldValueDuplicate = "An item of a list is repeated",
  FieldValueForbidden = "A field may not be set",
  FieldValueInvalid = "A value is not valid",
  FieldValueNotSupported = "A value is not among the choices",
  FieldValueRequired = "A required field is missing",
  FieldValueTooLong = "A value is too long",
  FieldValueTooMany = "A list or a map has too many items",
  FieldValueTypeInvalid = "A value has the wrong type or format",
  RepeatedKey = "A key is repeated, so a value is lost",
  Skipped = "A document was not checked",
  Syntax = "A file does not parse",
  Unchecked = "A rule was not checked",
  UnknownField = "A field is not in the schema",
}

---@param path string
---@return string
local function uri_of(path)
  local encoded = path:gsub("^%./+", ""):gsub("[^%w/._~-]", function(character)
    return ("%%%02X"):format(character:byte())
  end)
  return path:find "^/" and "file://" .. encoded or encoded
end

---To SARIF, {0} is a placeholder and [a](b) is a link.
---@param words string
---@return table
local function message_of(words)
  return { text = words:gsub("[{}]", "%0%0"):gsub("%]%(", "] (") }
end

---@param problem klua.SurveyProblem
---@param level "error"|"warning"
---@return table
local function result_of(problem, level)
  local location = {
    artifactLocation = { uri = uri_of(problem.file) },
    region = { startLine = problem.line, startColumn = problem.column },
  }
  return {
    ruleId = problem.reason,
    level = level,
    message = message_of(describe.problem(problem)),
    locations = { { physicalLocation = location } },
  }
end

---@param report klua.SurveyReport
---@return table
return function(report)
  local results, rules, notes, has_rule = values.array(), values.array(), values.array(), {}
  local all = values.append(values.append({}, report.problems), report.warnings)
  for position, problem in ipairs(all) do
    local reason = problem.reason
    table.insert(results, result_of(problem, report.problems[position] and "error" or "warning"))
    if not has_rule[reason] then
      has_rule[reason] = true
      table.insert(rules, { id = reason, shortDescription = { text = RULES[reason] or reason } })
    end
  end
  for _, gap in ipairs(describe.gaps(report)) do
    table.insert(notes, { level = "warning", message = message_of(gap) })
  end
  local run = {
    tool = { driver = { name = "klua", rules = rules } },
    invocations = { { executionSuccessful = true, toolExecutionNotifications = notes } },
    columnKind = "unicodeCodePoints",
    results = results,
  }
  return {
    ["$schema"] = "https://json.schemastore.org/sarif-2.1.0.json",
    version = "2.1.0",
    runs = { run },
  }
end
