"""Small charts, each with what Helm 3.19 and 4.2 did to it. REAL_HELM=1 has them do it again."""

import os
from pathlib import Path

import pytest

from tests.rollout.parts import (
    CRDS,
    GADGETS,
    GROWN,
    IN_V2,
    KEPT,
    LOOKUP,
    OBJECT,
    SECOND,
    STRICT,
    SUBCHART,
    TEMPLATE,
    TWO_VERSIONS,
    examined,
    guarded,
    hook,
    named,
    predicted,
    said,
    with_metadata,
)
from tests.support.build import BARE, FREE, NAME, PRESERVE, STRING, as_yaml, crd, obj, widget

FINE, DELETED, STALE, ABSENT, UNSERVED = "fine", "deleted", "stale", "never-installed", "never-served"
FAILS, ONLY_3, ONLY_4 = "fails", ("fails", FINE), (FINE, "fails")
CRD, TEXT, WIDGET = crd(), as_yaml(crd()).decode(), widget("abc")
OTHER = {"templates/g.yaml": GADGETS}
UID = "0c1e2a52-0000-4000-8000-000000000000"
SERVED = '.Capabilities.APIVersions.Has "example.test/v1"'
OWNER = 'dig "metadata" "annotations" "meta.helm.sh/release-name" .Release.Name'


def beside(name, content):
    return {CRDS: CRD, f"crds/{name}": content}


def holding(schema, value):
    return {CRDS: crd(schema), OBJECT: widget(value)}


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


