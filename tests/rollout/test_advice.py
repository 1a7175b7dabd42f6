"""Each command in the advice is run as it is printed, on a real server, and cures what it is printed for."""

import json
import re
import shlex

import pytest

import driftcheck
from tests.rollout.parts import CRDS, GADGETS, GROWN, TEMPLATE, guarded, hook, said
from tests.support.build import NAME, STRING, as_yaml, chart, crd, packaged, widget, write

OTHER = {"templates/g.yaml": GADGETS}
WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"


def install(cluster, files, major):
    assert cluster.helm("install", "r", chart("old", files), major=major).returncode == 0
    cluster.settle()
    assert cluster.call("POST", WIDGETS, widget("a")).code == 201


def follow(cluster, report, rule):
    (finding,) = (each for each in report.results[0].findings if each.rule == rule)
    line = " && ".join(map(shlex.join, finding.commands))
    assert line and finding.message.endswith(line)
    done = cluster.run("sh", "-c", line)
    assert done.returncode == 0, done.stderr
    return finding.message


def upgrade(cluster, new, major, *flags):
    done = cluster.helm("upgrade", "r", new, *flags, major=major)
    cluster.settle()
    return done.stderr if done.returncode else None


def is_kept(cluster):
    return cluster.call("GET", f"{WIDGETS}/w").body.get("spec") == {"x": "a"}


@pytest.mark.parametrize(("old", "major"), [("old", 3), ("kube:test", 4)])
def test_keeping_a_crd(cluster, old, major):
    install(cluster, OTHER | {TEMPLATE: crd()}, major)
    follow(cluster, driftcheck.diff(old, chart("new", OTHER)), "crd-deleted-on-upgrade")
    assert driftcheck.diff("kube:", "new").exit_code == 0
    assert upgrade(cluster, "new", major) is None
    assert is_kept(cluster)


@pytest.mark.parametrize(
    ("old", "options", "major"), [("old", {"release_name": "r", "namespace": "default"}, 3), ("kube:", {}, 4)]
)
def test_adopting_a_crd(cluster, old, options, major):
    install(cluster, OTHER | {CRDS: crd()}, major)
    new = chart("new", OTHER | {TEMPLATE: GROWN})
    assert "ownership" in upgrade(cluster, new, major)
    follow(cluster, driftcheck.diff(old, new, **options), "crd-needs-adoption")
    assert said(driftcheck.diff("kube:", new)) == ["keep-policy-lost?"]  # The template lacks what the commands add.
    assert upgrade(cluster, new, major) is None
    assert is_kept(cluster)


def in_a_repository(web):
    web.files["/charts/w.tgz"] = packaged({CRDS: GROWN}, version="2.0.0")
    entry = {"name": "widget", "version": "2.0.0", "urls": ["w.tgz"]}
    web.files["/charts/index.yaml"] = as_yaml({"apiVersion": "v1", "entries": {"widget": [entry]}})
    return f"helm:{web.url}/charts/widget@2.0.0"


SUBCHART = packaged({CRDS: GROWN}, name="sub")


@pytest.mark.parametrize(
    "new",
    [
        lambda web: chart("my chart", {"crds/a $b.yaml": GROWN}),
        lambda web: chart("new", {TEMPLATE: hook("pre-install", GROWN)}),
        lambda web: chart("new", {"charts/sub-1.0.0.tgz": SUBCHART}),
        lambda web: write("new.tgz", packaged({CRDS: GROWN})),
        in_a_repository,
    ],
    ids=["directory", "hook", "packed subchart", "archive", "repository"],
)
def test_applying_a_crd_that_helm_does_not_upgrade(cluster, web, new):
    install(cluster, {CRDS: crd()}, 4)
    source = new(web)
    follow(cluster, driftcheck.diff("old", source), "crds-not-upgraded")
    assert "additionalPrinterColumns" in cluster.crds()[NAME]["spec"]["versions"][0]
    assert said(driftcheck.diff("kube:", source)) == []


def test_taking_over_an_object_that_was_a_hook(cluster):
    mine = widget("a", "mine")
    install(cluster, {CRDS: crd(), TEMPLATE: hook("post-install", mine)}, 4)
    (finding,) = driftcheck.diff("old", chart("new", {CRDS: crd(), TEMPLATE: mine})).results[0].findings
    assert "Upgrade with --take-ownership." in finding.message
    assert upgrade(cluster, "new", 4, "--take-ownership") is None


def test_applying_a_large_crd_server_side(cluster):
    path = write("large.json", json.dumps(crd(STRING | {"description": "word " * 60_000})))
    assert "Use kubectl apply --server-side" in driftcheck.lint(path).results[0].findings[0].message
    assert "Too long" in cluster.kubectl("apply", "-f", path).stderr
    assert cluster.kubectl("apply", "--server-side", "-f", path).returncode == 0


def test_taking_the_releases_values(cluster):
    source = chart("c", OTHER | {TEMPLATE: guarded(".Values.wanted")})
    assert cluster.helm("install", "r", source, "--set", "wanted=true").returncode == 0
    report = driftcheck.diff("kube:", source)
    command = re.search(r"helm (get values .*?) prints", report.results[0].notes[0])[1]
    values = write("values.yaml", cluster.helm(*command.split()).stdout)
    assert (report.exit_code, said(driftcheck.diff("kube:", source, values=[values]))) == (1, [])
