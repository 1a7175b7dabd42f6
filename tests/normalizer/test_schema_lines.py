"""Outlining only the blocks on the way finds the line that outlining the whole text does."""

from random import Random

import pytest
import yaml

from driftcheck.normalizer import schema_lines
from driftcheck.normalizer.documents import Chunk
from driftcheck.normalizer.outline import parse_outline
from driftcheck.normalizer.schema_lines import blank_blocks, find_nearest_line
from tests.support import generate
from tests.support.build import STRING, as_yaml, chart, crd, obj, result, write

LOOKS_LIKE_A_BLOCK = "about\nproperties:\n  a: b\n  c: d"


@pytest.fixture(autouse=True)
def blanks_small_blocks(monkeypatch):
    monkeypatch.setattr(schema_lines, "_WORTH_BLANKING", 0)


def paths(span, keys=()):
    yield keys
    yield (*keys, "absent", "below")
    for key, child in span.children.items():
        yield from paths(child, (*keys, key))


def assert_same_lines(text):
    whole = parse_outline(Chunk(text, 0))
    blanked, blocks = blank_blocks(text)
    top = parse_outline(Chunk(blanked, 0))
    assert blocks
    for keys in paths(whole):
        assert find_nearest_line(top, keys, blocks) == whole.nearest(keys).line, (keys, text)


@pytest.mark.parametrize("indent", [2, 4])
def test_on_random_schemas_with_comments_and_blank_lines(indent):
    random = Random(indent)
    for _ in range(60):
        repeated = generate.schema(random)
        lines = yaml.dump(crd(obj(a=repeated, b=repeated)), indent=indent, width=1000).split("\n")
        for _ in range(random.randint(0, 6)):
            lines.insert(random.randrange(len(lines)), " " * random.choice((0, 1, 12, 30)) + random.choice(("", "# a")))
        assert_same_lines("\n".join(lines))


@pytest.mark.parametrize(("opening", "closing"), [("|\n  ", ""), ('"', '"'), ("'", "'")])
def test_a_description_that_looks_like_a_block(opening, closing):
    text = as_yaml(crd(obj(a={"description": "HERE"} | STRING, b=obj(c=STRING)))).decode()
    line = next(line for line in text.split("\n") if "HERE" in line)
    indent = " " * line.index("description")
    description = opening + LOOKS_LIKE_A_BLOCK.replace("\n", "\n  ") + closing
    assert_same_lines(text.replace("HERE", description.replace("\n", "\n" + indent)))


def test_below_the_deepest_level_that_is_blanked():
    schema = STRING
    for _ in range(20):
        schema = obj(first=STRING, inner=schema)
    assert_same_lines(as_yaml(crd(schema)).decode())


def test_each_copy_of_a_block_in_a_template_has_its_own_line():
    def with_last(kind):
        fields = obj(**{f"field{number}": STRING for number in range(50)}, last={"type": kind})
        return crd(obj(containers=fields, initContainers=fields))

    text = b"{{- if true }}\n" + as_yaml(crd(plural="others"), with_last("integer")) + b"{{- end }}\n"
    release = write("release.yaml", as_yaml(crd(plural="others"), with_last("string")))
    found = result("check", "--release", release, "--chart", chart("chart", {"templates/c.yaml": text}), code=1)
    expected = [number for number, line in enumerate(text.split(b"\n"), 1) if line.endswith(b" last:")]
    assert [each["location"]["line"] for each in found["findings"]] == expected and len(expected) == 2
