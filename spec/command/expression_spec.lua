local helpers = require "spec.helpers"
local klua = require "klua"
local terminal = require "spec.helpers.terminal"

describe("klua -p", function()
  it("prints the values of a final expression", function()
    for expected, args in pairs {
      ["2\n"] = { "-p", "1 + 1" },
      ["-1\tnil\n"] = { "-p", "-1, nil" },
      ["- 1\n"] = { "-p", "klua.map({ -1 }, math.abs)" },
      ["a: 1\n"] = { "-p", "local t = { a = 1 }; t" },
      [""] = { "-p", "x = 1" },
      ['"a"\n"-o"\n'] = { "-p", "...", "a", "-ojson", "--", "-o" },
      ["1\n---\n2\n"] = { "--output=yaml", "-p", "1, 2" },
      ['{"a":1}\n[2]\n'] = { "-p", "{ { a = 1 }, { 2 } }", "-o", "jsonl" },
      ["a\nb\\nc\n"] = { "-p", "{ 'a', 'b\\nc' }", "-o", "name" },
      ["n\n1\n"] = { "-p", "{ n = 1 }", "-o", "csv" },
      ["nil\n"] = { "--sandbox", "-p", "io" },
    } do
      assert.same({ status = 0, stdout = expected, stderr = "" }, helpers.klua(args))
    end
  end)

  it("fails as a script does", function()
    for expected, args in pairs {
      ["-p:1: no"] = { "-p", "error 'no'" },
      ["-p:1: unexpected symbol"] = { "-p", ")" },
      ['kube:resource("pods"):list()'] = { "-p", "get pods" },
      ["not this number"] = { "-p", "{ 1 }", "-o", "name" },
      ["is an iterator"] = { "-p", "io.lines '/dev/null'" },
      ["time limit"] = { "--max-time", "50ms", "-p", "while true do end" },
    } do
      local ran = helpers.klua(args)
      assert.same({ 1, "" }, { ran.status, ran.stdout })
      assert.matches(expected, ran.stderr, 1, true)
    end
  end)

  it("exits with 2 for wrong usage", function()
    for expected, args in pairs {
      ["unknown format 'xml'"] = { "-p", "1", "-o", "xml" },
      ["-o goes with -p"] = { "-o", "yaml", "-e", "" },
      ["-A goes with -p"] = { "-A", "script.lua" },
      ["cannot be combined"] = { "-p", "1", "-e", "" },
      ["only once"] = { "-p", "1", "-p", "2" },
      ["-p needs a value"] = { "-p", "" },
    } do
      local ran = helpers.klua(args)
      assert.equal(2, ran.status)
      assert.matches(expected, ran.stderr, 1, true)
    end
  end)

  it("leaves -p, -o and -A after a script to the script", function()
    local ran =
      helpers.klua { helpers.temp_file "print(...)", "-p", "1", "-o", "xml", "-oyaml", "-A" }
    assert.equal("-p\t1\t-o\txml\t-oyaml\t-A\n", ran.stdout)
  end)

  describe("on a cluster", function()
    local kube, other, label
    local DATA = { on = "yes", octal = "0644", text = "a\n  b\n", empty = "" }

    local function flags(...)
      return { "--kubeconfig", helpers.cluster().kubeconfig, "-n", kube.namespace, ... }
    end

    local function output(...)
      local ran = helpers.klua(flags(...))
      assert.same({ 0, "" }, { ran.status, ran.stderr })
      return ran.stdout
    end

    local function kubectl(args, opts)
      return helpers.kubectl({ "-n", kube.namespace, table.unpack(args) }, opts)
    end

    setup(function()
      kube, other, label = helpers.client(), helpers.client(), helpers.unique()
      for name, client in pairs { a = kube, b = kube, c = other } do
        local metadata = { name = name, labels = { [label] = "x" } }
        client:resource("cm"):create { metadata = metadata, data = DATA }
      end
      kube:resource("roles"):create { metadata = { name = "reader" } }
      kube:resource("secrets"):create { metadata = { name = "s" }, stringData = { k = "hidden" } }
      local containers = { { name = "c", image = "i" } }
      kube:resource("pods"):create { metadata = { name = "p" }, spec = { containers = containers } }
    end)

    it("prints kubectl's names and wide columns", function()
      local names = kubectl { "get", "cm,roles", "-o", "name" }
      assert.equal(names, output("-p", "kube:list 'cm,roles'", "-o", "name"))
      local function cells(text)
        return (text:gsub(" %d+[sm]%w*", ""):gsub(" +", " "))
      end
      local wide = kubectl { "get", "pods", "-o", "wide" }
      assert.equal(cells(wide), cells(output("-p", "kube:resource('pods'):list()", "-owide")))
    end)

    it("prints what kubectl apply takes back", function()
      for _, format in ipairs { "yaml", "json", "jsonl" } do
        local printed = output("-p", "kube:list 'cm,roles'", "-o", format)
        local applied = kubectl({ "apply", "-f", "-", "-o", "name" }, { stdin = printed })
        assert.equal("configmap/a\nconfigmap/b\nrole.rbac.authorization.k8s.io/reader\n", applied)
        assert.same(DATA, kube:resource("cm"):get("a").data)
      end
    end)

    it("makes a List of an empty list too, and klua.show of none", function()
      for _, source in ipairs { "kube:resource('deploy'):list()", "kube:list 'deploy,sts'" } do
        assert.equal("apiVersion: v1\nitems: []\nkind: List\n", output("-p", source, "-oyaml"))
        assert.equal("", output("-p", source, "-oname"))
      end
      local shown = output("-e", "klua.show(kube:list 'cm', { format = 'json' })")
      assert.equal(2, #klua.json.decode(shown))
    end)

    it("says once that Secrets are masked, if a pipe gets the masks", function()
      local twice = "for _ = 1, 2 do klua.show(kube:resource('secrets'):get 's') end"
      for _, args in ipairs { flags("-p", "kube:list 'secrets'", "-ojson"), flags("-e", twice) } do
        local ran = helpers.klua(args)
        assert.matches("^[^\n]*Secrets are masked[^\n]*\n$", ran.stderr)
        assert.not_matches(klua.base64.encode "hidden", ran.stdout, 1, true)
      end
      assert.matches("^NAME", output("-p", "kube:list 'secrets'"))
      local screen = terminal(flags("-e", twice), { prompts = false })
      assert.equal(0, screen:wait())
      assert.matches("***", screen:raw(), 1, true)
      assert.not_matches("masked", screen:raw())
    end)

    it("prints masks that cannot overwrite a Secret", function()
      local manifest =
        "{ apiVersion='v1', kind='Secret', metadata={ name='s' }, stringData={ k='new' } }"
      for _, source in ipairs { "kube:list 'secrets'", manifest } do
        local printed = helpers.klua(flags("-p", source, "-oyaml")).stdout
        assert.matches(" k: .%*%*%*", printed)
        assert.is_false(pcall(kubectl, { "apply", "-f", "-" }, { stdin = printed }))
        assert.equal("hidden", klua.base64.decode(kube:resource("secrets"):get("s").data.k))
      end
    end)

    it("prints mere metadata in a form that cannot empty an object", function()
      local client = helpers.client()
      local function apply(stdin)
        return helpers.kubectl({ "-n", client.namespace, "apply", "-f", "-" }, { stdin = stdin })
      end
      apply "apiVersion: v1\nkind: Secret\nmetadata: { name: s }\nstringData: { k: hidden }"
      local partial = "kube:list('secrets', { metadata_only = true, namespace = ... })"
      for format, source in pairs { jsonl = partial, yaml = ("klua.clean(%s)"):format(partial) } do
        local printed = helpers.klua(flags("-p", source, client.namespace, "-o", format)).stdout
        assert.matches("PartialObjectMetadata", printed)
        assert.not_matches("hidden", printed)
        assert.is_false(pcall(apply, printed))
      end
      assert.equal("hidden", klua.base64.decode(client:resource("secrets"):get("s").data.k))
    end)

    it("lists all namespaces with -A, unless the expression names one", function()
      local source = [[
        local C, labels, home = kube:resource "cm", ...
        local seen, watched = 0, 0
        for _ in C:each { labels = labels } do seen = seen + 1 end
        for _ in C:watch { labels = labels, timeout = 30 } do
          watched = watched + 1
          if watched == 3 then break end
        end;
        #C:list { labels = labels }, seen, watched, #kube:list("cm", { labels = labels }),
          #C:list { namespace = home }, #kube:with({ namespace = home }):list "cm",
          #C:list { all_namespaces = false }]]
      assert.equal("3\t3\t3\t3\t1\t1\t2\n", output("-p", source, "-A", label, other.namespace))
      local table = output("-A", "-p", "kube:resource('cm'):list { labels = ... }", label)
      assert.matches("^NAMESPACE +NAME +DATA", table)
    end)

    it("does not let -A widen a delete", function()
      local source = "kube:resource('cm'):delete_all { labels = ..., where = next }"
      local ran = helpers.klua(flags("-A", "-p", source, label))
      assert.matches("-A is only for reading", ran.stderr, 1, true)
      assert.equal(3, #kube:resource("cm"):list { labels = label, all_namespaces = true })
    end)
  end)
end)
