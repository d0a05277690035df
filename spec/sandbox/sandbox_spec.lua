local helpers = require "spec.helpers"

local LOOP = "function() while true do end end"
local CLOSER = "local _ <close> = setmetatable({}, { __close = " .. LOOP .. " }) "
local ENDLESS =
  "setmetatable({}, { __len = function() return %s end, __index = %s, __newindex = rawequal })"
local BACKTRACK = "('a'):rep(200), ('a*'):rep(40) .. 'b'"
local BIG = "local s = ('\\0'):rep(15 << 20) local t = s .. 'x' "

local TIME = {
  ["a loop"] = "while true do end",
  ["a sleep"] = "klua.sleep(3600)",
  ["a sleep that cannot yield"] = "coroutine.wrap(klua.sleep)(3600)",
  ["pcall"] = "while true do pcall(" .. LOOP .. ") end",
  ["an xpcall handler"] = ("xpcall(%s, %s)"):format(LOOP, LOOP),
  ["coroutine.resume"] = "while true do coroutine.resume(coroutine.create(" .. LOOP .. ")) end",
  ["coroutine.close"] = "local co = coroutine.create(function() "
    .. CLOSER
    .. "coroutine.yield() end) coroutine.resume(co) coroutine.close(co)",
  ["a tree of short coroutines"] = "local function f(n) if n > 0 then "
    .. "coroutine.wrap(f)(n - 1) coroutine.wrap(f)(n - 1) end end f(40)",
  ["a chain of short tasks"] = "local function f() klua.spawn(f) end f() klua.sleep(3600)",
  ["a load reader"] = "while true do load(" .. LOOP .. ") end",
  ["source that is slow to compile"] = "load('return ' .. ('a or '):rep(1e6) .. 'a')",
  ["__close"] = CLOSER .. "while true do end",
  ["__close in a coroutine"] = "coroutine.wrap(function() " .. CLOSER .. "while true do end end)()",
  ["__close in a waiting task"] = "klua.spawn(function() "
    .. CLOSER
    .. "klua.sleep(3600) end):join()",
  ["an error's __tostring"] = "error(setmetatable({}, { __tostring = " .. LOOP .. " }))",
  ["collected errors"] = "klua.map({ 1, 2 }, " .. LOOP .. ", { on_error = 'collect' })",
  ["string.find"] = "string.find(" .. BACKTRACK .. ")",
  ["string.match as a method"] = "(('').match)(" .. BACKTRACK .. ")",
  ["string.gmatch"] = "string.gmatch(" .. BACKTRACK .. ")()",
  ["string.gsub"] = "string.gsub(" .. BACKTRACK .. ", '')",
  ["a balanced match"] = "('('):rep(1e6):find '%b()'",
  ["a regular expression"] = "klua.re [[(?i)(a+)\\1\\d]]:test(('a'):rep(1e6))",
  ["string.rep of nothing"] = "while true do (''):rep(math.maxinteger) end",
  ["table.move"] = "table.move({}, 1, math.maxinteger - 1, 2)",
  ["table.insert"] = "table.insert(" .. ENDLESS:format("1 << 62", "nil") .. ", 1, 1)",
  ["table.remove"] = "table.remove(" .. ENDLESS:format("1 << 62", "nil") .. ", 1)",
  ["table.sort"] = "table.sort(" .. ENDLESS:format("1 << 30", "rawlen") .. ")",
  ["schema validation"] = [[
    local items = { type = "string", pattern = "^(a+)+$" }
    local schema = { type = "object", properties = { x = { type = "array", items = items } } }
    local crd = klua.crd {
      apiVersion = "apiextensions.k8s.io/v1", kind = "CustomResourceDefinition",
      metadata = { name = "as.a.io" },
      spec = {
        group = "a.io", scope = "Cluster", names = { kind = "A", plural = "as" },
        versions = {
          { name = "v1", served = true, storage = true, schema = { openAPIV3Schema = schema } },
        },
      },
    }
    local x = {} for i = 1, 20000 do x[i] = ("a"):rep(40) .. "b" end
    crd:validate { apiVersion = "a.io/v1", kind = "A", metadata = { name = "a" }, x = x }]],
  ["a CEL expression"] = "while true do pcall(klua.cel, 'n.all(a, n.all(b, !s.matches(p)))', "
    .. "{ n = { ('x'):rep(999):byte(1, -1) }, s = ('a'):rep(40) .. 'b', "
    .. "p = '^(a+)+$' }) end",
  ["a CEL pattern that scans from every position"] = "local s = ('a'):rep(1e6) "
    .. "while true do pcall(klua.cel, 's.matches(p)', { s = s, p = '[a-z]*[0-9]' }) end",
  ["deeply nested YAML"] = "klua.yaml.decode(('['):rep(500) .. ('1,'):rep(1e7))",
  ["comparing long strings"] = BIG .. "while s < t do end",
  ["scanning long strings"] = BIG .. "while utf8.len(s) do end",
}

