from random import Random

import pytest
import yaml

from driftcheck.normalizer.documents import Chunk
from driftcheck.normalizer.outline import parse_outline
from tests.support import generate
from tests.support.build import BARE, FREE, as_yaml, chart, crd, result, run, write


def entries(span):
    for key, child in span.children.items():
        yield key, child
        yield from entries(child)


@pytest.mark.parametrize("indent", [2, 4])
def test_each_key_is_where_its_span_says(indent):
    random = Random(indent)
    for _ in range(40):
        body = crd(generate.schema(random) | {"description": "like: a key\n- or an item\u2028# or a comment"})
        text = "# first\n\n" + yaml.dump(body, indent=indent, width=30, allow_unicode=False)
        lines = text.split("\n")
        keyed = [(key, span) for key, span in entries(parse_outline(Chunk(text, 7))) if isinstance(key, str)]
        assert keyed and all(lines[span.line - 7][span.column :].startswith(f"{key}:") for key, span in keyed)


def test_a_template_that_is_yaml_only_once_rendered_is_found_by_its_name():
    odd = b"  scope: {{ if .Values.x }}[{{ end }}Namespaced{{ if .Values.x }}: a: b{{ end }}\n"
    chart("chart", {"templates/c.yaml": as_yaml(crd(BARE)).replace(b"  scope: Namespaced\n", odd)})
    sides = ("--release", write("release.yaml", crd(FREE)), "--chart", "chart")
    assert result("check", *sides, code=1)["findings"][0]["location"]["line"] == 4
    assert "templates/c.yaml:4 is not YAML until" in run("sync", *sides, code=2).stderr
