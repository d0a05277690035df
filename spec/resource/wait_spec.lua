local helpers = require "spec.helpers"
local klua = require "klua"
local widgets = require "spec.helpers.widgets"

local raises = helpers.raises

describe("R:wait", function()
  local Widget, kube
  before_each(function()
    Widget = widgets.shared()
    kube = Widget.client
  end)

  local function set_status(status)
    Widget:apply { metadata = { name = "a" } }
    return Widget:patch("a", { status = status }, { subresource = "status" })
  end

  local function ready(status, generation)
    return {
      conditions = {
        { type = "Ready", status = status, reason = "Because", observedGeneration = generation },
      },
    }
  end

  local function times_out(opts, text)
    opts.timeout = 1.5
    raises("Timeout", function()
      Widget:wait("a", opts)
    end, text)
  end

  it("waits for an object that does not exist yet, until it is healthy", function()
    local waiter = klua.spawn(Widget.wait, Widget, "a")
    widgets.await_watches(Widget, 1)
    set_status(ready "False")
    local healthy = set_status(ready "True")
    assert.same(healthy, waiter:join())
  end)

  it("takes a condition, a phase or a test", function()
    local obj = set_status { phase = "Completed", conditions = ready("False").conditions }
    for _, opts in ipairs {
      { condition = "ready=false" },
      { phase = "Completed", fail = { "Failed" } },
      { phase = { "Other", "Completed" } },
      {
        test = function(current)
          return current.status.phase == "Completed"
        end,
      },
    } do
      assert.same(obj, Widget:wait("a", opts))
    end
    times_out({ condition = "Ready", phase = "Completed" }, "last seen: Ready is False: Because")
  end)

  it("refuses options that could never be met", function()
    for _, opts in ipairs {
      { fail = { Failed = true } },
      { phase = {} },
      { deleted = true, phase = "A" },
    } do
      raises("Invalid", function()
        Widget:wait("a", opts)
      end)
    end
  end)

  it("never gives its test nil", function()
    times_out({ test = error }, "it does not exist")
  end)

  it("is not fooled by a Ready left from an older generation", function()
    set_status(ready("True", 1))
    Widget:patch("a", { spec = { count = 1 } })
    times_out({}, "older generation")
    times_out({ condition = "Ready" }, "older generation")
    set_status(ready("True", 2))
    assert.equal(2, Widget:wait("a").metadata.generation)
  end)

  it("does not pass an unknown state, and says what to use instead", function()
    set_status { phase = "Failed", failureReason = "no bucket" }
    times_out({}, "phase, condition or test")
    raises("Failed", function()
      Widget:wait("a", { phase = "Completed", fail = { "Failed" } })
    end, "phase is Failed: no bucket")
    raises("Failed", function()
      Widget:wait("a", { fail = tostring })
    end, "table: ")
  end)

  it("fails at once on a failed Job, with the reason", function()
    local Job = kube:resource "job"
    local pod = { restartPolicy = "Never", containers = { { name = "c", image = "i" } } }
    Job:create { metadata = { name = "j" }, spec = { template = { spec = pod } } }
    local conditions = {}
    for i, name in ipairs { "FailureTarget", "Failed" } do
      conditions[i] = { type = name, status = "True", reason = "BackoffLimitExceeded" }
    end
    Job:patch(
      "j",
      { status = { startTime = "2026-01-01T00:00:00Z", conditions = conditions } },
      { subresource = "status" }
    )
    for _, opts in ipairs { {}, { condition = "Complete" } } do
      raises("Failed", function()
        Job:wait("j", opts)
      end, "BackoffLimitExceeded")
    end
    assert.equal("j", Job:wait("j", { condition = "Failed" }).metadata.name)
  end)

  it("waits for deletion, and fails when the very object it was given goes", function()
    local obj = set_status(ready "False")
    local gone = klua.spawn(Widget.wait, Widget, "a", { deleted = true })
    local healthy = klua.spawn(pcall, Widget.wait, Widget, obj)
    widgets.await_watches(Widget, 2)
    Widget:delete "a"
    assert.is_true(gone:join())
    assert.matches("it was deleted", tostring(select(2, healthy:join())))
    assert.is_true(Widget:wait("a", { deleted = true }))
  end)

  it("returns at once under dry run, with a notice", function()
    local script = [[
      local R = kube:resource "cm"
      R:create { metadata = { name = "a" } }
      print(R:wait("a", { phase = "Never" }).metadata.name)
    ]]
    local result =
      helpers.klua { "--dry-run", "--kubeconfig", helpers.cluster().kubeconfig, "-e", script }
    assert.same({ 0, "a\n" }, { result.status, result.stdout })
    assert.matches("dry run: not waiting for ConfigMap default/a", result.stderr)
  end)
end)
