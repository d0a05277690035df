local helpers = require "spec.helpers"
local klua = require "klua"
local node = require "spec.helpers.node"
local terminal = require "spec.helpers.terminal"

local MEGABYTE = 1 << 20

local function every_byte()
  local bytes = {}
  for value = 0, 255 do
    bytes[value + 1] = string.char(value)
  end
  return table.concat(bytes)
end

node.describe("kube:exec", function()
  local kube, pod

  setup(function()
    kube = node.client()
    local containers = {
      { name = "side", image = node.IMAGE, env = { { name = "WHO", value = "side" } } },
      { name = "main", image = node.IMAGE, env = { { name = "WHO", value = "main" } } },
    }
    pod = node.pod(kube, {
      name = "p",
      labels = { app = "p" },
      annotations = { ["kubectl.kubernetes.io/default-container"] = "main" },
      spec = { containers = containers },
    })
  end)

  local function sh(script, opts)
    return kube:exec(pod, { "sh", "-c", script }, opts)
  end

  local function flags(...)
    return { "--kubeconfig", node.cluster().kubeconfig, "-n", kube.namespace, ... }
  end

  it("gives stdout, stderr and the status, and takes words as they are", function()
    local script = "printf 'a\\0\\377'; echo oops >&2; exit 3"
    assert.same(
      { status = 3, stdout = "a\0\255", stderr = "oops\n" },
      sh(script, { check = false })
    )
    local err = helpers.raises("Failed", function()
      sh(script)
    end, ("exec sh … in Pod %s/p: exit status 3: oops"):format(kube.namespace))
    assert.equal(3, err.result.status)
    local words = { "printf", "[%s]", "a b&c=%20;$X", "", "é\n", 7 }
    assert.equal("[a b&c=%20;$X][][é\n][7]", kube:exec("p", words).stdout)
    assert.equal(137, sh("kill -9 $$", { check = false }).status)
  end)

  it("picks the default container, and a pod of a Service", function()
    local service = kube:create {
      apiVersion = "v1",
      kind = "Service",
      metadata = { name = "s" },
      spec = { selector = { app = "p" }, ports = { { port = 80 } } },
    }
    assert.equal("main\n", kube:exec(service, { "sh", "-c", "echo $WHO" }).stdout)
    assert.equal("side\n", sh("echo $WHO", { container = "side" }).stdout)
  end)

  it("says what is missing", function()
    for _, case in ipairs {
      { "Failed", "executable file not found", pod, { "absent" }, { check = false } },
      { "Invalid", "it has side, main", pod, { "true" }, { container = "x" } },
      { "NotFound", "absent", "absent", { "true" } },
      { "Invalid", "uses no shell", pod, "ls -l" },
      { "Invalid", "did you mean 'container'", pod, { "true" }, { containr = "x" } },
      { "Failed", "limit of 10 bytes", pod, { "yes" }, { max_size = 10 } },
    } do
      helpers.raises(case[1], function()
        kube:exec(table.unpack(case, 3))
      end, case[2])
    end
  end)

  it("sends 50 MB of any bytes while the command prints them, and then their end", function()
    local input = every_byte():rep(50 * MEGABYTE // 256) .. "end"
    local result = sh("cat; echo ended >&2", { stdin = input })
    assert.equal(klua.sha256(input), klua.sha256(result.stdout))
    assert.equal("ended\n", result.stderr)
    assert.equal("", kube:exec(pod, { "cat" }).stdout)
  end)

  it("holds a dialogue, and ends with the command although input is left", function()
    local lines, asked = {}, 0
    sh("read a; echo $a; read b; echo $b", {
      stdin = function()
        while #lines < asked do
          klua.sleep(0.01)
        end
        asked = asked + 1
        return asked .. "\n"
      end,
      on_line = function(line)
        table.insert(lines, line)
      end,
    })
    assert.same({ "1", "2" }, lines)
  end)

  it("gives 200 MB to a reader that pauses, in constant memory", function()
    local script = [[
      local function peak()
        return tonumber(klua.fs.read("/proc/self/status"):match "VmHWM:%s*(%d+)") // 1024
      end
      kube:exec("p", { "true" })
      local size, before, pauses = 0, peak(), { 197e6, 1 }
      kube:exec("p", { "head", "-c", 200e6, "/dev/zero" }, { stdout = function(piece)
        size = size + #piece
        if size >= (pauses[#pauses] or math.huge) then
          klua.sleep(table.remove(pauses) and 1)
        end
      end })
      print(size, peak() - before)]]
    local result = helpers.klua(flags("-e", script), { timeout = 300 })
    local size, growth = result.stdout:match "(%d+)\t(%d+)"
    assert.equal("200000000", size, result.stderr)
    assert.is_true(helpers.sanitized or tonumber(growth) < 10, growth)
  end)

  it("runs beside others, and can time out or be cancelled", function()
    local has_started
    local endless = klua.spawn(sh, "echo; sleep 600", {
      stdout = function()
        has_started = true
      end,
    })
    local echoed = klua.map({ "a", "b", "c" }, function(word)
      return kube:exec(pod, { "cat" }, { stdin = word }).stdout
    end)
    assert.same({ "a", "b", "c" }, echoed)
    while not has_started do
      klua.sleep(0.01)
    end
    endless:cancel()
    helpers.raises("Cancelled", function()
      endless:join()
    end)
    local _, err = pcall(sh, "sleep 600", { timeout = 0.5 })
    -- On a busy machine the time may end during the handshake.
    assert.is_true(err.reason == "Timeout" or err.message:find "timed out" ~= nil, tostring(err))
  end)

  it("works through an HTTP proxy", function()
    local client, proxy = require("spec.helpers.proxied")(node.cluster(), kube.namespace)
    local input = every_byte():rep(4096)
    assert.equal(input, client:exec(pod, { "cat" }, { stdin = input }).stdout)
    assert.equal(2, #proxy:requests())
  end)

  it("is noted in a journal as something that cannot be undone", function()
    local file = helpers.temp_dir() .. "/journal"
    local script = 'kube:exec("p", { "echo", "auth", "swordfish" })'
    assert.equal(0, helpers.klua(flags("--journal", file, "-e", script)).status)
    assert.not_matches("swordfish", helpers.read_file(file))
    local undone = helpers.klua { "undo", "--kubeconfig", node.cluster().kubeconfig, file }
    assert.matches("exec echo … in Pod [%w-]+/p.*cannot take that back\n1 left\n$", undone.stdout)
    assert.same({ 1, "" }, { undone.status, undone.stderr })
  end)

  it("with tty gives the command a terminal, also when the script has none", function()
    local result =
      helpers.klua(flags("-e", 'io.write(kube:exec("p", { "tty" }, { tty = true }).stdout)'))
    assert.matches("^/dev/pts/%d+\r\n$", result.stdout)
  end)

  it("with tty takes input from the script", function()
    assert.matches("^2\r\n$", sh("wc -l", { tty = true, stdin = "a\nb\n\4" }).stdout:sub(-3))
  end)

  it("with tty is a shell at the prompt, which follows the size of the window", function()
    local screen = terminal(flags(), { columns = 120, rows = 40 })
    local device = screen:enter('os.execute "tty"'):match "/dev/pts/%d+"
    screen:send 'kube:exec("p", { "sh" }, { tty = true }).status\r'
    screen:expect "# "
    screen:send "until [ \"$(stty size)\" = '40 120' ]; do sleep 0.1; done; echo $((6 * 7))\r"
    screen:expect "42"
    helpers.output { "stty", "-F", device, "cols", "99", "rows", "33" }
    screen:send "until [ \"$(stty size)\" = '33 99' ]; do sleep 0.1; done; echo $((7 * 8))\r"
    screen:expect "56"
    screen:send "sh -c 'echo $((8 * 9)); exec sleep 600'\r"
    screen:expect "72"
    screen:send "\3"
    screen:expect "# "
    assert.matches("\n0$", screen:enter "exit 0")
    assert.equal(0, screen:leave())
  end)

  it("with tty restores the terminal at SIGQUIT, which skips the script's clean-up", function()
    local inner = [[
      kube:exec("p", { "sh", "-c", "echo; sleep 600" }, { tty = true, stdout = function()
        io.popen("kill -QUIT $PPID"):close()
      end })]]
    local outer = [[
      local function modes() return io.popen("stty -g"):read "a" end
      local before = modes()
      local _, how, number = os.execute(%q)
      print(how, number, modes() == before and "restored" or "raw")]]
    -- A shell ignores the signal in its background jobs, as which the specs may run.
    local command = ("ulimit -c 0; exec env --default-signal=QUIT '%s/klua' '%s'"):format(
      helpers.build,
      table.concat(flags("-e", inner), "' '")
    )
    local screen = terminal({ "-e", outer:format(command) }, { prompts = false })
    screen:wait()
    assert.matches("signal\t3\trestored", screen:raw())
  end)

  it("with tty restores the terminal however it ends", function()
    local script = [[
      local function modes() return io.popen("stty -g"):read "a" end
      local before = modes()
      local _ <close> = setmetatable({}, { __close = function()
        print(modes() == before and "restored" or "raw")
      end })
      kube:exec("p", { "sh", "-c", "echo; %s" }, { tty = true, stdout = function()
        assert(modes() ~= before)
        %s
      end })]]
    local screens = {}
    for _, ending in ipairs {
      { "exit 1", "" },
      { "sleep 600", "error 'oops'" },
      { "sleep 600", "os.exit(2)" },
      { "sleep 600", "io.popen('kill -TERM $PPID'):close()" },
    } do
      table.insert(
        screens,
        terminal(flags("-e", script:format(table.unpack(ending))), { prompts = false })
      )
    end
    for _, screen in ipairs(screens) do
      screen:wait()
      assert.matches("restored", screen:raw())
      assert.not_matches("assertion", screen:raw())
    end
  end)
end)
