"""The printed storage migration loses nothing. Its commands are run on a real server, as a reader would paste them."""

import json
import shlex
import stat
from pathlib import Path

import pytest
import yaml

import driftcheck
from driftcheck.apiserver import nodes
from tests.rollout.parts import TEMPLATE
from tests.support.build import FREE, NAME, STRING, as_yaml, chart, crd, obj, run, version, webhook, widget, write

WIDE, NARROW = obj(size=STRING, retention=STRING), obj(size=STRING)


def both(first=WIDE, second=NARROW, stored="v1", **spec):
    """Make a CRD that serves v1 and v2, with these schemas for .spec.x."""
    return crd(versions=[version(first, storage=stored == "v1"), version(second, "v2", storage=stored == "v2")], **spec)


def only_v2(schema=NARROW, **spec):
    return crd(versions=[version(schema, "v2")], **spec)


def finding(old, new, *objects, **options):
    if objects:
        options["stored"] = [write("stored.yaml", as_yaml(*objects))]
    report = driftcheck.diff(old if isinstance(old, str) else write("old.yaml", old), write("new.yaml", new), **options)
    (found,) = (each for each in report.results[0].findings if each.rule == "stored-version-dropped")
    return found


def rewrites(found):
    return any("annotate" in command for command in found.commands)


def follow(cluster, found):
    return cluster.run("sh", "-c", " && ".join(map(shlex.join, found.commands)))


def create(cluster, *objects):
    done = cluster.kubectl("create", "-f", "-", stdin=as_yaml(*objects).decode())
    assert done.returncode == 0, done.stderr


def read(cluster, at, name="w"):
    return cluster.call("GET", f"/apis/example.test/{at}/namespaces/default/widgets/{name}").body


def storage(cluster):
    live = cluster.crds()[NAME]
    return next(each["name"] for each in live["spec"]["versions"] if each["storage"]), live["status"]["storedVersions"]


def test_an_object_that_would_lose_a_field_is_named_and_nothing_is_rewritten():
    found = finding(both(), only_v2(), widget({"retention": "7d"}, "orders"), widget({"size": "s"}, "fine"))
    assert "Widget orders (.spec.x.retention)" in found.message and "fine" not in found.message
    assert not rewrites(found)


@pytest.mark.parametrize(
    "objects",
    [[], [widget({"size": "s"}) | {"apiVersion": "example.test/v2"}], [widget("a") | {"kind": "Gadget"}]],
    ids=["none", "dumped through the version that hides the field", "another kind"],
)
def test_without_the_objects_the_fields_are_named_and_nothing_is_rewritten(objects):
    found = finding(both(), only_v2(), *objects)
    assert ".spec.x.retention" in found.message and found.commands and not rewrites(found)


def with_v0(**fields):
    return crd(versions=[version(WIDE, "v0", storage=False, **fields), *both(NARROW)["spec"]["versions"]])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (both(WIDE, NARROW), only_v2(WIDE)),
        (both(WIDE, WIDE), only_v2(NARROW)),
        (both(WIDE, WIDE), crd(versions=[version(WIDE, "v2", storage=False), version(NARROW, "v3")])),
        (with_v0(), only_v2()),
        (with_v0(served=False), only_v2()),
        (both(conversion=webhook(url="https://127.0.0.1:1")), only_v2()),
    ],
    ids=["installed target", "new target", "new storage", "earlier version", "unserved version", "webhook"],
)
def test_every_schema_on_the_way_counts(old, new):
    found = finding(old, new)
    assert ".spec.x.retention" in found.message and not rewrites(found)


def test_a_version_that_the_cluster_never_stored_does_not_count():
    assert rewrites(finding(with_v0(served=False) | {"status": {"storedVersions": ["v1"]}}, only_v2()))


@pytest.mark.parametrize(("is_switched", "major"), [(True, 4), (False, 3), (False, 4)])
def test_the_script_lets_helm_upgrade(cluster, is_switched, major):
    assert cluster.helm("install", "r", chart("old", {TEMPLATE: both(NARROW, WIDE)}), major=major).returncode == 0
    cluster.settle()
    create(cluster, widget({"size": "s"}))
    if is_switched:
        between = chart("between", {TEMPLATE: both(NARROW, WIDE, "v2")})
        assert cluster.helm("upgrade", "r", between, major=major).returncode == 0
    new = chart("new", {TEMPLATE: only_v2(WIDE)})
    assert "storedVersions" in cluster.helm("upgrade", "r", new, major=major).stderr
    found = finding("kube:", only_v2(WIDE))
    assert "Keep it in the CRD" not in found.message
    assert follow(cluster, found).returncode == 0
    flags = ["--force-conflicts"] if major == 4 and "--force-conflicts" in found.message else []
    assert cluster.helm("upgrade", "r", new, *flags, major=major).returncode == 0
    cluster.settle()
    assert read(cluster, "v2")["spec"] == {"x": {"size": "s"}}


