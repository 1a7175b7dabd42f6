"""What an upgrade does not warn of, though `check` does."""

import pytest

import driftcheck
from tests.support.build import STRING, chart, crd, obj, rules, write

FLAG = {"type": "boolean"}
CRDS = "crds/c.yaml"


def default(value, schema=STRING):
    return schema | {"default": value}


def sides(old, new):
    return write("old.yaml", crd(old)), write("new.yaml", crd(new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (obj(a=STRING), obj(a=STRING, b=STRING)),
        (obj(a=STRING), obj(a=STRING, b=default("full"))),
        (STRING | {"enum": ["a"]}, STRING | {"enum": ["a", "b"]}),
        (STRING | {"maxLength": 1}, STRING),
        (obj(a=STRING) | {"required": ["a"]}, obj(a=STRING)),
        (STRING, default("")),
        (FLAG, default(False, FLAG)),
        (obj(rbd=obj(user=STRING)), obj(rbd=obj(user=default("admin")))),
        (obj(image=default("example.com:5000/app:1.0")), obj(image=default("example.com:5000/app:1.1"))),
    ],
)
def test_a_harmless_change_is_info_in_an_upgrade_and_drift_in_a_copy(old, new):
    (upgrade,) = driftcheck.diff(*sides(old, new), fail_on="warning").results
    assert upgrade.exit_code == 0 and any(finding.effect != "cosmetic" for finding in upgrade.active("info"))
    assert driftcheck.check(*sides(old, new)).results[0].active("warning")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (STRING, default("a")),
        (default("a"), default("")),
        (default(""), STRING),
        (obj(a=default("a")), default({}, obj(a=default("a")))),
        (obj(user=STRING), obj(user=default("admin"))),
        (obj(image=default("app-16:1.0")), obj(image=default("app-17:1.0"))),
        (obj(address=default("localhost:80")), obj(address=default("localhost:81"))),
    ],
)
def test_a_default_that_changes_what_an_object_means_still_warns(old, new):
    assert rules(driftcheck.diff(*sides(old, new))) == ["default-changed"]


@pytest.mark.parametrize(
    ("old", "new", "has_step"),
    [
        (obj(a=STRING), obj(a=STRING | {"description": "New."}), False),
        (obj(default=STRING), obj(default=STRING | {"description": "New."}), False),
        (obj(a=STRING), obj(a=STRING, description=STRING), True),
        (
            default({"description": "a"}, obj(description=STRING)),
            default({"description": "b"}, obj(description=STRING)),
            True,
        ),
    ],
)
def test_only_a_change_of_descriptions_needs_no_manual_step(old, new, has_step):
    report = driftcheck.diff(chart("old", {CRDS: crd(old)}), chart("new", {CRDS: crd(new)}))
    assert ("crds-not-upgraded" in rules(report)) == has_step


@pytest.mark.parametrize("extra", ["", "apiVersion: other.test/v1\nkind: Other\nmetadata: {name: a}\n"])
def test_a_hazard_that_the_old_chart_has_too_is_left_out(extra):
    clean, trapped = {CRDS: crd()}, {CRDS: crd(), "crds/extra.yaml": extra}
    assert rules(driftcheck.diff(chart("clean", clean), chart("new", trapped))) == ["crds-file-unusable"]
    assert rules(driftcheck.diff(chart("old", trapped), "new")) == []
