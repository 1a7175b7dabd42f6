import pytest

import driftcheck
from tests.support.build import BARE, FREE, STRING, as_yaml, crd, error, obj, rules, widget, write
from tests.support.corpus import keda_chart, keda_release


def about_objects(report):
    return [finding for finding in report.results[0].findings if finding.object]


def test_each_dropped_field_has_its_object_file_and_line():
    write("mine/a.yaml", as_yaml({"kind": "ConfigMap"}, widget({}), widget({"k": 1, "l": 2}, "second")))
    found = about_objects(
        driftcheck.check(write("old.yaml", crd(FREE)), write("new.yaml", crd(BARE)), manifests=["mine"])
    )
    assert [(item.rule, item.object, item.path, item.location.file, item.location.line) for item in found] == [
        ("object-pruned", "Widget second", ".spec.x.k", "mine/a.yaml", 16),
        ("object-pruned", "Widget second", ".spec.x.l", "mine/a.yaml", 17),
    ]


def test_only_what_the_candidate_does_worse_counts():
    old, new = write("old.yaml", crd(obj(a=STRING))), write("new.yaml", crd(obj(a=STRING | {"maxLength": 1})))
    write("m.yaml", widget({"a": "long", "typo": 1}))
    assert [finding.rule for finding in about_objects(driftcheck.check(old, new, manifests=["m.yaml"]))] == [
        "object-rejected"
    ]
    assert rules(driftcheck.lint(new, manifests=["m.yaml"])) == ["object-pruned", "object-rejected"]


def test_a_null_for_not_set_and_a_clusters_own_metadata_are_no_loss():
    body = widget(None) | {"metadata": {"name": "w", "creationTimestamp": None, "uid": "u", "labels": {"a": "b"}}}
    assert rules(driftcheck.lint(write("c.yaml", crd()), manifests=[write("m.yaml", body)])) == []


def test_manifests_that_hold_nothing_to_try_do_not_pass_silently():
    source = write("c.yaml", crd())
    assert rules(driftcheck.lint(source, manifests=[write("m.yaml", {"kind": "Pod"})])) == ["manifests-unmatched"]
    assert "no Kubernetes objects" in error(driftcheck.lint(source, manifests=[write("m.yaml", "")]))
    assert "gone" in error(driftcheck.lint(source, manifests=["gone"]))


def scaled_job(template):
    spec = {"jobTargetRef": {"template": template}, "triggers": [{"type": "cron", "metadata": {}}]}
    return write(
        "job.yaml", {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledJob", "metadata": {"name": "j"}, "spec": spec}
    )


LABELS = {"metadata": {"labels": {"a": "b"}}}
CLAIM = {
    "spec": {
        "containers": [],
        "volumes": [
            {"name": "v", "ephemeral": {"volumeClaimTemplate": {"metadata": {"annotations": {"a": "b"}}, "spec": {}}}}
        ],
    }
}
PORTS = {
    "spec": {
        "containers": [
            {"name": "c", "ports": [{"containerPort": 80, "protocol": "TCP", "name": name} for name in "ab"]}
        ]
    }
}


@pytest.mark.parametrize(
    ("chart", "template", "expected"),
    [
        ("2.14.0", LABELS, [("pruned", ".metadata.labels")]),
        ("2.16.1", CLAIM, [("pruned", ".spec.volumes[].ephemeral.volumeClaimTemplate.metadata.annotations")]),
        ("2.17.0", CLAIM, []),
        ("2.8.1", PORTS, [("rejected", ".spec.containers[].ports[]")]),
    ],
)
def test_kedas_incidents(needs_corpus, chart, template, expected):
    reports = [driftcheck.lint(keda_chart(chart), manifests=[scaled_job(template)])]
    if template is not PORTS:  # There the release has the same trap.
        reports.append(driftcheck.check(keda_release(chart), keda_chart(chart), manifests=["job.yaml"]))
    for report in reports:
        assert [
            (item.effect, item.path.removeprefix(".spec.jobTargetRef.template")) for item in about_objects(report)
        ] == expected


def tried(body):
    return driftcheck.lint(write("c.yaml", crd(BARE)), manifests=[write("m.yaml", body)])


EXAMPLES = {
    "object-pruned": lambda: tried(widget({"a": 1})),
    "object-rejected": lambda: tried(widget(1)),
    "manifests-unmatched": lambda: tried({"kind": "Pod"}),
}
