"""In an upgrade, an error needs a victim that somebody would write."""

import pytest

import driftcheck
from tests.support.build import BARE, FREE, STRING, crd, obj, version, widget, write

INTEGER = {"type": "integer"}
SCALE = {"specReplicasPath": ".spec.x", "statusReplicasPath": ".status.replicas"}


def array(items, **keywords):
    return {"type": "array", "items": items} | keywords


def keyed(items, *keys):
    """A list map, or with no keys a plain list."""
    return array(items) | ({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)} if keys else {})


def as_set(items):
    return array(items) | {"x-kubernetes-list-type": "set"}


def texts(names, required=(), **others):
    return obj(required, **dict.fromkeys(names.split(), STRING) | others)


def container(required=("name",), **fields):
    return texts("name image imagePullPolicy workingDir terminationMessagePath restartPolicy", required, **fields)


def pod(**fields):
    return texts("dnsPolicy nodeName restartPolicy serviceAccountName", **{"containers": array(container())} | fields)


def claim(*resources):
    return texts("storageClassName volumeName", accessModes=array(STRING), resources=texts(" ".join(resources)))


def with_root(root, **fields):
    return crd(versions=[version(**fields) | {"schema": {"openAPIV3Schema": root}}])


def with_status(status, **subresources):
    return with_root(obj(spec=obj(x=INTEGER), status=status), subresources={"status": {}} | subresources)


def both(build, old, new):
    return build(old), build(new)


def in_spec(old, new):
    return crd(old), crd(new)


def gets_keys(items, *keys, inside=lambda node: node):
    return in_spec(inside(keyed(items)), inside(keyed(items, *keys)))


def gets(name, keywords, required=True, node=STRING, **siblings):
    """A field that gains these keywords."""
    return in_spec(*(obj([name] if required else (), **{name: node | each}, **siblings) for each in ({}, keywords)))


def with_rule(node, rule):
    return in_spec(node, node | {"x-kubernetes-validations": [{"rule": rule}]})


MOUNT = texts("name mountPath", ["name", "mountPath"])
CONDITION = texts("type status reason", ["type", "reason"])
SERVICE_PORT = obj(["port"], port=INTEGER, targetPort=INTEGER, protocol=STRING | {"default": "TCP"})
CLIENT = obj(["client"], client=texts("caBundle url", service=texts("name")))
REFERENCE = texts("kind name", ["kind", "name"])

HARMLESS = {
    "status field goes": both(with_status, texts("a b"), texts("a")),
    "status gets a schema": both(with_status, texts("a") | FREE, texts("a")),
    "conditions get their key": both(
        with_status, obj(conditions=array(texts("type"))), obj(conditions=keyed(texts("type", ["type"]), "type"))
    ),
    "containers get their key": gets_keys(container(), "name"),
    "mounts get their key": gets_keys(MOUNT, "mountPath"),
    "service ports get their keys": gets_keys(SERVICE_PORT, "port", "protocol"),
    "host alias needs an ip": in_spec(texts("ip hostnames"), texts("ip hostnames", ["ip"])),
    "pull policy gets its enum": in_spec(
        container(), container(imagePullPolicy=STRING | {"enum": ["Always", "Never", "IfNotPresent"]})
    ),
    "claim loses claims": in_spec(claim("requests", "claims"), claim("requests")),
    "resource claim loses source": in_spec(
        pod(resourceClaims=array(texts("name source"))), pod(resourceClaims=array(texts("name")))
    ),
    "template's status changes": in_spec(
        obj(spec=claim("requests"), status=obj(resizeStatus=STRING, conditions=keyed(CONDITION))),
        obj(spec=claim("requests"), status=obj(conditions=keyed(CONDITION, "reason"))),
    ),
    "rule restates a webhook's": with_rule(CLIENT, "has(self.client.url) != has(self.client.service)"),
    "required name is not empty": gets("name", {"minLength": 1}),
    "the same, as a rule": gets("kind", {"x-kubernetes-validations": [{"rule": "size(self) > 0"}]}),
    "name has Kubernetes' length": gets("secretName", {"maxLength": 253}, required=False),
    "secret has a valid name": gets("secretName", {"pattern": "^[a-z0-9.-]+$"}),
    "namespace has its length": gets("namespace", {"maxLength": 63}),
    "port is in range": gets("port", {"minimum": 0, "maximum": 65535}, node=INTEGER),
    "references are not empty": gets("subjects", {"minItems": 1}, node=array(REFERENCE)),
    "scalars become a set": in_spec(array(STRING), as_set(STRING)),
    "spec is required": both(with_root, *(obj(names, spec=texts("a", ["a"])) for names in ((), ["spec"]))),
    "scale is added": (with_status(BARE), with_status(BARE, scale=SCALE)),
}
HARMFUL = {
    "status is no subresource": both(with_root, obj(status=texts("a b")), obj(status=texts("a"))),
    "whole status goes": (with_status(texts("a")), with_root(obj(spec=obj(x=INTEGER)), subresources={"status": {}})),
    "status keeps nothing": both(with_status, FREE, BARE),
    "status changes type": both(with_status, obj(a=STRING), obj(a=INTEGER)),
    "status needs a field": both(with_status, texts("a"), texts("a", ["a"])),
    "status gets a bound": both(with_status, *(obj(["name"], name=STRING | each) for each in ({}, {"minLength": 1}))),
    "scale loses its field": (with_status(obj(replicas=INTEGER), scale=SCALE), with_status(texts("a"), scale=SCALE)),
    "conditions get another key": both(
        with_status, obj(conditions=keyed(CONDITION)), obj(conditions=keyed(CONDITION, "reason"))
    ),
    "users' conditions get a key": gets_keys(CONDITION, "type", inside=lambda node: obj(conditions=node)),
    "own containers get a key": gets_keys(texts("name image", ["name"]), "name", inside=lambda x: obj(containers=x)),
    "mounts get another key": gets_keys(MOUNT, "name"),
    "service ports get half a key": gets_keys(SERVICE_PORT, "port"),
    "container needs an image": in_spec(container(), container(["name", "image"])),
    "pull policy loses a value": in_spec(container(), container(imagePullPolicy=STRING | {"enum": ["Always"]})),
    "pod loses a live field": in_spec(pod(hostname=STRING), pod()),
    "container loses claims": in_spec(
        container(resources=texts("limits claims")), container(resources=texts("limits"))
    ),
    "template's status needs a field": in_spec(
        *(obj(spec=claim("requests"), status=texts("phase", names)) for names in ((), ["phase"]))
    ),
    "rule asks more of a webhook": with_rule(CLIENT, "has(self.client.service)"),
    "optional name is not empty": gets("name", {"minLength": 1}, required=False),
    "name in a block that can be off": gets("name", {"minLength": 1}, enabled={"type": "boolean"}),
    "class is not empty": gets("storageClassName", {"minLength": 1}),
    "group is not empty": gets("apiGroup", {"minLength": 1}),
    "name needs two letters": gets("name", {"minLength": 2}),
    "name is shorter than allowed": gets("name", {"maxLength": 63}),
    "name had a bound": gets("name", {"maxLength": 253}, node=STRING | {"maxLength": 1000}),
    "text gets a name's length": gets("description", {"maxLength": 253}),
    "secret may have no dot": gets("secretName", {"pattern": "^[a-z0-9-]+$"}),
    "port is not zero": gets("port", {"minimum": 1}, node=INTEGER),
    "list is not empty": gets("tags", {"minItems": 1}, node=array(STRING)),
    "arguments become a set": in_spec(obj(extraArgs=array(STRING)), obj(extraArgs=as_set(STRING))),
    "optional spec is required": both(with_root, obj(spec=texts("a")), obj(["spec"], spec=texts("a"))),
    "scale reads a text": (with_status(texts("replicas")), with_status(texts("replicas"), scale=SCALE)),
}


