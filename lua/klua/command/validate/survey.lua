-- Validates the documents of manifest files, finding a schema for each. It serves `klua validate`.
-- What talks to a cluster is loaded only when one is asked.
local core = require "klua.native.core"
local define = require "klua.crd.define"
local errors = require "klua.base.errors"
local identity = require "klua.object.identity"
local manifest = require "klua.manifest"
local methods = require "klua.crd.methods"
local paths = require "klua.manifest.paths"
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

---@class klua.Survey
---@field report klua.SurveyReport
---@field crds table<string, klua.Crd> By group and kind.
---@field waiting { entry: klua.ManifestEntry, document: klua.Document }[] Their CRD may come later.
---@field file_order table<string, integer>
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
---@param ok boolean
---@param problems table[]
---@param unchecked integer
function Survey:record(entry, document, ok, problems, unchecked)
  local report, outcome = self.report, ok and "valid" or "invalid"
  report[outcome], report.unchecked = report[outcome] + 1, report.unchecked + unchecked
  for _, problem in ipairs(problems) do
    problem.file, problem.line, problem.kind = entry.file, problem.line or entry.line, entry.kind
    problem.name = manifest.text_at(document, "metadata", "name")
      or manifest.text_at(document, "metadata", "generateName")
    problem.namespace = manifest.text_at(document, "metadata", "namespace")
    table.insert(report.problems, problem)
  end
end

---@param field string
---@param message string
---@return false, klua.Problem[], integer
local function refusal(field, message)
  return false, { { field = field, reason = "FieldValueInvalid", message = message } }, 0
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
  self:record(entry, document, crd ~= nil, problems, 0)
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
    self:record(entry, document, methods.judge(crd, document, entry))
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
  local text, name = paths.read(file)
  table.insert(self.file_order, name)
  self.file_order[name] = #self.file_order
  local _, err = errors.catch("Invalid", manifest.each_in_text, text, name, function(...)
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

---@param client klua.Client
---@param entry klua.ManifestEntry
---@return klua.Judge?
local function cluster_judge(client, entry)
  local group, version = identity.split_api_version(entry.api_version)
  if (group .. version .. entry.kind):find "[^%w.-]" or version == "" then
    return nil
  end
  local find = require("klua.client.discovery").find
  local R, unknown = find(client, { group = group, version = version, kind = entry.kind })
  local schema = R and require("klua.resource.schema").fetch(R, "validate")
  if schema then
    return function(document)
      return verdict.of(schema, document)
    end
  elseif unknown and find(client, { group = group, kind = entry.kind }) then
    return function()
      return refusal("apiVersion", unknown.message)
    end
  end
end

---Input that brings its own CRDs can be checked on a machine that knows no cluster.
---@return klua.Client?
function Survey:connect()
  local client, err = errors.catch("Config", require("klua.client").connect)
  if not err then
    return client
  elseif next(self.crds) then
    core.warn("no cluster to ask for the other schemas: " .. err.message)
    return nil
  end
  errors.raise("Config", "give schemas with --crds PATH, or a cluster to ask: %s", err.message)
end

---@param may_ask_cluster boolean
function Survey:finish_waiting(may_ask_cluster)
  local report, judges, client = self.report, {}, nil
  for _, waiting in ipairs(self.waiting) do
    local entry, document = waiting.entry, waiting.document
    if not self:judge_by_crd(entry, document) then
      local name = entry.api_version .. "/" .. entry.kind
      if may_ask_cluster then
        client, may_ask_cluster = self:connect(), false
      end
      if client and judges[name] == nil then
        judges[name] = cluster_judge(client, entry) or false
      end
      if judges[name] then
        self:record(entry, document, judges[name](document))
      else
        report.skipped = report.skipped + 1
        report.skipped_types[name] = (report.skipped_types[name] or 0) + 1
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

---A type's schema is that of `crds`, else of its first CRD in the input, else, without `crds`, the
---cluster's.
---@param given string[]
---@param crds? klua.Crd[]
---@return klua.SurveyReport
function survey.run(given, crds)
  local self = setmetatable({ crds = {}, waiting = {}, file_order = {} }, Survey)
  self.report = {
    valid = 0,
    invalid = 0,
    skipped = 0,
    unchecked = 0,
    problems = values.array(),
    skipped_types = values.object(),
  }
  for _, crd in ipairs(crds or {}) do
    self.crds[crd_key(crd)] = crd
  end
  for _, file in ipairs(paths.expand(given)) do
    self:read(file)
  end
  self:finish_waiting(crds == nil)
  if self.report.valid + self.report.invalid + self.report.skipped == 0 then
    errors.invalid("found no document in %s", table.concat(self.file_order, ", "))
  end
  self:sort_problems()
  return self.report
end

return survey
