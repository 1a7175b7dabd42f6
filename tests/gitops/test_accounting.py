"""Every changed file ends as understood, irrelevant or not read, and a harmful bump never passes in any disguise."""

import json
import os
import random
import shutil

import pytest
import yaml

from tests.support import gitops
from tests.support.build import STRING, as_yaml, commit, crd, git, obj, widget, write
from tests.support.gitops import at_base, errors, flux, manifest, put, review, run

WIDE, NARROW = crd(obj(a=STRING, b=STRING)), crd(obj(b=STRING))
VICTIM = widget({"a": "a"}, "victim")
CHARTS = {
    "widget": {"1.0.0": {"templates/c.yaml": WIDE}, "2.0.0": {"templates/c.yaml": NARROW}},
    "raw": {"1.0.0": {"templates/extra.yaml": gitops.EXTRA_OBJECTS}},
}
# With this one a breaking bump has an object to try, so that a missed victim would be exit 0.
BYSTANDER = {"objects/fine.yaml": widget({"b": "b"}, "fine")}


@pytest.fixture
def url(web):
    return gitops.serve_charts(web, CHARTS)


def blocking(results):
    return [gap["what"] for result in results for gap in result["unchecked"] if gap["blocking"]]


def test_verbose_says_what_became_of_each_changed_file(url):
    at_base(flux(url, "widget", "1.0.0"))
    put(BYSTANDER | {"README.md": "Words.", "main.jsonnet": "{}", "tools/run.sh": "echo"})
    outcomes = {each["file"]: each["outcome"] for each in review(code=2)[0]["changed_files"]}
    assert outcomes == {
        "README.md": "irrelevant",
        "main.jsonnet": "not read",
        "objects/fine.yaml": "understood",
        "tools/run.sh": "irrelevant",
    }
    assert "  objects/fine.yaml: understood.\n" in run("gitops", "--base", "main", "--verbose").stdout
    assert "objects/fine.yaml" not in run("gitops", "--base", "main").stdout


def fleet(url, name, version):
    return {"bundle/fleet.yaml": {"helm": {"repo": url, "chart": name, "version": version}}}


def crossplane(url, name, version):
    spec = {"forProvider": {"chart": {"repository": url, "name": name, "version": version}}}
    return {"apps/release.yaml": manifest("helm.crossplane.io/v1beta1", "Release", name, spec=spec)}


def ansible(url, name, version):
    task = {"kubernetes.core.helm": {"chart_repo_url": url, "chart_ref": name, "chart_version": version}}
    return {"play.yml": yaml.safe_dump([{"hosts": "all", "tasks": [task]}])}


def script(url, name, version):
    return {"deploy": f"VERSION={version}\nhelm upgrade --install {name} --repo {url} --version $VERSION\n"}


def jsonnet(url, name, version):
    return {"main.jsonnet": "importstr 'versions.yaml'", "versions.yaml": {name: version}}


def bucket(url, name, version):
    return {"sources/bucket.yaml": gitops.flux_source("Bucket", name, prefix=version)}


def template(url, name, version):
    return {"release.yaml.j2": as_yaml(gitops.helm_release(name, version)).decode() + "{% endif %}"}


def vendored(url, name, version):
    return {"crds/widgets.yaml": WIDE if version == "1.0.0" else NARROW}


UNREAD_WAYS = (fleet, crossplane, ansible, script, jsonnet, bucket, template)


@pytest.mark.parametrize("way", UNREAD_WAYS)
def test_a_bump_in_a_form_that_is_not_read_blocks_until_it_is_accepted(url, way):
    at_base(way(url, "widget", "1.0.0"))
    put(way(url, "widget", "2.0.0"))
    (gap,) = (gap for gap in review(code=2)[0]["unchecked"] if gap["blocking"])
    write("driftcheck.toml", gap["ignore_entry"])
    assert blocking(review(code=0)) == []


@pytest.mark.parametrize("change", [{"tools.toml": 'helm = "4.0.1"'}, {"ci.yaml": {"steps": [{"run": "helm lint"}]}}])
def test_a_change_beside_an_unread_pin_is_not_blocked(url, change):
    at_base(fleet(url, "widget", "1.0.0"))
    put(change)
    assert review(code=0)[0]["unchecked"] == []


@pytest.mark.parametrize("way", [fleet, template])
def test_an_unread_pin_may_hide_the_victim_of_a_breaking_bump(url, way):
    at_base(flux(url, "widget", "1.0.0"), way(url, "shop", "1.0.0"), BYSTANDER)
    put(flux(url, "widget", "2.0.0"))
    assert blocking(review(code=2)) == ["unread-form"]


