-- Runs every Lua example of the manual, and follows its links.
local helpers = require "spec.helpers"
local klua = require "klua"

local function pages()
  local found = { "README.md" }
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

local FILES = {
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

describe("the manual", function()
  local cluster, kube
  setup(function()
    cluster = helpers.own_cluster()
    kube = klua.connect { kubeconfig = cluster.kubeconfig }
    install(kube, "velero.io", "Backup", "v1")
    install(kube, "example.com", "Website", "v1")
    install(kube, "gateway.networking.k8s.io", "HTTPRoute", "v1")
  end)

  for _, page in ipairs(pages()) do
    local text = read_page(page)
    for position, example in text:gmatch "()```lua\n(.-)```" do
      local line = select(2, text:sub(1, position):gsub("\n", "")) + 1
      it(("has an example that runs at %s:%d"):format(page, line), function()
        local namespace = helpers.unique()
        kube:resource("v1/Namespace"):create { metadata = { name = namespace } }
        local result = helpers.klua(
          { "--kubeconfig", cluster.kubeconfig, "-n", namespace, "-" },
          { stdin = as_script(example), cwd = helpers.temp_dir(FILES), timeout = 180 }
        )
        local mistake = for_example(MISTAKES, example)
        assert.equal(mistake and 1 or 0, result.status, result.stderr)
        assert.matches(mistake or "", result.stderr, 1, true)
      end)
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