def sides(old, new):
    return write("old.yaml", old), write("new.yaml", new)


def breaking(report):
    (result,) = report.results
    assert not [each.message for each in result.findings if each.effect == "invalid"]
    return [each for each in result.findings if each.effect in ("pruned", "rejected")]


@pytest.mark.parametrize("name", HARMLESS)
def test_a_change_without_a_victim_warns_in_an_upgrade_and_fails_as_drift(name):
    files = sides(*HARMLESS[name])
    upgrade = driftcheck.diff(*files)
    assert {each.severity for each in breaking(upgrade)} == {"warning"}
    assert upgrade.exit_code == 0
    assert {each.severity for each in breaking(driftcheck.check(*files))} == {"error"}


@pytest.mark.parametrize("name", HARMFUL)
def test_a_change_that_only_looks_like_one_still_fails(name):
    assert "error" in {each.severity for each in breaking(driftcheck.diff(*sides(*HARMFUL[name])))}


def test_the_repeats_that_a_pod_accepts_are_errors_with_one_message():
    def build(has_keys):
        def listed(items, key):
            return keyed(items | {"required": [key]}, *([key] if has_keys else []))

        ports = listed(texts("containerPort name"), "containerPort")
        return crd(
            pod(
                containers=array(container(env=listed(texts("name value"), "name"), ports=ports)),
                hostAliases=listed(texts("ip hostnames"), "ip"),
                imagePullSecrets=listed(texts("name"), "name"),
            )
        )

    found = breaking(driftcheck.diff(*sides(build(False), build(True))))
    assert len(found) == 4
    assert len({(each.severity, each.message) for each in found}) == 1
    assert found[0].severity == "error"


@pytest.mark.parametrize("option", ["manifests", "stored"])
def test_a_given_object_that_is_harmed_makes_it_an_error(option):
    files = sides(*HARMLESS["scalars become a set"])

    def diff(values):
        return driftcheck.diff(*files, **{option: [write("objects.yaml", widget(values))]})

    assert diff(["a", "b"]).exit_code == 0
    harmed = diff(["a", "a"])
    assert [each.severity for each in breaking(harmed) if not each.object] == ["error"]
    assert harmed.exit_code == 1


NEVER_INSTALLED = crd(texts("name") | {"default": "text"})


def test_mending_a_crd_that_no_server_takes_breaks_nothing(cluster):
    assert cluster.refusal(NEVER_INSTALLED)
    report = driftcheck.diff(*sides(NEVER_INSTALLED, crd(STRING)))
    (result,) = report.results
    assert report.exit_code == 0
    assert any("default-invalid" in each.message for each in result.active("warning"))
    assert [gap.what for gap in result.unchecked] == ["upgrade"]


@pytest.mark.parametrize(
    "old",
    [
        NEVER_INSTALLED | {"status": {"storedVersions": ["v1"]}},
        crd(keyed(texts("name"), "name")),
        crd(obj()) | {"apiVersion": "apiextensions.k8s.io/v1beta1"},
    ],
    ids=["read from a cluster", "list key, which 1.17 took", "v1beta1"],
)
def test_a_refused_crd_that_a_cluster_can_hold_is_compared_as_usual(old):
    assert driftcheck.diff(*sides(old, crd(STRING))).exit_code == 1