def test_a_submodule_is_read_or_is_a_gap(url, tmp_path_factory):
    team = tmp_path_factory.mktemp("team")
    write(team / "w.yaml", widget({"b": "b"}))
    commit(team)
    put(flux(url, "widget", "2.0.0") | BYSTANDER)
    commit()
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(team), "team")
    at_base()
    write("team/w.yaml", VICTIM)
    commit("team")
    commit()
    assert [each[1] for each in errors(review(code=1)[0])] == ["Widget victim"]
    shutil.rmtree("team")
    os.mkdir("team")
    assert blocking(review(code=2)) == ["checkout"]


@pytest.mark.parametrize("present", [("apps", "sources", "objects"), ("objects", "more")])
def test_a_sparse_checkout_that_lacks_the_victim_or_the_bump_is_a_gap(url, present):
    at_base(flux(url, "widget", "1.0.0"), BYSTANDER, {"more/w.yaml": VICTIM})
    put(flux(url, "widget", "2.0.0"))
    commit()
    git("sparse-checkout", "set", *present)
    assert blocking(review(code=2)) == ["checkout"]


def test_a_link_that_is_turned_to_another_version_is_a_bump():
    files = {"v1/kustomization.yaml": {"resources": ["c.yaml"]}, "v1/c.yaml": WIDE, "w.yaml": VICTIM}
    put(files | {"v2/kustomization.yaml": {"resources": ["c.yaml"]}, "v2/c.yaml": NARROW})
    write("live/kustomization.yaml", {"resources": ["../current", "../w.yaml"]})
    os.symlink("v1", "current")
    at_base()
    os.remove("current")
    os.symlink("v2", "current")
    assert "Widget victim" in [each[1] for result in review("live", code=1) for each in errors(result)]


STYLES = (
    yaml.safe_dump,
    json.dumps,
    lambda body: json.dumps(body, indent="\t"),
    lambda body: yaml.safe_dump(body, default_flow_style=True),
    lambda body: yaml.safe_dump(body, default_style='"').replace('!!bool "true"', "true"),
    lambda body: "---\n" + yaml.safe_dump(body, default_flow_style=True, width=20),
    lambda body: "".join(f"  {line}\r\n" for line in yaml.safe_dump(body).splitlines()),
)
PLACES = ("", ".deploy/", "x/templates/", "clusters/global/", "prod/", "staging/é /", "docs/", ".github/k8s/")
ENDINGS = (".yaml", ".yml", ".YAML", ".json", ".manifest", "")
FIXED_NAMES = ("Chart.yaml", "values.yaml", "kustomization.yaml", "fleet.yaml", "versions.yaml", "main.jsonnet")
READ_WAYS = (*gitops.WAYS, vendored)


def disguise(seed, files):
    """Rewrites the files' style, names and places. The same seed does the same to a file of the same name."""
    disguised = {}
    for name, content in files.items():
        choice = random.Random(f"{seed} {name}").choice
        if os.path.basename(name) in FIXED_NAMES or isinstance(content, str):
            name = random.Random(seed).choice(PLACES) + name
        elif "kind" in content:
            content = choice([content, {"apiVersion": "v1", "kind": "List", "items": [content]}])
            name = choice(PLACES) + name.replace("/", "-").removesuffix(".yaml") + choice(ENDINGS)
        else:
            name = choice(PLACES) + choice(["helmfile.yaml", "ops.yml"])
        text = content if isinstance(content, str) else choice(STYLES)(content)
        disguised[name] = text.encode(choice(["utf-8", "utf-8-sig"]))
    return disguised


@pytest.mark.parametrize("seed", range(int(os.environ.get("DISGUISES", 26))))
def test_a_harmful_bump_never_passes_however_it_is_written(url, seed):
    ways = (*READ_WAYS, *UNREAD_WAYS)
    way, choice = ways[seed % len(ways)], random.Random(seed).choice
    in_values = {"extraObjects": [choice([VICTIM, as_yaml(VICTIM).decode()])]}
    victim = choice([{"w.yaml": VICTIM}, choice(gitops.WAYS[:4])(url, "raw", "1.0.0", in_values)])
    at_base(disguise(seed, way(url, "widget", "1.0.0") | victim | BYSTANDER))
    put(disguise(seed, way(url, "widget", "2.0.0")))
    results = review(code=1 if way in READ_WAYS else 2)
    named = [each["object"] for result in results for each in result["findings"] if each["object"]]
    assert any(label.endswith("victim") for label in named) if way in READ_WAYS else blocking(results)
