"""Hooks in a chart that is compared with a live cluster."""

import driftcheck
from tests.support.build import chart, crd


def test_a_crd_that_only_helm_2_would_install_is_reported(cluster):
    plain = {"templates/widgets.yaml": crd()}
    hooked = {"templates/gadgets.yaml": crd(plural="gadgets", annotations={"helm.sh/hook": "crd-install"})}
    assert cluster.helm("install", "r", chart("old", plain)).returncode == 0
    (result,) = driftcheck.diff("kube:", chart("new", plain | hooked, version="2.0.0")).results
    assert ("crds-not-upgraded", "gadgets.example.test") in [(each.rule, each.crd) for each in result.findings]
    assert cluster.helm("upgrade", "r", "new").returncode == 0
    assert list(cluster.crds()) == ["widgets.example.test"]
