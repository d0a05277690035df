-- Validates the documents of manifest files, finding a schema for each. It serves `klua validate`.
-- What talks to a cluster is loaded only when one is asked.
local core = require "klua.native.core"
local crd_load = require "klua.crd.load"
local define = require "klua.crd.define"
local duplicates = require "klua.schema.duplicates"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local manifest = require "klua.manifest"
local methods = require "klua.crd.methods"
local paths = require "klua.manifest.paths"
local published = require "klua.schema.published"
local saved = require "klua.command.schemas.saved"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"
local verdict = require "klua.schema.verdict"

local survey = {}

---@class klua.SurveyProblem: klua.Problem
---@field file string
---@field line integer
---@field column? integer Of a mistake in the YAML.
---@field kind? string
---@field name? string
---@field namespace? string

---@class klua.SurveyReport
---@field valid integer
---@field invalid integer
---@field skipped integer
---@field unchecked integer
---@field problems klua.SurveyProblem[]
---@field warnings klua.SurveyProblem[] They do not change the exit status.
---@field crds_with_rules integer Among the valid documents.
---@field skipped_types table<string, integer>

---@alias klua.Judge fun(document: klua.Document): boolean, table[], integer, table[]?

---The types of one cluster, asked for or saved.
---@class klua.ClusterTypes
---@field find fun(api_version: string, kind: string): klua.PublishedType? Nil if it is not served.
---@field types fun(): { api_version: string, kind: string }[] A kind's preferred version is first.
---@field name string For messages.

---@class klua.Survey
---@field report klua.SurveyReport
---@field crds table<string, klua.Crd> By group and kind.
---@field waiting { entry: klua.ManifestEntry, document: klua.Document }[] Their CRD may come later.
---@field file_order table<string, integer>
---@field strict boolean
---@field saved? klua.ClusterTypes
---@field judge_of_crds? klua.Judge
local Survey = {}
Survey.__index = Survey

---@return klua.SurveyReport
local function new_report()
  return {
    valid = 0,
    invalid = 0,
    skipped = 0,
    unchecked = 0,
    crds_with_rules = 0,
    problems = values.array(),
    warnings = values.array(),
    skipped_types = values.object(),
  }
end

---Whether it is a tool's own file, which lies among manifests and is never sent.
---@param entry klua.ManifestEntry
---@param document klua.Document
---@return boolean
local function is_for_a_tool(entry, document)
  if entry.api_version then
    return entry.api_version:find "^kustomize%.config%.k8s%.io/" ~= nil
  end
  return ("/" .. entry.file):find "/kustomization%.ya?ml$" ~= nil
    or manifest.text_at(document, "format") == saved.FORMAT
end

