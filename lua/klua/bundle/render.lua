-- Folders that the user's own kustomize or helm turns into manifests.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"
local values = require "klua.base.values"
local yaml = require "klua.base.yaml"

local render = {}

local CHART = "Chart.yaml"
local KUSTOMIZATIONS = { "kustomization.yaml", "kustomization.yml", "Kustomization" }
local MARKERS = { CHART, table.unpack(KUSTOMIZATIONS) }
-- A folder of plain manifests may hold any file without an extension.
local FOLDER_MARKERS = { CHART, "kustomization.yaml", "kustomization.yml" }
local TIMEOUT = 300
local HOOK = "helm.sh/hook"
local TEST_HOOKS = values.set { "test", "test-success", "test-failure" }

---@class klua.Recipe
---@field folder string
---@field marker string One of MARKERS.
---@field content any What that file holds, if it parses.

---Nil for an ordinary manifest of such a name, as Flux's Kustomization often is, or an empty one.
---@param file string
---@return klua.Recipe?
local function recipe_at(file)
  local folder, name = file:match "^(.-)/*([^/]*)$"
  if not values.position(MARKERS, name) or values.dig(sys.stat(file), "type") ~= "file" then
    return nil
  end
  local documents = errors.catch("Invalid", yaml.decode_all, sys.read(file))
  local content = values.filter(documents or {}, values.is_map)[1]
  if documents and not content then
    return nil
  end
  local api_version = values.dig(content, "kind") and content.apiVersion
  if type(api_version) ~= "string" or api_version:find "^kustomize%.config%.k8s%.io/" then
    return { folder = file == name and "." or folder, marker = name, content = content }
  end
end

---@param path string A folder, or the file that marks it.
---@return klua.Recipe?
function render.recipe_of(path)
  local recipe = recipe_at(path)
  for _, marker in ipairs(FOLDER_MARKERS) do
    recipe = recipe or recipe_at(path .. "/" .. marker)
  end
  return recipe
end

---The path that has kustomize render the folder, whatever else it holds.
---@param folder string
---@return string
function render.kustomization_in(folder)
  local name = values.filter(KUSTOMIZATIONS, function(candidate)
    return recipe_at(folder .. "/" .. candidate)
  end)[1]
  if not name then
    errors.invalid("%s is not a folder with a kustomization.yaml", folder)
  end
  return folder .. "/" .. name
end

---@param path string
---@return boolean
function render.is_chart(path)
  return values.dig(render.recipe_of(path), "marker") == CHART
end

---Templates and patches are no manifests, and which overlay is meant is for the user to say.
---@param path string
---@param files string[] What it has been expanded to.
function render.check_has_none(path, files)
  for _, file in ipairs(files) do
    local recipe = recipe_at(file)
    if recipe then
      local format = "%s includes %s; to render %s, name that folder itself"
      errors.invalid(format, path, file, recipe.folder)
    end
  end
end

---@param recipe klua.Recipe
---@param checked table The bundle's options.
---@return string[][] commands Any of them will do.
local function commands_for(recipe, checked)
  -- A relative path could be taken for a flag, or for a chart of a repository.
  local folder = sys.realpath(recipe.folder)
  if recipe.marker ~= CHART then
    return { { "kustomize", "build", folder }, { "kubectl", "kustomize", folder } }
  end
  local release = checked.name or values.dig(recipe.content, "name") or "release"
  local words = { "helm", "template", "--include-crds", "--skip-tests" }
  if checked.namespace then
    table.insert(words, "--namespace=" .. checked.namespace)
  end
  values.append(words, checked.helm_args or {})
  return { values.append(words, { "--", tostring(release), folder }) }
end

---@param recipe klua.Recipe
---@param checked table The bundle's options.
---@return string text
---@return string name For messages.
function render.run(recipe, checked)
  local commands, programs = commands_for(recipe, checked), {}
  local words = values.filter(commands, function(command)
    table.insert(programs, command[1])
    return require("klua.system.programs").on_path(command[1])
  end)[1]
  if not words then
    local format = "%s has a %s; rendering it needs %s, which is not on PATH"
    errors.raise("Config", format, recipe.folder, recipe.marker, table.concat(programs, " or "))
  end
  local name = ("%s (%s %s)"):format(recipe.folder, words[1], words[2])
  local opts = { dry_run = "run", timeout = TIMEOUT, check = false }
  local result = require("klua.system.run").run(words, opts)
  local said = result.stderr:match "^%s*(.*%S)"
  if result.status ~= 0 then
    errors.invalid("%s: %s", name, said or ("exit status %d"):format(result.status))
  elseif said then
    core.notice(("%s: %s"):format(name, said))
  end
  return result.stdout, name
end

---A bundle has no hooks. One that is meant for a deletion or a rollback must not run at an apply.
---@param obj table From a chart.
---@param origin string
---@return boolean is_kept
function render.settle_hook(obj, origin)
  local hook = values.dig(obj, "metadata", "annotations", HOOK)
  local events = values.matches(type(hook) == "string" and hook or "", "[^,%s]+")
  local others = values.filter(events, function(event)
    return not TEST_HOOKS[event]
  end)
  if not others[1] then
    return not events[1]
  end
  local is_kept = hook:find "install" ~= nil or hook:find "upgrade" ~= nil
  local outcome = is_kept and "is applied like any other object" or "is left out"
  core.warn(("%s: %s %s, a %s hook, %s"):format(origin, obj.kind, obj.metadata.name, hook, outcome))
  return is_kept
end

return render
