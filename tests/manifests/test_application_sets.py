"""The Applications that an ApplicationSet generates."""

import json

import pytest

from tests.manifests.test_pins import URL, found, layers
from tests.support.gitops import application, put, run

GIT = "https://git.example.test/me/ops"
CLUSTERS = {"clusters": {"selector": {"matchLabels": {"tier": "edge"}}}}


def elements(*each):
    return {"list": {"elements": list(each)}}


def generate(generator, version="{{ .version }}", name="keda", helm=None, **spec):
    source = {"repoURL": URL, "chart": "keda", "targetRevision": version, "helm": helm or {}}
    template = {"metadata": {"name": name}, "spec": {"source": source, "destination": {"namespace": "apps"}}}
    spec = {"goTemplate": True, "generators": [generator], "template": template} | spec
    return found({"set.yaml": application("set", "ApplicationSet", **spec)})


def versions(*arguments, **spec):
    return sorted(pin.version for pin in generate(*arguments, **spec))


@pytest.mark.parametrize(
    "template",
    [
        '{{ if eq .stage "prod" }}{{ index .versions 1 }}{{ else }}0.0.1{{ end }}',
        '{{ .missing.deeper | default "2.0.0" }}',
        '{{ dig "a" "b" "2.0.0" . }}',
        '{{ if hasKey . "missing" }}{{ .missing.version }}{{ else }}2.0.0{{ end }}',
        '{{/* " */}}2.0.0',
        '{{ $last := last .versions }}{{ printf "%s" $last }}',
        '{{ "_2.0.0_" | normalize }}',
        '{{ (fromYaml "v: 2.0.0 # }}").v }}',
    ],
)
def test_go_templates_are_run(template):
    assert versions(elements({"stage": "prod", "versions": ["1.0.0", "2.0.0"]}), template) == ["2.0.0"]


def test_a_misspelt_parameter_never_stands_for_the_newest_version():
    given = elements({"version": "1.0.0"})
    assert versions(given, "{{ .verison }}") == ["<no value>"]
    assert versions(given, "{{ .verison }}", goTemplateOptions=["missingkey=error"]) == []
    assert "no parameter is set for {{ .verison }}" in run("gitops", "--list").stdout


def test_without_go_templates_only_names_are_filled_in():
    given = elements({"values": {"version": "1.0.0"}})
    assert versions(given, "{{ values.version }}", goTemplate=False) == ["1.0.0"]
    assert versions(given, "{{ .values.version }}", goTemplate=False) == ["{{ .values.version }}"]


@pytest.mark.parametrize(
    ("template", "version"),
    [
        ('{{ if eq .metadata.labels.tier "edge" }}1.0.0{{ end }}', "1.0.0"),
        ('{{ index .metadata.labels "tier" | replace "edge" "1.0.0" }}', "1.0.0"),
        ('{{ .values.missing | default "1.0.0" }}', "1.0.0"),
        ('{{ .metadata.labels.keda | default "1.0.0" }}', None),
        ('{{ if eq .name "prod" }}2.0.0{{ else }}1.0.0{{ end }}', None),
        ('{{ $labels := .metadata.labels }}{{ default "1.0.0" $labels.keda }}', None),
        ('{{ dig "metadata" "labels" "keda" "1.0.0" . }}', None),
    ],
)
def test_what_only_the_cluster_knows_is_never_guessed(template, version):
    (pin,) = generate(CLUSTERS, template, '{{ .name | normalize }}-{{ slugify "a" }}')
    assert (pin.source and pin.version, pin.name) == (version, "keda")


def test_a_value_of_the_clusters_is_a_gap_and_leaves_the_others_filled_in():
    values = {"crds": "{{ .metadata.labels.crds }}", "text": '{{ upper "a" }}-{{ .name }}', "kept": "{{`{{ a }}`}}"}
    (pin,) = generate(CLUSTERS, "1.0.0", helm={"valuesObject": values})
    assert layers(pin) == [{"crds": "{{ .metadata.labels.crds }}", "text": "A-{{ .name }}", "kept": "{{ a }}"}]
    assert pin.release.gaps == ("only the cluster knows its values for crds",)


@pytest.mark.parametrize(
    ("text", "known", "gap"),
    [
        ("a: {{ .name }}\nb: x-{{ .name }}\nc: 1", [{"a": "{{ .name }}", "b": "x-{{ .name }}", "c": 1}], "a"),
        ("{{ if .name }}a: 1{{ end }}", [], "helm.values"),
    ],
)
def test_values_as_text_are_read_around_what_the_cluster_fills_in(text, known, gap):
    (pin,) = generate(CLUSTERS, "1.0.0", helm={"values": text})
    assert (layers(pin), pin.release.gaps) == (known, (f"only the cluster knows its values for {gap}",))


def test_a_template_patch_is_run_and_merged_unless_it_needs_the_cluster():
    patch = "{{ if .large }}spec: {syncPolicy: {syncOptions: [ServerSideApply=true]}, source: {helm: null}}{{ end }}"
    given = elements({"version": "1.0.0", "large": True}, {"version": "2.0.0", "large": False})
    pins = generate(given, helm={"skipCrds": True}, templatePatch=patch)
    assert {(pin.version, pin.deployer, pin.release.values.skips_crds) for pin in pins} == {
        ("1.0.0", "argocd-ssa", False),
        ("2.0.0", "argocd", True),
    }
    (pin,) = generate(CLUSTERS, "1.0.0", templatePatch=patch.replace(".large", ".metadata.labels.large"))
    assert [field.name for field in pin.release.unchecked_fields] == ["ApplicationSet spec.templatePatch"]


def test_a_matrix_gives_the_first_generators_parameters_to_the_second():
    put({"envs/Prod/config.yaml": {"charts": [{"version": "1.0.0"}, {"version": "2.0.0"}]}})
    files = {"git": {"repoURL": GIT, "files": [{"path": "envs/*/config.yaml"}]}}
    charts = {"list": {"elements": [], "elementsYaml": "{{ .charts | toJson }}"}}
    pins = generate({"matrix": {"generators": [files, charts]}}, name="{{ .path.basenameNormalized }}")
    assert sorted((pin.name, pin.version) for pin in pins) == [("prod", "1.0.0"), ("prod", "2.0.0")]
    clusters = {"clusters": {"values": {"version": "{{ .major }}.0.0"}}}
    matrix = {"matrix": {"generators": [elements({"major": "3"}), clusters]}}
    assert versions(matrix, "{{ .values.version }}") == ["3.0.0"]


def test_a_merge_overrides_by_key_and_a_selector_filters():
    first = elements(*({"id": each, "version": "1.0.0"} for each in "abc"))
    merge = {"merge": {"mergeKeys": ["id"], "generators": [first, elements({"id": "b", "version": "2.0.0"})]}}
    selector = {"matchExpressions": [{"key": "id", "operator": "NotIn", "values": ["c"]}]}
    pins = generate(merge | {"selector": selector}, name="{{ .id }}")
    assert sorted((pin.name, pin.version) for pin in pins) == [("a", "1.0.0"), ("b", "2.0.0")]


@pytest.mark.parametrize("template", ['{{ env "TOKEN" }}', '{{ expandenv "$TOKEN" }}', '{{ fail "stop" }}', "{{ if }}"])
def test_a_template_that_fails_is_reported_and_sees_no_environment(template):
    assert generate(elements({"a": "b"}), template) == []
    output = run("gitops", "--list", "--format", "json", TOKEN="7.7.7").stdout
    (problem,) = json.loads(output)["unread"]
    assert "ApplicationSet argocd/set: a template fails" in problem["detail"] and "7.7.7" not in output
