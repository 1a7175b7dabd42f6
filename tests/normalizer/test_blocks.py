"""Parsing in parts gives what parsing the whole does."""

from random import Random

import pytest
import yaml

from driftcheck import limits
from driftcheck.normalizer import blocks, yaml_values
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.values import json_equal
from tests.support import generate, quick
from tests.support.build import as_yaml, crd, obj, version, widget

LINES = (
    *("", " ", "   ", "# note", "properties:", "description: |", "description: |+", "description: >2", 'a: "', '"'),
    *("a: &x 1", "b: *x", "<<: *x", "type: string", "- item", "...", "\tkey: 1", "a: b\u2028  c", "x: {", "}"),
    *("spec:", "spec: 1"),
)


def outcome(parse, text):
    try:
        return parse(text)[:3]
    except YamlError as error:
        return str(error), error.line


@pytest.mark.parametrize("seed", quick.pick_seeds(3))
def test_on_damaged_schemas(seed, monkeypatch):
    monkeypatch.setattr(blocks, "_WORTH_SHARING", 20)
    random, seen, parsed = Random(seed), {}, 0
    for _ in range(500):
        lines = yaml.safe_dump(crd(generate.schema(random))).split("\n")
        for _ in range(random.randint(0, 3)):
            at = random.randrange(len(lines))
            indent = len(lines[at]) - len(lines[at].lstrip()) + random.choice((0, 0, 0, -2, 2))
            lines.insert(at, " " * indent + random.choice(LINES))
        text = "\n".join(lines) + "\n"
        whole = outcome(yaml_values.parse, text)
        assert json_equal(list(outcome(lambda text: blocks.parse(text, limits.NODES, seen), text)), list(whole)), text
        parsed += len(whole) == 3
    assert parsed > 150 and seen


def test_a_schema_is_parsed_once_whatever_stands_around_it():
    fields, seen = obj(**{f"field{number}": {"type": "string"} for number in range(100)}), {}
    bodies = crd(fields), crd(versions=[version(fields, "v2", deprecated=True)], annotations={"a": "b"})
    parsed = [blocks.parse(as_yaml(body).decode(), limits.NODES, seen).value for body in bodies]
    first, second = (body["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] for body in parsed)
    assert first is second and tuple(parsed) == bodies


def test_a_block_that_two_fields_repeat_is_parsed_once():
    fields = {f"field{number}": {"type": "string"} for number in range(100)}
    body = crd(obj(containers=obj(**fields), initContainers=obj(**fields)))
    parsed = blocks.parse(as_yaml(body).decode(), limits.NODES, {}).value
    schema = parsed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    first, second = schema["properties"]["spec"]["properties"]["x"]["properties"].values()
    assert first["properties"] is second["properties"] and parsed == body


def test_a_spec_is_parsed_once_whatever_its_metadata():
    fields, seen = obj(**{f"field{number}": {"type": "string"} for number in range(100)}), {}
    bodies = crd(fields), crd(fields, annotations={"a": "b"}) | {"status": {"storedVersions": []}}
    first, second = (blocks.parse(as_yaml(body).decode(), limits.NODES, seen).value for body in bodies)
    assert first["spec"] is second["spec"] and (first, second) == bodies


def test_other_objects_keep_specs_of_their_own():
    text, seen = as_yaml(widget({f"field{number}": "value" for number in range(100)})).decode(), {}
    first, second = (blocks.parse(text, limits.NODES, seen).value["spec"] for _ in range(2))
    assert first == second and first is not second
