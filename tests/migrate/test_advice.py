"""Reports that name a manifest in an outdated version print a `migrate` command that moves it."""

import shlex

import pytest

from tests.migrate.test_migrate import NEW, OLD, overlay, widget, widgets
from tests.support import gitops
from tests.support.build import as_yaml, crd, version, write
from tests.support.gitops import at_base, put, run, serve_charts


def printed_command(report):
    (line,) = (line for line in report.splitlines() if "driftcheck migrate" in line)
    return shlex.split(line.partition("driftcheck ")[2])


@pytest.mark.parametrize("is_served", [False, True])
def test_the_command_that_diff_prints_moves_an_overlay_and_its_base(is_served):
    write("old.yaml", crd(versions=[version(OLD, "v1beta1", storage=False), version(NEW)]))
    write("new.yaml", widgets(served=is_served))
    put({f"my repo/{name}": text.replace("@", "v1beta1") for name, text in overlay("size: s", "@").items()})
    diff = ("diff", "old.yaml", "new.yaml", "--manifests", "my repo/prod", "--fail-on", "affected")
    run(*printed_command(run(*diff).stdout), "--write", code=0)
    assert "migrate" not in run(*diff, code=0).stdout


def test_the_command_that_gitops_prints_makes_the_bump_pass(web):
    def behind_a_switch(definition):
        return {"templates/c.yaml": b"{{ if .Values.crds }}\n" + as_yaml(definition) + b"{{ end }}"}

    both = crd(versions=[version(OLD, "v1beta1", storage=False), version(NEW)])
    url = serve_charts(web, {"op": {"1.0.0": behind_a_switch(both), "2.0.0": behind_a_switch(widgets(None))}})
    at_base(gitops.flux(url, "op", "1.0.0", {"crds": True}), {"apps/w.yaml": widget(at="v1beta1")})
    put(gitops.flux(url, "op", "2.0.0", {"crds": True}))
    said = run(*printed_command(run("gitops", "--base", "main", code=1).stdout), "--write", code=0).stderr
    assert "were not compared" not in said
    run("gitops", "--base", "main", code=0)
