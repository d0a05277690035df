-- The real server judges the evaluator: both get the same generated rules, and the same objects.
local FORMS = require "spec.helpers.cel_forms"
local Random = require "spec.helpers.random"
local VALUES = require "spec.helpers.cel_values"
local helpers = require "spec.helpers"
local klua = require "klua"
local ruled = require "spec.helpers.ruled"

-- The time goes to the server's compiler, and the sanitizer has nothing to find there.
local FEWEST = helpers.sanitized and 500 or 5000
local EXPRESSIONS = math.max(FEWEST, tonumber(os.getenv "KLUA_CASES") or 0)
local RULES_IN_A_CRD, SHARE_ACCEPTED = 540, 0.93

---How a value of each type becomes a string, which a rule then compares with klua's answer.
local SHOWN = { bytes = "'%x'.format([@])", optional = "'%s'.format([dyn([?@])])" }
for name in ("bool int uint double string timestamp duration ip cidr"):gmatch "%S+" do
  SHOWN[name] = "string(@)"
end
for name in ("ints strings map"):gmatch "%S+" do
  SHOWN[name] = "'%s'.format([dyn(@)])"
end

local function literal(text)
  return '"'
    .. text:gsub('[%c"\\]', function(c)
      return ("\\x%02x"):format(c:byte())
    end)
    .. '"'
end

