---@meta

---@class klua.TimeoutOpts
---@field timeout? number Seconds for the whole call. Without it, each request gets the client's timeout.

---@class klua.ClientDefaults
---@field namespace? string Where calls look unless they name a namespace.
---@field as? string The user to impersonate.
---@field timeout? number Seconds for each request, retries included. Default 60.
---@field field_manager? string The name that writes are recorded under. Default `klua`.
---@field dry_run? boolean Every write is checked by the server, and nothing is stored.
---@field read_only? boolean Every write raises `ReadOnly`. Dry runs and access reviews still work.

---@class klua.ConnectOpts: klua.ClientDefaults
---@field kubeconfig? string The one file to read, in place of `KUBECONFIG` and `~/.kube/config`.
---@field context? string In place of the current context.
---@field server? string The API server's URL. Given without `kubeconfig` and `context`, no kubeconfig is read.
---@field token? string A bearer token, in place of the context's user.
---@field ca_file? string The PEM file of the authority that signed the server's certificate.

---Makes a client. It reads the configuration now, raising `Config` for a mistake, and sends nothing.
---@param opts? klua.ConnectOpts
---@return klua.Client
function klua.connect(opts) end

---The names of the kubeconfig's contexts, sorted.
---@param opts? { kubeconfig?: string }
---@return string[]
function klua.contexts(opts) end

---One cluster, as one user. Its fields cannot be set; use `with`.
---@class klua.Client
---@field context? string The kubeconfig context; `in-cluster` for a pod's service account.
---@field namespace string Where calls look unless they name a namespace.
---@field server string The API server's URL.
---@field field_manager string The name that writes are recorded under.
---@field timeout number Seconds for each request.
---@field dry_run boolean Whether writes are not stored: in a dry run, or a plan.
---@field read_only boolean Whether writes are refused.
local Client = {}

---In the command and the REPL: a client for the current context, which connects at first use.
---@type klua.Client
kube = nil

---The same connection with other defaults. It can add `dry_run` or `read_only`; `false` does not
---lift them.
---@param opts klua.ClientDefaults
---@return klua.Client
function Client:with(opts) end

---A type by its parts.
---@class klua.ResourceDefinition
---@field group? string Absent or `""` for the core group.
---@field version? string Absent for the version that the server prefers.
---@field kind? string Either this or `plural`.
---@field plural? string Either this or `kind`.
---@field type? string In place of those two: a plural, a Kind, `plural/subresource`, or for `can` alone `*`.

---@alias klua.ResourceName string|klua.ResourceDefinition|klua.Object|klua.Resource|klua.Crd

---Finds a type by `"group/version/Kind"`, `"v1/Pod"`, any name that kubectl takes, a definition, a
---catalog entry or an object. Waits for discovery the first time. Raises `UnknownResource`, also for
---a name that two custom types share. A Crd describes itself, so it need not be installed yet.
---@param name klua.ResourceName
---@param opts? klua.TimeoutOpts
---@return klua.Resource
function Client:resource(name, opts) end

---@class klua.ResourcesOpts: klua.TimeoutOpts
---@field group? string Only this group; `""` is the core group.
---@field category? string Only this category, such as `all`.
---@field verb? string Only types that take this verb, such as `list`.

---Asks the server for every type that it serves, each at its preferred version. Warns of groups
---that are unavailable.
---@param opts? klua.ResourcesOpts
---@return klua.Resource[]
function Client:resources(opts) end

---The server's version.
---@class klua.ServerVersion
---@field gitVersion string Such as `v1.34.3`.
---@field major string Such as `1`.
---@field minor string Such as `34`.
---@field platform string Such as `linux/amd64`.

---Asks the server for its version.
---@param opts? klua.TimeoutOpts
---@return klua.ServerVersion
function Client:version(opts) end

---@class klua.CanOpts: klua.TimeoutOpts
---@field namespace? string In place of the client's.
---@field all_namespaces? boolean In every namespace.
---@field name? string For this one object.
---@field subresource? string Such as `status`.

---Asks the server whether this user may do something. `resource` may also be `"pods/log"`, `"*"`,
---or a path such as `"/healthz"`.
---@param verb string
---@param resource klua.ResourceName
---@param opts? klua.CanOpts
---@return boolean
function Client:can(verb, resource, opts) end

---`R:create` by the object's own apiVersion and kind. A List or an array acts on each item in order,
---stops at the first failure, and returns an array.
---@param obj table
---@param opts? klua.WriteOpts
---@return klua.Object
function Client:create(obj, opts) end

---`R:apply` by the object's own apiVersion and kind; over a List as `create`.
---@param obj table
---@param opts? klua.ApplyOpts
---@return klua.Object
function Client:apply(obj, opts) end

---`R:delete` by the object's own apiVersion and kind; over a List as `create`.
---@param obj table
---@param opts? klua.DeleteOpts
---@return boolean|boolean[] existed
function Client:delete(obj, opts) end

---@class klua.RequestOpts: klua.TimeoutOpts
---@field query? table<string, string|number|boolean|string[]> Parameters, not yet encoded. An array repeats one.
---@field body? table|string A table is sent as JSON.
---@field content_type? string Default JSON, or for PATCH a merge patch.
---@field accept? string The Accept header.
---@field headers? table<string, string> Other headers. Those for identity, host and framing are refused.
---@field raw? boolean Return the reply as text, even if it is JSON.
---@field managed_fields? boolean Keep the reply's `metadata.managedFields`.
---@field dry_run? boolean Have the server check the write, and store nothing.

---Sends any request to this server, with the client's credentials and guards, and waits for the whole
---reply. A JSON reply is decoded, any other is a string. Raises unless the status is 2xx.
---@param method string
---@param path string
---@param opts? klua.RequestOpts
---@return any
function Client:request(method, path, opts) end
