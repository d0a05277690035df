---@meta

---A type with a stable name. `kube:resource` and `kube:can` take it. Where its pinned version is not
---served, `kube:resource` warns once and uses the version that the server prefers.
---@class klua.CatalogEntry: klua.ResourceDefinition
---@field group string `""` for the core group.
---@field version? string The pinned version, if there is one.
---@field type string A plural, a Kind, `plural/subresource` or `*`.
---@field kind? string Where it is publicly known.

---Entries by name, such as `CERTIFICATE` or `HTTP_ROUTE`; `pairs` gives them all. Assign a
---definition or a Resource to add a name, and nil to remove one. Reading an unknown name raises
---`UnknownResource`, with the nearest one.
---@class klua.catalog
---@field workloads klua.CatalogEntry[] Deployment, DaemonSet, StatefulSet and CronJob.
---@field [string] klua.ResourceDefinition|klua.Resource

---@class klua
---@field catalog klua.catalog Stable names for resource types.

---The apiVersion of a definition or a catalog name, without asking a server: the version alone for
---the core group, and version `v1` where none is pinned. Raises `UnknownResource` for an unknown name.
---@param definition string|klua.ResourceDefinition|klua.Resource
---@return string
function klua.api_version(definition) end
