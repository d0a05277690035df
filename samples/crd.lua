#!/usr/bin/env klua
-- Defines a type in Lua, checks an object against it offline, then installs and uses it.
-- Run it on a throwaway cluster:  klua --local samples/crd.lua

klua.args { "Define a type in Lua, use it and remove it. Run it with --local." }

local field = klua.crd

local crd = klua.crd {
  group = "samples.example.com",
  kind = "Database",
  spec = {
    engine = field.enum({ "postgres", "mysql" }, { required = true }),
    replicas = field.integer { minimum = 1, default = 1, description = "How many servers run." },
    users = field.array(field.string { pattern = "^[a-z]+$" }, { listType = "set" }),
  },
  status = { conditions = field.conditions() },
  columns = { { name = "Engine", path = ".spec.engine" } },
}

local _, problems =
  crd:validate { metadata = { name = "orders" }, spec = { engine = "db2", replica = 3 } }
for _, problem in ipairs(problems) do
  print(problem.field .. ": " .. problem.message)
end

local Database = kube:install(crd)
print(Database:explain "spec.replicas")

local orders = Database:apply { metadata = { name = "orders" }, spec = { engine = "postgres" } }
print(("created orders: %d replica of %s"):format(orders.spec.replicas, orders.spec.engine))

kube:delete(crd:manifest())