def test_status_survives_and_each_run_saves_a_private_copy(cluster):
    old, new = both(NARROW, scope="Cluster"), only_v2(scope="Cluster")
    for each in (*old["spec"]["versions"], *new["spec"]["versions"]):
        each["subresources"] = {"status": {}}
        each["schema"]["openAPIV3Schema"]["properties"]["status"] = obj(phase=STRING)
    cluster.apply(old)
    create(cluster, widget({"size": "s"}))
    cluster.call("PATCH", "/apis/example.test/v1/widgets/w/status", {"status": {"phase": "Ready"}})
    found = finding("kube:", new)
    assert [follow(cluster, found).returncode for _ in range(2)] == [0, 0]
    backups = list(Path().glob("widgets.v1.example.test.backup.*"))
    assert [stat.S_IMODE(path.stat().st_mode) for path in backups] == [0o600, 0o600]
    assert cluster.apply(new)[0].code == 200
    now = cluster.call("GET", "/apis/example.test/v2/widgets/w").body
    for body in (now, *(yaml.safe_load(path.read_text())["items"][0] for path in backups)):
        assert (body["spec"], body["status"]) == ({"x": {"size": "s"}}, {"phase": "Ready"})


def test_a_kind_without_objects_is_migrated(cluster):
    cluster.apply(both())
    assert follow(cluster, finding("kube:", only_v2(), stored=["kube:"])).returncode == 0
    assert storage(cluster) == ("v2", ["v2"])


def test_the_script_stops_at_an_object_that_was_not_given(cluster):
    cluster.apply(both())
    create(cluster, widget({"size": "s"}), widget({"retention": "7d"}, "other"))
    found = finding(both(), only_v2(), widget({"size": "s"}))
    done = follow(cluster, found)
    assert done.returncode and "default/other .spec.x.retention" in done.stderr
    assert storage(cluster) == ("v1", ["v1"])
    assert cluster.kubectl("delete", "widget", "other").returncode == 0
    assert follow(cluster, found).returncode == 0
    assert storage(cluster) == ("v2", ["v2"])


def test_a_refused_rewrite_changes_nothing_when_the_report_is_pasted_into_a_shell(cluster):
    strict = NARROW | {nodes.RULES: [{"rule": "self.size != oldSelf.size"}]}
    cluster.apply(both(NARROW, strict))
    create(cluster, widget({"size": "s"}))
    report = run("diff", "kube:", write("new.yaml", only_v2(strict))).stdout
    script = report[report.index("sh -c") : report.index("\n", report.rindex("storedVersions"))]
    done = cluster.run("bash", "--norc", "-i", stdin=script + "\n")
    assert "Saved the objects" in done.stdout and "is invalid" in done.stderr
    assert storage(cluster) == ("v1", ["v1"])
    found = finding("kube:", only_v2(strict), stored=["kube:"])
    assert "v2 refuses Widget default/w" in found.message and not rewrites(found)


def test_the_finder_names_what_the_server_prunes(cluster):
    odd = "a\"b'}} $c"
    nullable = STRING | {"nullable": True}
    first = obj(
        rows={"type": "array", "items": WIDE},
        table={"type": "object", "additionalProperties": WIDE},
        free=FREE,
        maybe=nullable,
        mode=STRING | {"default": "auto"},
        limits=obj(most={"type": "integer", "default": 1_000_000}) | {"default": {}},
        **{odd: STRING},
    )
    second = obj(
        rows={"type": "array", "items": NARROW},
        table={"type": "object", "additionalProperties": NARROW},
        free=NARROW,
        maybe=STRING,
    )
    values = {
        "clean": {"rows": [{"size": "s"}], "table": {"k": {"size": "s"}}, "free": {"size": "s"}, "maybe": "m"},
        "deep": {"rows": [{}, {"retention": ""}], "table": {"k": {"retention": "SECRET"}}, "free": {"more": False}},
        "flat": {"maybe": None, "mode": "manual", "limits": {"most": 2}, odd: "SECRET"},
    }
    cluster.apply(both(first, second))
    for name, value in values.items():
        assert cluster.call("POST", "/apis/example.test/v1/namespaces/default/widgets", widget(value, name)).code == 201
    found = finding("kube:", only_v2(second), stored=["kube:"])
    lost = {"deep": ["free.more", "rows[].retention", "table.k.retention"], "flat": [odd, "limits", "maybe", "mode"]}
    done = follow(cluster, found)
    assert done.stdout.splitlines() == [f"default/{name} .spec.x.{path}" for name in lost for path in lost[name]]
    for name, paths in lost.items():
        assert f"Widget default/{name} ({', '.join(f'.spec.x.{path}' for path in paths)})" in found.message
    assert "clean" not in found.message and "SECRET" not in json.dumps([found.message, found.commands])
    assert read(cluster, "v2", "clean")["spec"]["x"] == values["clean"]


def test_a_webhook_that_does_not_answer_stops_the_script(cluster):
    old = both(NARROW, conversion=webhook(url="https://127.0.0.1:1"))
    cluster.apply(both(NARROW))
    create(cluster, widget({"size": "s"}))
    found = finding(old, only_v2())
    assert "webhook must be running" in found.message
    assert cluster.kubectl("apply", "-f", "old.yaml").returncode == 0
    assert follow(cluster, found).returncode
    assert storage(cluster) == ("v1", ["v1"])
    cluster.apply(both(NARROW))
