import os
from pathlib import Path

import pytest

from driftcheck.config.loading import load_config
from driftcheck.errors import CheckError
from tests.support.build import BARE, FREE, STRING, as_yaml, chart, crd, obj, result, results, rules, run, write
from tests.support.toolbox import ROOT

TARGET = '[[target]]\nname = "w"\nchart = "chart"\nrelease = "release.yaml"\n'


@pytest.fixture(autouse=True)
def drifted(workspace):
    write("release.yaml", crd(obj(a=obj(k=STRING), ab=STRING)))
    chart("chart", {"crds/c.yaml": crd(obj(a=BARE))})


def ignoring(*scopes):
    write("driftcheck.toml", TARGET + "".join(f'[[ignore]]\nreason = "known"\n{scope}\n' for scope in scopes))


def test_the_example_config_loads():
    config = load_config(str(ROOT / "config.example.toml"))
    assert [(target.name, len(target.release)) for target in config.targets] == [("keda", 1), ("my-operator", 2)]
    assert str(config.ignores[0].until) == "2027-03-01"


@pytest.mark.parametrize("file", ["driftcheck.toml", ".github/driftcheck.toml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_start_at_the_config_however_it_was_saved(monkeypatch, file, encoding):
    write(file, TARGET.replace("\n", "\r\n").encode(encoding))
    os.mkdir(".git")
    monkeypatch.chdir("chart/crds")
    assert result("check", code=1)["findings"][0]["location"]["path"] == "c.yaml"
    assert "::error file=chart/crds/c.yaml," in run("check", "--format", "github", code=1).stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TARGET + 'valeus = ["v"]', "driftcheck.toml:1: 'valeus' is not a known key. Did you mean 'values'?"),
        ("[[targets]]", "Did you mean 'target'"),
        ("[target]\nname = 'w'", "double brackets"),
        ('[[target]]\nchart = "c"', "both chart and release"),
        (TARGET + "kube_version = 1.30", "quotes"),
        (TARGET * 2, "two targets named 'w'"),
        ("name = ", "not valid TOML"),
        ('[[ignore]]\ncrd = "c"', "needs a reason"),
        ('[[ignore]]\nreason = "r"\ncrd = "*"', "at least one of"),
        ('[[ignore]]\nreason = "r"\nrule = "field-mising"', "Did you mean 'field-missing'"),
        ('[[ignore]]\nreason = "r"\npath = "spec.x"', ".spec.x"),
        ('[[ignore]]\nreason = "r"\ncrd = "c"\nuntil = "01/02/2027"', "2027-03-01"),
        (TARGET.replace('"w"', '"keda"') + '[[ignore]]\nreason = "r"\ntarget = "kedda"', "no target 'kedda'"),
    ],
)
def test_a_bad_config_names_the_fault(text, words):
    with pytest.raises(CheckError) as caught:
        load_config(write("driftcheck.toml", text))
    assert words in str(caught.value)


def test_an_ignore_covers_its_path_and_all_below_but_no_neighbour():
    ignoring('path = ".spec.x.a"')
    assert [(finding["path"], finding["ignored"]) for finding in result("check", code=1)["findings"]] == [
        (".spec.x.a.k", "known"),
        (".spec.x.ab", None),
    ]
    ignoring('crd = "*.example.test"\nrule = "field-missing"\ntarget = "w"\nuntil = 2999-01-01')
    text = run("check", code=0).stdout
    assert "Ignored: known" in text and text.endswith("PASS  2 ignored\n")


def test_expired_and_unused_ignores_are_reported_at_their_line():
    ignoring('path = "."\nuntil = 2020-01-01', 'crd = "other"')
    found = result("check", code=1)
    assert rules(found) == ["field-missing", "field-missing", "ignore-expired", "ignore-unused"]
    assert [finding["location"]["line"] for finding in found["findings"][2:]] == [5, 9]
    assert result("checklist", code=1)["checklist"][5]["outcome"] == "failed"


def test_an_ignore_is_not_called_unused_while_its_target_was_not_checked():
    write(
        "driftcheck.toml",
        TARGET
        + '[[target]]\nname = "clean"\nchart = "chart"\nrelease = "chart"\n'
        + '[[ignore]]\nreason = "r"\nrule = "field-missing"\n',
    )
    assert rules(result("check", "clean", code=0)) == []
    assert [item["status"] for item in results("check", "--fail-on", "warning", code=0)] == ["pass", "pass"]
    assert "Did you mean 'clean'" in run("check", "claen", code=2).stderr


def test_an_ignore_cannot_make_a_pass_of_comparing_nothing():
    write("release.yaml", crd(plural="gadgets"))
    ignoring('rule = "crd-missing"')
    assert "nothing was compared" in result("check", code=2)["error"]


def test_several_upstreams_for_one_chart():
    write("gadgets.yaml", crd(FREE, plural="gadgets"))
    chart(
        "chart",
        {
            "crds/c.yaml": Path("release.yaml").read_bytes(),
            "crds/more.yaml": as_yaml(crd(BARE, plural="gadgets"), crd(plural="strays")),
        },
    )
    write("driftcheck.toml", TARGET.replace('"release.yaml"', '["release.yaml", "gadgets.yaml"]'))
    found = result("check", code=1)
    assert (found["crds_compared"], found["uncompared"], rules(found)) == (
        2,
        ["strays.example.test"],
        ["preserve-unknown-fields-lost"],
    )
    assert "No upstream to compare with: strays.example.test" in run("check").stdout


def test_a_fleet_shares_its_downloads(github):
    github.release("acme/widget", "1.0.0", {"crds.yaml": Path("release.yaml").read_bytes()})
    write(
        "driftcheck.toml",
        "".join(
            f'[[target]]\nname = "t{number}"\nchart = "chart"\nrelease = "github:acme/widget"\n' for number in range(6)
        ),
    )
    assert len(results("check", code=1)) == 6
    assert (len(github.api_calls), len(github.storage.requests)) == (1, 1)
