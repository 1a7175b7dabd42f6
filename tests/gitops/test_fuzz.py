"""Whatever a repository's files say, the readers give pins and problems, and raise nothing."""

import copy
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftcheck.fetcher.tree import FileTree
from driftcheck.gitops.changes import diff_repository
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.inventory import build_inventory, inventory_at_base
from driftcheck.runtime.context import Runtime
from tests.support import gitops
from tests.support.build import as_yaml, crd, widget
from tests.support.gitops import application, flux_kustomization, flux_source, helm_release, manifest

URL = "https://charts.example.test"
HELM = {
    "valueFiles": ["$v/v.yaml", "*.yaml"],
    "values": "a: 1",
    "parameters": [{"name": "a.b", "value": "1", "forceString": True}],
    "fileParameters": [{"name": "c", "path": "$v/v.yaml"}],
    "kubeVersion": "1.30.0",
}
PATCHES = [
    {"patch": "[]", "target": {"kind": "CustomResourceDefinition"}},
    {"patch": "kind: Widget\nmetadata: {name: w}"},
]
KUSTOMIZE = {"patches": PATCHES, "images": ["a=b:1"], "commonLabels": {"a": "b"}, "components": ["c"]}
GENERATORS = [
    {
        "list": {"elements": [{"name": "a", "v": "1.0.0"}], "template": {"metadata": {}}},
        "selector": {"matchLabels": {"name": "a"}},
    },
    {
        "matrix": {
            "generators": [
                {"git": {"directories": [{"path": "*"}], "files": [{"path": "v.yaml"}]}},
                {"clusters": {"values": {"v": "1"}}},
            ]
        }
    },
    {
        "merge": {
            "mergeKeys": ["name"],
            "generators": [
                {"list": {"elements": [{"name": "a"}]}},
                {"clusters": {"selector": {"matchLabels": {"a": "b"}}}},
            ],
        }
    },
]
TEMPLATE = {
    "metadata": {"name": "{{ .name | lower }}"},
    "spec": {"source": {"repoURL": URL, "chart": "c", "targetRevision": "{{ .v }}"}},
}
FROM = [{"kind": "Secret", "name": "s", "valuesKey": "k", "targetPath": "a"}]
REPOSITORIES = {
    "flux": gitops.flux_oci("oci://r.example.test", "c", "1.0.0")
    | {
        "all.yaml": [
            flux_kustomization(
                "k", "./apps", targetNamespace="n", postBuild={"substitute": {"V": "1"}, "substituteFrom": FROM}
            ),
            flux_kustomization(
                "g", "./crds", sourceRef={"kind": "GitRepository", "name": "g", "namespace": "apps"}, patches=PATCHES
            ),
            flux_source("GitRepository", "g", url="https://git.example.test/a/b", ref={"tag": "v1"}),
            flux_source("HelmRepository", "charts", url=URL),
            manifest("v1", "Secret", "s", data={"k": "eA=="}, sops={}),
        ],
        "apps/r.yaml": helm_release(
            "r",
            "${V:=2}",
            valuesFrom=FROM,
            upgrade={"crds": "CreateReplace"},
            postRenderers=[{"kustomize": {"patches": PATCHES}}],
            commonMetadata={"annotations": {"a": "b"}},
        ),
    },
    "argocd": {
        "app.yaml": application(
            "a", sources=[{"repoURL": URL, "chart": "c", "targetRevision": "1", "helm": HELM}, {"ref": "v"}]
        ),
        "dir.yaml": application("d", source={"path": "dir", "directory": {"recurse": True, "include": "{*.yaml}"}}),
        "set.yaml": application(
            "s", "ApplicationSet", generators=GENERATORS, goTemplate=True, template=TEMPLATE, templatePatch="spec: {}"
        ),
        "far.yaml": application("f", source={"repoURL": f"{URL}/a/b", "path": "far", "kustomize": KUSTOMIZE}),
        "dir/.argocd-source.yaml": {"directory": {"exclude": "x"}},
        "dir/w.yaml": [widget({}), crd()],
        "v.yaml": {"v": "1"},
    },
    "umbrella": gitops.umbrella(URL, "c", "~1", {"a": 1})
    | gitops.umbrella(
        URL, "argocd-apps", "1.0.0", {"applications": {"c": {"source": {"path": "apps/c", "helm": HELM}}}}
    )
    | {"apps/c/Chart.lock": {"dependencies": [{"name": "c", "version": "1.2.3"}]}},
    "kustomize": gitops.kustomize(URL, "c", "1.0.0", {"a": 1})
    | {
        "kustomization.yaml": {
            "resources": ["apps/c", "w.yaml", f"{URL}/v1.0.0/crds.yaml", "github.com/a/b/c?ref=v1"],
            "namespace": "n",
            "patches": [{"path": "w.yaml"}, *PATCHES],
            "replacements": [{"targets": [{"select": {"kind": "Widget"}}]}],
            "patchesStrategicMerge": ["w.yaml"],
            "configMapGenerator": [{"name": "c", "files": ["k=w.yaml"]}],
            "transformers": ["w.yaml"],
        },
        "w.yaml": widget({}),
    },
    "helmfile": {
        "helmfile.yaml": gitops.helmfile(URL, "c", "1.x", {"a": 1})["helmfile.yaml"]
        | {
            "environments": {"e": {"values": ["v.yaml"]}},
            "bases": ["b.yaml"],
            "helmfiles": [{"path": "b.yaml", "values": [{}]}],
        },
        "b.yaml": {
            "templates": {"t": {"set": [{"name": "a", "value": 1}], "setString": [{"name": "b", "value": "c"}]}},
            "releases": [{"name": "r", "chart": "a/b", "inherit": [{"template": "t"}], "condition": "v.on"}],
        },
        "helmfile.lock": {"dependencies": [{"name": "c", "version": "1.2.3"}]},
        "v.yaml": {"v": {"on": True}},
    },
}
WORDS = (
    *(
        "",
        ".",
        "..",
        "/",
        "*",
        "[",
        "**/",
        "\0",
        "\n",
        "\\",
        "a" * 300,
        "@",
        "#",
        "?",
        "-x",
        "=",
        "a/b",
        "apps",
        "é",
        "1.0",
    ),
    *(
        "${",
        "${A}",
        "${A:=${B}}",
        "{{}}",
        "{{ default }}",
        '{{ replace "" }}',
        "ENC[",
        "sha256:",
        "file://..",
        "file://.",
    ),
    *(
        "oci://",
        "oci://[",
        "https://",
        "http://[",
        "https://h:x/",
        "git@h:",
        "github.com/",
        "https://raw.githubusercontent.com/a.yaml",
    ),
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.sampled_from((0, 1.5, *WORDS)),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(("name", "path", "kind", *WORDS[:9])), inner, max_size=2)
    ),
    max_leaves=3,
)


