"""What sync leaves in people's repositories, spelt out here so that no later release changes it by accident."""

import hashlib
import re

import yaml

from tests.support.build import chart, crd, git, run, version, write
from tests.sync.test_pull_request import LATEST, project  # noqa: F401

BRANCH = "driftcheck/sync/widget"
MARKER = "<!-- driftcheck:sync v1 target=widget -->"


def seal(tree, parent, committer):
    return hashlib.sha256(f"{tree} {parent} {committer}".encode()).hexdigest()[:16]


def test_the_marker_the_branch_and_the_trailer_are_written_as_ever(project, github):  # noqa: F811
    project.sync(*LATEST)
    (pull,) = github.pulls
    assert pull["body"].startswith(MARKER + "\n") and pull["head"]["ref"] == BRANCH
    *sealed, message = git("log", "-1", "--format=%T%n%P%n%cn <%ce%n%B", BRANCH, at=project.remote).split("\n", 3)
    assert re.fullmatch(rf"Driftcheck-Sync: [0-9a-f]{{16}} {seal(*sealed)}", message.splitlines()[-1])


def test_an_earlier_releases_pull_request_is_found_and_its_commit_replaced(project, github):  # noqa: F811
    project.sync(*LATEST)
    tree, parent = git("rev-parse", "main^{tree}", "main", at=project.remote).split()
    message = f"Sync\n\nDriftcheck-Sync: 0123456789abcdef {seal(tree, parent, 'test <test@example.test')}"
    earlier = git("commit-tree", "-p", parent, "-m", message, tree, at=project.remote)
    git("update-ref", f"refs/heads/{BRANCH}", earlier, at=project.remote)
    github.pulls[0]["body"] = f"{MARKER}\n<!-- driftcheck:repair 0123456789abcdef -->\nEarlier words."

    assert "Updated #1" in project.sync(*LATEST)
    assert len(github.pulls) == 1 and project.tip() != earlier


def test_a_version_marked_keep_outlives_later_syncs(tmp_path):
    sides = ("--release", write("release.yaml", crd(versions=[version(name="v2")])), "--chart", "chart")
    chart("chart", {"templates/c.yaml": crd()})
    file = tmp_path / "chart/templates/c.yaml"
    run("sync", *sides, "--write", code=0)
    marked = file.read_text()
    assert "served: false # driftcheck: keep while objects may be stored in v1\n" in marked

    write(file, marked.replace(" while objects may be stored in v1", ""))
    write("release.yaml", crd(versions=[version(name="v2"), version(name="v3", storage=False)]))
    run("sync", *sides, "--write", code=0)
    assert sorted(each["name"] for each in yaml.safe_load(file.read_text())["spec"]["versions"]) == ["v1", "v2", "v3"]
    assert "served: false # driftcheck: keep\n" in file.read_text()
