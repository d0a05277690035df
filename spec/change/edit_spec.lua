local Random = require "spec.helpers.random"
local bundles = require "spec.helpers.bundles"
local helpers = require "spec.helpers"
local klua = require "klua"
local terminal = require "spec.helpers.terminal"

local merge = helpers.private "klua.change.merge"

describe("R:edit", function()
  local kube, Deployment, temp, log

  ---Makes a shell script the editor. `$1` is the file, and `meanwhile` runs Lua with `Deployment`.
  local function editor(script)
    local prelude = [[#!/bin/sh
meanwhile() { %s/klua --kubeconfig %s -n %s -e "Deployment = kube:resource 'deploy' $1"; }
]]
    prelude = prelude:format(helpers.build, helpers.cluster().kubeconfig, kube.namespace)
    local path = helpers.temp_file(prelude .. script)
    helpers.setenv { EDITOR = path, KUBE_EDITOR = false, TMPDIR = temp }
    return path
  end

  ---With no terminal, whatever the specs were started from.
  local function edit(...)
    local code = 'print(kube:resource("deploy"):edit("web").spec.replicas)'
    local args = { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace, ... }
    table.move({ "-e", code }, 1, 2, #args + 1, args)
    return helpers.klua(args, { stdin = "" })
  end

  local function leftovers()
    return helpers.output { "find", temp, "-path", "*klua-edit-*", "-printf", "%m " }
  end

  before_each(function()
    kube, temp, log = helpers.client(), helpers.temp_dir(), bundles.capture_log()
    Deployment = kube:resource "deploy"
    Deployment:create(bundles.deployment "web")
  end)

  it("writes what was changed, also when saved with a byte order mark and CRLF", function()
    editor [[sed -i -e 's/replicas: 1/replicas: 3/' -e 's/$/\r/' -e '1s/^/\xef\xbb\xbf/' "$1"]]
    local stored = Deployment:edit "web"
    assert.same({ 3, nil }, { stored.spec.replicas, stored.metadata.managedFields })
    assert.same(stored, Deployment:get "web")
    assert.equal("", leftovers())
  end)

  it("writes nothing for a file that is unchanged or empty, or in a dry run or a plan", function()
    local before = Deployment:get "web"
    for _, script in ipairs { "true", ': > "$1"' } do
      editor(script)
      assert.same(before, Deployment:edit "web")
    end
    assert.matches("is left as it was", log[2])
    editor [[sed -i 's/replicas: 1/replicas: 3/' "$1"]]
    assert.equal(3, Deployment:edit("web", { dry_run = true }).spec.replicas)
    local changes = kube:plan(function(planning)
      planning:resource("deploy"):edit "web"
    end)
    assert.matches("+%s+replicas: 3", changes[1].diff)
    assert.same(before, Deployment:get "web")
  end)

  it("merges with a write that was made meanwhile, down to a list's items", function()
    editor [[
      meanwhile "Deployment:update('web', function(d) d.spec.replicas = 7
        table.insert(d.spec.template.spec.containers, 1, { name = 'side', image = 'side:1' }) end)"
      sed -i 's/app:1/app:2/' "$1"]]
    local stored = Deployment:edit "web"
    assert.equal(7, stored.spec.replicas)
    assert.same({ "side:1", "app:2" }, klua.query(stored, "..image"))
  end)

  it("keeps the text, privately, whenever it is not written", function()
    for change, problem in pairs {
      ["s/replicas: 1/replicas: -1/"] = "must be greater than or equal to 0",
      ["s/replicas: 1/replicsa: 2/"] = 'unknown field "spec.replicsa"',
      ["s/name: web/name: other/"] = "metadata.name cannot be changed",
      ["s/^status:.*/status: { replicas: 1 }/"] = "would discard the change of status",
      ["s/^kind: /\\tkind: /"] = "web.yaml:4:",
      ["q3"] = "ended with status 3",
    } do
      temp = helpers.temp_dir()
      editor(([[sed -i '%s' "$1"; status=$?; echo '# mine' >> "$1"; exit $status]]):format(change))
      local result = edit()
      assert.equal(1, result.status)
      assert.matches(problem, result.stderr, 1, true)
      assert.matches("# mine\n$", helpers.read_file(result.stderr:match "kept in (%S+)"))
      assert.equal("700 600 ", leftovers())
    end
    assert.equal(1, Deployment:get("web").metadata.generation)
  end)

  it("on a terminal, opens again with the refusal; a clash is overwritten only then", function()
    local path = editor [[
      if grep -q 'somebody else has changed .spec.replicas' "$1"; then sed -i '/^#>/d' "$1"
      elif grep -q 'greater than' "$1"; then sed -i 's/replicas: -1/replicas: 2/' "$1"
        meanwhile "Deployment:scale('web', 7)"
      else [ -t 0 ] && [ -t 1 ] && sed -i 's/replicas: 1/replicas: -1/' "$1"; fi
      echo opened]]
    local args = { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace }
    local session = terminal(args, { env = { EDITOR = path } })
    local shown = session:enter 'kube:resource("deploy"):edit("web").spec.replicas'
    assert.equal("opened\nopened\nopened\n2", shown)

    helpers.write_file(path, "#!/bin/sh\nsed -i 's/replicas: 2/replicas: -1/' \"$1\"")
    shown = session:enter 'kube:resource("deploy"):edit "web"'
    assert.matches("your text is kept in.*greater than", shown)
    assert.equal(0, session:leave())
  end)

  it("lets the editor save its recovery file when klua is interrupted", function()
    editor [[
      trap 'echo unsaved > "$1.save"; exit 1' TERM
      kill -TERM $PPID
      while sleep 0.05; do :; done]]
    local result = edit()
    assert.equal(143, result.status)
    local folder = result.stderr:match "recovery files are kept in (%S+)"
    assert.equal("unsaved\n", helpers.read_file(folder .. "/web.yaml.save"))
  end)

  it("opens no editor in the sandbox, or for a read-only client", function()
    editor "echo opened"
    local problems = { ["--sandbox"] = "in the sandbox", ["--read-only"] = "read-only" }
    for flag, problem in pairs(problems) do
      local result = edit(flag)
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches(problem, result.stderr, 1, true)
    end
  end)

  it("merges random changes to different fields into what both give in turn", function()
    local random = Random.new(13)
    local NAMES = { "a", "b", "c", "d", "e", "f" }
    local base = Deployment:update("web", function(obj)
      obj.metadata.labels = { a = "0", d = "0" }
      obj.spec.template.spec.containers[1].env =
        { { name = "a", value = "0" }, { name = "b" }, { name = "d" }, { name = "e", value = "0" } }
    end, { managed_fields = true })
    local function env_of(obj)
      return obj.spec.template.spec.containers[1].env
    end
    local function random_change(first)
      local name, value =
        NAMES[first + random:integer(3) - 1], random:pick { "1", "2", false } or nil
      return random:pick {
        function(obj)
          obj.metadata.labels[name] = value
        end,
        function(obj)
          local pod = obj.spec.template.spec
          pod.nodeSelector = pod.nodeSelector or {}
          pod.nodeSelector[name] = value or "0"
        end,
        function(obj)
          local env = env_of(obj)
          for position, item in ipairs(env) do
            if item.name == name then
              item.value = value
              return value or table.remove(env, position)
            end
          end
          table.insert(env, { name = name, value = value })
        end,
      }
    end
    local function changed(obj, changes)
      obj = klua.copy(obj)
      for _, change in ipairs(changes) do
        change(obj)
      end
      return obj
    end
    local function sorted(obj)
      table.sort(env_of(obj), function(a, b)
        return a.name < b.name
      end)
      return obj
    end
    for _ = 1, 100 do
      local ours, theirs = {}, {}
      for i = 1, random:integer(4) do
        ours[i], theirs[i] = random_change(1), random_change(4)
      end
      local edited, alone, live = changed(base, ours), klua.copy(base), changed(base, theirs)
      local expected = changed(live, ours)
      assert.same({}, merge.into(base, edited, alone))
      assert.same(edited, alone)
      assert.same({}, merge.into(base, edited, live))
      assert.same(sorted(expected), sorted(live))
    end

    local edited, live = klua.copy(base), klua.copy(base)
    env_of(edited)[2].value = "1"
    table.remove(env_of(live), 2)
    assert.equal(1, #merge.into(base, edited, live))

    -- An item without its key must reach the server, which will say what is wrong with it.
    edited, live = klua.copy(base), klua.copy(base)
    table.insert(env_of(edited), { nmae = "g" })
    merge.into(base, edited, live)
    assert.same(edited, live)
  end)
end)
