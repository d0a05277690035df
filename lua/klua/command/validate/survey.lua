-- Validates the documents of manifest files, finding a schema for each. It serves `klua validate`.
-- What talks to a cluster is loaded only when one is asked.
local core = require "klua.native.core"
local define = require "klua.crd.define"
local duplicates = require "klua.schema.duplicates"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local manifest = require "klua.manifest"
local methods = require "klua.crd.methods"
local paths = require "klua.manifest.paths"
local published = require "klua.schema.published"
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
---@field skipped_types table<string, integer>

---@alias klua.Judge fun(document: klua.Document): boolean, klua.LocatedProblem[], integer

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

---A kind in the wrong case still finds its CRD, and so is reported rather than skipped.
---@param typed klua.ManifestEntry|klua.Crd
---@return string
local function crd_key(typed)
  return identity.split_api_version(typed.api_version) .. "/" .. typed.kind:lower()
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param problem table
function Survey:add_problem(entry, document, problem)
  problem.file, problem.line, problem.kind = entry.file, problem.line or entry.line, entry.kind
  problem.name = manifest.text_at(document, "metadata", "name")
    or manifest.text_at(document, "metadata", "generateName")
  problem.namespace = manifest.text_at(document, "metadata", "namespace")
  table.insert(self.report.problems, problem)
end

---What was not checked is a problem only to a strict survey.
---@param entry klua.ManifestEntry
---@param document klua.Document
---@param reason string
---@param message string
function Survey:note_gap(entry, document, reason, message)
  if self.strict then
    self:add_problem(entry, document, { field = "", reason = reason, message = message })
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param ok boolean
---@param problems table[]
---@param unchecked integer
function Survey:record(entry, document, ok, problems, unchecked)
  local report, outcome = self.report, ok and "valid" or "invalid"
  report[outcome], report.unchecked = report[outcome] + 1, report.unchecked + unchecked
  for _, problem in ipairs(problems) do
    self:add_problem(entry, document, problem)
  end
  if unchecked > 0 then
    self:note_gap(entry, document, "Unchecked", text.count(unchecked, "rule") .. " not checked")
  end
end

---@param entry klua.ManifestEntry
---@param document klua.Document
---@param judge klua.Judge
function Survey:judge(entry, document, judge)
  -- First, since a schema drops a repeated owner from the document.
  local repeated = duplicates.in_metadata(document)
  local ok, problems, unchecked = judge(document)
  self:record(entry, document, ok and #repeated == 0, values.append(problems, repeated), unchecked)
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
    local _, problems, unchecked = verdict.of(schema, document)
    if keyed_lists then
      values.append(problems, duplicates.find(keyed_lists, document))
    end
    return #problems == 0, problems, unchecked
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
function Survey:take_crd(entry, document)
  local crd, problems = define.try(manifest.object_of(entry, document))
  for _, problem in ipairs(problems) do
    (problem --[[@as klua.LocatedProblem]]).line = line_of(document, problem.field)
  end
  local described = crd and self.saved and self.saved.find(entry.api_version, entry.kind)
  if described and described.schema then
    -- The schema of CRDs knows more, such as which fields do not exist.
    self.judge_of_crds = self.judge_of_crds or published_judge(described)
    self:judge(entry, document, self.judge_of_crds)
  else
    self:record(entry, document, crd ~= nil, problems, 0)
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
  if entry.problem then
    self:record(entry, document, refusal("", entry.problem))
  elseif define.is_crd(entry.api_version, entry.kind) then
    self:take_crd(entry, document)
  elseif not self:judge_by_crd(entry, document) then
    table.insert(self.waiting, { entry = entry, document = document })
    return true
  end
  return false
end

---A file that does not parse counts as one invalid document, and the others are still read.
---@param file string
function Survey:read(file)
  local content, name = paths.read(file)
  table.insert(self.file_order, name)
  self.file_order[name] = #self.file_order
  local _, err = errors.catch("Invalid", manifest.each_in_text, content, name, function(...)
    return self:visit(...)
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
  self:note_gap(entry, document, "Skipped", "not checked, for lack of a schema for " .. name)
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
---@param how { crds?: klua.Crd[], saved?: klua.ClusterTypes, strict: boolean }
---@return klua.SurveyReport
function survey.run(given, how)
  local self = setmetatable({ crds = {}, waiting = {}, file_order = {} }, Survey)
  self.strict, self.saved = how.strict, how.saved
  self.report = {
    valid = 0,
    invalid = 0,
    skipped = 0,
    unchecked = 0,
    problems = values.array(),
    skipped_types = values.object(),
  }
  for _, crd in ipairs(how.crds or {}) do
    self.crds[crd_key(crd)] = crd
  end
  for _, file in ipairs(paths.expand(given)) do
    self:read(file)
  end
  self:finish_waiting(not how.crds and not how.saved)
  if self.report.valid + self.report.invalid + self.report.skipped == 0 then
    errors.invalid("found no document in %s", table.concat(self.file_order, ", "))
  end
  self:sort_problems()
  return self.report
end

return survey
