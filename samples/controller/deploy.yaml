# Two replicas of controller.lua, with no more rights than it uses.
# install.lua fills in the script and the image.
apiVersion: v1
kind: Namespace
metadata:
  name: website-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: website-controller, namespace: website-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: website-controller }
rules:
  - apiGroups: [example.com]
    resources: [websites]
    verbs: [get, list, watch]
  # Some clusters ask for websites/finalizers before they take an owner reference.
  - apiGroups: [example.com]
    resources: [websites/status, websites/finalizers]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: website-controller }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-controller }
subjects:
  - { kind: ServiceAccount, name: website-controller, namespace: website-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: leader-election, namespace: website-system }
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: leader-election, namespace: website-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election }
subjects:
  - { kind: ServiceAccount, name: website-controller, namespace: website-system }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: website-controller, namespace: website-system }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: website-controller, namespace: website-system }
spec:
  replicas: 2
  selector:
    matchLabels: { app: website-controller }
  template:
    metadata:
      labels: { app: website-controller }
    spec:
      serviceAccountName: website-controller
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: website-controller }
      containers:
        - name: controller
          image: klua
          command: [klua, /scripts/controller.lua]
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scripts, mountPath: /scripts, readOnly: true }
      volumes:
        - name: scripts
          configMap: { name: website-controller }
