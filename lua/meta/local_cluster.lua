---@meta

---A private, real control plane. It has no nodes, so pods are stored but never run. Closable.
---@class klua.LocalCluster
---@field kubeconfig string The path of its kubeconfig, for kubectl and other programs.
local LocalCluster = {}

---A client with full rights on this cluster. Raises Failed once the cluster is stopped.
---@param opts? klua.ConnectOpts As for `klua.connect`, without `kubeconfig`, `context` and `server`.
---@return klua.Client
function LocalCluster:connect(opts) end

---Ends the servers and removes their data. Does not wait, and may be called twice.
function LocalCluster:stop() end

---Starts etcd, kube-apiserver and, where present, the garbage-collector and namespace controllers,
---and waits until they serve. They run until `stop`, or the end of the program. Raises Config when
---the programs are missing, Failed when one ends early, and Timeout after two minutes.
---@return klua.LocalCluster
function klua.local_cluster() end
