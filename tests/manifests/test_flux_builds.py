"""What we build for a Flux Kustomization, held against the real flux command."""

import os
import subprocess

import pytest
import yaml

from driftcheck.manifests.checkout import open_checkout
from driftcheck.manifests.envsubst import Expansion
from driftcheck.manifests.inventory import build_inventory
from driftcheck.runtime.context import Runtime
from tests.support.build import as_yaml, widget
from tests.support.gitops import flux_kustomization, flux_source, manifest, put
from tests.support.toolbox import need

OWNER_LABELS = {"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"}
VARIABLES = {"postBuild": {"substitute": {"NUM": "3", "WORD": "Hello.World", "FLAG": "true", "LINES": "a\nb"}}}
PATCH = {"patch": "- {op: add, path: /spec/more, value: '${NUM}'}", "target": {"kind": "Widget", "name": "a.*"}}
POD = {"containers": [{"name": "c", "image": "app:1"}]}
EXEMPT = {"name": "b", "annotations": {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}
BUILDS = {
    "plain files and an inner kustomization": (
        {},
        {
            "apps/a.yaml": widget(1, "a"),
            "apps/deep/er/b.yml": widget(2, "b"),
            "apps/c.json": widget(3, "c"),
            "apps/inner/kustomization.yaml": {"resources": ["d.yaml"], "namePrefix": "in-"},
            "apps/inner/d.yaml": widget(4, "d"),
            "apps/inner/unlisted.yaml": widget(5, "e"),
        },
    ),
    "ignored files": (
        {},
        {
            "apps/.sourceignore": "drafts/\n*.old.yaml\n!kept.old.yaml\n",
            "apps/drafts/a.yaml": widget(1, "a"),
            "apps/b.old.yaml": widget(2, "b"),
            "apps/kept.old.yaml": widget(3, "c"),
        },
    ),
    "names, images, patches and components": (
        {
            "targetNamespace": "other",
            "namePrefix": "x-",
            "nameSuffix": "-y",
            "images": [{"name": "app", "newTag": "2"}],
            "patches": [PATCH, {"patch": as_yaml(widget({"merged": 1}, "b")).decode()}],
            "components": ["../extra", "../missing"],
            "ignoreMissingComponents": True,
            **VARIABLES,
        },
        {
            "apps/kustomization.yaml": {"resources": ["all.yaml"], "namespace": "own", "namePrefix": "own-"},
            "apps/all.yaml": [widget(POD, "a"), widget({"kept": 1}, "b")],
            "extra/kustomization.yaml": {
                "apiVersion": "kustomize.config.k8s.io/v1alpha1",
                "kind": "Component",
                "resources": ["c.yaml"],
            },
            "extra/c.yaml": widget(1, "ab"),
        },
    ),
    "variables": (
        VARIABLES,
        {
            "apps/all.yaml": [
                widget(
                    ["${NUM}", "n${NUM}", "${FLAG}", "${UNSET}", "${UNSET:=4}", "$${NUM}", "$$N", "$N", "${LINES}"], "a"
                ),
                widget({"${WORD,,}": "${WORD%.*}", "text": "one\n${NUM}\n", "quoted": "a: ${NUM}"}, "c"),
                widget("${NUM}") | {"metadata": EXEMPT},
                manifest("v1", "ConfigMap", "settings-${NUM}", data={"a": "v${NUM}"}),
            ]
        },
    ),
    "no variables": ({"postBuild": {}}, {"apps/a.yaml": widget(["${NUM:=1}", "$${NUM}"])}),
}


def build_ours():
    with Runtime(offline=True) as runtime:
        inventory = build_inventory(runtime, open_checkout(runtime, "."))
        (unit,) = (unit for unit in inventory.units if unit.flux_object)
        return inventory.applied.objects(unit)


def by_name(bodies):
    return {(body["kind"], body["metadata"]["name"]): body for body in bodies}


def without_owner(body):
    labels = {key: value for key, value in body["metadata"].pop("labels", {}).items() if key not in OWNER_LABELS}
    return body | {"metadata": body["metadata"] | ({"labels": labels} if labels else {})}


@pytest.mark.parametrize(("spec", "files"), BUILDS.values(), ids=BUILDS)
def test_a_kustomization_is_built_as_flux_builds_it(spec, files):
    need("flux")
    put(files | {"clusters/prod/apps.yaml": flux_kustomization("apps", "./apps", **spec)})
    ours = build_ours()
    command = ["flux", "build", "kustomization", "apps", "--dry-run", "--path=apps"]
    done = subprocess.run([*command, "--kustomization-file=clusters/prod/apps.yaml"], capture_output=True, check=False)
    assert (done.returncode, ours.problems) == (0, ()), done.stderr
    theirs = map(without_owner, filter(None, yaml.safe_load_all(done.stdout)))
    assert by_name(each.body for each in ours.resources) == by_name(theirs)


def test_a_sources_ignore_keeps_files_out_of_the_build():
    source = flux_source("GitRepository", "flux-system", "flux-system", ignore="/*\n!/apps\n/apps/drafts/\n")
    put({"apps/a.yaml": widget(1, "a"), "apps/drafts/b.yaml": widget(2, "b")})
    put({"clusters/prod/apps.yaml": [flux_kustomization("apps", "./apps"), source]})
    assert [each.name for each in build_ours().resources] == ["a"]


def envsubst(text):
    need("flux")
    environment = {"PATH": os.environ["PATH"], "a": "ab.cd.ab", "e": ""}
    return subprocess.run(
        ["flux", "envsubst"], input=text, env=environment, capture_output=True, text=True, check=False
    )


def test_string_functions_give_what_flux_gives():
    functions = "^ ^^ , ,, :1 :1:2 :20 :3:20 /ab/x //ab/x /#ab/x /%ab/x /ab/ #*. ##*. %.* %%.* #x =d :=d :-d :+d :?d"
    expressions = [f"${{{name}{function}}}" for name in "aeu" for function in ("", *functions.split())]
    text = "\n".join([*expressions, "${#a} ${u:-${a}} ${u:=x${u:=y}} $$a $${a} $$${a} $a $ { \\/", ""])
    assert Expansion({"a": "ab.cd.ab", "e": ""}).expand(text).split("\n") == envsubst(text).stdout.split("\n")


@pytest.mark.parametrize("text", ["${a.b}", "${a-b}", "${ a}", "${}", "${a b}", "${a:-${u:-${a}}}", "${a}"])
def test_only_what_flux_cannot_parse_is_malformed(text):
    expansion = Expansion({"a": "1"})
    expansion.expand(text)
    assert bool(expansion.malformed) == bool(envsubst(text).returncode)