INSTALLS = {
    "Helm 2's hook": ({TEMPLATE: hook("crd-install")}, ABSENT),
    "Helm 2's hook and a real one": (OTHER | {TEMPLATE: hook("crd-install,pre-install")}, ABSENT),
    "Helm 2's hook and crds/": ({CRDS: CRD, TEMPLATE: hook("crd-install")}, FINE),
    "a misspelt hook": (OTHER | {TEMPLATE: hook("preinstall")}, ABSENT),
    "a hook in capitals": ({TEMPLATE: hook("Pre-Install, post-delete")}, FINE),
    "a test hook": ({TEMPLATE: hook("test")}, ABSENT),
    "a hook inside a List": ({TEMPLATE: listed(hook("pre-upgrade"))}, FINE),
    "only in an upgrade": (OTHER | {TEMPLATE: guarded(".Release.IsUpgrade")}, ABSENT),
    "a hook that runs twice": ({TEMPLATE: hook("pre-install,post-install")}, ONLY_3),
    "crds/ and a hook": ({CRDS: CRD, TEMPLATE: hook("pre-install")}, ONLY_3),
    "crds/ and an upgrade hook": ({CRDS: CRD, TEMPLATE: hook("pre-upgrade")}, FINE),
    "crds/ and a guarded template": ({CRDS: CRD, TEMPLATE: guarded(f"not ({LOOKUP})")}, FINE),
    "two templates": ({TEMPLATE: CRD, SECOND: CRD}, ONLY_3),
    "twice in one file of crds/": ({CRDS: as_yaml(CRD, CRD)}, FINE),
    "an empty file": (beside("e.yaml", ""), FAILS),
    "an empty List": (beside("e.yaml", listed()), FAILS),
    "values": (beside("values.yaml", "a: b\n"), FAILS),
    "a helper": (beside("_h.yaml", '{{- define "x" }}{{ end }}\n'), FAILS),
    "a helper that is no YAML file": (beside("_h.tpl", '{{- define "x" }}{{ end }}\n'), FINE),
    "a list after the CRD": ({CRDS: TEXT + "---\n- a\n"}, FAILS),
    "comments after the CRD": ({CRDS: TEXT + "---\n# {{ end }}\n"}, FINE),
    "a ConfigMap": (beside("m.yaml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}}), FINE),
    "a ConfigMap with no name": (beside("m.yaml", {"apiVersion": "v1", "kind": "ConfigMap"}), FAILS),
    "a sample": ({CRDS: as_yaml(CRD, WIDGET)}, FAILS),
    "a subchart's values": (SUBCHART | {CRDS: CRD, "charts/sub/crds/k.yaml": "a: b\n"}, FAILS),
    "a CRD's kind misspelt": (OTHER | {TEMPLATE: CRD | {"kind": "CustomResourceDefintion"}}, FAILS),
    "an unknown key": ({TEMPLATE: crd(STRING | {"foo": 1})}, ONLY_4),
    "a uid": ({CRDS: with_metadata(CRD, uid=UID)}, ONLY_4),
    "managedFields": ({CRDS: with_metadata(CRD, managedFields=[])}, ONLY_4),
    "a resourceVersion": ({TEMPLATE: with_metadata(CRD, resourceVersion="12", generation=3)}, FINE),
    "one kind twice": ({TEMPLATE: CRD, SECOND: named(GADGETS, kind="Widget", singular="g", listKind="L")}, UNSERVED),
    "a short name that is a plural": ({CRDS: CRD, "crds/d.yaml": named(GADGETS, shortNames=["widgets"])}, UNSERVED),
    "a short name that is its own": ({TEMPLATE: named(CRD, shortNames=["widget"])}, FINE),
    "an object and a hook CRD": ({TEMPLATE: hook("pre-install"), OBJECT: WIDGET}, FAILS),
    "a hook before its CRD": ({TEMPLATE: CRD, OBJECT: hook("pre-install", WIDGET)}, FAILS),
    "a hook just after its CRD": ({TEMPLATE: hook("pre-install"), OBJECT: hook("pre-install", WIDGET, 5)}, ONLY_3),
    "an object that is a test": ({TEMPLATE: CRD, OBJECT: hook("test", WIDGET)}, FINE),
    "an object that waits for its kind": ({TEMPLATE: CRD, OBJECT: guarded(SERVED, WIDGET)}, FINE),
    "a bad object that finds its CRD": ({CRDS: STRICT, OBJECT: guarded(LOOKUP, widget("a"))}, FAILS),
    "a bad object in a List": ({CRDS: STRICT, OBJECT: listed(widget("a"))}, FAILS),
    "an object's kind misspelt": ({CRDS: CRD, OBJECT: WIDGET | {"kind": "Widgett"}}, FAILS),
    "an object's version": ({CRDS: CRD, OBJECT: IN_V2}, FAILS),
    "an object with no name": ({CRDS: CRD, OBJECT: WIDGET | {"metadata": {"generateName": "w-"}}}, FAILS),
    "an object twice": ({CRDS: CRD, OBJECT: WIDGET, SECOND: WIDGET}, ONLY_3),
    "an unknown field": (holding(obj(a=STRING), {"b": "c"}), ONLY_4),
    "a field where none is declared": (holding(BARE, {"b": "c"}), FINE),
    "a field below a preserving one": (holding(obj(a=obj(b=STRING)) | {PRESERVE: True}, {"a": {"c": "d"}}), FINE),
    "a null": (holding(FREE, None), ONLY_4),
    "a null with a default": (holding(STRING | {"default": "a"}, None), FINE),
    "a null of any type": (holding({PRESERVE: True}, None), FINE),
    "null labels": ({CRDS: CRD, OBJECT: with_metadata(WIDGET, labels=None)}, FINE),
}
UPGRADES = {
    "a second template": ({TEMPLATE: CRD}, {TEMPLATE: CRD, SECOND: CRD}, FINE),
    "new in two templates": (OTHER, OTHER | {TEMPLATE: CRD, SECOND: CRD}, ONLY_3),
    "crds/ is not read": ({CRDS: CRD}, beside("e.yaml", "a: b\n"), FINE),
    "hook to template": ({TEMPLATE: hook("pre-install")}, {TEMPLATE: CRD}, FAILS),
    "crds/ to hook": ({CRDS: CRD}, {TEMPLATE: hook("pre-install,post-upgrade")}, ONLY_3),
    "template to upgrade hook": ({TEMPLATE: CRD}, {TEMPLATE: hook("pre-install,pre-upgrade")}, (FAILS, DELETED)),
    "template to Helm 2's hook": ({TEMPLATE: CRD}, {TEMPLATE: hook("crd-install")}, DELETED),
    "kept, then a hook": ({TEMPLATE: KEPT}, {TEMPLATE: hook("pre-install", GROWN)}, STALE),
    "Keep in capitals": ({TEMPLATE: crd(annotations={"helm.sh/resource-policy": "Keep"})}, OTHER, DELETED),
    "a resourceVersion": ({TEMPLATE: CRD}, {TEMPLATE: with_metadata(GROWN, resourceVersion="12")}, FAILS),
    "the same resourceVersion": (*[{TEMPLATE: with_metadata(CRD, resourceVersion="7")}] * 2, FAILS),
    "a short name moves": (
        {TEMPLATE: named(CRD, shortNames=["w"])},
        {TEMPLATE: CRD, SECOND: named(GADGETS, shortNames=["w"])},
        FINE,
    ),
    "an object in a version that comes with it": ({TEMPLATE: CRD}, {TEMPLATE: TWO_VERSIONS, OBJECT: IN_V2}, FAILS),
    "an object of an installed kind": ({TEMPLATE: CRD}, {TEMPLATE: CRD, OBJECT: WIDGET}, FINE),
    "an object of a kind in the new crds/": (OTHER, OTHER | {CRDS: CRD, OBJECT: WIDGET}, FAILS),
    "an object that the old crds/ refuses": ({CRDS: STRICT, OBJECT: WIDGET}, holding(STRING, "a"), FAILS),
    "an object was a hook": ({CRDS: CRD, OBJECT: hook("post-install", WIDGET)}, {CRDS: CRD, OBJECT: WIDGET}, FAILS),
    "a template that fails": (
        {CRDS: CRD},
        {CRDS: CRD, SECOND: '{{ if .Release.IsUpgrade }}{{ fail "" }}{{ end }}'},
        FAILS,
    ),
}
# Each chart is upgraded to itself.
GUARDS = {
    "IsInstall": ({TEMPLATE: guarded('index .Release "IsInstall"')}, DELETED),
    "the revision": ({TEMPLATE: guarded("eq (int $r.Revision) 1", before="{{ $r := .Release }}")}, DELETED),
    "a helper whose name is made up": (
        {
            "templates/_h.tpl": '{{ define "widget.new" }}{{ if .Release.IsInstall }}y{{ end }}{{ end }}',
            TEMPLATE: guarded('include (printf "%s.new" .Chart.Name) .'),
        },
        DELETED,
    ),
    "a value that is a template": (
        {"values.yaml": f"c: '{{{{ if not ({LOOKUP}) }}}}y{{{{ end }}}}'", TEMPLATE: guarded("tpl .Values.c .")},
        DELETED,
    ),
    "a value that a template sets": (
        {"templates/z.yaml": '{{ $_ := set .Values "new" .Release.IsInstall }}', TEMPLATE: guarded(".Values.new")},
        DELETED,
    ),
    "unless another release owns it": ({TEMPLATE: guarded(f"{LOOKUP} | {OWNER} | eq .Release.Name")}, FINE),
    "a name piped to lookup": (
        {TEMPLATE: guarded(f'not ("{NAME}" | lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "")')},
        DELETED,
    ),
    "its kind": ({TEMPLATE: guarded('not (has "example.test/v1/Widget" .Capabilities.APIVersions)')}, DELETED),
    "another group": ({TEMPLATE: guarded('not (.Capabilities.APIVersions.Has "other.test/v1")')}, FINE),
    "the chart's own ConfigMap": (
        {TEMPLATE: guarded('not (lookup "v1" "ConfigMap" .Release.Namespace .Release.Name)')},
        DELETED,
    ),
    "in a subchart": (SUBCHART | {"charts/sub/templates/c.yaml": guarded(f"not ({LOOKUP})")}, DELETED),
    "crds/, then a template": ({CRDS: CRD, TEMPLATE: guarded(".Release.IsUpgrade")}, FAILS),
}
RUNS = [
    *(pytest.param(None, *row, id=f"install: {name}") for name, row in INSTALLS.items()),
    *(pytest.param(*row, id=f"upgrade: {name}") for name, row in UPGRADES.items()),
    *(pytest.param(row[0], *row, id=f"guard: {name}") for name, row in GUARDS.items()),
]


@pytest.mark.parametrize(("old", "new", "expected"), RUNS)
def test_what_helm_3_and_4_do(old, new, expected, request):
    outcomes = expected if isinstance(expected, tuple) else (expected, expected)
    report = examined(old, new)
    assert (
        tuple(predicted(report, major).removeprefix("install-").removeprefix("upgrade-") for major in (3, 4))
        == outcomes
    )
    assert report.exit_code == (0 if expected in (FINE, STALE) else 1)
    if os.environ.get("REAL_HELM"):
        cluster = request.getfixturevalue("cluster")
        assert tuple(_outcome(cluster, major, is_upgrade=old is not None) for major in (3, 4)) == outcomes


def _outcome(cluster, major, *, is_upgrade):
    cluster.clear()
    cluster.kubectl("delete", "configmaps", "--all")
    if is_upgrade:
        assert cluster.helm("install", "r", "old", major=major).returncode == 0
        cluster.settle()
    before = cluster.crds()
    has_failed = cluster.helm("upgrade", "--install", "r", "new", major=major).returncode
    served, after = cluster.settle(), cluster.crds()
    is_behind = is_upgrade and any(
        "additionalPrinterColumns" in path.read_text() for path in Path("new").rglob("*.yaml")
    )
    signs = {
        FAILS: has_failed,
        DELETED: before.keys() - after.keys(),
        ABSENT: NAME not in after,
        UNSERVED: after.keys() - set(served),
        STALE: is_behind and "additionalPrinterColumns" not in str(after.get(NAME, {}).get("spec")),
    }
    return next((outcome for outcome, sign in signs.items() if sign), FINE)


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ({TEMPLATE: guarded(f"not ({LOOKUP})")}, {}, ["crd-deleted-on-upgrade?"]),
        ({TEMPLATE: guarded(f"not ({LOOKUP})", KEPT)}, {}, []),
        ({TEMPLATE: hook("pre-install,pre-upgrade")}, {}, ["hook-crd-exists?"]),
        ({TEMPLATE: with_metadata(CRD, resourceVersion="12")}, {}, ["crd-has-server-fields?"]),
        ({TEMPLATE: CRD, OBJECT: hook("post-install", WIDGET)}, {}, ["chart-object-unserved?"]),
        (holding(BARE, {"b": "c"}), {}, ["chart-object-refused?"]),
        ({CRDS: CRD, OBJECT: WIDGET | {"kind": "Sprocket"}}, {}, ["chart-object-unserved?"]),
        ({CRDS: CRD, OBJECT: WIDGET | {"kind": "Sprocket"}}, {"api_versions": ["example.test/v1/Sprocket"]}, []),
        (beside("z.yaml", WIDGET | {"apiVersion": "other.test/v1"}), {}, ["crds-file-unusable?"]),
        (beside("z.yaml", WIDGET | {"apiVersion": "other.test/v1"}), {"api_versions": ["other.test/v1"]}, []),
    ],
)
def test_harm_that_comes_later_or_depends_on_the_cluster_is_a_warning(files, options, expected):
    assert said(examined(None, files, **options)) == expected


