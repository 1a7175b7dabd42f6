"""Rendering with the real helm."""

import pytest

from driftcheck.helm.render import ChartPackage, RenderError, RenderInputs, render
from driftcheck.helm.unknown_hooks import disable_unknown_hooks
from driftcheck.runtime.context import Runtime
from tests.support.build import as_bytes, chart_files, crd


def package(template, values=""):
    files = chart_files({"templates/t.yaml": template, "values.yaml": values})
    return ChartPackage("test", lambda: {name: as_bytes(content) for name, content in files.items()})


def rendered(chart, kube_version="1.30.0", **inputs):
    with Runtime() as runtime:
        return render(runtime.programs, chart, RenderInputs(kube_version, **inputs)).decode()


def test_every_input_reaches_helm():
    words = ".Values.a .Values.b .Values.c .Release.Name .Release.Namespace .Release.IsUpgrade"
    chart = package(f"seen: {{{{ list {words} .Capabilities.KubeVersion.Minor | join `/` }}}}", "{a: 1, b: 1, c: 1}")
    inputs = {"values": (b"{b: 2, c: 2}",), "set": ("c=3",), "release_name": "r", "namespace": "n", "is_upgrade": True}
    assert "seen: 1/2/3/r/n/true/30" in rendered(chart, **inputs)


@pytest.mark.parametrize(("kube_version", "chosen"), [("1.21.0", "v1beta1"), ("1.22.0", "v1")])
def test_a_chart_sees_v1beta1_only_where_it_is_served(kube_version, chosen):
    asks = '{{ if .Capabilities.APIVersions.Has "apiextensions.k8s.io/v1beta1" }}v1beta1{{ else }}v1{{ end }}'
    assert f"api: apiextensions.k8s.io/{chosen}\n" in rendered(
        package(f"api: apiextensions.k8s.io/{asks}"), kube_version
    )


def test_a_failed_render_has_helms_words():
    with pytest.raises(RenderError, match="give a token"):
        rendered(package('a: {{ required "give a token" .Values.token }}'))


def test_a_crd_with_an_unknown_hook_is_rendered_only_once_that_is_disabled():
    chart = package(crd(annotations={"helm.sh/hook": "crd-install"}))
    assert "CustomResourceDefinition" not in rendered(chart)
    assert "CustomResourceDefinition" in rendered(disable_unknown_hooks(chart, chart.files()))


def test_a_known_hook_is_left_alone():
    chart = package(crd(annotations={"helm.sh/hook": "pre-install,pre-upgrade"}))
    assert disable_unknown_hooks(chart, chart.files()) is None
