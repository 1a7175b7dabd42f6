"""The Action's own shell steps, run as the runner runs them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.audit.parts import install_stale
from tests.checklist.test_accepting import find_entries
from tests.support import gitops
from tests.support.build import BARE, FREE, chart, commit, crd, git, publish, run, widget, write
from tests.support.git_host import GitHost
from tests.support.servers import FORK_TOKEN, WORKFLOW_TOKEN
from tests.support.toolbox import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = sorted([*(ROOT / ".github/workflows").iterdir(), *(ROOT / "driftcheck/scaffold/workflows").iterdir()])


@pytest.fixture
def runner_temp(tmp_path_factory):
    """A runner on which the Action has installed driftcheck already. One test runs that step, which is dear."""
    temp = tmp_path_factory.mktemp("runner")
    write(temp / "driftcheck/environment", "")
    (temp / "driftcheck/bin").symlink_to(Path(sys.executable).parent)
    return temp


def act(runner_temp, **inputs):
    """The exit status, the outputs, the log and the summary."""
    context = {"github.token": WORKFLOW_TOKEN, "steps.python.outputs.python-path": sys._base_executable}

    def expand(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context.get(found[1], ""), text)

    context |= {
        f"inputs.{name}": inputs.get(name, expand(spec.get("default", ""))) for name, spec in ACTION["inputs"].items()
    }
    runner = {
        "RUNNER_TEMP": str(runner_temp),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": "output",
        "GITHUB_STEP_SUMMARY": write("summary", ""),
    }
    log = ""
    for step in (step for step in ACTION["runs"]["steps"] if "run" in step):
        assert "${{" not in step["run"] and step["shell"] == "bash"
        if step["name"].startswith("Install") and (runner_temp / "driftcheck").exists():
            continue
        write("output", "")
        environment = os.environ | runner | {name: expand(value) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", write("step.sh", step["run"])],
            env=environment,
            capture_output=True,
            text=True,
        )
        log += done.stdout + done.stderr
        context |= {
            f"steps.{step.get('id')}.outputs.{line.partition('=')[0]}": line.partition("=")[2]
            for line in Path("output").read_text().splitlines()
        }
        if done.returncode:
            break
    return (
        done.returncode,
        {name: expand(spec["value"]) for name, spec in ACTION["outputs"].items()},
        log,
        Path("summary").read_text(),
    )


def test_the_saved_cache_holds_no_download_or_render(tmp_path):
    find = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "cache")
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "output"}
    subprocess.run(["bash", "-c", find["run"]], env=os.environ | runner, check=True)
    saved, cache = Path(Path("output").read_text().strip().removeprefix("path=")), tmp_path / "driftcheck-cache"
    run("lint", chart("chart", {"crds/c.yaml": crd(FREE)}), code=0, DRIFTCHECK_CACHE_DIR=str(cache))
    written = [path for path in cache.rglob("*") if path.is_file()]
    assert saved == cache / "tools" and written and not any(path.is_relative_to(saved) for path in written)


def test_the_action_installs_itself_and_passes_a_good_chart(tmp_path_factory, monkeypatch):
    # Most of what pip would compile is never imported.
    monkeypatch.setenv("PIP_COMPILE", "false")
    write("release.yaml", crd(FREE))
    chart("good chart", {"crds/c.yaml": crd(FREE)})
    code, outputs, log, summary = act(
        tmp_path_factory.mktemp("runner"),
        release="release.yaml",
        chart="good chart",
        set="a=$(touch owned)\r\n\nb=`touch owned`",
    )
    assert (code, outputs["status"], outputs["errors"]) == (0, "pass", "0"), log
    assert "driftcheck passed" in summary and not os.path.exists("owned")


def test_the_steps_for_drift_and_could_not_check(runner_temp, github, monkeypatch):
    write("release.yaml", crd(FREE))
    chart("bad", {"crds/c.yaml": crd(BARE)})
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/charts")
    monkeypatch.setenv("GITHUB_EVENT_PATH", write("event.json", '{"pull_request": {"number": 1}}'))
    code, outputs, log, summary = act(runner_temp, release="release.yaml", chart="bad", comment="true")
    assert (code, outputs["status"], outputs["errors"], len(github.comments)) == (1, "fail", "1", 1)
    assert "::error file=bad/crds/c.yaml,line=" in log and "driftcheck failed" in summary
    assert json.loads(Path(outputs["report"]).read_text())["results"][0]["status"] == "fail"
    shutil.copy(outputs["report"], write("reports/a/report.json", ""))

    for inputs in ({"release": "github:acme/gone", "chart": "bad"}, {"fail-on": "sometimes"}, {"command": "init"}):
        code, outputs, log, _ = act(runner_temp, **inputs)
        assert (code, outputs["status"]) == (2, "error") and "::error" in log

    write(
        "driftcheck.toml",
        "".join(
            f'[[target]]\nname = "{name}"\nchart = "bad"\nrelease = "release.yaml"\n' for name in ("widget", "died")
        ),
    )
    outputs = act(runner_temp, command="targets")[1]
    assert outputs["targets"] == outputs["shards"] == '["widget", "died"]'
    assert act(runner_temp, command="report", arguments="reports")[0] == 1
    assert act(runner_temp, command="report", arguments="reports/*/report.json")[0] == 1
    code, _, log, _ = act(runner_temp, command="report", arguments="reports/*/report.json", config="driftcheck.toml")
    assert code == 2 and "No report covers died" in log

    code, outputs, log, _ = act(runner_temp, command="sync", arguments="widget")
    assert (code, outputs["status"]) == (1, "fail") and log.index("::stop-commands::") < log.index("+++ b/bad/crds")
    assert act(runner_temp, command="sync", arguments="widget", write="true")[0] == 0
    assert act(runner_temp, arguments="widget")[0] == 0


def test_the_gitops_workflows_step_comments_on_a_bump(runner_temp, github, web, monkeypatch):
    url = publish(web, [("1.0.0", "1", crd(FREE)), ("2.0.0", "1", crd(BARE))])[len("helm:") : -len("/widget")]
    gitops.at_base(gitops.flux(url, "widget", "1.0.0"), {"w.yaml": widget({"a": 1})})
    gitops.put(gitops.flux(url, "widget", "2.0.0"))
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/ops")
    monkeypatch.setenv("GITHUB_EVENT_PATH", write("event.json", '{"pull_request": {"number": 1}}'))
    run("init", "--workflows", code=0)
    step = yaml.safe_load(Path(".github/workflows/driftcheck.yml").read_text())["jobs"]["gitops"]["steps"][-1]
    code, outputs, log, _ = act(runner_temp, **step["with"] | {"base": "main", "comment": "true"})
    assert (code, outputs["status"]) == (1, "fail") and "::error file=w.yaml,line=7" in log
    assert "widget 1.0.0 → 2.0.0: not safe" in github.comments[0]["body"]
    entries = find_entries(github.comments[0]["body"])
    assert 'target = "widget"\nfrom_version = "1.0.0"' in entries
    write("driftcheck.toml", entries)
    run("gitops", "--base", "main", code=0)


def test_a_scheduled_audit_opens_an_issue_with_the_cure(runner_temp, github, cluster, monkeypatch):
    install_stale(cluster, "r", crd(BARE), crd(FREE))
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/ops")
    code, outputs, log, _ = act(runner_temp, command="audit", context="test", namespace="default", issue="true")
    assert (code, outputs["status"]) == (1, "fail"), log
    (issue,) = github.issues
    assert issue["title"] == "CRD drift: default/r"
    assert "driftcheck audit --context=test --print-cure=default/r" in issue["body"]


def run_jobs(runner_temp, monkeypatch, event, token=WORKFLOW_TOKEN, only=None):
    """Run the steps of the written workflow's jobs for an event. Return each job's exit status and summary."""
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    monkeypatch.setenv("GITHUB_EVENT_PATH", write(runner_temp / "event.json", json.dumps({event: {"number": 1}})))
    done = {}
    for name, job in yaml.safe_load(Path(".github/workflows/driftcheck.yml").read_text())["jobs"].items():
        if only not in (None, name):
            continue
        output = write(runner_temp / "output", "")
        for step in job["steps"] if event in re.findall(r"github.event_name == '(\w+)'", job["if"]) else ():
            if "run" in step:
                subprocess.run(["bash", "-ec", step["run"]], env=os.environ | {"GITHUB_OUTPUT": output}, check=True)
            elif step["uses"] == "acme/driftcheck@v1":
                if "if" in step and "released=true" not in Path(output).read_text():
                    continue
                inputs = {
                    key: str(value).replace("${{ github.base_ref }}", "main") for key, value in step["with"].items()
                }
                code, _, log, summary = act(runner_temp, token=token, **inputs)
                assert code < 2, log
                done[name] = code, summary
    return done


def test_the_jobs_that_init_writes(runner_temp, github, tmp_path_factory, monkeypatch, request):
    hosted = tmp_path_factory.mktemp("hosted")
    host, github.remote = GitHost(hosted), hosted / "acme/charts.git"
    request.addfinalizer(host.close)
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/charts")
    monkeypatch.setenv("GITHUB_SERVER_URL", host.url)
    write("config/crd/c.yaml", crd(FREE))
    chart("chart", {"templates/c.yaml": crd(FREE)})
    commit(tag="v1.0.0")
    run("init", "--action", "acme/driftcheck@v1", code=0)
    chart("chart", {"templates/c.yaml": crd(BARE)})
    git("switch", "-qc", "change")
    commit()
    git("init", "-q", "--bare", "-b", "main", str(github.remote))
    git("config", "uploadpack.allowFilter", "true", at=github.remote)
    git("push", "-q", str(github.remote), "main")
    git("remote", "add", "origin", f"{host.url}/acme/charts.git")
    git("fetch", "-q", "origin")

    ((code, summary),) = run_jobs(runner_temp, monkeypatch, "pull_request", FORK_TOKEN).values()
    assert code == 1 and "driftcheck failed" in summary and github.comments == []
    chart("chart", {"templates/c.yaml": crd(BARE)}, version="1.1.0")
    commit()
    done = run_jobs(runner_temp, monkeypatch, "pull_request")
    assert [code for code, _ in done.values()] == [1, 1] and len(github.comments) == 1

    # The operator drops the fields too, so the break is meant.
    write("config/crd/c.yaml", crd(BARE))
    assert run_jobs(runner_temp, monkeypatch, "pull_request", only="pull-request")["pull-request"][0] == 1
    write("driftcheck.toml", Path("driftcheck.toml").read_text() + find_entries(github.comments[0]["body"]))
    done = run_jobs(runner_temp, monkeypatch, "pull_request")
    assert [code for code, _ in done.values()] == [0, 0] and "accepted" in github.comments[0]["body"]
    git("restore", ".")

    git("push", "-q", str(github.remote), "HEAD:main")
    git("checkout", "-qB", "main")
    git("fetch", "-q", "origin")
    done = run_jobs(runner_temp, monkeypatch, "schedule")
    assert {name: code for name, (code, _) in done.items()} == {"schedule": 0, "sync": 0}
    assert len(github.pulls) == 1 and any("driftcheck:issue" in issue["body"] for issue in github.issues)


@pytest.mark.parametrize("has_own", [True, False])
def test_where_setup_pythons_build_does_not_start_the_runners_own_serves(tmp_path, has_own):
    # This Python only says that it was asked to make the environment, which spares the install.
    script = '#!/bin/sh\n[ "$2" = -m ] && echo "made by $0" && exit 7\nexit {}\n'
    os.chmod(write("tool/bin/python", script.format(127)), 0o755)
    os.chmod(write("own/python3", script.format(0 if has_own else 1)), 0o755)
    (step,) = (step for step in ACTION["runs"]["steps"] if step.get("name") == "Install driftcheck")
    variables = {"PYTHON": "tool/bin/python", "RUNNER_TEMP": str(tmp_path), "PATH": f"own:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", step["run"]], env=os.environ | variables, capture_output=True, text=True)
    assert ("own/python3" if has_own else "::error::driftcheck needs Python 3.11") in done.stdout


def test_a_fleet_past_the_size_of_a_matrix_is_sharded():
    names = [f"t{number}" for number in range(600)]
    write(".github/driftcheck.toml", "".join(f'[[target]]\nchart = "{name}"\nrelease = "r"\n' for name in names))
    shards = json.loads(run("targets", "--shards", "256", code=0).stdout)
    assert len(shards) == 256 and sorted(name for shard in shards for name in shard.split("\n")) == sorted(names)


def test_zizmor_passes():
    zizmor = [Path(sys.executable).with_name("zizmor"), "--offline", "--config", ROOT / ".github/zizmor.yml"]
    done = subprocess.run([*zizmor, ROOT / "action.yml", *WORKFLOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.name)
def test_actionlint_passes_with_the_actions_inputs_known(workflow):
    os.mkdir(".git")
    shutil.copy(ROOT / "action.yml", ".")
    local = write(".github/workflows/local.yml", workflow.read_text().replace("OWNER/driftcheck@REF", "./"))
    done = subprocess.run(["actionlint", workflow, local], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
