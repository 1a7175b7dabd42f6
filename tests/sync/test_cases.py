"""The repairs that once went wrong, from tests/cases/sync."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.build import result, run
from tests.support.toolbox import ROOT

SIDES = ("--release", "release.yaml", "--chart", "chart")


def case(name):
    shutil.copytree(ROOT / "tests/cases/sync" / name, ".", dirs_exist_ok=True)


def text(path):
    return Path(path).read_bytes().decode()


@pytest.mark.parametrize(
    ("release", "file", "old", "new"),
    [
        ("release.yaml", "chart/crds/a.yaml", "minimum: 5", "minimum: 1"),
        ("crash.yaml", "crash/crds/a.yaml", "gzip, x", "gzip, zstd"),
    ],
)
def test_a_unicode_line_separator_shifts_nothing(release, file, old, new):
    case("u2028")
    before = text(file)
    run("sync", "--release", release, "--chart", file.partition("/")[0], "--write", code=0)
    assert text(file) == before.replace(old, new) != before


def test_a_stored_version_is_kept_unserved_and_stays_so():
    case("drops-stored-version")
    assert "keeps it unserved" in run("sync", *SIDES, "--write", code=0).stderr
    listed = yaml.safe_load(text("chart/templates/crd.yaml"))["spec"]["versions"]
    assert [(each["name"], each["served"], each["storage"]) for each in listed] == [
        ("v1", True, True),
        ("v1beta1", False, False),
    ]
    assert run("sync", *SIDES, "--all", code=0).stdout == ""


def test_an_added_crd_has_its_siblings_webhook():
    case("foreign-webhook")
    run("sync", *SIDES, "--write", code=0)
    expected = text("chart/templates/widgets.yaml").replace("widget", "gadget").replace("Widget", "Gadget")
    assert text("chart/templates/gadgets.yaml") == expected


def test_an_added_crd_has_its_siblings_conditions():
    case("guard")
    run("sync", *SIDES, "--write", code=0)
    assert result("check", *SIDES, code=0)["crds_compared"] == 2
    assert "no CRDs" in run("lint", "chart", "--set", "crds.install=false", code=2).stderr


def test_a_field_under_a_condition_that_is_off_is_refused():
    case("conditional")
    before = text("chart/templates/a.yaml")
    said = run("sync", *SIDES, "--write", code=2).stderr
    assert "templates/a.yaml:32" in said and "{{- if .Values.x }}" in said
    assert text("chart/templates/a.yaml") == before


def test_a_new_version_leaves_the_other_untouched():
    case("comments")
    before = text("chart/templates/a.yaml")
    run("sync", *SIDES, "--write", code=0)
    assert text("chart/templates/a.yaml").startswith(before + "    - name: v2\n")


@pytest.mark.parametrize(("name", "flags"), [("rewraps", ()), ("label-stale", ("--all",))])
def test_the_copy_is_the_releases_own_text(name, flags):
    case(name)
    run("sync", *SIDES, *flags, "--write", code=0)
    assert text("chart/crds/crd.yaml") == text("release.yaml")


def test_two_targets_in_one_file_are_both_mended():
    case("two-targets")
    before = text("chart/templates/a.yaml")
    run("sync", "--write", code=0)
    assert before.count("zstx") == 2 and text("chart/templates/a.yaml") == before.replace("zstx", "zstd")
