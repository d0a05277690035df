apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /run/volumeplugins
resolvConf: ""
# Only the node's own network reaches the kubelet.
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
# It manages nothing of the machine's, and evicts nothing when the machine is short of space.
featureGates: { KubeletInUserNamespace: true }
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
evictionHard: { nodefs.available: "0%", imagefs.available: "0%" }
imageGCHighThresholdPercent: 100
