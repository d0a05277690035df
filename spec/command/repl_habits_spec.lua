local helpers = require "spec.helpers"
local klua = require "klua"

local habits = helpers.private "klua.command.repl.habits"

local function answer(source, variables)
  return habits.answer(source, function(name)
    return (variables or {})[name]
  end)
end

local function lua_for(command)
  return assert(assert(answer(command), command):match "\n  (.*)$", command)
end

describe("a kubectl habit at the prompt", function()
  it("is answered, and not run", function()
    local ran = helpers.klua({ "-i" }, { stdin = "get pods\nkubectl --context x get ns\n- 1\n" })
    assert.matches('\n  kube:resource("pods"):list()\n', ran.stderr, 1, true)
    assert.matches('klua.connect({ context = "x" }):resource("ns"):list()', ran.stderr, 1, true)
    assert.matches("%-1\n", ran.stdout)
  end)

  it("has the Lua for its flags", function()
    for command, expected in pairs {
      ["k get po -A -l 'a in (b)'"] = 'kube:resource("po"):list '
        .. '{ all_namespaces = true, labels = "a in (b)" }',
      ["logs -f web -c app --tail=5"] = 'for line in kube:logs("web", '
        .. '{ container = "app", follow = true, tail = 5 }) do print(line) end',
      ["edit deploy/web -nshop"] = 'kube:resource("deploy"):edit("web", { namespace = "shop" })',
      ["rollout status deploy web"] = 'kube:resource("deploy"):wait "web"',
      ["get pods -w"] = 'for event, obj in kube:resource("pods"):watch() do '
        .. "print(event, obj.metadata.name) end",
      ["create ns a"] = 'kube:resource("ns"):create { metadata = { name = "a" } }',
      ["config use-context prod"] = 'use "prod"',
      ["logs -l app=web"] = "for line, pod, container in kube:logs "
        .. '{ labels = "app=web", tail = 10 } do print(pod, container, line) end',
      ["logs deploy/web -n shop -f"] = "for line, pod, container in kube:logs("
        .. 'kube:resource("deploy"):get("web", { namespace = "shop" }), { follow = true }) '
        .. "do print(pod, container, line) end",
      ["exec -it web -c a -- sh"] = 'kube:exec("web", { "sh" }, { tty = true, container = "a" })',
      ["exec pod/web -- ls -l"] = 'kube:exec("web", { "ls", "-l" }, { on_line = print })',
      ["port-forward web 8080:80"] = 'forward = kube:forward("web", 80, { local_port = 8080 })',
      ["port-forward svc/web :http"] = "forward = kube:forward("
        .. 'kube:resource("svc"):get "web", "http")',
      ["cp shop/web:/a b"] = 'klua.fs.write("b", '
        .. 'kube:exec("shop/web", { "cat", "--", "/a" }).stdout)',
      ["cp web:/etc/a ."] = 'klua.fs.write("./a", '
        .. 'kube:exec("web", { "cat", "--", "/etc/a" }).stdout)',
      ["logs web --tail=-1"] = 'for line in kube:logs "web" do print(line) end',
      ["logs -l a --tail -1"] = 'for line, pod, container in kube:logs { labels = "a" } '
        .. "do print(pod, container, line) end",
      ["drain a --grace-period=-1 --timeout=1m"] = 'kube:drain("a", { timeout = 60 })',
      ["rollout status ds/a --timeout=1.5s"] = 'kube:resource("ds"):wait("a", { timeout = 1.5 })',
      ["rollout restart ds -l a"] = 'for _, obj in ipairs(kube:resource("ds"):list '
        .. '{ labels = "a" }) do kube:resource("ds"):restart(obj) end',
      ["rollout restart deploy/web"] = 'kube:resource("deploy"):restart "web"',
      ["uncordon a"] = 'kube:resource("nodes"):patch("a", { spec = { unschedulable = false } })',
      ["drain a --ignore-daemonsets --grace-period 5"] = 'kube:drain("a", '
        .. "{ ignore_daemonsets = true, grace_period = 5 })",
      ["ns kube-system"] = 'ns "kube-system"',
      ["api-resources"] = "kube:resources()",
      [ [[get cm '"..os.exit()..\']] ] = [[kube:resource("cm"):get "\"..os.exit()..\\"]],
    } do
      assert.equal(expected, lua_for(command))
    end
  end)

  it("gets a page of help where a line would leave something out", function()
    local help = helpers.private "klua.command.reference.help"
    for _, command in ipairs {
      "delete pod a --dry-run=server",
      "delete pod a b",
      "delete pods",
      "delete pods --all=false",
      "get pods | grep a",
      "get pods -l a -l b",
      "get pod a -w",
      "scale deploy/web",
      "wait pod/a",
      "delete pod a --force",
      "delete pod a -- b",
      "exec -i web -- cat",
      "exec web -- ls | wc",
      "port-forward web 80 443",
      "cp a b",
      "drain a --timeout 0",
      "drain a --grace-period soon",
      "logs a --since=0s",
      "exec web -- ls|wc",
      "exec web -- echo 'a",
      "exec web -- echo a\\",
      "cp site/ web:/srv",
      "logs a b",
    } do
      assert.is_string(help.text(klua, answer(command):match 'see help "(.*)"$', {}))
    end
    assert.matches('"R:restart"$', answer "rollout restart deploy a b")
    assert.matches("see help%(%)$", answer "kubectl")
    assert.matches("see help%(%)$", answer "top pods")
  end)

  it("is split as a shell splits it", function()
    local random = require("spec.helpers.random").new(1)
    local pieces =
      { "a", " ", "\\ ", "\\\\", "\\;", "\\'", '\\"', "''", [['\" |']], [["\"\a\\\$'"]] }
    local kube = {
      exec = function(_, _, argv)
        return table.concat(argv, "\n") .. "\n"
      end,
    }
    for _ = 1, 30 do
      local line = "a"
      for _ = 1, 8 do
        line = line .. pieces[random:integer(#pieces)]
      end
      line = line .. " # comment"
      local split = load("return " .. lua_for("exec web -- " .. line), line, "t", { kube = kube })
      assert.equal(helpers.run({ "sh", "-c", "printf '%s\\n' " .. line }).stdout, assert(split)())
    end
  end)

  it("is not seen in Lua", function()
    for _, source in ipairs {
      "get",
      "get = 1",
      "logs or 1",
      "x y",
      "k v",
      "-- get pods",
      "events[1]",
      "get(1)",
    } do
      assert.is_nil(answer(source), source)
    end
    assert.is_nil(answer("scale -x", { scale = true }))
    assert.is_nil(answer('ns "a"', { ns = true }))
  end)

  it("gets Lua that does it", function()
    local kube = helpers.client()
    local function perform(command)
      local lua, env = lua_for(command), { kube = kube, klua = klua }
      return assert(load("return " .. lua, "=" .. command, "t", env))()
    end
    local path = helpers.temp_file "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a } }"
    assert.equal(1, #perform("diff -f " .. path))
    perform("apply -f " .. path)
    perform "label cm a x=1 app.io/y=2 --overwrite"
    perform "annotate cm/a note='a b'"
    perform [[patch cm a -p '{"data":{"k":"v"}}']]
    assert.same({ ["app.io/y"] = "2" }, perform("label cm a x-").metadata.labels)
    local object, events = perform "describe cm a"
    assert.same({ "a b", "v", {} }, { object.metadata.annotations.note, object.data.k, events })
    assert.same({ "v" }, perform "get cm -o jsonpath='{.items[*].data.k}'")
    assert.equal(1, #perform "get cm,secrets --field-selector metadata.name=a")
    assert.equal(0, #perform "events --for cm/a")
    assert.is_true(perform "auth can-i list pods -A")
    assert.matches("metadata", tostring(perform "explain cm.metadata"))
    assert.equal(1, perform "delete cm --all")
    assert.is_false(perform "delete cm/a")
  end)
end)
