---@meta

---What a transform may set for its object.
---@class klua.TransformOpts
---@field skip_await? boolean Do not wait for its health.
---@field force? boolean Take over fields that another manager owns. It wins over the call's `force`.
---@field depends_on? string|table What has to be applied and healthy first: `"Kind/name"`, `"Kind/namespace/name"`, a key of `resources`, an object, or an array of these. It starts as an empty array.

---Edits `obj` in place. Returning `false` leaves it out.
---@alias klua.Transform fun(obj: klua.Object, opts: klua.TransformOpts): any

---@class klua.BundleOpts
---@field files? string|string[] Paths, folders, globs with `**`, `-` for stdin, and http or https URLs. A folder with a `kustomization.yaml` or a `Chart.yaml` is rendered by kustomize or helm.
---@field yaml? string|string[] YAML or JSON text.
---@field objects? table|klua.Crd An object, a List, a Crd, or an array of them. They are copied.
---@field transforms? klua.Transform|klua.Transform[] Run on each object, in order.
---@field name? string Records the members in a ConfigMap of this name, which `prune` needs.
---@field prefix? string Goes before the names in `resources` and in reports; never into `metadata.name`.
---@field namespace? string For objects that name none, and for the record. By default the client's.
---@field into? string Moves every namespaced object to this namespace, with the references to it in role bindings.
---@field strict_namespace? boolean Refuse an object that names another namespace than `namespace`, unless it is a chart's.
---@field helm_args? string[] More words for `helm template`, such as `{ "--values", "prod.yaml" }`.
---@field skip_await? boolean Wait for the health of no object, unless a transform says otherwise.

---Loads, transforms and checks a set of objects; it needs no cluster yet. A string is short for
---`{ files = ... }`. Waits only for URLs, kustomize and helm. Raises `Invalid`, with file and line, for bad input.
---@param opts klua.BundleOpts|string
---@return klua.Bundle
function klua.bundle(opts) end

---Objects that are previewed, applied and deleted together.
---@class klua.Bundle
---@field name? string As given.
---@field resources table<string, klua.Object> By keys such as `apps/v1/Deployment::shop/web`. The live objects once applied.
local Bundle = {}

---One object, live once the bundle has been applied. Raises `NotFound`, or `Invalid` when the name
---is in two namespaces.
---@param gvk string Such as `apps/v1/Deployment`.
---@param namespace string May be left out.
---@param name string
---@return klua.Object
---@overload fun(self: klua.Bundle, gvk: string, name: string): klua.Object
function Bundle:get(gvk, namespace, name) end

---A field of the object that `get` finds, such as `"spec"` or `"spec.clusterIP"`; nil if it is absent.
---@param gvk string
---@param namespace string May be left out.
---@param name string
---@param property string
---@return any
---@overload fun(self: klua.Bundle, gvk: string, name: string, property: string): any
function Bundle:property(gvk, namespace, name, property) end

---The objects as the transforms left them, as YAML documents. Secrets are not masked.
---@return string
function Bundle:yaml() end

---@class klua.BundleRunOpts
---@field prune? boolean Also delete the recorded members that the bundle no longer has.
---@field allow_empty? boolean Prune although the bundle, or one of its files, is empty.
---@field cascade? boolean Delete a Namespace or a CRD although it holds objects that are not members. By default only `delete` does, for those that a bundle without `into` has, unless they are a chart's.
---@field adopt? boolean|string[] Take over all fields of `kubectl apply`, `create` and `replace` and of an unnamed bundle, or of these managers, and remove those that the bundle lacks. By default that happens only if it removes nothing; with `false`, never.
---@field force? boolean Take over fields that another manager owns.
---@field create_namespace? boolean Create the namespaces that are missing. They do not become members.
---@field drift? boolean For `diff`: give `conflicts` instead of raising them, and `additions`.
---@field wait? boolean With `false`, wait neither for health nor for finalizers.
---@field patience? number Seconds for which a pod may keep failing, as for `R:wait`.
---@field dry_run? boolean Have the server check each write, and store nothing.
---@field timeout? number Seconds for the whole call. Without it, all waits share 300 seconds.

---What happened, or would happen, to one object.
---@class klua.BundleResult
---@field action "created"|"changed"|"unchanged"|"deleted" Deleting an absent object is `unchanged`.
---@field object klua.Object As stored, or as last seen. From `diff`, a Secret's values are masked.
---@field name string As reports have it: `Kind namespace/name`, with the prefix.
---@field diff? string From a dry run: a unified diff of YAML, empty when nothing changes.
---@field health? klua.HealthStatus If it was waited for.
---@field unchecked? string Why the server could not check it in a dry run, why its health is unknown, or why that was not waited for.
---@field conflicts? klua.DriftedField[] With `drift`: what an apply would need `force` for. `diff` is then that of a forced apply.
---@field additions? klua.DriftedField[] With `drift`: what others have set and the manifest lacks. An apply leaves it.

---A field that another manager has set. A Secret's values are masked.
---@class klua.DriftedField
---@field field string Such as `.spec.replicas`.
---@field manager string Who has set it.
---@field live any Its value in the cluster.
---@field wanted? any Of a conflict: its value in the bundle.

---@class klua.Error
---@field applied? klua.BundleResult[] From a bundle: what was done before it stopped.
---@field failed? { name: string, object: table, error: klua.Error }[] From a bundle: each failure. The first gives `reason`, `code` and `causes`.
---@field not_tried? { name: string, object: table }[] From a bundle: what it did not come to.

---What `apply` would do with the same options, by dry run. It waits for the server and writes
---nothing. Raises, naming every object that the server refuses.
---@param kube klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:diff(kube, opts) end

---Applies the objects in dependency order, waits until they are healthy, then prunes if told to.
---The error of a failed run has `applied`, `failed` and `not_tried`; running it again finishes the job.
---@param kube klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:apply(kube, opts) end

---Deletes the objects in reverse order, and waits for their finalizers. It fails as `apply` does.
---@param kube klua.Client
---@param opts? klua.BundleRunOpts
---@return klua.BundleResult[]
function Bundle:delete(kube, opts) end

---@class klua.Client
local Client = {}

---@class klua.InstalledBundlesOpts: klua.TimeoutOpts
---@field namespace? string In place of the client's.
---@field all_namespaces? boolean Of every namespace.

---What the record of a named bundle says.
---@class klua.InstalledBundle
---@field name string As it was applied.
---@field namespace string The record's.
---@field created string When it was first applied.
---@field kinds string[] Those of its members, such as `Deployment.apps`.
---@field other_namespaces string[] Where else it has members.

---The bundles that have been applied with a name.
---@param opts? klua.InstalledBundlesOpts
---@return klua.InstalledBundle[]
function Client:bundles(opts) end

---@class klua.ExportOpts: klua.TimeoutOpts
---@field kinds? string|klua.ResourceName[] As for `list`. By default every kind, and the Namespace itself.
---@field namespace? string In place of the client's.
---@field labels? string|table Only the objects with these labels.
---@field dir? string Also write one file for each object in this folder, a Secret's with mode 0600.

---A namespace as manifests that apply elsewhere: without what the server allocated or a controller
---made. Raises if one of `kinds` cannot be listed; without that option, `unlisted` names such kinds.
---@param opts? klua.ExportOpts
---@return klua.Listing
function Client:export(opts) end