local MEMORY = {
  ["a growing table"] = "local t = {} while true do t[#t + 1] = true end",
  ["small objects"] = "local all while true do all = { all } end",
  ["doubling a string"] = "local s = 'x' while true do s = s .. s end",
  ["string.rep"] = "pcall(string.rep, 'x', 1 << 30)",
  ["pcall"] = "local all = {} while true do "
    .. "pcall(function() all[#all + 1] = ('x'):rep(1e6) end) end",
  ["tasks"] = "while true do klua.spawn(print) end",
  ["regular expressions"] = "local t = {} while true do t[#t + 1] = klua.re 'a(bc){1000}' end",
  ["a CEL expression"] = "local s = ('x'):rep(2e7) pcall(klua.cel, 's + s', { s = s })",
  ["decoding JSON"] = "pcall(klua.json.decode, '[' .. ('[],'):rep(3e6) .. '1]')",
  ["decoding YAML"] = "pcall(klua.yaml.decode, '[' .. ('1,'):rep(3e6) .. '1]')",
  ["encoding a shared table"] = "local t = {} for _ = 1, 60 do t = { t, t } end "
    .. "pcall(klua.json.encode, t)",
}

local function sandboxed(code, ...)
  return helpers.klua { "--sandbox", "-e", code, ... }
end

local function passes(code, ...)
  assert.same({ status = 0, stdout = "", stderr = "" }, sandboxed(code, ...))
end

describe("a runaway script", function()
  ---Within 128 MB, and 3 s of processor time, which does not depend on the machine's load.
  local function is_stopped(code, limit, ...)
    local cap = helpers.sanitized and "" or "ulimit -d 131072 && ulimit -t 3 && "
    local command = cap .. 'exec "$0" --sandbox --max-memory=64M -e "$@"'
    code = code .. " klua.sleep(0) print 'survived'"
    local ran = helpers.run { "sh", "-c", command, helpers.build .. "/klua", code, ... }
    assert.same({ 1, "" }, { ran.status, ran.stdout })
    assert.matches("^klua: [^\n]*reached the " .. limit .. " limit[^\n]*\n$", ran.stderr)
  end

  for name, code in pairs(TIME) do
    it("is stopped in " .. name, function()
      is_stopped(code, "time", "--max-time=200ms")
    end)
  end

  for name, code in pairs(MEMORY) do
    it("runs out of memory with " .. name, function()
      is_stopped(code, "memory", "--max-time=50s")
    end)
  end

  it("runs out of memory with an endless reply", function()
    local server = helpers.server(function(_, reply)
      reply:start()
      for _ = 1, 100 do
        reply:chunk((" "):rep(1 << 20))
      end
      reply:stall()
    end)
    is_stopped(
      "pcall(kube.request, kube, 'GET', '/big')",
      "memory",
      "--kubeconfig",
      server:kubeconfig()
    )
  end)

  it("does nothing after the limit", function()
    is_stopped(
      "coroutine.resume(coroutine.create(" .. LOOP .. ")) print 'on'",
      "time",
      "--max-time=50ms"
    )
  end)

  it("is stopped without the sandbox too", function()
    local ran = helpers.klua { "--max-time=50ms", "-e", TIME.pcall }
    assert.equal("klua: -e:1: reached the time limit of 0.05 s\n", ran.stderr)
  end)

  it("is not one that only makes garbage", function()
    passes(
      [[local kept = {} for i = 1, 10 do kept[i] = ("x"):rep(1 << 20) end
      for i = 1, 60 do klua.json.encode { kept[1] .. i } end]],
      "--max-memory=20M"
    )
  end)
end)

