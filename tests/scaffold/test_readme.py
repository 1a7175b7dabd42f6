"""The after_sync that init proposes, held against the real helm-docs."""

import re
import subprocess
from pathlib import Path

import pytest

from driftcheck.runtime.context import Runtime
from driftcheck.scaffold.guess_readme import guess_readme_recipe
from tests.support.build import chart, write
from tests.support.toolbox import need

README = Path("chart/README.md")


def make_readme(*flags):
    need("helm-docs")
    Path(".git").mkdir()
    chart("chart", {"values.yaml": "z: 1\na: 2\n"})
    subprocess.run(["helm-docs", *flags], check=True, capture_output=True)
    return README.read_text()


def guess():
    with Runtime(offline=True) as runtime:
        return guess_readme_recipe(runtime.programs, Path("chart"), Path())


@pytest.mark.parametrize(
    ("flags", "call", "ending"),
    [
        ([], "", ""),
        (["--sort-values-order=file"], "", ""),
        (["-b", "plastic"], "$(HELM_DOCS) -b plastic", ""),
        (["--skip-version-footer"], "helm-docs --skip-version-footer", ""),
        pytest.param(["--skip-version-footer"], "helm-docs", "\n", id="built by go install"),
    ],
)
def test_the_commands_give_back_the_readme(flags, call, ending):
    before = make_readme(*flags) + ending
    write(README, before)
    write("charts/Makefile", f"docs:\n\t{call}\n")
    recipe = guess()
    assert recipe.doubt is None and README.read_text() == before
    README.unlink()
    for command in recipe.commands:
        subprocess.run(command, check=True, capture_output=True)
    assert README.read_text() == before


def test_a_readme_of_another_helm_docs_is_pointed_out():
    write(README, re.sub(r"v\d+\.\d+\.\d+", "v1.10.0", make_readme()))
    assert re.search(r"change 1 line .* helm-docs 1\.10\.0 on PATH", guess().doubt)


def test_a_readme_that_people_write_is_left_alone():
    chart("chart", {"README.md": "# Widget\n"})
    assert guess() is None
