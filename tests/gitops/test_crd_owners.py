"""gitops: pins that are removed, and CRDs that two pins own."""

import os
import shutil

import pytest

from tests.support import gitops
from tests.support.build import NAME
from tests.support.gitops import (
    at_base,
    flux,
    helmfile,
    put,
    review,
    run,
)
from tests.support.widget_charts import CHARTS, USES_A


@pytest.fixture
def url(web):
    return gitops.serve_charts(web, CHARTS)


def test_a_removed_pin_fails_only_while_its_objects_remain(url):
    at_base(flux(url, "widget", "1.0.0"), USES_A)
    os.remove("apps/widget.yaml")
    assert run("gitops", "--base", "main", code=1).stdout.startswith("widget 1.0.0 → removed: not safe")
    shutil.rmtree("objects")
    assert f"This deletes {NAME}" in run("gitops", "--base", "main", code=0).stdout


@pytest.mark.parametrize(("removed", "code"), [("widget", 2), ("folder", 0)])
def test_a_removal_that_deletes_a_crd_is_not_safe_beside_a_release_that_was_not_rendered(url, removed, code):
    at_base(flux(url, removed, "1.0.0"), flux(url, "plain", "9.0.0"))
    os.remove(f"apps/{removed}.yaml")
    (result,) = review(code=code)
    assert [gap["what"] for gap in result["unchecked"] if gap["blocking"]] == ["pin"] * bool(code)


def test_two_pins_that_own_one_crd(url):
    at_base(flux(url, "widget", "1.0.0"))
    put(flux(url, "folder", "2.0.0"))
    for arguments in (("--base", "main"), ()):
        text = " ".join(run("gitops", *arguments).stdout.split())
        assert text.count("installs this CRD too") == 1 and "[crd-in-two-charts]" in text


def test_a_helmfile_that_bootstraps_a_release_is_not_a_second_owner(url):
    put(flux(url, "widget", "1.0.0") | helmfile(url, "widget", "1.0.0"))
    text = run("gitops", code=0).stdout
    assert text.count("widget (") == 2 and "crd-in-two-charts" not in text
