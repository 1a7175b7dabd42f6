"""What a repository leaves unclear, or keeps where it is not read, is reported. What nothing deploys blocks nothing."""

import pytest

from tests.support import gitops
from tests.support.build import NAME, STRING, as_yaml, commit, crd, git, obj, widget, write
from tests.support.git_host import GitHost
from tests.support.gitops import at_base, flux, flux_kustomization, flux_source, helm_release, put, review

WIDE, NARROW = crd(obj(a=STRING, b=STRING)), crd(obj(b=STRING))
HARMLESS = {"objects/w.yaml": widget({"b": "b"})}
ENTRY = {"clusters/prod/all.yaml": [flux_kustomization(name, f"./{name}") for name in ("apps", "sources", "objects")]}


@pytest.fixture
def url(web):
    versions = {"1.0.0": WIDE, "1.1.0": WIDE, "2.0.0": NARROW}
    return gitops.serve_charts(web, {"widget": {each: {"templates/c.yaml": body} for each, body in versions.items()}})


def blocking(results):
    return " ".join(gap["detail"] for result in results for gap in result["unchecked"] if gap["blocking"])


def chart_source(url, version):
    reference = {"kind": "HelmRepository", "name": "charts"}
    chart = flux_source("HelmChart", "widget", chart="widget", version=version, sourceRef=reference)
    return [chart, flux_source("HelmRepository", "charts", url=url)]


BY_REFERENCE = helm_release("widget", None, chartRef={"kind": "HelmChart", "name": "widget"})


def test_a_bump_in_a_namesake_of_the_chosen_source_is_not_missed(url):
    at_base({"apps/w.yaml": BY_REFERENCE}, {f"{each}/s.yaml": chart_source(url, "1.0.0") for each in ("one", "two")})
    put({"two/s.yaml": chart_source(url, "2.0.0")})
    assert "the other HelmChart widget, in two/s.yaml" in blocking(review(code=2))


@pytest.mark.parametrize(("version", "code"), [("1.1.0", 0), ("2.0.0", 2)])
def test_namesakes_that_pair_up_by_their_paths_block_only_a_breaking_bump(url, version, code):
    for name in ("prod", "test"):
        put({f"apps/{name}/w.yaml": BY_REFERENCE, f"sources/{name}/s.yaml": chart_source(url, "1.0.0")})
    at_base(HARMLESS)
    put({"sources/test/s.yaml": chart_source(url, version)})
    (result,) = review(code=code)
    assert "The nearest was taken, in sources/test/s.yaml" in str(result["unchecked"])


def test_a_bump_in_a_namesake_of_the_chosen_variables_is_not_missed(url):
    def variables(folder, version):
        return {f"{folder}/v.yaml": gitops.manifest("v1", "ConfigMap", "versions", data={"WIDGET": version})}

    entry = flux_kustomization(
        "apps", "./apps", postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "versions"}]}
    )
    at_base(
        flux(url, "widget", "${WIDGET}"), {"entry.yaml": entry}, variables("one", "1.0.0"), variables("two", "1.0.0")
    )
    put(variables("two", "2.0.0"))
    assert "the other ConfigMap versions, in two/v.yaml" in blocking(review(code=2))


def test_a_source_from_a_cluster_with_a_like_name_blocks_a_breaking_bump(url):
    at_base({"clusters/prod/w.yaml": BY_REFERENCE, "clusters/prod-eu/s.yaml": chart_source(url, "1.0.0")}, HARMLESS)
    put({"clusters/prod-eu/s.yaml": chart_source(url, "2.0.0")})
    assert "The nearest was taken, in clusters/prod-eu/s.yaml" in blocking(review(code=2))


def test_objects_beside_a_pin_of_the_same_chart_without_crds_are_tried(web):
    def switched(body):
        return {"templates/c.yaml": b"{{ if not .Values.noCrds }}\n" + as_yaml(body) + b"{{ end }}"}

    url = gitops.serve_charts(web, {"widget": {"1.0.0": switched(WIDE), "2.0.0": switched(NARROW)}})
    second = {"team/kustomization.yaml": {"resources": ["all.yaml"]}}
    second["team/all.yaml"] = [
        helm_release("team", "1.0.0", "widget", values={"noCrds": True}),
        widget({"a": "a"}, "t"),
    ]
    at_base(flux(url, "widget", "1.0.0"), HARMLESS, second)
    put(flux(url, "widget", "2.0.0"))
    assert [each[1] for each in gitops.errors(review(code=1)[0])] == ["Widget t"]


OWN, OTHER = "https://git.test/acme/fleet.git", "https://git.test/vendor/things.git"


def objects_application(address, revision):
    source = {"repoURL": address, "path": "objects", "targetRevision": revision}
    return {"apps/objects.yaml": gitops.application("objects", source=source)}


def objects_kustomization(address, revision):
    source = flux_source("GitRepository", "fleet", "flux-system", url=address, ref={"tag": revision})
    reference = {"kind": "GitRepository", "name": "fleet"}
    return {"apps/objects.yaml": [source, flux_kustomization("objects", "./objects", sourceRef=reference)]}


@pytest.mark.parametrize("way", [objects_application, objects_kustomization])
def test_a_new_tag_of_the_repository_itself_is_a_change_that_was_not_read(url, way):
    at_base(flux(url, "widget", "1.0.0"), HARMLESS, way(OWN, "v1.0.0"))
    git("remote", "add", "origin", OWN)
    put(way(OWN, "v2.0.0"))
    assert "the tag or commit of its source" in blocking(review(code=2))


