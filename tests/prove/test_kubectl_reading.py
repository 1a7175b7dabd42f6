"""--prove gives the server what kubectl would, so a mistake in our own reading is refuted and not confirmed."""

from driftcheck.normalizer import yaml_values
from tests.support.build import STRING, as_yaml, crd, obj, widget, write

MERGING = as_yaml(crd(obj(a="FIRST", b="SECOND"))).decode()
MERGING = MERGING.replace("FIRST", "&text {type: string}").replace("SECOND", "{!!merge <<: *text}")


def proofs(result):
    return {finding.proof for finding in result.findings if finding.severity == "error"}


def test_a_tagged_merge_is_no_finding(cluster):
    result = cluster.proved(write("merging.yaml", MERGING))
    assert (proofs(result), result.unchecked) == (set(), ())


def test_a_misread_crd_is_refuted(cluster, monkeypatch):
    monkeypatch.setattr(yaml_values, "_MERGE_TAGS", ())
    assert proofs(cluster.proved(write("misread.yaml", MERGING))) == {"refuted"}


def test_a_misread_object_in_a_list_is_refuted(cluster, monkeypatch):
    monkeypatch.setattr(yaml_values, "_MERGE_TAGS", ())
    items = {"apiVersion": "v1", "kind": "List", "items": [widget({"a": "a"}, "plain"), widget("MERGE")]}
    manifests = write("objects.yaml", as_yaml(items).replace(b"MERGE", b"{!!merge <<: {a: a}}"))
    result = cluster.proved(write("required.yaml", crd(obj(["a"], a=STRING))), manifests=[manifests])
    assert proofs(result) == {"refuted"}


def test_a_document_that_kubectl_refuses_is_listed(cluster):
    write("several/good.yaml", MERGING)
    write(
        "several/escape.yaml",
        as_yaml(crd(STRING | {"description": "TEXT"}, plural="gadgets")).replace(b"TEXT", b'"\\/"'),
    )
    (gap,) = cluster.proved("several").unchecked
    assert "escape.yaml, which kubectl did not read" in gap.detail
    assert "good.yaml" not in gap.detail
