local helpers = require "spec.helpers"

describe("an interrupt that is pending when a <close> handler starts", function()
  local ConfigMap
  before_each(function()
    ConfigMap = helpers.client():resource "v1/ConfigMap"
    ConfigMap:create { metadata = { name = "a" }, data = { state = "old" } }
  end)

  local function argv(body)
    local script = [[
      local ConfigMap = kube:resource "v1/ConfigMap"
      local function on_close(fn) return setmetatable({}, { __close = fn }) end
      local function clean_up()
        ConfigMap:get "a"
        ConfigMap:patch("a", { data = { state = "clean" } })
      end
      local function terminate() os.execute "kill -TERM $PPID" end
    ]] .. body
    local kubeconfig, namespace = helpers.cluster().kubeconfig, ConfigMap.client.namespace
    return { helpers.build .. "/klua", "--kubeconfig", kubeconfig, "-n", namespace, "-e", script }
  end

  local function assert_outcome(status, state, ran)
    assert.same({ status, state }, { ran.status, ConfigMap:get("a").data.state }, ran.stderr)
  end

  local handlers = {
    { "a plain handler", "function() clean_up() end" },
    { "a handler with varargs", "function(self, ...) clean_up() end" },
    { "a handler that ends in a tail call", "function() return clean_up() end" },
    { "a handler's coroutine", "function() coroutine.wrap(clean_up)() end" },
  }
  local blocks = {
    { "a block's end", "do local _ <close> = closable terminate() end klua.sleep(3600)" },
    { "the script's end", "local _ <close> = closable terminate()" },
    { "a break", "for _ in next, { 1 }, nil, closable do terminate() break end klua.sleep(3600)" },
    { "an error", "pcall(function() local _ <close> = closable terminate() error 'x' end)" },
  }
  for _, handler in ipairs(handlers) do
    for _, block in ipairs(blocks) do
      it(("spares %s at %s"):format(handler[1], block[1]), function()
        local body = ("local closable = on_close(%s) %s"):format(handler[2], block[2])
        assert_outcome(143, "clean", helpers.run(argv(body)))
      end)
    end
  end

  it("spares the handlers that coroutine.close runs", function()
    local body = [[
      local thread = coroutine.create(function()
        local _ <close> = on_close(clean_up)
        coroutine.yield()
      end)
      coroutine.resume(thread)
      terminate()
      coroutine.close(thread)
    ]]
    assert_outcome(143, "clean", helpers.run(argv(body)))
  end)

  it("still stops the script's own next request", function()
    assert_outcome(143, "old", helpers.run(argv "terminate() return clean_up()"))
  end)

  it("waits only so long for a handler, and then lets the outer ones run", function()
    local body = [[
      local _ <close> = on_close(clean_up)
      local _ <close> = on_close(function() klua.sleep(3600) end)
      terminate()
    ]]
    assert_outcome(143, "clean", helpers.run(argv(body)))
  end)

  local OVERLAY = [[
    local change = { metadata = { name = "a" }, data = { state = "new" } }
    local _ <close> = ConfigMap:overlay(change, { force = true })
  ]]

  it("lets an overlay be released after Ctrl-C in io.read", function()
    local job = helpers.start(argv(OVERLAY .. "print 'ready' io.read()"), { stdin = true })
    job:wait_for "ready"
    job:signal "INT"
    job:close_stdin()
    assert_outcome(130, "old", job:wait())
  end)

  it("lets an overlay be released after stdout was closed", function()
    local command = argv(OVERLAY .. "print(('x'):rep(1 << 20))")
    local ran =
      helpers.run { "bash", "-o", "pipefail", "-c", '"$@" | true', "bash", table.unpack(command) }
    assert_outcome(141, "old", ran)
  end)
end)
