-- Runs the examples of the manual, and follows its links.
local c_program = require "spec.helpers.c_program"
local helpers = require "spec.helpers"
local klua = require "klua"

local function pages()
  local found = { "README.md", "CHANGELOG.md" }
  for name in helpers.output({ "ls", helpers.root .. "/docs" }):gmatch "([^\n]+%.md)\n" do
    found[#found + 1] = "docs/" .. name
  end
  return found
end

local function read_page(page)
  return helpers.read_file(helpers.root .. "/" .. page)
end

local FREE_FORM = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true }

local function install(kube, group, kind, version)
  local plural = kind:lower() .. "s"
  local served = { name = version, served = true, storage = true }
  served.subresources, served.schema = { status = klua.object() }, { openAPIV3Schema = FREE_FORM }
  local annotations = { ["api-approved.kubernetes.io"] = "unapproved, for a spec" }
  kube:install {
    apiVersion = "apiextensions.k8s.io/v1",
    kind = "CustomResourceDefinition",
    metadata = { name = plural .. "." .. group, annotations = annotations },
    spec = {
      group = group,
      scope = "Namespaced",
      names = { kind = kind, plural = plural },
      versions = { served },
    },
  }
end

local SCRIPT = "#!/usr/bin/env klua\nprint(kube:version().major)\n"
local FILES = {
  ["backup.lua"] = SCRIPT,
  ["migrate.lua"] = SCRIPT,
  ["report.lua"] = SCRIPT,
  ["script.lua"] = SCRIPT,
  ["manifests/prod/web.yaml"] = [[
{ apiVersion: v1, kind: Namespace, metadata: { name: prod } }
---
{ apiVersion: v1, kind: Service, metadata: { name: web }, spec: { ports: [{ port: 80 }] } }
]],
}

-- What an example takes for granted, by a text that only that example holds.
local SETTINGS = {
  ['Backup:wait("now"'] = [[
    klua.spawn(function()
      local R = kube:resource "velero.io/v1/Backup"
      R:wait("now", { test = next })
      R:patch("now", { status = { phase = "Completed" } }, { subresource = "status" })
    end)]],
  ["}:run()"] = [[
    kube:resource("websites"):create { metadata = { name = "a" }, spec = { title = "A" } }
    klua.spawn(function()
      kube:resource("example.com/v1/Website"):wait "a"
      os.exit(0)
    end)]],
  ["greeter:run()"] = [[
    klua.spawn(function()
      local config = kube:resource("cm"):wait("hello", { test = next })
      os.exit(config.data.text == "Hello, world")
    end)]],
  ["Route:overlay"] = [[
    local spec = { rules = { { name = "a" } } }
    kube:resource("httproutes"):create { metadata = { name = "shop" }, spec = spec }
    function migrate_database() end]],
  ["spec.tll"] = 'kube:resource("backups"):create { metadata = { name = "nightly" }, spec = {} }',
  ["pcall(serve)"] = "function serve() end",
}

-- An example that is there to show a mistake, and what the server says to it.
local MISTAKES = { ["spec.tll"] = "name or generateName is required" }

local function for_example(by_text, example)
  for text, value in pairs(by_text) do
    if example:find(text, 1, true) then
      return value
    end
  end
end

---An example that ends in a comma is some of a controller's options.
local function as_script(example)
  if example:find ",\n$" then
    local format = 'klua.controller { resource = kube:resource "websites", reconcile = print,\n%s}'
    example = format:format(example)
  end
  return (for_example(SETTINGS, example) or "") .. "\n;" .. example
end

local C_PROGRAM = [[
#include <klua.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#define report(code, causes) printf("%%d %%s\n", code, causes)
%s
int main(void) {
  klua_host *host = klua_new();
  const char *path = "script.lua";
  {
%s
  }
  klua_free(host);
}
]]

---Each runs an example in a folder with FILES, on the cluster, and returns the result.
local RUNNERS = {
  lua = function(example, opts)
    opts.stdin = as_script(example)
    return helpers.klua({ "-n", opts.namespace, "-" }, opts)
  end,
  sh = function(example, opts)
    opts.env.PATH = helpers.build .. ":" .. os.getenv "PATH"
    opts.env.XDG_STATE_HOME = opts.cwd
    return helpers.run({ "sh", "-ec", example }, opts)
  end,
  c = function(example, opts)
    local functions = {}
    local statements = example:gsub("%f[^\0\n]static .-\n}\n", function(definition)
      table.insert(functions, definition)
      return ""
    end)
    local source = C_PROGRAM:format(table.concat(functions), statements)
    return helpers.run({ c_program.compile(helpers.temp_file(source, "example.c")) }, opts)
  end,
}

---Building, installing, the samples, the recipes and what needs a pod have specs of their own.
local function is_run_here(page, language, example)
  if page == "docs/recipes.md" or page == "docs/pods.md" or page == "docs/workloads.md" then
    return false
  end
  local uses_klua = example:find "^klua " or example:find "^%./" or example:find "klua local"
  return RUNNERS[language] and (language ~= "sh" or uses_klua and not example:find "samples/")
end

describe("the manual", function()
  local kubeconfig, kube
  setup(function()
    local config = klua.json.decode(helpers.read_file(helpers.own_cluster().kubeconfig))
    config.contexts[2] = { name = "staging", context = config.contexts[1].context }
    kubeconfig = helpers.temp_file(klua.json.encode(config))
    kube = klua.connect { kubeconfig = kubeconfig }
    install(kube, "velero.io", "Backup", "v1")
    install(kube, "example.com", "Website", "v1")
    install(kube, "gateway.networking.k8s.io", "HTTPRoute", "v1")
  end)

  for _, page in ipairs(pages()) do
    local text = read_page(page)
    for position, language, example in text:gmatch "()```(%a*)\n(.-)```" do
      local line = select(2, text:sub(1, position):gsub("\n", "")) + 1
      if is_run_here(page, language, example) then
        it(("has an example that runs at %s:%d"):format(page, line), function()
          local opts =
            { namespace = helpers.unique(), cwd = helpers.temp_dir(FILES), timeout = 180 }
          opts.env = { KUBECONFIG = kubeconfig }
          kube:resource("v1/Namespace"):create { metadata = { name = opts.namespace } }
          local result, mistake = RUNNERS[language](example, opts), for_example(MISTAKES, example)
          assert.equal(mistake and 1 or 0, result.status, result.stderr)
          assert.matches(mistake or (language == "c" and "^$" or ""), result.stderr)
        end)
      end
    end
  end

  it("links only to files that exist, and the README to every page", function()
    for _, page in ipairs(pages()) do
      local folder = helpers.root .. "/" .. (page:match "^.*/" or "")
      for target in read_page(page):gmatch "%]%(([^:#)]+)[#)]" do
        assert.is_true(helpers.exists(folder .. target), page .. " links to " .. target)
      end
      assert.truthy(page == "README.md" or read_page("README.md"):find(page, 1, true), page)
    end
  end)
end)
