"""gitops: CRDs from elsewhere than a chart repository, such as plain files, git or a committed archive."""

import json
import os
import shutil

import pytest

from tests.support import build, gitops
from tests.support.build import as_yaml, chart, commit, crd, packaged, widget, write
from tests.support.gitops import (
    at_base,
    errors,
    put,
    review,
    run,
)
from tests.support.toolbox import SERVER, need
from tests.support.widget_charts import CHARTS, NARROW, PRUNED, USES_A, WIDE


def test_crds_in_the_repositorys_own_files_are_a_pin():
    at_base({"system/kustomization.yaml": {"resources": ["crds.yaml"]}, "system/crds.yaml": WIDE}, USES_A)
    write("system/crds.yaml", NARROW)
    assert errors(review(code=1)[0]) == [PRUNED]


def test_a_url_of_crds(web):
    def pinned(version):
        return {"kustomization.yaml": {"resources": [f"{web.url}/{version}/crds.yaml", "objects/w.yaml"]}}

    web.files |= {"/v1.0.0/crds.yaml": as_yaml(WIDE), "/v2.0.0/crds.yaml": as_yaml(NARROW)}
    at_base(pinned("v1.0.0"), USES_A)
    put(pinned("v2.0.0"))
    assert "v1.0.0 → v2.0.0: not safe" in run("gitops", "--base", "main", code=1).stdout


def test_a_chart_in_git_at_a_range_of_tags_with_its_own_values_file(tmp_path_factory):
    remote = tmp_path_factory.mktemp("remote")
    for version, body in (("1.0.0", WIDE), ("2.0.0", NARROW)):
        files = {
            "templates/c.yaml": b"{{ if .Values.crds }}\n" + as_yaml(body) + b"{{ end }}",
            "more.yaml": "crds: true",
        }
        chart(remote / "chart", files, version=version)
        commit(remote, tag=f"v{version}")

    def pinned(versions):
        helm = {"valueFiles": ["more.yaml", "absent.yaml"], "ignoreMissingValueFiles": True}
        source = {
            "repoURL": "https://git.example.test/chart",
            "path": "chart",
            "targetRevision": versions,
            "helm": helm,
        }
        return {"app.yaml": gitops.application("widget", source=source)}

    at_base(pinned("v1.0.0"), USES_A)
    put(pinned("2.*"))
    config = write(".git/elsewhere", f'[url "{remote.as_uri()}"]\ninsteadOf = https://git.example.test/chart\n')
    assert errors(review(code=1, GIT_CONFIG_GLOBAL=os.path.abspath(config))[0]) == [PRUNED]


def test_prove_confirms_that_an_unchanged_object_is_of_a_version_that_is_no_longer_served():
    need(*SERVER)
    both = [build.version(), build.version(name="v2", storage=False)]
    at_base({"crds.yaml": crd(versions=both), "objects/w.yaml": widget("a")})
    write("crds.yaml", crd(versions=[both[0] | {"served": False}, both[1]]))
    (result,) = review("--prove", code=1)
    assert [(each["rule"], each["proof"]) for each in result["findings"] if each["object"]] == [
        ("object-rejected", "confirmed")
    ]


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("crds.json", json.dumps),
        ("crds.yaml", lambda body: as_yaml({"apiVersion": "v1", "kind": "List", "items": [body]})),
        ("crds.yaml", lambda body: as_yaml(body).decode().replace("\n", "\r\n").encode("utf-16")),
    ],
    ids=["json", "list", "utf-16"],
)
def test_crds_of_the_repositorys_own_as_people_save_them(name, saved):
    at_base({name: saved(WIDE)}, USES_A)
    write(name, saved(NARROW))
    assert [errors(each) for each in review(code=1)] == [[PRUNED]]


def test_an_umbrella_whose_dependency_is_committed_as_an_archive():
    def vendored(number):
        archive = packaged(CHARTS["widget"][number], name="widget", version=number)
        return gitops.umbrella("https://charts.invalid", "widget", number) | {
            f"apps/widget/charts/widget-{number}.tgz": archive
        }

    at_base(vendored("1.0.0"), USES_A)
    shutil.rmtree("apps/widget/charts")
    put(vendored("2.0.0"))
    assert [errors(each) for each in review("--offline", code=1)] == [[PRUNED]]
