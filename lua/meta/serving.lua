---@meta

---What a handler is asked.
---@class klua.ServeRequest
---@field method string Such as `GET`.
---@field path string Without the query, and with `%` escapes decoded. It may hold `..`.
---@field target string The path and the query, as they were sent.
---@field query table<string, string> Decoded. Of a repeated name, the first value.
---@field headers table<string, string> By lower-case name. Repeats are joined with `, `.
---@field body string Empty when there is none.
---@field json? any The decoded body, if its content type says JSON and it is.

---Returns a status, a body (text, or a table for JSON) and headers. It runs as a task, so it may wait.
---@alias klua.ServeHandler fun(request: klua.ServeRequest): integer, (string|table)?, table?

---A server's certificate and key: each as a file or as text.
---@class klua.ServeTls
---@field cert_file? string The PEM certificate, and then its chain. Each new connection sees a change.
---@field key_file? string The PEM key.
---@field cert? string PEM text, in place of `cert_file`.
---@field key? string PEM text, in place of `key_file`.

---@class klua.ServeOpts
---@field routes table<string, klua.ServeHandler> By `"/path"`, `"/folder/*"` or `"POST /path"`.
---@field address? string|integer Such as `":8080"`, which is on loopback, or `"0.0.0.0:8080"`. By default a free port on loopback.
---@field tls? klua.ServeTls|fun(): string, string Serves HTTPS. A function gives the certificate and the key, for each connection.
---@field timeout? number Seconds for a handler, and again for sending its reply. 30 by default.
---@field read_timeout? number Seconds for a request to arrive. 10 by default.
---@field idle_timeout? number Seconds that a connection is kept between requests. 120 by default.
---@field max_size? integer Bytes of a request's body. 8 MiB by default.
---@field max_connections? integer More have to wait. 256 by default.

---A running HTTP server. Closable. It ends with the script.
---@class klua.Server
---@field port integer The port that it listens on.
---@field url string Such as `http://127.0.0.1:8080`.
local Server = {}

---Frees the port, and does not wait. Requests that have begun get 3 s to be answered.
function Server:close() end

---Waits until the server is closed and its requests are answered. Ctrl-C or SIGTERM closes it.
function Server:wait() end

---Starts an HTTP server, which answers whenever the script waits. Raises `Failed` if the address is
---taken.
---@param opts klua.ServeOpts
---@return klua.Server
function klua.serve(opts) end

---The request of an AdmissionReview, with the wire's field names.
---@class klua.AdmissionRequest
---@field operation "CREATE"|"UPDATE"|"DELETE"|"CONNECT" What is asked.
---@field name? string Absent when the server has yet to generate it.
---@field namespace? string Absent for a cluster-scoped type.
---@field uid string Of this review.
---@field kind table The `group`, `version` and `kind` of the object that is sent.
---@field resource table Its `group`, `version` and `resource`.
---@field requestKind table The `kind` that the client used, if the server has converted it.
---@field requestResource table The same for `resource`.
---@field object? klua.Object The function's `obj`.
---@field options? table The client's options, such as CreateOptions.
---@field subResource? string Such as `status`.
---@field userInfo { username: string, groups: string[] } Who asks.
---@field dryRun boolean If true, the function must change nothing elsewhere.
---@field [string] any
local AdmissionRequest = {}

---Sends the client a warning, whether or not the request is allowed.
---@param message string
function AdmissionRequest:warn(message) end

---`obj` is nil for a delete, and `old` for a create. To deny, it returns false and a message, or just
---a message, or an array of them; or it raises.
---@alias klua.Admit fun(obj: klua.Object, old: klua.Object?, request: klua.AdmissionRequest): any, any

---Files that someone else keeps up to date, such as cert-manager.
---@class klua.WebhookTls
---@field cert_file string The PEM certificate, and then its chain.
---@field key_file string The PEM key.
---@field ca_file? string Its authority, for klua to register. Without it, each `caBundle` is left alone.

---@class klua.WebhookOpts
---@field resource klua.ResourceName The type. `validate` and `mutate` get its objects in this version.
---@field client? klua.Client For a `resource` that is a name. Default: the global `kube`.
---@field validate? klua.Admit Allows or denies a write.
---@field mutate? klua.Admit Edits `obj` in place, before it is validated.
---@field convert? fun(obj: klua.Object, api_version: string): table? Edits `obj` into that version, or returns a new object. klua keeps what that version has no room for.
---@field operations? string[] `CREATE` and `UPDATE` by default. Also `DELETE` and `CONNECT`.
---@field subresources? string[] Also writes to these, such as `status`.
---@field namespace? string Only in this namespace. By default in all.
---@field namespace_labels? table Only in namespaces with these labels. Also a LabelSelector.
---@field labels? table Only objects with these labels. Also a LabelSelector.
---@field timeout? number Seconds after which a function is cancelled and the request denied. 8 by default, and at most 28.
---@field failure_policy? "Fail"|"Ignore" For a write when the webhook cannot be reached. `Fail` with `keep`, and otherwise `Ignore`.
---@field name? string Of its Secret, Service and configurations. By default like `database-webhook`.
---@field keep? boolean The registration outlasts the script, and replicas share the certificate in a Secret. True in a pod.
---@field address? string|integer Where it listens. `":9443"` by default, or a free port for a local cluster. With no host, on loopback outside a pod.
---@field service? string|{ name?: string, namespace?: string, port?: integer } What the API server calls, with `keep`. By default `name`, in the client's namespace, port 443.
---@field url? string What the API server calls, in place of a Service or loopback.
---@field tls? klua.WebhookTls In place of a certificate that klua makes.
---@field register? boolean With false it only serves. That needs `tls`.
---@field certificate_lifetime? integer Seconds; a year by default. klua renews it halfway.

---@class klua.WebhookNeedsOpts
---@field selector table<string, string> The labels of the pods that will run it.
---@field namespace? string Where they will run. By default the client's.

---What webhooks need in order to run in pods.
---@class klua.WebhookNeeds
---@field port integer The container's port.
---@field namespace string Of the Service and the Secret.
---@field objects table[] The Service; and the Secret and the configurations, empty, for the pods to fill in.
---@field rules table[] For a Role in that namespace.
---@field cluster_rules table[] For a ClusterRole.
---@field conversions table<string, table> Each converted CRD's `spec.conversion`, by its name. The pods add the `caBundle`.

---Admission and conversion for one type. Closable.
---@class klua.Webhook
---@field port? integer The port that it listens on, once it has started.
local Webhook = {}

---Listens and registers, and returns itself. It answers whenever the script waits. The others share its
---port, certificate and name. Raises `Unreachable` if a local API server cannot call it.
---@param ... klua.Webhook Others to start with it.
---@return klua.Webhook
function Webhook:start(...) end

---Starts, and waits until it is closed. Ctrl-C or SIGTERM closes it.
---@param ... klua.Webhook Others to start with it.
function Webhook:run(...) end

---Stops it, and those that started with it. Without `keep`, it first removes the registration, as the
---end of the script does.
function Webhook:close() end

---The objects and the least rights that it needs in a pod. Sends nothing.
---@param opts klua.WebhookNeedsOpts
---@param ... klua.Webhook Others that will start with it.
---@return klua.WebhookNeeds
function Webhook:needs(opts, ...) end

---Makes a webhook, which does nothing until it is started.
---@param opts klua.WebhookOpts
---@return klua.Webhook
function klua.webhook(opts) end