describe("the sandbox", function()
  it("has exactly these globals", function()
    local ran = sandboxed [[
      for _, t in ipairs { _G, os } do
        local names = {} for name in pairs(t) do names[#names + 1] = name end
        table.sort(names) print(table.concat(names, " "))
      end]]
    assert.equal(
      "_G _VERSION arg assert coroutine error getmetatable ipairs klua kube load math next os "
        .. "pairs pcall print rawequal rawget rawlen rawset require select setmetatable string "
        .. "table tonumber tostring type utf8 xpcall\nclock date difftime time\n",
      ran.stdout
    )
  end)

  it("has no way to other clusters, modules or binary chunks", function()
    passes [[
      assert(not (klua.connect or klua.contexts or klua.local_cluster or klua.load_crds))
      assert(require "klua" == klua and require "os" == os)
      for _, name in ipairs { "io", "debug", "package", "klua.native.sys", "klua.client" } do
        assert(not pcall(require, name), name)
      end
      assert(not string.dump and not ("").dump)
      assert(select(2, load("\27Lua", "x", "b")):find "binary")
      assert(load "return _ENV"() == _G and load("return x", "x", "t", { x = 1 })() == 1)]]
  end)

  it("refuses klua's own calls that read files", function()
    local folder =
      helpers.temp_dir { ["a.yaml"] = "{apiVersion: v1, kind: Secret, metadata: {name: a}}" }
    passes(
      [[local function refused(...)
        local ok, err = pcall(...)
        assert(not ok and err.reason == "Forbidden", tostring(err))
      end
      refused(klua.health.load, ...)
      local url = "http://127.0.0.1:1/a.yaml"
      for _, path in ipairs { ..., ... .. "/a.yaml", ... .. "/*", "-", url } do
        refused(klua.bundle, { files = { path } })
      end]],
      folder
    )
  end)

  it("runs no finalizer of the script's", function()
    passes([[
      assert(not pcall(setmetatable, {}, { __gc = false }))
      local meta = {}
      local t = setmetatable({}, meta)
      meta.__gc = ]] .. LOOP .. [[ klua.copy(t)]])
  end)

  it("hides the metatables that the library shares", function()
    passes [[
      local meta = {}
      assert(getmetatable(setmetatable({}, meta)) == meta)
      local _, err = pcall(klua.sleep)
      for _, value in ipairs { "", klua, kube, err, klua.array(), klua.json.decode "{}" } do
        assert(getmetatable(value) == nil)
      end]]
  end)

  it("keeps the library working whatever the script replaces", function()
    passes [[
      for _, library in ipairs { string, table, klua.json } do
        for name in pairs(library) do library[name] = error end
      end
      function string.shout(s) return s:upper() end
      assert(("a"):shout() == "A" and klua.quantity "1Ki" == 1024)]]
  end)

  it("leaves ordinary Lua as it is", function()
    passes [[
      local t = { 3, 1, 2 }
      table.sort(t) table.insert(t, 1, 0)
      assert(table.move(t, 1, 4, 2) == t and table.concat(t) == "00123" and table.remove(t, 1) == 0)
      assert(table.concat(table.move(t, 1, 2, 1, {})) == "01")
      assert(table.unpack(setmetatable({}, { __index = t }), 4, 4) == 3)
      assert(select(2, xpcall(error, string.upper, "a", 0)) == "A")
      assert(select("#", xpcall(klua.sleep, error, 0)) == 1)
      local next_value = coroutine.wrap(function(a) error(coroutine.yield(a + 1), 0) end)
      assert(next_value(1) == 2 and select(2, pcall(next_value, "e")) == "e")
      assert(("ab"):rep(3, "-") == "ab-ab-ab" and ("a"):rep(0) == "")]]
  end)
end)

describe("the sandbox's patterns", function()
  it("agree with Lua's on random input", function()
    local bounded = helpers.private("klua.native.sandbox").new_string()
    local pieces = {}
    local items = "a b 1 . %a %d %S %p %% [ab] [^a] [a-c%d] []] [a-] * + - ? "
      .. "( ) () (a*) (.) ^ $ %1 %b() %f[a] %f[%z] % [ \0"
    for piece in items:gmatch "[^ ]+" do
      pieces[#pieces + 1] = piece
    end
    local letters = { "a", "a", "b", "1", " ", "(", ")", "]", "-", "\0", "\xE9" }
    local function random_text(parts, longest)
      local text = ""
      for _ = 1, math.random(0, longest) do
        text = text .. parts[math.random(#parts)]
      end
      return text
    end
    local function outcome(library, name, ...)
      local results = table.pack(pcall(library[name], ...))
      if name == "gmatch" then
        local iterator = results[2]
        results = { { pcall(iterator) }, { pcall(iterator) }, { pcall(iterator) } }
        return results[1][1] and results[2][1] and results[3][1] and results
      end
      return results[1] and results
    end
    math.randomseed(1)
    for _ = 1, 10000 do
      local subject, pattern = random_text(letters, 8), random_text(pieces, 5)
      local position = math.random(-3, 4)
      for name, extra in pairs {
        find = position,
        match = position,
        gmatch = position,
        gsub = "<%1%0%%>",
      } do
        local expected = outcome(string, name, subject, pattern, extra)
        assert.same(
          expected,
          outcome(bounded, name, subject, pattern, extra),
          ("%s %q %q"):format(name, subject, pattern)
        )
      end
    end
  end)
end)

describe("a chunk run in a sandbox of its own", function()
  local run = helpers.private("klua.sandbox").run

  it("gets new globals each time, with those given", function()
    local source = "count = (count or 0) + table.size(obj) string.x = 1 return count"
    for _ = 1, 2 do
      assert.equal(2, run(source, "=x", { obj = { 1, 2 }, table = { size = rawlen } }, 60))
    end
    assert.is_nil(rawget(string, "x"))
  end)

  it("is stopped by each limit, and leaves the state as it was", function()
    local strings = getmetatable ""
    local names = { "pcall", "string.match as a method", "__close", "an error's __tostring" }
    for _, name in ipairs(names) do
      helpers.raises("Timeout", function()
        run(TIME[name], "=x", {}, 0.05)
      end, "x:1")
    end
    helpers.raises("Failed", function()
      run(MEMORY["string.rep"], "=x", {}, 60)
    end, "memory limit")
    helpers.raises("Failed", function()
      run("coroutine.yield()", "=x", {}, 60)
    end, "yield")
    assert.equal(strings, getmetatable "")
    assert.is_nil(debug.gethook())
  end)
end)
