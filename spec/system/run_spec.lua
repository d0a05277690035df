local helpers = require "spec.helpers"
local klua = require "klua"
local leftovers = require "spec.helpers.leftovers"

local function sh(script, opts)
  return klua.run({ "sh", "-c", script }, opts)
end

local function raises(reason, text, fn, ...)
  local arguments = { ... }
  return helpers.raises(reason, function()
    fn(table.unpack(arguments))
  end, text)
end

local function assert_no_process_in(folder)
  helpers.eventually(function()
    return next(leftovers.processes_in(folder)) == nil
  end)
end

describe("klua.run", function()
  it("passes words as they are, with no shell", function()
    local result = klua.run { "printf", "[%s]", "a b", "$HOME; *", "", 7, 2.0 }
    assert.same({ status = 0, stdout = "[a b][$HOME; *][][7][2]", stderr = "" }, result)
  end)

  it("sets the folder and the environment", function()
    local folder = helpers.temp_dir()
    helpers.setenv { KEPT = "kept", GONE = "here" }
    local opts = { cwd = folder, env = { NEW = "a=b", COUNT = 3, GONE = false } }
    local result = sh('echo "$(pwd) $KEPT $NEW $COUNT ${GONE-unset}"', opts)
    assert.equal(folder .. " kept a=b 3 unset\n", result.stdout)
  end)

  it("raises for a failure, with the end of stderr and no argument", function()
    local argv = { "sh", "-c", "echo out; seq 5000 >&2; echo oops >&2; exit 3", "--token=secret" }
    local err = raises("Failed", "run sh …: exit status 3: ", klua.run, argv)
    assert.matches("5000\noops$", err.message)
    assert.is_true(#err.message < 2100)
    assert.not_matches("secret", tostring(err))
    assert.same(klua.run(argv, { check = false }), err.result)
    assert.equal(128 + 9, sh("kill -KILL $$", { check = false }).status)
  end)

  it("names what is wrong before it starts", function()
    raises("Failed", "cannot run klua-absent: No such", klua.run, { "klua-absent" })
    raises("Failed", "/klua-absent is not a folder", klua.run, { "true" }, { cwd = "/klua-absent" })
    raises("Invalid", "no shell", klua.run, "ls -l")
    raises("Invalid", "no shell", klua.run, {})
    raises("Invalid", "nil word", klua.run, { "echo", nil, "b" })
    raises("Invalid", "second argument", klua.run, { "cat", stdin = "a" })
    raises("Invalid", "word 2 of the command cannot hold a NUL", klua.run, { "echo", "a\0b" })
    raises("Invalid", "names to values", klua.run, { "true" }, { env = { "A=b" } })
    raises("Invalid", "did you mean 'stdin'", klua.run, { "true" }, { stdn = "" })
    raises("Invalid", "not both", klua.run, { "true" }, { stdout = print, on_line = print })
  end)

  it("feeds 20 MB to a child that prints it to both streams meanwhile", function()
    local input = ("a\0\255\r\n"):rep(4000000)
    local result = klua.run({ "tee", "/dev/stderr" }, { stdin = input })
    assert.is_true(result.stdout == input and result.stderr == input)
  end)

  it("gives a stdin that can be opened by name, and that is empty by default", function()
    assert.equal("a", klua.run({ "cat", "/dev/stdin" }, { stdin = "a" }).stdout)
    assert.equal("", klua.run({ "cat" }).stdout)
  end)

  it("ends with a child that leaves its input unread", function()
    assert.equal("aa", klua.run({ "head", "-c2" }, { stdin = ("a"):rep(1 << 20) }).stdout)
    local function endless()
      return "bbbb"
    end
    assert.equal("bb", klua.run({ "head", "-c2" }, { stdin = endless }).stdout)
  end)

  it("holds a conversation", function()
    local answers, asked = {}, 0
    klua.run({ "cat" }, {
      stdin = function()
        helpers.eventually(function()
          return #answers == asked
        end)
        asked = asked + 1
        return asked <= 3 and asked .. "\n" or nil
      end,
      on_line = function(line)
        klua.sleep(0)
        table.insert(answers, line)
      end,
    })
    assert.same({ "1", "2", "3" }, answers)
  end)

  it("times out while stdin has only empty pieces", function()
    local code = 'klua.run({ "cat" }, { stdin = function() return "" end, timeout = 0.05 })'
    assert.matches("not finished after", helpers.klua({ "--max-time", "20", "-e", code }).stderr)
  end)

  it("gives lines whole, and keeps no stream that a function took", function()
    local long, lines = ("x"):rep(200000), {}
    local result = klua.run({ "cat" }, {
      stdin = "a\r\n\n" .. long .. "\nlast",
      on_line = function(line)
        table.insert(lines, line)
      end,
    })
    assert.same({ "a", "", long, "last" }, lines)
    assert.same({ status = 0, stderr = "" }, result)
  end)

  it("limits what it keeps, but not what it hands on", function()
    local zeros, size = { "head", "-c", 5000000, "/dev/zero" }, 0
    raises("Failed", "stdout is larger than the limit of 999", klua.run, zeros, { max_size = 999 })
    raises("Failed", "a line is larger", klua.run, zeros, { max_size = 999, on_line = error })
    local function count(piece)
      size = size + #piece
    end
    klua.run(zeros, { max_size = 999, stdout = count })
    assert.equal(5000000, size)
  end)

  it("waits for output that comes after the child has ended", function()
    assert.equal("late\n", sh("(sleep 0.05; echo late) &").stdout)
  end)

  it("lets other tasks run", function()
    local folder = helpers.temp_dir()
    klua.run { "mkfifo", folder .. "/fifo" }
    local reader = klua.spawn(klua.run, { "cat", folder .. "/fifo" })
    local writer = klua.spawn(sh, "echo met > fifo", { cwd = folder })
    assert.equal("met\n", reader:join().stdout)
    writer:join()
  end)

  it("works where it cannot yield", function()
    local from_coroutine = klua.spawn(coroutine.wrap(klua.run), { "cat" }, { stdin = "a" })
    assert.equal("a", from_coroutine:join().stdout)
    local fed = klua.spawn(coroutine.wrap(klua.run), { "cat" }, { stdin = io.read })
    raises("Failed", "stdin cannot be a function", fed.join, fed)
  end)

  it("ends the process group at the timeout, also of a child that never stops printing", function()
    local folder = helpers.temp_dir()
    local opts = { cwd = folder, timeout = 0.2, stdout = string.len }
    raises("Timeout", "not finished after 0.2 s", sh, "sleep 600 & yes", opts)
    assert_no_process_in(folder)
  end)

  it("lets a cancelled group clean up, and kills what is left of it", function()
    local folder, started = helpers.temp_dir(), false
    local script = [[
      trap 'touch cleaned; exit' TERM
      (trap '' TERM; echo started; exec sleep 600 >&- 2>&-) &
      wait]]
    local function on_line()
      started = true
    end
    local running = klua.spawn(sh, script, { cwd = folder, on_line = on_line })
    helpers.eventually(function()
      return started
    end)
    running:cancel()
    raises("Cancelled", nil, running.join, running)
    leftovers.assert_cleared(folder, { "cleaned" })
  end)

  it("raises a callback's error, and kills a child that will not stop", function()
    local folder, mine = helpers.temp_dir(), {}
    local function fail()
      error(mine)
    end
    local opts = { cwd = folder, on_line = fail }
    assert.equal(mine, select(2, pcall(sh, "trap '' TERM; echo; sleep 600", opts)))
    assert_no_process_in(folder)
  end)

  it("never shows a child the end of an input that failed", function()
    local folder, pieces = helpers.temp_dir(), { "half", true }
    local function next_piece()
      return table.remove(pieces, 1)
    end
    local opts = { cwd = folder, stdin = next_piece }
    raises("Invalid", "got boolean", sh, "trap '' TERM; cat && touch applied", opts)
    leftovers.assert_cleared(folder)
  end)

  it("reaches the cluster of --local", function()
    local code = [[
      local argv = { "kubectl", "config", "view", "-o", "jsonpath={.clusters[*].cluster.server}" }
      print(klua.run(argv).stdout == kube.server)]]
    local opts = { env = { KUBECONFIG = helpers.temp_file "" }, timeout = 180 }
    local ran = helpers.klua({ "--local", "-e", code }, opts)
    assert.same({ status = 0, stdout = "true\n", stderr = "" }, ran)
  end)

  it("ends the group on Ctrl-C, on os.exit and at the time limit", function()
    local folder = helpers.temp_dir()
    local code = "klua.run({ 'sh', '-c', 'sleep 600 & echo started; wait' }, { on_line = %s })"
    local job = helpers.start_klua({ "-e", code:format "print" }, { cwd = folder })
    job:wait_for "started"
    job:signal "INT"
    assert.equal(130, job:wait().status)
    local exiting = code:format "function() os.exit(4) end"
    assert.equal(4, helpers.klua({ "-e", exiting }, { cwd = folder }).status)
    local limited = { "--max-time", "200ms", "-e", code:format "print" }
    assert.matches("time limit", helpers.klua(limited, { cwd = folder }).stderr)
    assert_no_process_in(folder)
  end)
end)
