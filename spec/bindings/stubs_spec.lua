-- The stubs in lua/meta promise what is exported: no more, and no less.
local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_pod"
local widgets = require "spec.helpers.widgets"

local inspect = helpers.private "klua.native.inspect"
local lookup = helpers.private "klua.command.reference.lookup"
local reference = helpers.private "klua.command.reference"

---A value of each class that has methods.
local function instances()
  local kube = helpers.client()
  local R = kube:resource "v1/ConfigMap"
  local obj = R:create { metadata = { name = "a" } }
  local made = {
    ["klua.Bundle"] = klua.bundle { objects = { klua.clean(obj) } },
    ["klua.Cache"] = R:cache(),
    ["klua.Client"] = kube,
    ["klua.Crd"] = klua.crd {
      group = "example.com",
      kind = "Thing",
      spec = { a = klua.crd.string() },
    },
    ["klua.Journal"] = kube:journal(),
    ["klua.LocalCluster"] = klua.local_cluster(),
    ["klua.Overlay"] = R:overlay { metadata = { name = "a" }, data = { b = "c" } },
    ["klua.Regex"] = klua.re "a",
    ["klua.Resource"] = R,
    ["klua.Task"] = klua.spawn(os.time),
    ["klua.Watch"] = R:watch(),
  }
  made["klua.LocalCluster"]:stop()
  made["klua.Cache"]:close()
  made["klua.Watch"]:close()
  made["klua.Controller"] = klua.controller {
    resource = R,
    reconcile = function(_, ctx)
      made["klua.Context"] = ctx
      made["klua.Controller"]:stop()
    end,
  }
  made["klua.Controller"]:run()
  made["klua.Forward"], made["klua.Server"] =
    scripted.pod(function() end):forward("p", 80), klua.serve { routes = { ["/"] = print } }
  made["klua.Forward"]:close()
  made["klua.Server"]:close()
  local Widget = widgets.shared()
  made["klua.Webhook"] = klua.webhook {
    resource = Widget,
    validate = function(_, _, request)
      made["klua.AdmissionRequest"] = request
    end,
  }
  made["klua.Webhook"]:start()
  Widget:create { metadata = { name = "a" }, spec = { count = 1 } }
  made["klua.Webhook"]:close()
  return made
end

---A function that is written in Lua is a C closure of its module's name and its own.
local function is_implemented(fn)
  local label, module = debug.getupvalue(fn, 1)
  if label ~= "" or type(module) ~= "string" then
    return true
  end
  local loaded, exports = pcall(helpers.private, module)
  return loaded and type(exports[select(2, debug.getupvalue(fn, 2))]) == "function"
end

local function members_of(class, value)
  local members, index = {}, inspect.meta_field(value, "__index")
  for _, source in pairs { value, inspect.methods(class), index } do
    for key, member in pairs(type(source) == "table" and source or {}) do
      members[key] = not key:find "^_" and member or nil
    end
  end
  return members
end

describe("the stubs", function()
  local values

  setup(function()
    values = instances()
    for _, entry in ipairs(reference.functions) do
      values[entry.owner] = values[entry.owner] or lookup.exported(klua, entry.owner)
    end
  end)

  it("describe nothing that is missing", function()
    local missing = {}
    for _, entry in ipairs(reference.functions) do
      local fn = (values[entry.owner] or {})[entry.key]
      missing[#missing + 1] = not (type(fn) == "function" and is_implemented(fn)) and entry.name
        or nil
    end
    for class, value in pairs(values) do
      for _, field in ipairs(reference.fields_of(class)) do
        local is_missing = not field.optional and value[field.name] == nil
        missing[#missing + 1] = is_missing and class .. "." .. field.name or nil
      end
    end
    assert.same({}, missing)
  end)

  it("describe all that is exported", function()
    local undescribed = {}
    for class, value in pairs(values) do
      local members = members_of(class, value)
      for _, entry in ipairs(reference.functions_of(class)) do
        members[entry.key] = nil
      end
      for _, field in ipairs(reference.fields_of(class)) do
        members[field.name] = nil
      end
      for key in pairs(members) do
        local name = class .. "." .. key
        undescribed[#undescribed + 1] = not reference.types[name] and name or nil
      end
    end
    assert.same({}, undescribed)
  end)

  it("give each function and field a description", function()
    local bare = {}
    for _, entry in ipairs(reference.functions) do
      bare[#bare + 1] = entry.text == "" and entry.name or nil
    end
    for name in pairs(reference.types) do
      for _, field in ipairs(reference.fields_of(name)) do
        bare[#bare + 1] = field.text == "" and name .. "." .. field.name or nil
      end
    end
    assert.same({}, bare)
  end)

  it("let help find each function by its value", function()
    for _, entry in ipairs(reference.functions) do
      local found = lookup.of_function(klua, values[entry.owner][entry.key])
      assert.equal(entry.name, found and found.name)
    end
  end)
end)
