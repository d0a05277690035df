-- What the specs of klua.controller share.
local helpers = require "spec.helpers"
local klua = require "klua"

local M = {}

local merge = helpers.private("klua.base.options").merge

---Installs a type that takes any spec and status, and returns its Resource on `kube`.
---@param scope? "Namespaced"|"Cluster"
function M.install(kube, scope)
  local kind = scope == "Cluster" and "Fleet" or "Job"
  local plural, group = kind:lower() .. "s", "controllers.example.com"
  local schema = { type = "object", ["x-kubernetes-preserve-unknown-fields"] = true }
  kube:apply {
    apiVersion = "apiextensions.k8s.io/v1",
    kind = "CustomResourceDefinition",
    metadata = { name = plural .. "." .. group },
    spec = {
      group = group,
      scope = scope or "Namespaced",
      names = { kind = kind, plural = plural },
      versions = {
        {
          name = "v1",
          served = true,
          storage = true,
          subresources = { status = {} },
          schema = { openAPIV3Schema = schema },
        },
      },
    },
  }
  return kube:resource(group .. "/v1/" .. kind)
end

---Runs a controller until the spec ends. Returns it, the objects that `reconcile` has been given so
---far, and the task.
function M.start(opts)
  local runs = {}
  local controller = klua.controller(merge(opts, {
    reconcile = function(obj, ctx)
      runs[#runs + 1] = klua.copy(obj)
      return opts.reconcile and opts.reconcile(obj, ctx)
    end,
  }))
  local running = klua.spawn(controller.run, controller)
  helpers.defer(function()
    if not running.done then
      running:cancel()
    end
    pcall(running.join, running)
  end)
  return controller, runs, running
end

---Starts the command in the client's namespace, with `Job` set to the type of `install`.
---@param flags? string[]
function M.start_script(kube, code, flags)
  local prelude = 'local Job = kube:resource "controllers.example.com/v1/Job" '
  local kubeconfig = helpers.cluster().kubeconfig
  return helpers.start_klua {
    "--kubeconfig",
    kubeconfig,
    "-n",
    kube.namespace,
    "-e",
    prelude .. code,
    table.unpack(flags or {}),
  }
end

---The runs that were for the object of this name.
function M.runs_of(runs, name)
  local found = {}
  for _, obj in ipairs(runs) do
    found[#found + 1] = obj.metadata.name == name and obj or nil
  end
  return found
end

---Waits until the object has had `count` runs, and returns the last.
function M.await_runs(runs, name, count)
  return helpers.eventually(function()
    return M.runs_of(runs, name)[count]
  end)
end

---Waits until the controller has taken every earlier event of R: they come in order.
function M.catch_up(R, runs)
  for _ = 1, 2 do
    local marker = R:create { metadata = { generateName = "marker-" } }
    M.await_runs(runs, marker.metadata.name, 1)
  end
end

---Calls `fn(ctx, obj)` in the first reconcile for this name, and passes on its outcome.
function M.with_context(opts, name, fn)
  local outcome
  local controller, _, running = M.start(merge(opts, {
    fields = { ["metadata.name"] = name },
    reconcile = function(obj, ctx)
      outcome = outcome or table.pack(pcall(fn, ctx, obj))
    end,
  }))
  helpers.eventually(function()
    return outcome or running.done
  end)
  controller:stop()
  running:join()
  if not outcome[1] then
    error(outcome[2], 0)
  end
  return outcome[2]
end

return M
