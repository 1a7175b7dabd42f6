import pytest

import driftcheck
from tests.rollout.parts import guarded
from tests.support.build import BARE, FREE, chart, crd, rules

KEPT = crd(annotations={"helm.sh/resource-policy": "keep"})
OTHER = {"templates/other.yaml": crd(plural="gadgets")}


def upgrade(old, new):
    return driftcheck.diff(chart("old", OTHER | old), chart("new", OTHER | new))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"templates/c.yaml": crd()}, {}, ["crd-deleted-on-upgrade"]),
        ({"templates/c.yaml": KEPT}, {}, ["crd-missing"]),
        ({"templates/crds/c.yaml": crd()}, {"crds/c.yaml": crd()}, ["crd-deleted-on-upgrade"]),
        ({"templates/c.yaml": crd()}, {"crds/c.yaml": KEPT}, ["crd-deleted-on-upgrade"]),
        ({"templates/c.yaml": KEPT}, {"crds/c.yaml": crd()}, []),
        ({"templates/c.yaml": crd()}, {"templates/crds/d.yaml": crd()}, []),
        ({"templates/c.yaml": crd(annotations={"helm.sh/hook": "pre-install"})}, {"crds/c.yaml": crd()}, []),
        ({"crds/c.yaml": crd()}, {}, ["crd-missing"]),
        ({"crds/c.yaml": crd(), "templates/c.yaml": crd()}, {"crds/c.yaml": crd()}, ["crd-deleted-on-upgrade"]),
        ({"templates/c.yaml": crd()}, {"crds/c.yaml": crd(), "templates/c.yaml": crd()}, ["crd-shipped-twice"]),
        ({"crds/c.yaml": crd()}, {"templates/c.yaml": crd()}, ["crd-needs-adoption"]),
        ({}, {"templates/c.yaml": crd()}, []),
        ({}, {"crds/c.yaml": crd()}, ["crds-not-upgraded"]),
        ({"crds/c.yaml": crd(BARE)}, {"crds/c.yaml": crd(FREE)}, ["crds-not-upgraded"]),
        ({"crds/c.yaml": crd()}, {"crds/renamed.yaml": crd()}, []),
    ],
)
def test_what_helm_does_on_upgrade(old, new, expected):
    assert rules(upgrade(old, new)) == expected


def test_a_subcharts_crds_directory_is_not_its_templates():
    subchart = {"charts/crds/Chart.yaml": "apiVersion: v2\nname: crds\nversion: 1.0.0\n"}
    report = upgrade(subchart | {"charts/crds/templates/c.yaml": crd()}, subchart | {"charts/crds/crds/c.yaml": crd()})
    assert rules(report) == ["crd-deleted-on-upgrade"]


def test_a_manual_step_has_its_command():
    (finding,) = upgrade({}, {"crds/my crd.yaml": crd()}).results[0].active("warning")
    assert finding.message.endswith("kubectl apply --server-side --force-conflicts -f 'new/crds/my crd.yaml'")


EXAMPLES = {
    "upgrade-not-rendered": lambda: upgrade(
        {}, {"templates/c.yaml": guarded('.Release.IsUpgrade | ternary "" "x" | required "migrate first"')}
    ),
    "crd-deleted-on-upgrade": lambda: upgrade({"templates/c.yaml": crd()}, {}),
    "crd-needs-adoption": lambda: upgrade({"crds/c.yaml": crd()}, {"templates/c.yaml": crd()}),
    "crds-not-upgraded": lambda: upgrade({}, {"crds/c.yaml": crd()}),
}


def test_a_key_that_the_server_drops_leaves_nothing_to_apply():
    assert rules(upgrade({"crds/c.yaml": crd(BARE)}, {"crds/c.yaml": crd(BARE | {"a": 1})})) == ["key-dropped"]
