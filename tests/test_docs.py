"""The docs show what driftcheck does. With UPDATE_DOCS=1, as `make docs` sets it, their output is rewritten."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from driftcheck.prove.server import start_server
from driftcheck.report import rules_page
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.transport import free_ports
from tests.support.build import DEMO, commit, result, tgz, write
from tests.support.programs import CRDS, kubeconfig, push, serving
from tests.support.toolbox import ROOT, SERVER, need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDE = ROOT / "docs" / "guide"
SESSION = re.compile(r"(?<=^```console\n).*?(?=^```$)|(?<=^````console\n).*?(?=^````$)", re.S | re.M)
KEDA = "helm:https://kedacore.github.io/charts/keda"


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.delenv("DRIFTCHECK_DEBUG")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def demo(shell):
    shutil.copytree(DEMO, ".", dirs_exist_ok=True)
    commit()


def expect(page, text):
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text)
    assert page.read_text() == text


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_each_command_prints_what_is_shown(page, demo, request):
    text = page.read_text()
    keda = request.getfixturevalue("keda")[1] if any(KEDA in session for session in SESSION.findall(text)) else KEDA

    def replayed(session):
        if "--prove" in session[0]:
            need(*SERVER)
        lines = []
        for command in re.findall(r"^\$ (.*)", session[0], re.M):
            done = subprocess.run(["bash", "-c", command.replace(KEDA, keda)], capture_output=True, text=True)
            assert "error" not in done.stderr.lower()
            lines.append(f"$ {command}\n{done.stdout}")
        return "".join(lines)

    expect(page, SESSION.sub(replayed, text))


def walk_through(name):
    """Run a guide's commands one after the other, and expect all that they print, as a terminal would show it."""

    def replayed(session):
        lines = []
        for command in re.findall(r"^\$ (.*)", session[0], re.M):
            done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            lines.append(f"$ {command}\n{done.stdout}")
        return "".join(lines)

    expect(GUIDE / name, SESSION.sub(replayed, (GUIDE / name).read_text()))


def test_the_guide_for_a_charts_maintainer(shell):
    shutil.copytree(DEMO, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("driftcheck.toml"))
    commit()
    walk_through("chart.md")


def test_the_guide_for_a_gitops_repository(shell, keda):
    shutil.copytree(ROOT / "examples" / "gitops", ".", dirs_exist_ok=True)
    mirror = keda[1].removeprefix("helm:").removesuffix("/keda")
    write("driftcheck.toml", f'[[mirror]]\nfrom = "https://kedacore.github.io/charts"\nto = "{mirror}"\n')
    commit()
    walk_through("gitops.md")


def test_the_guide_for_a_cluster(shell, cluster, tmp_path_factory, monkeypatch):
    shutil.copytree(ROOT / "examples" / "cluster", ".", dirs_exist_ok=True)
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path_factory.mktemp("kubectl")))
    cluster.remove_marker()
    walk_through("cluster.md")


def test_the_guide_to_verdicts(demo):
    walk_through("verdicts.md")


def test_the_rules_page_is_current():
    expect(ROOT / "docs" / "rules.md", rules_page.page())


def test_the_python_example(demo):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "commands.md").read_text(), re.S)
    assert (
        "pruned .spec.podTemplate.metadata"
        in subprocess.run([sys.executable, "-c", example], capture_output=True, text=True, check=True).stdout
    )


def test_the_pre_commit_hook_runs_on_a_chart_and_fails_on_drift(demo):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert re.search(hook["files"], "chart/templates/crd-backups.yaml") and not hook["pass_filenames"]
    assert subprocess.run(hook["entry"].split(), capture_output=True).returncode == 1


@pytest.mark.parametrize("language", ["yaml", "sh"])
def test_the_examples_for_other_ci_fail_on_drift_and_leave_junit(demo, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.S)
    (script,) = [block for block in blocks if "junit" in block]
    report = "driftcheck.xml"
    if language == "yaml":
        job = yaml.safe_load(script)["driftcheck"]
        script, report = "\n".join(job["script"]), job["artifacts"]["reports"]["junit"]
    assert subprocess.run(["sh", "-ec", script], capture_output=True).returncode == 1
    assert "podTemplate.metadata" in ElementTree.parse(report).find(".//failure").text
    subprocess.run(["driftcheck", "sync", "--write"], check=True, capture_output=True)
    assert subprocess.run(["sh", "-ec", script], capture_output=True).returncode == 0
    assert ElementTree.parse(report).find(".//failure") is None


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in {*PAGES, *GUIDE.glob("*.md"), *ROOT.glob("*.md")}:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_each_example_of_a_source(demo, web, github, monkeypatch):
    crds = Path("release.yaml").read_bytes()
    tree = {
        "config/base/crds.yaml": crds,
        "config/crd/kustomization.yaml": "resources: [crds.yaml]\n",
        "config/crd/crds.yaml": crds,
    }
    for name, content in tree.items():
        write(name, content)
        write(f"backup-operator/{name}", content)
    commit("backup-operator", tag="v1.2.0")
    write("release.yaml.gz", gzip.compress(crds))
    write("source.tar.gz", tgz({f"top/{name}": content for name, content in tree.items()}))
    subprocess.run(["helm", "package", "chart"], check=True, capture_output=True)
    web.files |= {
        "/v1.2.0/crds.yaml": crds,
        "/charts/backup-operator-1.2.0.tgz": Path("backup-operator-1.2.0.tgz").read_bytes(),
    }
    subprocess.run(["helm", "repo", "index", "."], check=True, capture_output=True)
    web.files["/charts/index.yaml"] = Path("index.yaml").read_bytes()
    github.release("acme/backup-operator", "v1.2.0", {"backup-1.2.0-crds.yaml": crds})
    table = (ROOT / "docs" / "sources.md").read_text().split("\n\n")[2]
    examples = re.findall(r"`([^`]+)`", table)
    (port,) = free_ports(1)
    with Runtime() as runtime, serving(["crane", "registry", "serve", f"--address=127.0.0.1:{port}"], port) as registry:
        push(registry, "backup-operator-1.2.0.tgz")
        server = start_server(runtime)
        assert server.call("POST", CRDS, yaml.safe_load(crds)).code == 201
        monkeypatch.setenv("KUBECONFIG", kubeconfig(server, "staging"))
        hosts = {
            "https://git.example.com": Path.cwd().as_uri(),
            "https://example.com": web.url,
            "registry.example.com": registry,
        }
        for example in examples:
            source = re.sub("|".join(hosts), lambda found: hosts[found[0]], example)
            assert result("check", f"--release={source}", "--chart", "chart", stdin=crds)["crds_compared"] == 1, example
    assert len(examples) > 15
