import pytest

import driftcheck
from tests.support.build import as_yaml, chart, crd, packaged, publish


@pytest.fixture
def umbrella(web):
    """Each version of the dependency has a CRD of its own."""
    plurals = {"1.0.0": "ones", "1.1.0": "laters", "2.0.0": "twos", "3.0.0+up1": "threes"}
    publish(web, [(number, "1", crd(plural=plural)) for number, plural in plurals.items()])

    def crds(wanted, locked=(), files=None):
        def listed(entries):
            return as_yaml(
                {"dependencies": [{"name": "widget", "repository": f"{web.url}/charts"} | each for each in entries]}
            )

        lock = {"Chart.lock": listed({"version": number} for number in locked)} if locked else {}
        (found,) = driftcheck.lint(chart("umbrella", lock | (files or {}), extra=listed(wanted).decode())).results
        assert found.error is None
        return [name.partition(".")[0] for name in found.crds]

    return crds


def test_the_lock_counts_while_chart_yaml_allows_it(umbrella):
    assert umbrella([{"version": "^1.0.0"}], ["1.0.0"]) == ["ones"]
    assert umbrella([{"version": "2.0.0"}], ["1.0.0"]) == ["twos"]


@pytest.mark.parametrize(
    ("wanted", "found"), [("1", "laters"), ("~> 1.0", "ones"), ("x", "threes"), ("3.0.0", "threes")]
)
def test_a_dependencys_version_is_always_a_range(umbrella, wanted, found):
    assert umbrella([{"version": wanted}]) == [found]


def test_an_archive_left_from_an_older_version_does_not_count(umbrella):
    built = {"charts/widget-1.0.0.tgz": packaged({"templates/c.yaml": crd(plural="builts")})}
    assert umbrella([{"version": "~1.0.0"}], files=built) == ["builts"]
    assert umbrella([{"version": "2.0.0"}], files=built) == ["twos"]


@pytest.mark.parametrize("locked", [(), ("1.0.0", "2.0.0")])
def test_two_aliases_have_their_own_versions(umbrella, locked):
    assert umbrella([{"version": "1.0.0", "alias": "a"}, {"version": "2.0.0", "alias": "b"}], locked) == [
        "ones",
        "twos",
    ]