---A kind in the wrong case still finds its CRD, and so is reported rather than skipped.
---@param typed klua.ManifestEntry|klua.Crd
---@return string
local function crd_key(typed)
  return identity.split_api_version(typed.api_version) .. "/" .. typed.kind:lower()
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param problem table
---@param is_warning? boolean
function Survey:add_problem(entry, document, problem, is_warning)
  problem.file, problem.line, problem.kind = entry.file, problem.line or entry.line, entry.kind
  problem.name = manifest.text_at(document, "metadata", "name")
    or manifest.text_at(document, "metadata", "generateName")
  problem.namespace = manifest.text_at(document, "metadata", "namespace")
  table.insert(is_warning and self.report.warnings or self.report.problems, problem)
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param ok boolean
---@param problems table[]
---@param unchecked integer
---@param gaps? table[] What was not checked. It is a problem only to a strict survey.
function Survey:record(entry, document, ok, problems, unchecked, gaps)
  local report, outcome = self.report, ok and "valid" or "invalid"
  report[outcome], report.unchecked = report[outcome] + 1, report.unchecked + unchecked
  for _, problem in ipairs(problems) do
    self:add_problem(entry, document, problem)
  end
  if unchecked > 0 and not (gaps and gaps[1]) then -- a pattern in a branch has no entry
    local message = text.count(unchecked, "pattern") .. " not checked"
    gaps = { { field = "", reason = "Unchecked", message = message } }
  end
  for _, gap in ipairs(gaps or {}) do
    self:add_problem(entry, document, gap, not (self.strict and unchecked > 0))
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param judge klua.Judge
function Survey:judge(entry, document, judge)
  -- First, since a schema drops a repeated owner from the document.
  local repeated = duplicates.in_metadata(document)
  local ok, problems, unchecked, gaps = judge(document)
  values.append(problems, repeated)
  self:record(entry, document, ok and #repeated == 0, problems, unchecked, gaps)
end

---@param field string
---@param message string
---@param line? integer 0 when the field is its List's.
---@return false, klua.LocatedProblem[], integer
local function refusal(field, message, line)
  local problem = { field = field, reason = "FieldValueInvalid", message = message }
  problem.line = line ~= 0 and line or nil
  return false, { problem }, 0
end

---@param described klua.PublishedType
---@return klua.Judge
local function published_judge(described)
  local schema = published.compile(described)
  local keyed_lists = described.go_type and duplicates.compile(described)
  return function(document)
    local _, problems, unchecked, gaps = verdict.of(schema, document)
    if keyed_lists then
      values.append(problems, duplicates.find(keyed_lists, document))
    end
    return #problems == 0, problems, unchecked, gaps
  end
end

---The line of the deepest part of a path that the document has.
---@param document klua.Document
---@param field string
---@return integer
local function line_of(document, field)
  local steps, line = {}, document:line()
  for step in field:gmatch "[^.%[%]]+" do
    steps[#steps + 1] = step
    local inner = document:line(table.unpack(steps))
    line = inner > 0 and inner or line
  end
  return line
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@return klua.Crd?
---@return klua.LocatedProblem[] problems
---@return klua.LocatedProblem[] gaps
function Survey:check_crd(entry, document)
  local crd, problems, gaps = define.try(manifest.object_of(entry, document))
  for _, found in ipairs(values.append(values.append({}, problems), gaps)) do
    (found --[[@as klua.LocatedProblem]]).line = line_of(document, found.field)
  end
  local described = crd and self.saved and self.saved.find(entry.api_version, entry.kind)
  if described and described.schema then
    -- The schema of CRDs knows more, such as which fields do not exist.
    self.judge_of_crds = self.judge_of_crds or published_judge(described)
    problems = duplicates.in_metadata(document)
    values.append(problems, (select(2, self.judge_of_crds(document))))
  end
  return crd, problems, gaps
end

---The CRDs of `--crds` are no input: one counts only if it is invalid.
---@param given string[]
---@param inputs string[] These files are reported later.
function Survey:read_crds(given, inputs)
  local is_input, has_found = {}, false
  for _, file in ipairs(inputs) do
    is_input[file == "-" and file or sys.realpath(file) or file] = true
  end
  local report, invalid = self.report, self.report.invalid
  for _, file in ipairs(paths.expand(given)) do
    self.report = file ~= "-" and is_input[sys.realpath(file) or file] and new_report() or report
    self:read(file, function(_, entry, document)
      if define.is_crd(entry.api_version, entry.kind) then
        has_found = true
        self:take_given_crd(entry, document)
      end
    end)
    invalid = invalid + self.report.invalid
  end
  self.report = report
  if not has_found and invalid == 0 then
    errors.invalid("found no CustomResourceDefinition in %s", table.concat(given, ", "))
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
function Survey:take_given_crd(entry, document)
  local crd, problems, gaps = self:check_crd(entry, document)
  if problems[1] then
    self:record(entry, document, false, problems, #gaps, gaps)
  end
  if crd then
    crd_load.warn_if_redefined(self.crds[crd_key(crd)], crd, entry.file .. ":" .. entry.line)
    self.crds[crd_key(crd)] = crd
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
function Survey:take_crd(entry, document)
  local crd, problems, gaps = self:check_crd(entry, document)
  self:record(entry, document, not problems[1], problems, #gaps, gaps)
  if not problems[1] and json.encode(document:value()):find '"x%-kubernetes%-validations":' then
    self.report.crds_with_rules = self.report.crds_with_rules + 1
  end
  local key = crd and crd_key(crd)
  if key and not self.crds[key] then
    self.crds[key] = crd
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@return boolean judged
function Survey:judge_by_crd(entry, document)
  local crd = self.crds[crd_key(entry)]
  if crd then
    self:judge(entry, document, function()
      return methods.judge(crd, document, entry)
    end)
  end
  return crd ~= nil
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@return boolean keep
function Survey:visit(entry, document)
  if is_for_a_tool(entry, document) then
    return false
  elseif entry.problem then
    self:record(entry, document, refusal("", entry.problem))
  elseif define.is_crd(entry.api_version, entry.kind) then
    self:take_crd(entry, document)
  elseif not self:judge_by_crd(entry, document) then
    table.insert(self.waiting, { entry = entry, document = document })
    return true
  end
  return false
end

---The server takes the last value of a repeated key, so only a strict survey fails for one.
---@param name string Of the file.
---@param warnings string
function Survey:note_repeated_keys(name, warnings)
  for warning in warnings:gmatch "[^\0]+" do
    local line, message = warning:match("^:(%d+): (the key .* is repeated.*)$", #name + 1)
    if line then
      table.insert(self.strict and self.report.problems or self.report.warnings, {
        file = name,
        line = tonumber(line),
        field = "",
        reason = "RepeatedKey",
        message = message .. (message:find '^the key "apiVersion"' and "; is a --- missing?" or ""),
      })
    end
  end
end

---A file that does not parse counts as one invalid document, and the others are still read.
---@param file string
---@param visit fun(self: klua.Survey, entry: klua.ManifestEntry, document: klua.Document): boolean?
function Survey:read(file, visit)
  local content, name = paths.read(file)
  table.insert(self.file_order, name)
  self.file_order[name] = #self.file_order
  local _, err = errors.catch("Invalid", manifest.each_in_text, content, name, function(...)
    return visit(self, ...)
  end, function(warnings)
    self:note_repeated_keys(name, warnings)
  end)
  if not err then
    return
  end
  local line, column, message = err.message:match("^:(%d+):(%d+): (.*)$", #name + 1)
  if not line then
    error(err, 0)
  end
  self.report.invalid = self.report.invalid + 1
  table.insert(self.report.problems, {
    file = name,
    line = tonumber(line),
    column = tonumber(column),
    field = "",
    reason = "Syntax",
    message = message,
  })
end

---Input that brings its own CRDs can be checked on a machine that knows no cluster.
---@return klua.ClusterTypes?
function Survey:connect()
  local source, err = errors.catch("Config", require "klua.command.validate.live")
  if not err then
    return source
  elseif next(self.crds) then
    core.warn("no cluster to ask for the other schemas: " .. err.message)
    return nil
  end
  local format = "give schemas with --schemas DIR or --crds PATH, or a cluster to ask: %s"
  errors.raise("Config", format, err.message)
end

---For a type that no CRD defines. Nil when nothing can be said of it.
---@param entry klua.ManifestEntry
---@param source? klua.ClusterTypes
---@return klua.Judge?
function Survey:judge_for(entry, source)
  local described = source and source.find(entry.api_version, entry.kind)
  if described then
    return described.schema and published_judge(described)
  end
  local defined = {}
  for _, key in ipairs(values.sorted_keys(self.crds)) do
    table.insert(defined, self.crds[key])
  end
  local field, message = require "klua.command.validate.unserved"(entry, defined, source)
  if field and message then
    return function(document)
      return refusal(field, message, document:line(field))
    end
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param name string Of its type.
function Survey:skip(entry, document, name)
  local report = self.report
  report.skipped = report.skipped + 1
  report.skipped_types[name] = (report.skipped_types[name] or 0) + 1
  if self.strict then
    local message = "not checked, for lack of a schema for " .. name
    self:add_problem(entry, document, { field = "", reason = "Skipped", message = message })
  end
end

---@param may_ask_cluster boolean
function Survey:finish_waiting(may_ask_cluster)
  local judges, source = {}, self.saved
  for _, waiting in ipairs(self.waiting) do
    local entry, document = waiting.entry, waiting.document
    if not self:judge_by_crd(entry, document) then
      local name = entry.api_version .. "/" .. entry.kind
      if may_ask_cluster then
        source, may_ask_cluster = self:connect(), false
      end
      if judges[name] == nil then
        judges[name] = self:judge_for(entry, source) or false
      end
      if judges[name] then
        self:judge(entry, document, judges[name])
      else
        self:skip(entry, document, name)
      end
    end
  end
end

function Survey:sort_problems()
  local found_at, order = {}, self.file_order
  for position, problem in ipairs(self.report.problems) do
    found_at[problem] = position
  end
  table.sort(self.report.problems, function(a, b)
    if a.file ~= b.file then
      return order[a.file] < order[b.file]
    end
    return a.line < b.line or (a.line == b.line and found_at[a] < found_at[b])
  end)
end

---A type's schema is that of `crds`, else of its first CRD in the input, else that of `saved`. The
---cluster is asked only without `crds` and `saved`.
---@param given string[]
---@param how { crds?: string[], saved?: klua.ClusterTypes, strict: boolean }
---@return klua.SurveyReport
function survey.run(given, how)
  local self = setmetatable({ crds = {}, waiting = {}, file_order = {} }, Survey)
  self.strict, self.saved = how.strict, how.saved
  self.report = new_report()
  local files = paths.expand(given)
  if how.crds then
    self:read_crds(how.crds, files)
  end
  for _, file in ipairs(files) do
    self:read(file, self.visit)
  end
  self:finish_waiting(not how.crds and not how.saved)
  -- An empty pipe is most likely from a command that failed.
  if
    self.report.valid + self.report.invalid + self.report.skipped == 0
    and values.position(files, "-")
  then
    errors.invalid "found no document in stdin"
  end
  self:sort_problems()
  return self.report
end

return survey
