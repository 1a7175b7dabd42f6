from random import Random

import pytest
import yaml

from driftcheck.crd.documents import Chunk
from driftcheck.crd.outline import outline
from driftcheck.crd.places import block
from tests.support import generate
from tests.support.build import crd


class Indented(yaml.SafeDumper):
    def increase_indent(self, flow=False, indentless=False):
        return super().increase_indent(flow, False)


def lines(place, keys=()):
    yield keys, place.line
    for key, child in place.children.items():
        yield from lines(child, (*keys, key))


@pytest.mark.parametrize("dumper", [yaml.SafeDumper, Indented])
@pytest.mark.parametrize("indent", [2, 4])
def test_indentation_gives_the_lines_that_the_parser_does(dumper, indent):
    random = Random(indent)
    for _ in range(40):
        body = crd(generate.schema(random) | {"description": "like: a key\n- or an item\n# or a comment", "a: b": 1})
        text = "# first\n\n" + yaml.dump(body, Dumper=dumper, indent=indent, width=30)
        scanned = block(text, 7)
        assert [
            (keys, line) for keys, line in lines(outline(Chunk(text, 7))) if scanned.nearest(keys).line != line
        ] == []
