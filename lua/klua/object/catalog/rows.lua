-- The catalog's own names. A heading is a group, then the pinned version if there is one; the core
-- group has no name. A row is a name, its type, and the Kind where that is publicly known.
return [=[
[]
CONFIG_MAP configmaps ConfigMap
EPHEMERAL_CONTAINERS ephemeralcontainers
LICENSE secrets Secret
LIMIT_RANGE limitranges LimitRange
NAMESPACE namespaces Namespace
NODE nodes Node
PERSISTENT_VOLUME_CLAIM persistentvolumeclaims PersistentVolumeClaim
POD pods Pod
PODS_EXEC pods/exec
PV persistentvolumes PersistentVolume
RESOURCE_QUOTA resourcequotas ResourceQuota
SECRET secrets Secret
SERVICE services Service
SERVICE_ACCOUNT serviceaccounts ServiceAccount
[/v1]
EVENT events Event
[aiops.alauda.io]
AUDIT audits
NAMESPACE_AUDIT namespaceaudits
[aiops.alauda.io/v1alpha1]
LOG_POLICY logpolicies
[ait.alauda.io/v1alpha1]
COMPONENT_PROBER componentprobers
INSPECTION inspections
INSPECTION_DETAILS inspectiondetails
INSPECTION_ITEMS inspectionitems
MESSAGE messages
MODULE_HEALTH modulehealths
MODULE_HEALTH_RECORD modulehealthrecords
SECURITY_RULE securityrules
[ait.alauda.io/v1beta1]
NOTIFICATION notifications
NOTIFICATION_GROUP notificationgroups
NOTIFICATION_TEMPLATE notificationtemplates
[ait.velero.io]
BACKUP_STORAGE_LOCATION_REPO backupstoragelocationrepoes
[alauda.io/v1]
SYSTEM_CONFIG systemconfigs
[apiextensions.k8s.io]
CRD customresourcedefinitions CustomResourceDefinition
[apiextensions.k8s.io/v1beta1]
CUSTOM_RESOURCE_DEFINITION customresourcedefinitions CustomResourceDefinition
[app.alauda.io/v1]
ARTIFACT_UPLOAD_PROCESSOR artifactuploadprocessors
[app.alauda.io/v1alpha1]
ALAUDA_ARTIFACT artifacts
ALAUDA_ARTIFACT_VERSION artifactversions
APP_PACKAGE_MANIFEST packagemanifests
ARTIFACT_APP artifacts
ARTIFACT_VERSION artifactversions
[apps]
DAEMONSET daemonsets DaemonSet
DAEMON_SET daemonsets DaemonSet
DEPLOYMENT deployments Deployment
REPLICA_SET replicasets ReplicaSet
STATEFULSET statefulsets StatefulSet
STATEFUL_SET statefulsets StatefulSet
[apps.kruise.io/v1alpha1]
ADVANCED_CRON_JOB advancedcronjobs AdvancedCronJob
[argoproj.io/v1alpha1]
ARGOCD_APPLICATION applications Application
ARGOCD_APPLICATION_SET applicationsets ApplicationSet
[asm.alauda.io/v1alpha1]
APP_CONFIG appconfigs
[auth.alauda.io]
ACCESS_TOKEN_INFO accesstokeninfoes
GROUP groups
PROJECT_BINDING projectbindings
PROJECT_MEMBER projectmembers
USER users
[auth.alauda.io/v1beta1]
FUNCTION_RESOURCE functionresources
ROLE_TEMPLATE roletemplates
[authorization.k8s.io]
SELF_SUBJECT_ACCESS_REVIEW selfsubjectaccessreviews SelfSubjectAccessReview
[autoscaling.k8s.io/v1]
POD_AUTOSCALER PodAutoscaler
VERTICAL_POD_AUTOSCALER VerticalPodAutoscaler
[autoscaling/v2]
HORIZONTAL_POD_AUTOSCALER horizontalpodautoscalers HorizontalPodAutoscaler
[batch]
JOB jobs Job
[batch/v1]
CRON_JOB cronjobs CronJob
[build.alauda.io/v1alpha1]
GIT_BUILD builds
GIT_BUILDER_IMAGE_CATEGORY builderimagecategories
GIT_BUILD_RUN buildruns
[cdi.kubevirt.io/v1beta1]
DATA_VOLUME datavolumes DataVolume
[ceph.rook.io]
CEPH_BLOCK_POOL cephblockpools CephBlockPool
CEPH_OBJECT_STORE cephobjectstores CephObjectStore
[ceph.rook.io/v1]
CEPH_CLUSTER cephclusters CephCluster
CEPH_FILE_SYSTEM cephfilesystems CephFilesystem
[cert-manager.io]
CERTIFICATE certificates Certificate
[cluster.alauda.io/v1alpha1]
MODULE_CONFIG moduleconfigs
MODULE_PLUGIN moduleplugins
[cluster.x-k8s.io/v1beta1]
K8S_CLUSTER clusters Cluster
[core.oam.dev/v1beta1]
OAM_APPLICATION applications Application
OAM_APP_REVISION applicationrevisions ApplicationRevision
OAM_COMPONENT_DEFINITION componentdefinitions ComponentDefinition
OAM_TRAIT_DEFINITION traitdefinitions TraitDefinition
[cosi.alauda.io/v1alpha1]
ALAUDA_BUCKET_REQUEST alaudabucketrequests
[dex.coreos.com]
CONNECTOR connectors Connector
[etcdbackup.alauda.io/v1alpha1]
ETCD_BACKUP_RECORD etcdbackuprecords
[gatekeeper.alauda.io/v1alpha1]
GATEKEEPER_CONSTRAINTS constraints
[gateway.networking.k8s.io/v1alpha2]
TCP_ROUTE tcproutes TCPRoute
UDP_ROUTE udproutes UDPRoute
[gateway.networking.k8s.io/v1beta1]
GATEWAY gateways Gateway
GATEWAY_CLASS gatewayclasses GatewayClass
HTTP_ROUTE httproutes HTTPRoute
[gitops.app.alauda.io]
GITOPS_APPLICATIONS applications
[gitops.app.alauda.io/v1alpha1]
GITOPS_IGNORE_DIFFERENCE gitopsignoredifferences
GIT_COMMIT applications/commit
[infrastructure.alauda.io/v1alpha1]
REGION regions
[infrastructure.cluster.x-k8s.io/v1beta1]
TUNNEL_CLUSTER tunnelclusters
[kubeovn.io]
INTER_CONNECTION_SUBNET interconnectionsubnets
PROVIDER_NETWORK provider-networks ProviderNetwork
SUBNET_KUBE_OVN subnets Subnet
SUBNET_KUBE_OVN_IP ips IP
VLAN vlans Vlan
[kubevirt.io/v1]
LIVE_MIGRATION virtualmachineinstancemigrations VirtualMachineInstanceMigration
VIRTUAL_MACHINE virtualmachines VirtualMachine
VIRTUAL_MACHINE_INSTANCE virtualmachineinstances VirtualMachineInstance
[meta.katanomi.dev/v1alpha1]
ARTIFACT artifacts
[metallb.io/v1beta1]
BGP_ADVERTISEMENT bgpadvertisements BGPAdvertisement
IP_POOL ipaddresspools IPAddressPool
L2_ADVERTISEMENT l2advertisements L2Advertisement
[metallb.io/v1beta2]
BGP_PEER bgppeers BGPPeer
[metering.alauda.io/v1beta1]
RECORD records
REPORT reports
[metrics.k8s.io/v1beta1]
NODE_METRICS nodes NodeMetrics
[minio.min.io/v1alpha1]
MINIO_PEER miniopeers
[monitoring.coreos.com/v1]
PROBE probes Probe
PROMETHEUS_RULE prometheusrules PrometheusRule
SERVICE_MONITOR servicemonitors ServiceMonitor
[namespace.alauda.io]
NAMESPACE_IMPORT namespace-import
[nativestor.alauda.io]
RAW_DEVICE rawdevices
[networking.k8s.io]
INGRESS ingresses Ingress
INGRESS_CLASS ingressclasses IngressClass
NETWORK_POLICY networkpolicies NetworkPolicy
[networking.k8s.io/v1beta1]
INGRESS_V1BEAT1 ingresses Ingress
[oam.alauda.io/v1alpha1]
OAM_APP_STATUS appstatuses
[objectstorage.k8s.io/v1alpha1]
BUCKET buckets Bucket
BUCKET_ACCESS_CLASS bucketaccessclasses BucketAccessClass
BUCKET_ACCESS_REQUEST bucketaccessrequests BucketAccessRequest
BUCKET_CLASS bucketclasses BucketClass
[operator.alauda.io/v1alpha1]
APP_RELEASES appreleases
RESOURCE_PATCH resourcepatches
[operators.coreos.com/v1alpha1]
CLUSTERSERVICEVERSION clusterserviceversions ClusterServiceVersion
INSTALLPLAN installplans InstallPlan
SUBSCRIPTION subscriptions Subscription
[packages.operators.coreos.com/v1]
PACKAGE_MANIFEST packagemanifests PackageManifest
[platform.tkestack.io]
ADDON addons Addon
CLUSTER_ADDON_TYPE clusteraddontypes ClusterAddonType
CLUSTER_CREDENTIAL clustercredentials ClusterCredential
[policy/v1beta1]
POD_SECURITY_POLICY podsecuritypolicies PodSecurityPolicy
[pool.kubevirt.io/v1alpha1]
VIRTUAL_MACHINE_POOL virtualmachinepools VirtualMachinePool
[portal.alauda.io]
ALAUDA_PRODUCT alaudaproducts
[product.alauda.io]
PORTAL *
[product.alauda.io/v1]
CODING codings
[product.alauda.io/v1alpha1]
PRODUCT_UPGRADE productupgrades
TDSQL tdsqldeploys
TI_MATRIX timatrixes
[product.alauda.io/v1beta1]
TSF tsfproducts
[resource.alauda.io]
NAMESPACE_RESOURCE_RATIO namespaceresourceratios
[route.openshift.io]
ROUTE routes Route
[security.alauda.io/v1alpha1]
USER_SECURITY_POLICY userpolicies
[snapshot.kubevirt.io/v1alpha1]
VM_RESTORE virtualmachinerestores VirtualMachineRestore
VM_SNAPSHOT virtualmachinesnapshots VirtualMachineSnapshot
[snapshot.storage.k8s.io/v1]
VOLUME_SNAPSHOT volumesnapshots VolumeSnapshot
VOLUME_SNAPSHOT_CLASS volumesnapshotclasses VolumeSnapshotClass
[storage.k8s.io]
CSI_DRIVER csidrivers CSIDriver
CSI_NODE csinodes CSINode
STORAGE_CLASS storageclasses StorageClass
[tdsql.alauda.io/v1alpha1]
TDSQL_ACCOUNTS accounts
TDSQL_INSTANCE instances
TDSQL_INSTANCE_BINDING instancebindings
TDSQL_INSTANCE_SET requests
[testing.alauda.io/v1alpha1]
FUNCTION_TEST functiontests
[topolvm.cybozu.com/v1]
TOPOLVM_CLUSTER topolvmclusters TopolvmCluster
[topolvm.cybozu.com/v2]
TOPOLVM_CLUSTER_V2 topolvmclusters TopolvmCluster
[velero.io]
BACKUP backups Backup
BACKUP_STORAGE_LOCATION backupstoragelocations BackupStorageLocation
DELETE_BACKUP_REQUEST deletebackuprequests DeleteBackupRequest
SCHEDULE schedules Schedule
[velero.io/v1]
RESTORE restores Restore
[virtualization.alauda.io]
VM_IMAGE virtualmachineimagetemplates
]=]
