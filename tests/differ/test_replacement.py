import pytest

import driftcheck
from tests.support.build import crd, rules, version, write

V2 = version(name="v2")


@pytest.mark.parametrize(
    ("old", "new", "rule", "fires"),
    [
        (crd(), crd(versions=[V2]), "stored-version-dropped", True),
        (crd(), crd(versions=[version(served=False, storage=False), V2]), "stored-version-dropped", False),
        (crd(versions=[version(storage=False), V2]), crd(versions=[V2]), "stored-version-dropped", False),
        (
            crd(versions=[version(storage=False), V2]) | {"status": {"storedVersions": ["v1", "v2"]}},
            crd(versions=[V2]),
            "stored-version-dropped",
            True,
        ),
        (crd(), crd(scope="Cluster"), "immutable-field-changed", True),
        (crd(), crd(names={"plural": "widgets", "kind": "WidGet"}), "immutable-field-changed", True),
        (crd(), crd(names={"plural": "widgets", "kind": "Widget", "singular": "w"}), "immutable-field-changed", False),
    ],
)
def test_what_the_server_refuses_on_upgrade(old, new, rule, fires):
    sides = write("old.yaml", old), write("new.yaml", new)
    assert (rule in rules(driftcheck.diff(*sides))) == fires
    assert rule not in rules(driftcheck.check(*sides))


EXAMPLES = {
    "stored-version-dropped": lambda: driftcheck.diff(write("a.yaml", crd()), write("b.yaml", crd(versions=[V2]))),
    "immutable-field-changed": lambda: driftcheck.diff(write("a.yaml", crd()), write("b.yaml", crd(scope="Cluster"))),
}
