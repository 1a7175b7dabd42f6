"""Real charts and releases, with the right answers."""

import json
import re
import tarfile
from pathlib import Path

import pytest

import driftcheck
from tests.support.build import result, results, run, write
from tests.support.corpus import KEDA, PAIRS, keda_chart, sample, truth, wrong_answers

RELEASE = ("--release", "github:kedacore/keda")
FAILING = [version for version, answer in truth(KEDA).items() if answer["expect"] == "fail"] if PAIRS else []


def unpacked(version):
    with tarfile.open(keda_chart(version)) as archive:
        archive.extractall(filter="data")
    return "keda"


def snapshot(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_the_headline_cases(keda):
    chart = keda[1]
    (only,) = [
        finding
        for finding in result("check", *RELEASE, "--chart", f"{chart}@2.14.0", code=1)["findings"]
        if finding["severity"] == "error"
    ]
    assert (only["effect"], only["path"]) == ("pruned", ".spec.jobTargetRef.template.metadata")
    assert (only["location"]["file"], only["location"]["line"]) == ("templates/crds/crd-scaledjobs.yaml", 384)
    text = run("check", *RELEASE, "--chart", f"{chart}@2.16.1", code=1).stdout
    assert "volumeClaimTemplate.metadata.annotations" in text and len(text.splitlines()) <= 120
    assert run("check", *RELEASE, "--chart", f"{chart}@2.14.2", code=0).stdout.endswith("PASS  no findings\n")
    assert result("check", *RELEASE, "--chart", f"{chart}@2.13.2", code=0)["reference"]["version"] == "v2.13.1"


def test_history_gives_all_62_answers_within_the_anonymous_quota(keda):
    github, chart = keda
    arguments = ("history", *RELEASE, "--chart", chart, "--versions")
    found = {item["candidate"]["version"]: item for item in results(*arguments, ">=2.0.0", code=1)}
    assert found.keys() == truth(KEDA).keys()
    assert {
        version: wrong for version, answer in truth(KEDA).items() if (wrong := wrong_answers(found[version], answer))
    } == {}
    assert len(github.api_calls) <= 10
    assert not any(finding["effect"] == "invalid" for item in found.values() for finding in item["findings"])
    timeline = run(*arguments, ">=2.13.2 <2.16.1", code=1).stdout
    assert re.search(
        r"2\.14\.0 +FAIL.*\n +came +pruned .*template\.metadata\n2\.14\.1 to 2\.15\.2 +PASS.*\n +went ", timeline
    )


def test_a_fleet_of_all_pairs_and_a_dead_target_whole_and_split(needs_corpus, web):
    targets = {
        f"{pair.parent.name}-{pair.name}": (pair / "chart.tgz", pair / "release.yaml.gz", truth(pair)["helm_set"])
        for pair in PAIRS
    }
    targets["dead"] = (f"helm:{web.url}/gone/chart", PAIRS[0] / "release.yaml.gz", [])
    write(
        "driftcheck.toml",
        "".join(
            f'[[target]]\nname = "{name}"\nchart = "{chart}"\nrelease = "{release}"\nset = {json.dumps(values)}\n'
            for name, (chart, release, values) in targets.items()
        ),
    )
    *whole, dead = results("check", code=2)
    assert dead["status"] == "error" and len(whole) == 32
    assert [wrong for pair, item in zip(PAIRS, whole, strict=True) if (wrong := wrong_answers(item, truth(pair)))] == []
    assert [
        item["target"] for item in whole if any(finding["effect"] == "invalid" for finding in item["findings"])
    ] == ["wordpress-operator-0.10.0"]
    assert json.loads(run("targets", code=0).stdout) == list(targets)
    names = sample(list(targets))
    for name in names:
        run("check", name, "--format", "json", "--output", f"reports/{name}.json")
    assert results("report", *(f"reports/{name}.json" for name in names), code=2) == sample([*whole, dead])
    assert run("check", *names, code=2).stdout.startswith("TARGET")


def test_no_v1_release_is_invalid(needs_corpus):
    for source in (
        *(pair / "release.yaml.gz" for pair in PAIRS),
        *(KEDA / "releases").iterdir(),
        *(KEDA / "unpatched").iterdir(),
    ):
        (found,) = driftcheck.lint(source).results
        rules = {finding.rule for finding in found.active("error")}
        assert found.error is None and (not rules or "api-version-unsupported" in rules), source


def test_the_checklist(keda):
    def outcomes(version, previous, code):
        found = result("checklist", *RELEASE, "--chart", keda_chart(version), "--previous", previous, code=code)
        return {item["id"] for item in found["checklist"] if item["outcome"] != "passed"}, found["checklist"][4][
            "detail"
        ]

    failed, detail = outcomes("2.14.0", keda[1], 1)
    assert failed == {"drift", "upgrade"} and "2.13.2" in detail
    assert outcomes("2.17.2", keda[1] + "@2.17.1", 0)[0] == set()


def test_a_copy_is_traced_to_where_it_came_from(keda):
    def cause(version, *options):
        causes = result("check", *RELEASE, "--chart", f"{keda[1]}@{version}", *options, code=1)["causes"]
        return next(cause for cause in causes if cause["crd"] == "scaledjobs.keda.sh")

    found = cause("2.8.0", "--why")
    assert (found["matches"]["version"], found["exact"]) == ("v2.7.1", True)
    suspect = KEDA / "unpatched" / "keda-2.14.0-bases.yaml.gz"
    assert cause("2.14.0", "--why", "--suspect", suspect)["matches"]["source"] == str(suspect)


@pytest.mark.parametrize("version", FAILING)
def test_sync_mends_each_failing_keda_chart(keda, version):
    arguments = (*RELEASE, "--chart", unpacked(version))
    before = snapshot("keda")
    run("sync", *arguments, "--write", code=0)
    after = snapshot("keda")
    assert after != before
    for path, data in before.items():
        assert re.findall(rb".*\{\{.*", after[path]) == re.findall(rb".*\{\{.*", data)
    assert run("check", *arguments, code=0).stdout.endswith("no findings\n")
    assert run("sync", *arguments, "--write", code=0).stdout == ""
    assert snapshot("keda") == after


@pytest.mark.parametrize("is_local", [True, False])
def test_init_then_check_needs_no_editing(keda, is_local):
    unpacked("2.10.0")
    run("init", *([] if is_local else [keda[1]]), code=0)
    assert result("check", code=0)["crds_compared"] >= 4
