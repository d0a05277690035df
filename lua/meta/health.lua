---@meta

---@alias klua.HealthStatus "Healthy"|"Progressing"|"Degraded"|"Suspended"|"Missing"|"Unknown"

---Whether objects are ready.
---@class klua.health
klua.health = {}

---The object's health and the reason. Nil is `Missing`. A custom resource with no signal that klua
---knows is `Unknown`, never `Healthy`.
---@param obj? table
---@return klua.HealthStatus status
---@return string message
function klua.health.of(obj) end

---Sets the check for `"group/Kind"` (or `"Kind"` in the core group), in place of any other. Nil
---removes it.
---@param group_kind string
---@param check? fun(obj: klua.Object): klua.HealthStatus, string?
function klua.health.register(group_kind, check) end

---Registers a folder of Argo CD health scripts, laid out as `GROUP/Kind/health.lua`, and returns how
---many there are. Each run is sandboxed, and has a time limit.
---@param folder string
---@return integer count
function klua.health.load(folder) end