def test_the_preview_of_a_pull_request_blocks_nothing(url):
    at_base(flux(url, "widget", "1.0.0"), HARMLESS, objects_kustomization(OWN, "<< inputs.tag >>"))
    git("remote", "add", "origin", OWN)
    put(flux(url, "widget", "2.0.0"))
    review(code=0)


def test_a_path_that_another_repository_may_have_too_blocks_a_breaking_bump(url):
    at_base(flux(url, "widget", "1.0.0"), HARMLESS, objects_application(OTHER, "main"))
    git("remote", "add", "origin", OWN)
    put(flux(url, "widget", "2.0.0"))
    assert "git remote add" in blocking(review(code=2))
    git("remote", "add", "mirror", OTHER)
    review(code=0)


@pytest.mark.parametrize(("entry", "code"), [(ENTRY, 0), ({}, 2)])
def test_a_hidden_directory_is_left_out_if_what_deploys_the_pin_does_not_reach_it(url, entry, code):
    at_base(flux(url, "widget", "1.0.0"), HARMLESS, entry, {".archive/old.yaml": helm_release("gone", "1.0.0")})
    put(flux(url, "widget", "2.0.0"))
    assert (".archive/ is hidden" in str(review(code=code)[0]["unchecked"])) == (code == 0)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('inputs = { chart_version = "V" }', 2),
        ('terraform { source = "../modules//operator" }\ninputs = { release = "V" }', 2),
        ('terraform { source = "../modules//network" }\ninputs = { cidr = "V" }', 0),
    ],
)
def test_a_change_to_terragrunts_settings_for_a_chart_is_a_gap(url, text, code):
    module = 'resource "helm_release" "o" {\n  name = "o"\n  chart = "o"\n  version = var.release\n}\n'
    at_base(flux(url, "widget", "1.0.0"), {"live/terragrunt.hcl": text, "modules/operator/main.tf": module})
    write("live/terragrunt.hcl", text.replace("V", "2"))
    assert ("Terragrunt" in blocking(review(code=code))) == bool(code)


def test_a_blocked_bump_says_what_is_breaking(url):
    at_base(flux(url, "widget", "1.0.0"), flux(url, "gone", "1.0.0"), HARMLESS)
    put(flux(url, "widget", "2.0.0"))
    assert f"breaks, in {NAME} .spec.x.a" in " ".join(gitops.run("gitops", "--base", "main", code=2).stdout.split())


def test_text_after_the_end_of_a_document_is_reported(url):
    at_base(flux(url, "widget", "1.0.0"), HARMLESS)
    write("objects/w.yaml", as_yaml(widget({"b": "b"})) + b"...\n" + as_yaml(widget({"c": "c"}, "lost")))
    assert "text after the end of a document" in str(review(code=2))


def test_a_kustomization_that_lists_an_ignored_file_is_reported(url):
    at_base(flux(url, "widget", "1.0.0"), HARMLESS, ENTRY, {"objects/kustomization.yaml": {"resources": ["w.yaml"]}})
    write(".sourceignore", "w.yaml\n")
    assert "leaves out objects/w.yaml" in str(review(code=2))


def test_a_config_with_targets_can_skip_a_pin(url):
    at_base(flux(url, "gone", "1.0.0"))
    put(flux(url, "gone", "2.0.0"))
    config = '[[target]]\nname = "own"\nrelease = "acme/widget"\nchart = "chart"\n'
    write("driftcheck.toml", config)
    (entry,) = (gap["ignore_entry"] for gap in review(code=2)[0]["unchecked"] if gap["blocking"])
    write("driftcheck.toml", config + entry)
    assert [gap["what"] for gap in review(code=0)[0]["unchecked"]] == ["skipped"]


@pytest.fixture
def publish_tags(tmp_path_factory, monkeypatch):
    """Serves a git repository with the tags v1.0.0 and v2.0.0, which have the given files, and returns its address."""
    hosted = tmp_path_factory.mktemp("hosted")
    host = GitHost(hosted)

    def publish(*versions):
        (hosted / "crds").mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(hosted / "crds")
            for major, files in enumerate(versions, 1):
                put(files | {"VERSION": str(major)})
                commit()
                git("tag", f"v{major}.0.0")
        return f"{host.url}/crds/.git"

    yield publish
    host.close()


def remote_application(url, tag):
    return {"app.yaml": gitops.application("crds", source={"repoURL": url, "path": "deploy", "targetRevision": tag})}


def remote_kustomization(url, tag, **spec):
    source = flux_source("GitRepository", "crds", "flux-system", url=url, ref={"tag": tag})
    reference = {"kind": "GitRepository", "name": "crds"}
    return {"app.yaml": [source, flux_kustomization("crds", "./deploy", sourceRef=reference, **spec)]}


@pytest.mark.parametrize(
    ("way", "name"), [(remote_application, "deploy/.argocd-source.yaml"), (remote_kustomization, ".sourceignore")]
)
def test_a_deployers_file_in_another_repository_is_a_gap(publish_tags, way, name):
    address = publish_tags({"deploy/c.yaml": WIDE}, {name: "directory: {exclude: c.yaml}\n"})
    at_base(way(address, "v1.0.0"))
    put(way(address, "v2.0.0"))
    assert name in blocking(review(code=2))


def test_a_change_to_a_variable_of_a_remote_crd_is_a_gap(publish_tags):
    address = publish_tags({"deploy/c.yaml": crd(obj(a=STRING | {"enum": ["${TIER}"]}))})
    at_base(remote_kustomization(address, "v1.0.0", postBuild={"substitute": {"TIER": "gold"}}))
    put(remote_kustomization(address, "v1.0.0", postBuild={"substitute": {"TIER": "iron"}}))
    assert f"what Flux's variables do to {NAME}" in blocking(review(code=2))
