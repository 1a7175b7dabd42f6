import base64
import bz2
import gzip
import lzma

import pytest

import driftcheck
from tests.rollout.parts import CRDS, GROWN, TEMPLATE, examined, hook, said
from tests.support.build import BARE, FREE, as_yaml, chart, crd, rules, tgz, write

JOB, HOLDER = "templates/job.yaml", "templates/holder.yaml"
STALE = as_yaml(crd(BARE))
FROM_CONFIG_MAP = {"configMap": {"name": "crds"}}


def job(events="pre-install,pre-upgrade", volume=FROM_CONFIG_MAP, words="apply -f /crds"):
    container = {"name": "a", "image": "example.test/tools", "args": words.split()}
    pod = {"containers": [container], "volumes": [{"name": "crds", **volume}]}
    body = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {"spec": pod}}}
    return hook(events, body) if events else body


def holder(data, key="binaryData", kind="ConfigMap"):
    text = data if isinstance(data, str) else base64.b64encode(data).decode()
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "crds"}, key: {"crds": text}}


def checked(files):
    return driftcheck.check(write("release.yaml", crd(FREE)), chart("c", files))


@pytest.mark.parametrize(
    "files",
    [
        {JOB: job(), HOLDER: holder(gzip.compress(STALE))},
        {JOB: job(), HOLDER: holder(bz2.compress(STALE))},
        {JOB: job(), HOLDER: holder(lzma.compress(STALE), "data")},
        {JOB: job(None), HOLDER: holder(tgz({"crds/a.yaml": STALE, "README": "words"}))},
        {JOB: job(volume={"secret": {"secretName": "crds"}}), HOLDER: holder(STALE, "data", "Secret")},
        {JOB: job(volume={"projected": {"sources": [FROM_CONFIG_MAP]}}), HOLDER: holder(STALE.decode(), "data")},
    ],
)
def test_the_crds_that_a_job_mounts_are_compared(files):
    assert rules(checked(files)) == ["preserve-unknown-fields-lost"]


def test_a_damaged_archive_is_named():
    report = checked({JOB: job(), HOLDER: holder(bz2.compress(STALE)[:-20])})
    assert f"{HOLDER} is a damaged archive" in report.results[0].error


def test_a_config_map_that_no_job_applies_is_not_compared():
    assert rules(checked({CRDS: crd(FREE), JOB: job("pre-delete"), HOLDER: holder(STALE)})) == []


def test_a_job_that_applies_crds_from_its_image_is_unchecked():
    old, new = ({CRDS: body, JOB: job(volume={"emptyDir": {}})} for body in (crd(), GROWN))
    (found,) = examined(old, new).results
    assert [each.what for each in found.unchecked] == ["job"]
    assert f"unless the Job in {JOB} applies it" in found.active("warning")[0].message


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("pre-install,pre-upgrade", []),
        ("pre-install", ["crds-not-upgraded?"]),
        ("pre-upgrade", ["crd-never-installed?"]),
    ],
)
def test_it_matters_when_the_job_runs(events, expected):
    old = {JOB: job(), HOLDER: holder(as_yaml(crd()))}
    assert said(examined(old, {JOB: job(events), HOLDER: holder(as_yaml(GROWN))})) == expected


def test_a_chart_whose_only_crds_are_in_an_image_names_the_job():
    assert f"The Job in {JOB} applies them" in checked({JOB: job(volume={"emptyDir": {}})}).results[0].error


@pytest.mark.parametrize(("events", "mark"), [("pre-upgrade", "?"), ("post-upgrade", "")])
def test_a_job_may_give_a_crd_the_keep_policy_in_time(events, mark):
    new = {CRDS: crd(), JOB: job(events, words="annotate crd --all helm.sh/resource-policy=keep")}
    assert said(examined({TEMPLATE: crd()}, new)) == [f"crd-deleted-on-upgrade{mark}"]
