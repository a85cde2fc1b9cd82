"""The kinds that p4fleet reads or writes, and their URLs."""

from dataclasses import dataclass
from urllib.parse import quote

from p4fleet_api import names


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = "/api" if self.api_version == "v1" else "/apis"
        parts = [*(["namespaces", namespace] if namespace else []), self.plural, name, subresource]
        return "/".join([root, self.api_version, *(quote(part, safe="") for part in parts if part)])


PROGRAM = Kind(names.API_VERSION, "P4Program", "p4programs")
SET = Kind(names.API_VERSION, "P4ProgramSet", "p4programsets")
LINK = Kind(names.API_VERSION, "P4Link", "p4links")
P4NODE = Kind(names.API_VERSION, "P4Node", "p4nodes")
STATE = Kind(names.API_VERSION, "P4State", "p4states")
REQUEST = Kind(names.API_VERSION, "P4Request", "p4requests")

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
NODE = Kind("v1", "Node", "nodes")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes")

DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
NODE_METRICS = Kind("metrics.k8s.io/v1beta1", "NodeMetrics", "nodes")
POD_METRICS = Kind("metrics.k8s.io/v1beta1", "PodMetrics", "pods")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses")
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
ATTACHMENT = Kind("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments")
CAPACITY = Kind("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities")
CSI_DRIVER = Kind("storage.k8s.io/v1", "CSIDriver", "csidrivers")
CSI_NODE = Kind("storage.k8s.io/v1", "CSINode", "csinodes")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses")
POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
POLICY_BINDING = Kind(
    POLICY.api_version, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)
WEBHOOK = Kind(
    "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"
)