def test_a_failure_of_one_helm_says_which():
    (finding,) = examined(None, {TEMPLATE: CRD, SECOND: CRD}).results[0].findings
    assert finding.message.startswith("Helm 3's install fails (Helm 4's does not)")


def test_a_crd_that_is_deleted_is_not_also_refused():
    assert said(examined({TEMPLATE: CRD}, {CRDS: crd(scope="Cluster")})) == ["crd-deleted-on-upgrade", "scope-changed"]


def test_an_object_that_the_old_chart_could_not_install_either_is_a_warning():
    files = {CRDS: STRICT, OBJECT: widget("a")}
    assert said(examined(files, files)) == ["chart-object-refused?"]


def test_a_clash_is_told_once_for_the_upgrade_and_the_install():
    old = {SECOND: named(CRD, shortNames=["w"])}
    assert said(examined(old, old | {TEMPLATE: named(GADGETS, shortNames=["w"])})) == ["crd-never-served"]


def test_an_upgrade_that_may_only_lack_the_clusters_secret_is_unchecked():
    wants = '{{ if and .Release.IsUpgrade (not (lookup "v1" "Secret" "a" "b")) }}{{ fail "no password" }}{{ end }}'
    report = examined({CRDS: CRD}, {CRDS: CRD, SECOND: wants})
    assert (said(report), [each.what for each in report.results[0].unchecked]) == ([], ["upgrade"])


EXAMPLES = {"crd-has-server-fields": lambda: examined(None, {CRDS: with_metadata(CRD, uid=UID)})}