def places(value, keys=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*keys, key)
        yield from places(item, (*keys, key))


def as_file(content):
    return (
        content if isinstance(content, bytes) else as_yaml(*content) if isinstance(content, list) else as_yaml(content)
    )


def read(files, base=None):
    """With `base`, also as a change from those files."""
    top = Path(tempfile.mkdtemp(dir=".")).resolve()
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(as_file(content))
    with Runtime(offline=True) as runtime:
        checkout = Checkout(FileTree(top), ".", "")
        head = build_inventory(runtime, checkout)
        pins, problems = head.pins(), head.problems()
        head.units_with_gaps(head.units)
        for pin in pins:
            assert pin.source or pin.unresolved
            head.objects(pin, frozenset({"example.test"}), is_thorough=True)
        if base:
            earlier = {name: as_file(content) for name, content in base.items() if content != files[name]}
            diff_repository(
                inventory_at_base(head, checkout, checkout.tree.with_replaced(earlier), earlier), head, set(earlier)
            )
    shutil.rmtree(top)
    return pins, problems


@pytest.mark.parametrize("way", REPOSITORIES)
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 25)))
@given(st.data())
def test_any_field_can_be_anything(way, data):
    files = json.loads(json.dumps(REPOSITORIES[way]))
    for _ in range(data.draw(st.integers(1, 3))):
        *keys, last = data.draw(st.sampled_from(list(places(files))))
        parent = files
        for key in keys:
            parent = parent[key]
        parent[last] = copy.deepcopy(data.draw(JUNK))
    if data.draw(st.integers(0, 4)) == 0:
        text = as_file(files[name := data.draw(st.sampled_from(sorted(files)))])
        cut = data.draw(st.integers(0, len(text)))
        files[name] = (
            text[:cut] + data.draw(st.sampled_from((b"", b"\xff", b"\t", b"--- x", b"{{ ", b"*a"))) + text[cut + 9 :]
        )
    read(files, REPOSITORIES[way])


def test_values_that_helm_reads_and_kubectl_would_not():
    files = REPOSITORIES["umbrella"]
    name = "apps/argocd-apps/values.yaml"
    pins, _ = read(files | {name: b"--- !!map\n" + as_file(files[name])})
    assert {pin.name: pin.deployer for pin in pins}["c"] == "argocd"


def test_what_lists_or_deploys_itself_comes_to_an_end():
    files = {f"k{n}/kustomization.yaml": {"resources": [f"../k{n + 1}", f"../k{n + 1}/.", "../k1"]} for n in range(40)}
    files["k40/kustomization.yaml"] = {"resources": ["r.yaml"]}
    growing = flux_kustomization("again", "./k0", postBuild={"substitute": {"A": "${A}x"}})
    files["k40/r.yaml"] = [helm_release("r", "1.0.0"), growing]
    assert [pin.name for pin in read(files)[0]] == ["r"]
