"""Ranges, held against the real helm."""

import contextlib
import json
import os
import random
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftcheck import versions
from driftcheck.errors import CheckError
from tests.support.build import chart
from tests.support.toolbox import BIN, HELM3_BIN

KNOWN = [
    f"{major}.{minor}.{patch}{suffix}"
    for major in range(3)
    for minor in range(3)
    for patch in (0, 1, 3)
    for suffix in ("", "-0", "-rc.1", "-rc.10")
] + ["v1", "1.2", "01.02.3", "2024.01.5", "1.2.3+build", "4815162"]
NAMED = ["1", "1.2", "x", "~> 1.2", "=>1.2", "1.2.0 - 1.2.9", "^0.0.3", "2.x-0", "1.0.0-0 || >=2", ">=2024.01.0"]


def random_range(pick):
    def partial():
        parts = (pick.choice(["0", "0", "1", "1", "2", "3", "01", "x", "X", "*"]) for _ in range(pick.randint(1, 3)))
        return pick.choice(["", "", "v"]) + ".".join(parts) + pick.choice(["", "", "", "-0", "-rc.2", "+b", "-rc.1+b"])

    def term():
        sign = pick.choice(["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"])
        return sign + pick.choice(["", "", " "]) + partial()

    def alternative():
        # Helm garbles a hyphen range that follows another term, or `||` without a space.
        first = f" {partial()} - {partial()}" if pick.random() < 0.15 else term()
        return pick.choice([" ", ",", ", ", " , "]).join([first, *(term() for _ in range(pick.choice([0, 0, 1, 2])))])

    return pick.choice(["||", " || "]).join(alternative() for _ in range(pick.choice([1, 1, 1, 2])))


@pytest.mark.parametrize("programs", [BIN, HELM3_BIN], ids=["helm 4", "helm 3"])
def test_a_range_allows_what_helm_allows(programs):
    """A template's semverCompare is the code that helm picks versions with, so one render answers for all."""
    pick = random.Random(os.environ.get("RANGE_SEED", "1"))
    ranges = NAMED + [random_range(pick) for _ in range(int(os.environ.get("RANGE_EXAMPLES", 300)))]
    template = (
        "{{ range $range := .Values.ranges }}\n# ={{ range $.Values.known }}"
        "{{ if semverCompare $range . }} {{ . }}{{ end }}{{ end }}{{ end }}\nkind: Answer\n"
    )
    chart("c", {"values.yaml": json.dumps({"ranges": ranges, "known": KNOWN}), "templates/a.yaml": template})
    output = subprocess.run([programs / "helm", "template", "c"], capture_output=True, text=True, check=True).stdout
    for constraint, allowed in zip(ranges, re.findall(r"^# =(.*)", output, re.M), strict=True):
        assert set(versions.in_range(KNOWN, constraint)) == set(allowed.split()), constraint


@pytest.mark.parametrize(
    "text", ["", "latest", ">=", "1.2.3.4", "1 ||", ">=1<2", "1.2x", "1.0.0-01", "1 - ", "1 " * 300]
)
def test_what_is_no_range_is_refused(text):
    with pytest.raises(CheckError, match="version range"):
        versions.in_range(KNOWN, text)


@given(st.text("0129.xX*v-+ ,|<>=!~^a\n٣", max_size=20) | st.text())
def test_any_text_is_a_range_or_is_refused(text):
    with contextlib.suppress(CheckError):
        assert set(versions.in_range([*KNOWN[:9], text], text)) <= {*KNOWN, text}
    assert "".join(versions.split_tag(text)) == text


@pytest.mark.parametrize(
    ("tags", "newest"),
    [
        ("4815162 1.2.0 v2 20240101", "1.2.0"),
        ("2023.12.1 2024.01.5", "2024.01.5"),
        ("v9 v10 4815162", "v10"),
        ("20240101 20231231 48151623", "20240101"),
    ],
)
def test_the_newest_tag(tags, newest):
    assert versions.newest_first(versions.drop_build_ids(tags.split()))[0] == newest
