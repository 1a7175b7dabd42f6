"""Our own parsers, and the rules on malformed CRDs: a clear error or a result, never a crash.

FUZZ_EXAMPLES=20000 runs these for longer.
"""

import contextlib
import copy
import json

from hypothesis import example, given
from hypothesis import strategies as st

from driftcheck import versions
from driftcheck.config.loading import parse_config
from driftcheck.differ.crds import compare
from driftcheck.differ.replacement import check_replacement
from driftcheck.errors import CheckError
from driftcheck.fetcher.kinds import parse_source
from driftcheck.helm import index as helm_index
from driftcheck.linter.crds import lint
from driftcheck.model import Cause, ChecklistItem, Finding, Location, Report, Result, Side
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.outline import CrdOutlines
from driftcheck.normalizer.resource import Resource
from driftcheck.normalizer.shape import SCHEMA_KEYWORDS, SPEC_KEYS, VERSION_KEYS
from driftcheck.objects.manifests import check_object
from driftcheck.report import json_report
from driftcheck.report.formats import render
from driftcheck.report.style import Style
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.migration import StoredObjects, add_migration
from driftcheck.rules.rule import DiffContext
from driftcheck.values import canonical_json
from driftcheck.witness.build import build_witness
from tests.support.build import cases, parsed, widget


def texts(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=25).map("".join)


YAML = texts(
    *[
        "a: ",
        " - ",
        " \n",
        " \n  ",
        "&x ",
        "*x",
        "<<: ",
        "[",
        "]",
        "{",
        "}",
        ",",
        '"',
        "'",
        "---",
        "...",
        "!!int ",
        "!!binary ",
        "!%ff ",
        "? ",
        "#",
        "1e999",
        "0x",
        "9999",
        "\\ud800",
        "kind: List\nitems:",
        "{{",
        "}}",
        "entries:",
        "name: w.x",
    ],
    "|",
    "9" * 400,
)
SOURCES = texts(
    "github:",
    "helm:",
    "git:",
    "oci://",
    "kube:",
    "https://",
    "@",
    "#",
    "/",
    "a",
    ":",
    "[",
    "-",
    "{version}",
    "?",
    ".",
    "~",
    "1.2",
    "x",
    ">=",
    "||",
)
TOML = texts(
    "[[target]]\n",
    "[[ignore]]\n",
    "[target]\n",
    *(
        f"{key} = "
        for key in ("name", "chart", "release", "set", "reason", "until", "path", "rule", "crd", "kube_version")
    ),
    '"a"\n',
    '""\n',
    "1\n",
    '["a", 1]\n',
    "2027-01-01\n",
    "10:00:00\n",
    "{}\n",
    '[[target]]\nchart = "a"\nrelease = "b"\n',
    '[[ignore]]\nreason = "r"\ncrd = "c"\n',
)
KEYS = st.sampled_from(
    sorted(
        SCHEMA_KEYWORDS
        | SPEC_KEYS
        | VERSION_KEYS
        | {"a", "x", "validation", "version", "metadata", "kind", "rule", "status", "scale"}
    )
)
LEAVES = st.sampled_from(
    [
        None,
        True,
        False,
        0,
        -1,
        2,
        0.5,
        1e300,
        2**63,
        "",
        "a",
        "(",
        "object",
        "array",
        "string",
        "integer",
        "number",
        "map",
        "set",
        "v1",
        "self > 1",
        "apiextensions.k8s.io/v1beta1",
    ]
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=6
)
CRDS = [case["chart"] for case in cases("drift.jsonl")] + [case["crd"] for case in cases("lint.jsonl")]
FINDING = Finding(
    rule="field-missing",
    severity="error",
    effect="pruned",
    crd="c",
    version="v1",
    path=".a",
    message="m",
    location=Location("f", 1, "p"),
    witness={"a": 1},
)
RESULT = Result(
    target="t",
    status="fail",
    crds_compared=1,
    reference=Side("r"),
    candidate=Side("c", "1"),
    findings=(FINDING,),
    causes=(Cause("c", Side("s"), True),),
    checklist=(ChecklistItem("i", "t", "failed", "d"),),
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


@st.composite
def damaged(draw, originals):
    original = draw(st.sampled_from(originals))
    body = copy.deepcopy(original)
    for _ in range(draw(st.integers(1, 3))):
        parent = draw(st.sampled_from(list(containers(body))))
        if isinstance(parent, list):
            parent.append(draw(VALUES))
        elif parent and draw(st.integers(0, 3)) == 0:
            del parent[draw(st.sampled_from(sorted(parent)))]
        else:
            parent[draw(st.sampled_from(sorted(parent)) | KEYS if parent else KEYS)] = draw(VALUES)
    return original, body


@given(YAML)
@example("a: " + "9" * 400)
@example('{"a": ' + "9" * 400 + "}")
@example('{"a": "\\ud800"}')
def test_yaml(text):
    with contextlib.suppress(CheckError):
        for document in DocumentReader().file("f", text.encode()):
            assert canonical_json(
                json.loads(json.dumps(document.body, ensure_ascii=False, allow_nan=False).encode())
            ) == canonical_json(document.body)
    with contextlib.suppress(CheckError):
        assert all("url" in entry for entry in helm_index.read_entries(text.encode(), "a"))
    definitions = CrdOutlines(f"plural: w\nmetadata:\n  name: w.x\nspec:\n  {text}", is_template=True)
    assert all(
        place.nearest(("spec", "a", 0)).line >= 0 for place in (*definitions.places("w.x"), *definitions.spans("w.x"))
    )


@given(SOURCES)
def test_source_text_and_version_ranges(text):
    with contextlib.suppress(CheckError):
        source = parse_source(text)
        assert isinstance(source.name + str(source.fill_placeholders("1", "2")), str)
        assert not (source.version or "").startswith("-")
    with contextlib.suppress(CheckError):
        assert set(versions.in_range(["1.2.0", "x"], text)) <= {"1.2.0"}


@given(TOML)
def test_config(text):
    with contextlib.suppress(CheckError):
        config = parse_config("driftcheck.toml", text.encode())
        assert all(target.release for target in config.targets)
        assert all(ignore.reason for ignore in config.ignores)


@given(damaged([json.loads(json_report.render(Report((RESULT, RESULT)), Style()))]))
def test_saved_reports(pair):
    with contextlib.suppress(CheckError):
        report = json_report.loads("f", json.dumps(pair[1]).encode())
        for name in ("text", "json", "markdown", "sarif", "junit", "github"):
            assert render(report, name, Style(verbose=True))


@given(damaged(CRDS), VALUES)
def test_rules_on_malformed_crds(pair, x):
    if pair[1].get("kind") != "CustomResourceDefinition":
        return
    crds = [parsed(body) for body in pair]
    for old, new in (crds, crds[::-1]):
        violations = [
            *compare(old, new, DiffContext()),
            *(
                add_migration(each, old, new, DeploySettings(), StoredObjects(), is_for_owner=True)
                for each in check_replacement(old, new)
            ),
            *lint(new, (1, 34), known=old),
            *lint(new, (1, 17)),
        ]
        for violation in violations:
            assert violation.message
            assert isinstance(new.document_keys(violation.version, violation.steps, violation.keys), tuple)
            build_witness(violation.witness_goal, old.spec, new.spec)
        assert all(
            violation.message
            for violation in check_object(Resource(parsed(widget(x)).document), old, new, DiffContext())
        )
