-- Runs both sides of each recipe in docs/recipes.md, and compares what they print or do.
local helpers = require "spec.helpers"
local klua = require "klua"
local new_web = require "spec.helpers.web"
local node = require "spec.helpers.node"

---A recipe is a heading, a block for kubectl and a block for klua.
---@param needs_node boolean Those of the section on running pods, or all others.
local function read_recipes(needs_node)
  local page, recipes = helpers.read_file(helpers.root .. "/docs/recipes.md"), {}
  local section = page:match "\n## Running pods\n.-\n## "
  for title, text in page:gsub("\n### ", "\0"):gmatch "\0([^\n]+)([^\0]*)" do
    local recipe = { title = title }
    for language, code in text:gmatch "```(%a*)\n(.-)```" do
      table.insert(recipe, { language = language, code = code })
    end
    if (section:find("\n### " .. title .. "\n", 1, true) ~= nil) == needs_node then
      table.insert(recipes, recipe)
    end
  end
  return recipes
end

local FILES = {
  ["conf/nginx.conf"] = "include site.conf;\n",
  ["conf/site.conf"] = "listen 80;\n",
  ["editor"] = '#!/bin/sh\nsed -i s/db-old/db-new/ "$1"\n',
  ["manifests/flags.yaml"] = "kind: ConfigMap\napiVersion: v1\nmetadata: { name: flags }\n"
    .. 'data: { beta: "on", theme: dark }\n',
  ["manifests/worker.yaml"] = "kind: Secret\napiVersion: v1\nmetadata: { name: worker }\n"
    .. "stringData: { key: one }\n",
}

local config, admin

local function fill_namespace(name)
  admin:resource("v1/Namespace"):create { metadata = { name = name } }
  local kube = admin:with { namespace = name }
  local text = helpers.read_file(helpers.root .. "/spec/fixtures/recipes.yaml")
  klua.map(klua.yaml.decode_all((text:gsub("NAMESPACE", name))), function(obj)
    local R, status = kube:resource(obj.apiVersion .. "/" .. obj.kind), obj.status
    obj.status = nil
    R:create(obj)
    if status then
      R:patch(obj.metadata.name, { status = status }, { subresource = "status" })
    end
  end)
  return kube
end

---Where one side of a recipe runs: a folder with FILES, and a client of its namespace.
local function new_place(kube)
  config.contexts[1].context.namespace = kube.namespace
  local folder = helpers.temp_dir(FILES)
  local env = {
    KUBECONFIG = helpers.temp_file(klua.json.encode(config)),
    KUBE_EDITOR = folder .. "/editor",
    PATH = helpers.build .. ":" .. os.getenv "PATH",
  }
  return { kube = kube, folder = folder, env = env }
end

---Starts a block, with the place's namespace for `shop`. A script's first line is its command.
local function start(block, place)
  local command = block.code:gsub("shop", place.kube.namespace)
  if block.language == "lua" then
    local script = command
    command = script:match "^%-%- (klua [^\n]+)"
    helpers.write_file(place.folder .. "/" .. command:match "%S+%.lua", script)
  end
  local argv = { "bash", "-e", "-o", "pipefail", "-c", command }
  return helpers.start(argv, { cwd = place.folder, env = place.env })
end

---The output without its alignment, and without ages, which move on between the two sides.
local function printed(_, result)
  local text = result.stdout:gsub("[ \t]+", " "):gsub(" %d[%dms]*[ms]%f[%s]", " AGE")
  return (text:gsub("\n$", ""))
end

---A namespace's objects, without what is bound to differ from those of another.
local function objects_of(kube)
  local objects = {}
  for _, obj in ipairs(kube:list "deploy,pods,svc,cm,secrets") do
    local template = klua.dig(obj, "spec", "template", "metadata", "annotations") or {}
    if template["kubectl.kubernetes.io/restartedAt"] then
      template["kubectl.kubernetes.io/restartedAt"] = "a time"
    end
    if obj.kind == "Service" then
      obj.spec.clusterIP, obj.spec.clusterIPs = nil, nil
    end
    local content = { labels = obj.metadata.labels, spec = obj.spec, data = obj.data }
    objects[obj.kind .. "/" .. obj.metadata.name] = content
  end
  return objects
end

local function stored(place)
  return objects_of(place.kube)
end

---The data of a TLS Secret whose certificate lasts for these days.
local function tls_data(days)
  local key = helpers.temp_file ""
  local command = 'openssl req -x509 -newkey ed25519 -nodes -subj /CN=web -keyout "$0" -days '
  local certificate = helpers.output { "sh", "-c", command .. days, key }
  return { ["tls.crt"] = certificate, ["tls.key"] = helpers.read_file(key) }
end

local WRITES = { outcome = stored }

-- A node that is named after the namespace, with a pod that goes at once.
local ON_OWN_NODE = {
  prepare = function(place)
    local kube, name = place.kube, place.kube.namespace .. "-1"
    kube:resource("v1/Node"):create { metadata = { name = name } }
    local uid = kube:resource("deploy"):get("web").metadata.uid
    local owner =
      { apiVersion = "apps/v1", kind = "Deployment", name = "web", uid = uid, controller = true }
    kube:resource("v1/Pod"):create {
      metadata = { name = "guest", ownerReferences = { owner } },
      spec = node.pod_spec { spec = { nodeName = name } },
    }
  end,
  outcome = function(place)
    local kube = place.kube
    assert.is_true(kube:resource("v1/Node"):get(kube.namespace .. "-1").spec.unschedulable)
    return { has_guest = kube:resource("v1/Pod"):find "guest" ~= nil }
  end,
}

