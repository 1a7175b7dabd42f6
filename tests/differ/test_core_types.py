"""What is known of Kubernetes' own types, held against a real API server."""

import copy

import pytest

from driftcheck.apiserver.validate import accepts
from driftcheck.differ.core_types import CORE_TYPES

PODS, SERVICES, CLAIMS = (
    f"/api/v1/namespaces/default/{name}" for name in ("pods", "services", "persistentvolumeclaims")
)
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
VALID = {
    PODS: {
        "spec": {
            "containers": [
                {
                    "name": "main",
                    "image": "app",
                    "env": [{"name": "A", "value": "1"}],
                    "ports": [{"containerPort": 80}],
                    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
                    "volumeDevices": [{"name": "disk", "devicePath": "/dev/disk"}],
                }
            ],
            "volumes": [
                {"name": "unused", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
                *({"name": name, "emptyDir": {}} for name in ("data", "data2")),
                *({"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("disk", "disk2")),
            ],
            "hostAliases": [{"ip": "192.0.2.1", "hostnames": ["a"]}],
            "imagePullSecrets": [{"name": "pull"}],
            "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
            "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}],
        }
    },
    SERVICES: {"spec": {"ports": [{"name": "web", "port": 80, "protocol": "TCP"}]}},
    CLAIMS: {"spec": CLAIM},
    WEBHOOKS: {
        "webhooks": [
            {
                "name": "a.example.test",
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
                "clientConfig": {"service": {"namespace": "default", "name": "a"}},
            }
        ]
    },
}
CONTAINER = ("spec", "containers", 0)
# Where each type stands in a valid object and, for an item of a list, the values that make another, distinct one.
PLACES = {
    "PodSpec": (PODS, ("spec",), None),
    "PersistentVolumeClaimSpec": (CLAIMS, ("spec",), None),
    "ServiceSpec": (SERVICES, ("spec",), None),
    "Container": (PODS, CONTAINER, {"name": "other"}),
    "ContainerPort": (PODS, (*CONTAINER, "ports", 0), {}),
    "EnvVar": (PODS, (*CONTAINER, "env", 0), {}),
    "HostAlias": (PODS, ("spec", "hostAliases", 0), {}),
    "Volume": (PODS, ("spec", "volumes", 0), {"name": "other"}),
    "VolumeMount": (PODS, (*CONTAINER, "volumeMounts", 0), {"name": "data2", "mountPath": "/other"}),
    "VolumeDevice": (PODS, (*CONTAINER, "volumeDevices", 0), {"name": "disk2", "devicePath": "/dev/other"}),
    "TopologySpreadConstraint": (PODS, ("spec", "topologySpreadConstraints", 0), {"topologyKey": "host"}),
    "ServicePort": (SERVICES, ("spec", "ports", 0), {"name": "other", "port": 81}),
    "WebhookClientConfig": (WEBHOOKS, ("webhooks", 0, "clientConfig"), None),
    "ObjectMeta": (CLAIMS, ("metadata",), None),
}
PROBES = {str: ["", "a b", "Other", "a" * 64], int: [-1, 0, 65536]}
every_type = pytest.mark.parametrize("core", CORE_TYPES, ids=lambda core: core.name)


@pytest.fixture(scope="module", autouse=True)
def service_account(shared_cluster):
    """A Pod needs one, and this server has no controller to make it."""
    shared_cluster.call("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})


def send(cluster, address, keys, edit):
    """Edit the part of a valid object at these keys, and create it as a dry run."""
    body = part = copy.deepcopy({"metadata": {"name": "probe"}} | VALID[address])
    for key in keys:
        part = part[key]
    edit(part)
    return cluster.call("POST", f"{address}?dryRun=All&fieldValidation=Strict", body)


@every_type
def test_the_server_refuses_what_a_type_is_said_to_refuse(shared_cluster, core):
    address, keys, _ = PLACES[core.name]

    def code(edit):
        return send(shared_cluster, address, keys, edit).code

    assert code(lambda part: None) == 201
    for name in core.required:
        assert code(lambda part, name=name: part.pop(name)) == 422, name
    if core.one_of:
        assert code(lambda part: part.clear()) == code(lambda part: part.update(url="https://a.example.test")) == 422
    for name, allowed in core.values.items():
        # For an enum, the server takes an empty string as not set.
        probes = ["Other"] if "enum" in allowed else PROBES[int if "minimum" in allowed else str]
        refused = [value for value in probes if not accepts(value, allowed)]
        assert refused
        for value in refused:
            assert code(lambda part, change={name: value}: part.update(change)) == 422, (name, value)


@every_type
def test_an_enum_has_every_value_that_the_server_supports(shared_cluster, core):
    address, keys, _ = PLACES[core.name]
    for name, allowed in core.values.items():
        if "enum" in allowed:
            answer = send(shared_cluster, address, keys, lambda part, name=name: part.update({name: "Other"}))
            (cause,) = (each for each in answer.body["details"]["causes"] if "supported values" in each["message"])
            supported = cause["message"].partition("supported values: ")[2].replace('"', "").split(", ")
            assert sorted(supported) == sorted(allowed["enum"])


@pytest.mark.parametrize(
    "core", [core for core in CORE_TYPES if core.unique_by or core.may_repeat], ids=lambda c: c.name
)
def test_the_server_refuses_only_the_repeats_that_it_is_said_to(shared_cluster, core):
    address, keys, distinct = PLACES[core.name]

    def code(shared):
        changes = {name: value for name, value in distinct.items() if name not in shared}
        return send(shared_cluster, address, keys[:-1], lambda items: items.append(items[0] | changes)).code

    assert code(()) == 201
    assert all(code(unique) == 422 for unique in core.unique_by)


def test_a_pod_may_repeat_a_pull_secret(shared_cluster):
    assert send(shared_cluster, PODS, ("spec", "imagePullSecrets"), lambda items: items.extend(items)).code == 201


@pytest.mark.parametrize(("name", "path"), [(core.name, path) for core in CORE_TYPES for path in core.dropped], ids=str)
def test_the_server_does_not_know_a_dropped_field(shared_cluster, name, path):
    def add(part):
        for key in path[:-1]:
            part = part[key][0] if isinstance(part[key], list) else part[key]
        part[path[-1]] = {}

    answer = send(shared_cluster, *PLACES[name][:2], add)
    assert answer.code == 400
    assert "unknown field" in answer.message
    assert f'{path[-1]}"' in answer.message


@pytest.mark.parametrize("address", [PODS, SERVICES, CLAIMS])
def test_the_server_discards_the_status_of_a_new_object(shared_cluster, address):
    status = {"conditions": [{"type": "Sent", "status": "True"}]}
    answer = send(shared_cluster, address, (), lambda body: body.update(status=status))
    assert answer.code == 201
    assert "conditions" not in answer.body["status"]
