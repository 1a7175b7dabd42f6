"""`init` finds a project's CRDs by parsing its files."""

import json
from pathlib import Path

import pytest
import yaml

from driftcheck.scaffold.guess_paths import find_crd_paths
from tests.support.build import NAME, crd, write


@pytest.mark.parametrize(
    "style", [yaml.safe_dump, json.dumps, lambda body: yaml.safe_dump(body, default_flow_style=True)]
)
def test_crds_are_found_in_any_style_and_a_patch_is_none(style):
    write("api/all.yaml", style(crd()))
    write("patches/webhook.yaml", style(crd() | {"spec": {"conversion": {"strategy": "None"}}}))
    assert find_crd_paths(Path()) == {"api": {NAME}, "api/all.yaml": {NAME}}