-- The recipes that do more than print. Each side gets a namespace of its own. `prepare` adds to it,
-- `outcome` gives what the sides must agree on, and `status` is their exit status if it is not 0.
local SPECIAL = {
  ["Scale"] = WRITES,
  ["Set an image"] = WRITES,
  ["Add one label and remove another"] = WRITES,
  ["Edit"] = WRITES,
  ["Restart a Deployment"] = WRITES,
  ["Cordon a node"] = ON_OWN_NODE,
  ["Drain a node"] = ON_OWN_NODE,
  ["Delete failed pods"] = WRITES,
  ["A ConfigMap from files"] = WRITES,
  ["Apply a folder"] = WRITES,
  ["Delete what a folder holds"] = WRITES,

  ["Rotate a Secret"] = {
    outcome = function(place)
      local objects = stored(place)
      local data = objects["Secret/db"].data
      data.password = #klua.base64.decode(data.password)
      assert.equal(32, data.password)
      return objects
    end,
  },

  ["Unstick a namespace"] = {
    prepare = function(place)
      local ConfigMap = place.kube:resource "v1/ConfigMap"
      ConfigMap:patch("leftover", { metadata = { finalizers = { "example.com/gone" } } })
      ConfigMap:delete "leftover"
      admin:resource("v1/Namespace"):delete(place.kube.namespace)
    end,
    outcome = function(place)
      assert.is_nil(place.kube:resource("v1/ConfigMap"):find "leftover")
      return "gone"
    end,
  },

  ["Post expiring certificates to a webhook"] = {
    prepare = function(place)
      for name, days in pairs { soon = 20, later = 40 } do
        place.kube:resource("v1/Secret"):create {
          metadata = { name = name },
          type = "kubernetes.io/tls",
          stringData = tls_data(days),
        }
      end
      place.webhook = helpers.server(function()
        return 200, "ok"
      end)
      place.env.WEBHOOK = place.webhook.url .. "/hook"
    end,
    outcome = function(place)
      local posts = {}
      for _, request in ipairs(place.webhook:requests()) do
        local body = klua.json.decode(request.body)
        assert.matches("/soon needs", body.text)
        table.insert(posts, { request.method, request.path, request.headers["content-type"], body })
      end
      assert.equal(2, #posts) -- one for the namespace of each side
      return posts
    end,
  },

  ["Drift from git"] = {
    status = 1,
    prepare = function(place)
      local script = [[
        git init -q . && git add manifests
        git -c user.name=spec -c user.email=spec@example.com commit -qm manifests
        sed -i s/dark/uncommitted/ manifests/flags.yaml]]
      helpers.output({ "sh", "-ec", script }, { cwd = place.folder })
      place.kube:apply(klua.yaml.decode(FILES["manifests/worker.yaml"]))
    end,
    outcome = function(_, result)
      local changed = {}
      for line in result.stdout:gmatch "\n([+-] [^\n]*)" do
        table.insert(changed, line)
      end
      assert.same({ "+  theme: dark" }, changed)
      return changed
    end,
  },

  ["Back up a namespace, and restore it into another"] = {
    outcome = function(place)
      local copy = objects_of(admin:with { namespace = place.kube.namespace .. "-copy" })
      for name, original in pairs(stored(place)) do
        if not name:find "^Pod/" then
          assert.same(original, copy[name], name)
        end
      end
      return copy
    end,
  },
}

describe("the recipe", function()
  local shop, untouched
  -- With a cluster of its own, since some recipes read every namespace or every kind.
  setup(function()
    local kubeconfig = helpers.own_cluster().kubeconfig
    config = klua.json.decode(helpers.read_file(kubeconfig))
    admin = klua.connect { kubeconfig = kubeconfig }
    shop = fill_namespace "shop"
    fill_namespace "elsewhere"
    untouched = objects_of(shop)
  end)

  for _, recipe in ipairs(read_recipes(false)) do
    it(("'%s' does the same with kubectl and with klua"):format(recipe.title), function()
      assert.equal(2, #recipe)
      local special = SPECIAL[recipe.title]
      local check = special or { outcome = printed }
      local places, jobs, outcomes = {}, {}, {}
      for side, block in ipairs(recipe) do
        assert.is_true(select(2, block.code:gsub("\n", "")) <= 10, "it has over ten lines")
        places[side] = new_place(special and fill_namespace(helpers.unique()) or shop)
        if check.prepare then
          check.prepare(places[side])
        end
      end
      for side, block in ipairs(recipe) do
        jobs[side] = start(block, places[side])
      end
      for side, job in ipairs(jobs) do
        local result = job:wait()
        assert.equal(check.status or 0, result.status, result.stderr)
        outcomes[side] = check.outcome(places[side], result)
      end
      assert.same(outcomes[1], outcomes[2])
      assert.not_equal("", outcomes[1])
      assert.not_same(untouched, outcomes[1])
    end)
  end
end)

node.describe("on a node, the recipe", function()
  local shop
  setup(function()
    config = klua.json.decode(helpers.read_file(node.cluster().kubeconfig))
    shop = node.client()
    new_web(shop, 2)
    node.pod(shop, { name = "toolbox" })
  end)

  for _, recipe in ipairs(read_recipes(true)) do
    it(("'%s' prints the same with kubectl and with klua"):format(recipe.title), function()
      local outputs = {}
      for side, block in ipairs(recipe) do
        local result = start(block, new_place(shop)):wait()
        assert.equal(0, result.status, result.stderr)
        outputs[side] = printed(nil, result)
      end
      assert.equal(outputs[1], outputs[2])
      assert.not_equal("", outputs[1])
    end)
  end
end)
