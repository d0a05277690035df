local helpers = require "spec.helpers"

local SCRIPT = [[
  local url = ...
  local function outcome(fn, ...)
    local ok, result = pcall(fn, ...)
    return not ok and result.reason or result.skipped and "skipped" or "made"
  end
  for _, choice in ipairs { "none", "run", "skip" } do
    local dry_run = choice ~= "none" and choice or nil
    local ran = outcome(klua.run, { "touch", choice, "--", "Secret" }, { dry_run = dry_run })
    local sent = outcome(klua.http, { url = url .. choice, method = "DELETE", dry_run = dry_run })
    print(choice, ran, sent)
  end
  klua.http(url .. "read")]]

describe("the guards of klua.run and klua.http", function()
  local server
  setup(function()
    server = helpers.server(function()
      return 200, ""
    end)
  end)

  for flags, outcomes in pairs {
    [""] = { "made", "made", "made" },
    ["--dry-run"] = { "ReadOnly", "made", "skipped" },
    ["--read-only"] = { "ReadOnly", "made", "ReadOnly" },
    ["--dry-run --read-only"] = { "ReadOnly", "made", "skipped" },
  } do
    it(("with flags '%s': %s"):format(flags, table.concat(outcomes, ", ")), function()
      local folder, before = helpers.temp_dir(), #server:requests()
      local args = helpers.private("klua.base.values").matches(flags .. " - " .. server.url .. "/")
      local ran = helpers.klua(args, { stdin = SCRIPT, cwd = folder })
      local printed, paths = "", {}
      for i, choice in ipairs { "none", "run", "skip" } do
        printed = printed .. ("%s\t%s\t%s\n"):format(choice, outcomes[i], outcomes[i])
        assert.equal(outcomes[i] == "made", helpers.exists(folder .. "/" .. choice))
        if outcomes[i] == "made" then
          table.insert(paths, "/" .. choice)
        end
      end
      table.insert(paths, "/read")
      local listed = "klua: skipped in the dry run: run touch skip …\n"
        .. ("klua: skipped in the dry run: DELETE %s/skip\n"):format(server.url)
      local stderr = outcomes[3] == "skipped" and listed or ""
      assert.same({ status = 0, stdout = printed, stderr = stderr }, ran)
      for i, request in ipairs { table.unpack(server:requests(), before + 1) } do
        assert.equal(paths[i], request.path)
      end
      assert.equal(before + #paths, #server:requests())
    end)
  end

  it("warns once in a dry run that os.execute and io.popen are real", function()
    local calls = { 'io.write(io.popen("echo a"):read "a")', 'assert(os.execute "true")' }
    for first = 1, 2 do
      local code = ("os.execute()\n%s\n%s"):format(calls[first], calls[3 - first])
      local ran = helpers.klua { "--dry-run", "-e", code }
      assert.same({ 0, "a\n" }, { ran.status, ran.stdout })
      assert.matches(
        "^klua: warning: %-e:2: a dry run does not cover os.execute[^\n]*\n$",
        ran.stderr
      )
    end
    assert.equal("", helpers.klua({ "-e", calls[2] }).stderr)
  end)

  it("leaves a sandbox the pure functions", function()
    local code = [[
      assert(not (klua.run or klua.http or klua.fs))
      assert(klua.re "b+":gsub("abb", "<%0>") == "a<bb>" and #klua.sha256(klua.random(3)) == 64)
      assert(klua.set({}, "a", 1).a == 1 and klua.certificate(...).is_ca)]]
    local args = { "--sandbox", "-", helpers.ca().cert }
    assert.same({ status = 0, stdout = "", stderr = "" }, helpers.klua(args, { stdin = code }))
  end)
end)