local function fill(random, form, depth, source)
  return (
    form:gsub("%$(%l+)", function(name)
      local values = VALUES[name]
      if not values or (FORMS[name] and depth > 0 and random:integer(4) == 1) then
        return "(" .. fill(random, random:pick(FORMS[name]), depth - 1, source) .. ")"
      elseif values.literals and (not values.fields or random:integer(2) == 1) then
        return "(" .. random:pick(values.literals) .. ")"
      elseif name == "string" and random:integer(3) == 1 then
        return literal(random:pick(values.fields))
      end
      return ("%s.%s_%d"):format(source, name, random:integer(#values.fields))
    end)
  )
end

---Every form that can be shown, in a fixed order.
local function all_forms()
  local all = {}
  for name, show in pairs(SHOWN) do
    for _, form in ipairs(FORMS[name]) do
      table.insert(all, (show:gsub("@", { ["@"] = "(" .. form .. ")" })))
    end
  end
  table.sort(all)
  return all
end

---The schema of every edge value, and two specs that hold them in opposite orders.
local function edge_values()
  local properties, new, old = {}, {}, {}
  for name, values in pairs(VALUES) do
    for i, value in ipairs(values.fields or {}) do
      local key = name .. "_" .. i
      properties[key], new[key], old[key] =
        values.schema, value, values.fields[#values.fields + 1 - i]
    end
  end
  return properties, new, old
end

local PROPERTIES, NEW, OLD = edge_values()

local function schema_with(rules)
  return { type = "object", properties = PROPERTIES, ["x-kubernetes-validations"] = rules }
end

---What klua computes for each expression, read from the messages of rules that always fail.
local function answers_to(expressions)
  local rules, answers = {}, {}
  for i, expression in ipairs(expressions) do
    rules[i] =
      { rule = "false", messageExpression = ("'#%d=%%x'.format([%s])"):format(i, expression) }
  end
  local crd = klua.crd(ruled.manifest(schema_with(rules)))
  local _, problems = crd:validate(ruled.object(crd, NEW), { old = ruled.object(crd, OLD) })
  for _, problem in ipairs(problems) do
    local number, hex = problem.message:match "#(%d+)=(%x*)$"
    if number then
      answers[tonumber(number)] = hex:gsub("..", function(byte)
        return string.char(tonumber(byte, 16))
      end)
    end
  end
  return answers
end

local function new_rules(random, forms, form_of)
  local expressions, rules = {}, {}
  for i, form in ipairs(forms) do
    expressions[i] = fill(random, form, 2, random:integer(5) == 1 and "oldSelf" or "self")
  end
  local answers = answers_to(expressions)
  for i, expression in ipairs(expressions) do
    local operator = random:integer(5) == 1 and "!=" or "=="
    rules[i] = {
      -- The comment keeps two rules from being the same, which an apply refuses.
      rule = ("%s %s %s // %d"):format(expression, operator, literal(answers[i] or ""), i),
      message = ("#%d#"):format(i),
      fieldPath = random:pick { ".bool_1", ".object_1['a.b/c']", ".map_1.key", false } or nil,
      reason = random:pick { "FieldValueForbidden", "FieldValueRequired", false } or nil,
    }
    form_of[rules[i]] = forms[i]
  end
  return rules
end

---The server refuses a rule whose cost it cannot bound, or whose constant part gives an error.
local function install_accepted(kube, rules)
  while true do
    local ok, result, crd = pcall(ruled.install, kube, schema_with(rules))
    if ok then
      return result, crd, rules
    end
    local is_refused, kept = {}, {}
    for _, cause in ipairs(result.causes or error(result)) do
      local position = cause.field:match "validations%[(%d+)%]"
      local message = cause.message
      assert(
        message:find "cost" or message:find "instantiation" or message:find "invalid %l+ argument",
        message
      )
      is_refused[position and position + 1 or 0] = true
    end
    for i, rule in ipairs(rules) do
      if not is_refused[i] then
        table.insert(kept, rule)
      end
    end
    assert(#kept < #rules, tostring(result))
    rules = kept
  end
end

local function by_rule(problems)
  local found = {}
  for _, problem in ipairs(problems) do
    found[assert(problem.message:match "#%d+#", problem.message)] = problem
  end
  return found
end

---Returns the differences, and how many rules fail on the server.
local function compare(rules, ours, theirs)
  local differences, count = {}, #theirs
  ours, theirs = by_rule(ours), by_rule(theirs)
  for _, rule in ipairs(rules) do
    local our, their = ours[rule.message], theirs[rule.message]
    if ruled.summary(our) ~= ruled.summary(their) then
      local both = klua.json.encode { klua = our or "passes", server = their or "passes" }
      table.insert(differences, rule.rule .. "\n  " .. both)
    end
  end
  return differences, count
end

describe("generated CEL rules", function()
  it("get the server's verdicts and paths, on a create and on an update", function()
    local kube, random, forms = helpers.client(), Random.new(14), all_forms()
    local batches, form_of = {}, {}
    for first = 1, EXPRESSIONS / SHARE_ACCEPTED, RULES_IN_A_CRD do
      local batch = {}
      for i = 1, RULES_IN_A_CRD do
        batch[i] = forms[(first + i) % #forms + 1]
      end
      table.insert(batches, new_rules(random, batch, form_of))
    end

    local differences, is_tried, compared, failed = {}, {}, 0, 0
    klua.map(batches, function(batch)
      local R, crd, rules = install_accepted(kube, batch)
      local new = ruled.object(crd, NEW)
      for _, old in ipairs { false, ruled.store(R, crd, OLD) } do
        local found, count = compare(rules, ruled.both_problems(R, crd, new, old or nil))
        table.move(found, 1, #found, #differences + 1, differences)
        failed = failed + count
      end
      compared = compared + #rules
      for _, rule in ipairs(rules) do
        is_tried[form_of[rule]] = true
      end
    end, { concurrency = 5 })

    if differences[1] then
      local shown = table.concat(differences, "\n", 1, math.min(#differences, 20))
      error(("%d verdicts on %d rules differ:\n%s"):format(#differences, compared, shown))
    end
    for _, form in ipairs(forms) do
      assert(is_tried[form] or helpers.sanitized, "the server took no rule of the form " .. form)
    end
    assert(compared >= EXPRESSIONS, ("the server took only %d rules"):format(compared))
    assert(failed > compared / 5 and failed < compared, "both verdicts must be common")
  end)
end)
