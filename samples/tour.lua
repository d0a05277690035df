#!/usr/bin/env klua
-- A first look: define a type, then create, patch, query and delete its objects.
-- Run it on a throwaway cluster:  klua --local samples/tour.lua

klua.args { "Define a type, use it and remove it. Run it with --local." }

kube:apply(klua.yaml.decode [[
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backups.tour.example.com
spec:
  group: tour.example.com
  scope: Namespaced
  names: { kind: Backup, plural: backups }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                ttl: { type: string, default: 24h }
                copies: { type: integer, minimum: 1 }
            status:
              type: object
              properties:
                phase: { type: string }
]])
local Backup = kube:resource "tour.example.com/v1/Backup"
print("installed " .. tostring(Backup))

-- Objects are plain tables. Each write returns what the server stored, defaults included.
for _, wanted in ipairs { { "nightly", "db" }, { "weekly", "db" }, { "assets", "web" } } do
  local backup = Backup:create {
    metadata = { name = wanted[1], labels = { team = wanted[2] } },
    spec = { copies = 1 },
  }
  print(("created %s with ttl %s"):format(backup.metadata.name, backup.spec.ttl))
end

print("patched nightly to ttl " .. Backup:patch("nightly", { spec = { ttl = "48h" } }).spec.ttl)
Backup:patch("nightly", { status = { phase = "Completed" } }, { subresource = "status" })

-- update reads, edits and writes, and starts over if somebody else wrote in between.
local weekly = Backup:update("weekly", function(backup)
  backup.spec.copies = backup.spec.copies + 2
end)
print(("updated weekly to %d copies"):format(weekly.spec.copies))

print "backups of team db:"
for backup in Backup:each { labels = { team = "db" } } do
  local phase = klua.dig(backup, "status", "phase") or "New"
  print(("  %-8s %-4s %s"):format(backup.metadata.name, backup.spec.ttl, phase))
end

-- A failure raises a table that says why.
local _, err = pcall(Backup.patch, Backup, "assets", { spec = { copies = 0 } })
print(("refused: %s, %s"):format(err.reason, err.causes[1].message))

print(("deleted %d backups"):format(Backup:delete_all { everything = true }))
kube:resource("crd"):delete "backups.tour.example.com"
print "removed the type"
