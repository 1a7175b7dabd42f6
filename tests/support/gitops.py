"""Small GitOps repositories: the files for each way to pin a chart."""

import contextlib
import io
import json
import os
from types import SimpleNamespace
from unittest import mock

from driftcheck.cli.app import dispatch
from tests.support.build import as_yaml, commit, git, packaged, write

EXTRA_OBJECTS = """{{ range .Values.extraObjects }}
---
{{ if kindIs "string" . }}{{ tpl . $ }}{{ else }}{{ toYaml . }}{{ end }}
{{ end }}"""


def manifest(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def flux_source(kind, name, namespace="apps", **spec):
    return manifest("source.toolkit.fluxcd.io/v1", kind, name, namespace, spec=spec)


def helm_release(name, version, chart=None, source="charts", **spec):
    reference = {"kind": "HelmRepository", "name": source}
    pinned = {"chart": {"spec": {"chart": chart or name, "version": version, "sourceRef": reference}}}
    return manifest(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "apps", spec=spec if "chartRef" in spec else pinned | spec
    )


def flux_kustomization(name, path, **spec):
    spec = {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}} | spec
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec=spec)


def application(name, kind="Application", **spec):
    usual = {"destination": {"server": "https://kubernetes.default.svc", "namespace": "apps"}}
    return manifest("argoproj.io/v1alpha1", kind, name, "argocd", spec=usual | spec if kind == "Application" else spec)


def flux(url, name, version, values=None):
    return {
        "sources/charts.yaml": flux_source("HelmRepository", "charts", url=url),
        f"apps/{name}.yaml": helm_release(name, version, values=values or {}),
    }


def flux_oci(url, name, version, values=None):
    reference = {"kind": "OCIRepository", "name": name}
    return {
        f"apps/{name}.yaml": helm_release(name, None, chartRef=reference, values=values or {}),
        f"sources/{name}.yaml": flux_source("OCIRepository", name, url=f"{url}/{name}", ref={"tag": version}),
    }


def argocd(url, name, version, values=None):
    source = {"repoURL": url.removeprefix("oci://"), "chart": name, "targetRevision": version}
    source["helm"] = {"valuesObject": values or {}}
    return {f"apps/{name}.yaml": application(name, source=source, syncPolicy={"syncOptions": ["ServerSideApply=true"]})}


def umbrella(url, name, version, values=None):
    dependencies = [{"name": name, "version": version, "repository": url}]
    return {
        f"apps/{name}/Chart.yaml": {
            "apiVersion": "v2",
            "name": "app",
            "version": "0.0.0",
            "dependencies": dependencies,
        },
        f"apps/{name}/values.yaml": {name: values or {}},
    }


def kustomize(url, name, version, values=None):
    chart = {"name": name, "repo": url, "version": version, "includeCRDs": True, "valuesInline": values or {}}
    return {f"apps/{name}/kustomization.yaml": {"helmCharts": [chart]}}


def helmfile(url, name, version, values=None):
    repository = {"name": "charts", "url": url.removeprefix("oci://"), "oci": url.startswith("oci://")}
    release = {"name": name, "chart": f"charts/{name}", "version": version, "values": [values or {}]}
    return {"helmfile.yaml": {"repositories": [repository], "releases": [release]}}


WAYS = (flux, argocd, umbrella, kustomize, helmfile)


def serve_charts(web, charts):
    """Publishes the files of each version of each chart, and returns the Helm repository's address."""
    entries = {}
    for name, versions in charts.items():
        for version, files in versions.items():
            web.files[f"/{name}-{version}.tgz"] = packaged(files, name=name, version=version)
            entries.setdefault(name, []).append({"version": version, "urls": [f"{name}-{version}.tgz"]})
    web.files["/index.yaml"] = as_yaml({"entries": entries})
    return web.url


def put(files):
    """A list is several documents."""
    for name, content in files.items():
        write(name, as_yaml(*content) if isinstance(content, list) else content)


def at_base(*groups):
    """Commits the files as `main`, and starts a branch."""
    for files in groups:
        put(files)
    commit()
    git("checkout", "-q", "-b", "change")


def run(*arguments, code=None, **environment):
    """The command in this process, which spares its start."""
    out, err = io.StringIO(), io.StringIO()
    with mock.patch.dict(os.environ, environment), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = dispatch(list(arguments))
    said = "".join(line for line in err.getvalue().splitlines(keepends=True) if not line.startswith("debug: "))
    assert code in (None, status) and "This is a bug" not in said, out.getvalue()[-3000:] + said
    return SimpleNamespace(stdout=out.getvalue(), stderr=said)


def results(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", **options).stdout)["results"]


def review(*arguments, **options):
    return results("gitops", "--base", "main", *arguments, **options)


def pins(*groups, path="."):
    for files in groups:
        put(files)
    return json.loads(run("gitops", path, "--list", "--format", "json", code=0).stdout)["pins"]


def errors(result):
    """The rule, object and place of each."""
    assert result["error"] is None
    return [
        (each["rule"], each["object"], each["location"] and f"{each['location']['file']}:{each['location']['line']}")
        for each in result["findings"]
        if each["severity"] == "error" and (each["object"] or each["effect"] in ("deleted", "invalid"))
    ]
