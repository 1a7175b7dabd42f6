"""Kubernetes' own types as CRDs embed them, and what Kubernetes itself refuses in each.

A type is recognised by its fields. Every fact here is held against a real API server in the tests.
"""

from dataclasses import dataclass, field

from driftcheck.apiserver import nodes
from driftcheck.model import Schema

_FIELDS_PER_STRANGER = 5
"""A schema may have one unknown field in so many, since Kubernetes keeps adding fields."""

_NOT_EMPTY: Schema = {"minLength": 1}
_LABEL: Schema = {"minLength": 1, "maxLength": 63, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
_PORT: Schema = {"minimum": 1, "maximum": 65535}
_PROTOCOL: Schema = {"enum": ["TCP", "UDP", "SCTP"]}


@dataclass(frozen=True)
class CoreType:
    """One of Kubernetes' own types: how to recognise it, and what the API server asks of it."""

    name: str
    marks: str
    """The fields that every copy of the type has, with spaces between them."""
    others: str = ""
    """Its other fields."""
    fewest: int = 0
    """How many of its fields a copy must have, where the marks alone are too common."""
    required: tuple[str, ...] = ()
    """Without these it is refused. Fields that an operator may fill in, such as `image`, are left out."""
    one_of: tuple[str, ...] = ()
    """It must have exactly one of these fields."""
    values: dict[str, Schema] = field(default_factory=dict)
    """What a field must be, if it is set."""
    unique_by: tuple[tuple[str, ...], ...] = ()
    """Two items of a list are refused if they agree in all the fields of any of these keys."""
    may_repeat: bool = False
    """Kubernetes' schema gives its list a key, but the server accepts items that repeat it."""
    dropped: tuple[tuple[str, ...], ...] = ()
    """The paths to the fields that Kubernetes no longer has."""

    def describes(self, node: Schema) -> bool:
        """Tell whether a schema has this type's shape."""
        names = node.get("properties", {}).keys()
        if not names >= set(self.marks.split()):
            return False
        known = names & {*self.marks.split(), *self.others.split(), *(path[0] for path in self.dropped)}
        return len(known) >= self.fewest and len(names - known) <= len(names) // _FIELDS_PER_STRANGER


POD_SPEC = CoreType(
    "PodSpec",
    "containers",
    "activeDeadlineSeconds affinity automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks "
    "ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets "
    "initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates "
    "resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates securityContext "
    "serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain "
    "terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes",
    fewest=5,
    values={
        "dnsPolicy": {"enum": ["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]},
        "restartPolicy": {"enum": ["Always", "OnFailure", "Never"]},
    },
    dropped=(("resourceClaims", "source"), ("workloadRef",)),
)
CLAIM_SPEC = CoreType(
    "PersistentVolumeClaimSpec",
    "accessModes resources",
    "dataSource dataSourceRef selector storageClassName volumeAttributesClassName volumeMode volumeName",
    fewest=4,
    values={"volumeMode": {"enum": ["Block", "Filesystem"]}},
    dropped=(("resources", "claims"),),
)
SERVICE_SPEC = CoreType(
    "ServiceSpec",
    "ports type",
    "allocateLoadBalancerNodePorts clusterIP clusterIPs externalIPs externalName externalTrafficPolicy "
    "healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy loadBalancerClass loadBalancerIP "
    "loadBalancerSourceRanges publishNotReadyAddresses selector sessionAffinity sessionAffinityConfig "
    "trafficDistribution",
    fewest=5,
    values={
        "type": {"enum": ["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]},
        "sessionAffinity": {"enum": ["ClientIP", "None"]},
    },
    dropped=(("ipFamily",), ("topologyKeys",)),
)

CORE_TYPES = (
    POD_SPEC,
    CLAIM_SPEC,
    SERVICE_SPEC,
    CoreType(
        "Container",
        "name image",
        "args command env envFrom imagePullPolicy lifecycle livenessProbe ports readinessProbe resizePolicy resources "
        "restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce targetContainerName "
        "terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir",
        fewest=6,
        values={
            "imagePullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
            "terminationMessagePolicy": {"enum": ["File", "FallbackToLogsOnError"]},
        },
        unique_by=(("name",),),
    ),
    CoreType(
        "ContainerPort",
        "containerPort",
        "hostIP hostPort name protocol",
        fewest=2,
        required=("containerPort",),
        values={"containerPort": _PORT, "hostPort": _PORT | {"minimum": 0}, "protocol": _PROTOCOL},
        may_repeat=True,
    ),
    CoreType("EnvVar", "name value", "valueFrom", may_repeat=True),
    CoreType("HostAlias", "ip hostnames", required=("ip",), values={"ip": _NOT_EMPTY}, may_repeat=True),
    CoreType(
        "Volume",
        "name emptyDir",
        "awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI ephemeral fc flexVolume "
        "flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi nfs persistentVolumeClaim "
        "photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret storageos vsphereVolume",
        required=("name",),
        values={"name": _LABEL},
        unique_by=(("name",),),
        dropped=(("ephemeral", "readOnly"),),
    ),
    CoreType(
        "VolumeMount",
        "name mountPath",
        "mountPropagation readOnly recursiveReadOnly subPath subPathExpr",
        required=("name", "mountPath"),
        values={"name": _LABEL, "mountPath": _NOT_EMPTY},
        unique_by=(("mountPath",),),
    ),
    CoreType("VolumeDevice", "name devicePath", required=("name", "devicePath"), unique_by=(("devicePath",),)),
    CoreType(
        "TopologySpreadConstraint",
        "maxSkew topologyKey whenUnsatisfiable",
        "labelSelector matchLabelKeys minDomains nodeAffinityPolicy nodeTaintsPolicy",
        required=("maxSkew", "topologyKey", "whenUnsatisfiable"),
        values={"maxSkew": {"minimum": 1}, "whenUnsatisfiable": {"enum": ["DoNotSchedule", "ScheduleAnyway"]}},
        unique_by=(("topologyKey", "whenUnsatisfiable"),),
    ),
    CoreType(
        "ServicePort",
        "port targetPort",
        "appProtocol name nodePort protocol",
        fewest=3,
        required=("port",),
        values={"port": _PORT, "protocol": _PROTOCOL},
        unique_by=(("port", "protocol"), ("name",)),
    ),
    CoreType("WebhookClientConfig", "caBundle service url", one_of=("service", "url")),
    CoreType(
        "ObjectMeta",
        "name annotations labels resourceVersion",
        "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation "
        "managedFields namespace ownerReferences selfLink uid",
        dropped=(("clusterName",), ("initializers",)),
    ),
)


def recognize(node: Schema | None) -> CoreType | None:
    """Return the Kubernetes type that a schema is a copy of, or None."""
    return next((core for core in CORE_TYPES if node and core.describes(node)), None)


def is_template(node: Schema) -> bool:
    """Tell whether a schema is that of a whole Pod, claim or Service, from which an operator makes one."""
    fields = node.get("properties", {})
    has_no_others = fields.keys() <= {*nodes.RESOURCE_FIELDS, "spec", "status"}
    return has_no_others and recognize(fields.get("spec")) in (POD_SPEC, CLAIM_SPEC, SERVICE_SPEC)


def restrict(node: Schema) -> Schema:
    """Add to a schema what Kubernetes asks of its type. A schema of no such type is returned as it is."""
    core = recognize(node)
    if core is None:
        return node
    added: Schema = {"oneOf": [{"required": [name]} for name in core.one_of]} if core.one_of else {}
    restricted = added | node
    restricted["properties"] = {name: core.values.get(name, {}) | own for name, own in node["properties"].items()}
    if core.required:
        restricted["required"] = sorted({*node.get("required", ()), *core.required})
    return restricted
