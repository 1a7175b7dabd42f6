import base64
import json
import os
import ssl

import pytest
import trustme

import driftcheck
from tests.support.build import (
    BARE,
    FREE,
    STRING,
    as_yaml,
    chart,
    chart_files,
    crd,
    error,
    packaged,
    publish,
    rules,
    write,
)
from tests.support.servers import Server
from tests.support.toolbox import HELM3_BIN

GOOD = as_yaml(crd(FREE))
BASIC = "Basic " + base64.b64encode(b"me:pa55word").decode()


@pytest.fixture(params=["helm 4", "helm 3"])
def either_helm(request, monkeypatch):
    if request.param == "helm 3":
        monkeypatch.setenv("PATH", f"{HELM3_BIN}{os.pathsep}{os.environ['PATH']}")


def lint(source, **options):
    report = driftcheck.lint(source, **options)
    assert report.results[0].error is None
    return report.results[0]


def test_crds_templates_and_subcharts_are_all_read(either_helm):
    dependencies = (
        "dependencies:\n- {name: disabled, version: 1.0.0, condition: disabled.enabled}\n- {name: twice, version: "
        "1.0.0, alias: one}\n- {name: twice, version: 1.0.0, alias: two}\n"
    )
    files = {
        "values.yaml": "disabled: {enabled: false}\n",
        "crds/deep/_a.JSON": json.dumps(crd(plural="as")),
        "crds/b.yaml": b"# Source: widget/templates/elsewhere.yaml\n"
        + as_yaml(crd(plural="bs"))
        + b"---\n# Source: widget/templates/x.yaml\n"
        + as_yaml(crd(plural="cs")),
        "templates/crds/d.yaml": crd(plural="ds"),
        "charts/packed-1.0.0.tgz": packaged({"templates/e.yaml": crd(plural="es")}, name="packed"),
        **{
            f"charts/disabled/{name}": text
            for name, text in chart_files({"crds/f.yaml": crd(plural="fs")}, name="disabled").items()
        },
        **{
            f"charts/twice/{name}": text
            for name, text in chart_files({"crds/g.yaml": crd(plural="gs")}, name="twice").items()
        },
    }
    result = lint(chart("chart", files, extra=dependencies))
    assert [name.partition(".")[0] for name in result.crds] == ["as", "bs", "cs", "ds", "es", "gs"]
    assert result.findings == ()


@pytest.mark.parametrize(
    ("condition", "options"),
    [
        (".Values.crds.enabled", {"set": ["crds.enabled=true"]}),
        (".Values.crds.enabled", {"values": ["on.yaml"]}),
        ('eq .Capabilities.KubeVersion.Minor "29"', {"kube_version": "1.29.0"}),
        ('.Capabilities.APIVersions.Has "a.test/v1"', {"api_versions": ["a.test/v1"]}),
    ],
)
def test_what_a_render_depends_on(either_helm, condition, options):
    write("on.yaml", "crds: {enabled: true}\n")
    source = chart(
        "chart",
        {
            "values.yaml": "crds: {enabled: false}\n",
            "templates/c.yaml": f"{{{{- if {condition} }}}}\n{GOOD.decode()}{{{{- end }}}}\n",
        },
    )
    assert "--set crds.enabled=true" in error(driftcheck.lint(source))
    assert lint(source, **options).crds_compared == 1


@pytest.mark.parametrize(
    "is_modern",
    [
        'not (.Capabilities.APIVersions.Has "GROUP/v1beta1")',
        '.Capabilities.APIVersions.Has "GROUP/v1/CustomResourceDefinition"',
    ],
)
def test_a_chart_that_asks_the_cluster_gets_the_clusters_answer(either_helm, is_modern):
    choice = f"apiVersion: GROUP/{{{{ if {is_modern} }}}}v1{{{{ else }}}}v1beta1{{{{ end }}}}\n".replace(
        "GROUP", "apiextensions.k8s.io"
    )
    assert (
        lint(write("c.tgz", packaged({"templates/c.yaml": choice + GOOD.decode().partition("\n")[2]}))).findings == ()
    )


def test_a_failed_render_has_helms_words(either_helm):
    message = error(
        driftcheck.lint(chart("chart", {"templates/c.yaml": '{{ required "name the cluster" .Values.cluster }}'}))
    )
    assert message.startswith("chart: ") and "name the cluster" in message and "--set" in message


def test_values_and_paths_cannot_become_options_of_helm():
    source = chart("--post-renderer=x", {"crds/c.yaml": GOOD})
    assert lint(source, set=["--output-dir=out"], api_versions=["--output-dir=out"]).crds_compared == 1
    assert not os.path.exists("out")


def test_unbuilt_dependencies_are_fetched_without_touching_the_chart(web):
    repository = (
        publish(web, [("1.0.0", "1", crd(plural="locks")), ("1.1.0", "1", crd(plural="ranges"))])
        .removeprefix("helm:")
        .rpartition("/")[0]
    )
    chart("sibling", {"crds/c.yaml": crd(plural="siblings")}, name="sibling")
    extra = (
        f"dependencies:\n- {{name: widget, version: ^1.0.0, repository: '{repository}'}}\n- "
        f"{{name: sibling, version: 1.0.0, repository: 'file://../sibling'}}\n"
    )
    assert lint(chart("top", {}, name="top", extra=extra)).crds == ("ranges.example.test", "siblings.example.test")
    assert os.listdir("top") == ["Chart.yaml"]
    write("top/Chart.lock", "dependencies:\n- {name: widget, version: 1.0.0}\n")
    assert "locks.example.test" in lint("top").crds
    web.files.clear()
    assert "helm dependency build" in error(driftcheck.lint("top"))


def test_versions_in_a_repository(web):
    source = publish(web, [(number, "1", GOOD) for number in ("1.9.0", "v1.10.0", "2.0.0-rc.1", "1.2")])
    assert [lint(source + suffix).candidate.version for suffix in ("", "@1.10.0", "@2.0.0-rc.1", "@1.2", "@~1.9")] == [
        "v1.10.0",
        "v1.10.0",
        "2.0.0-rc.1",
        "1.2",
        "1.9.0",
    ]
    assert [lint(source + suffix).candidate.version for suffix in ("@1.9", "@1", "@x", "@1.2.0 - 1.9.9")] == [
        "1.9.0",
        "v1.10.0",
        "v1.10.0",
        "1.9.0",
    ]
    for missing in ("@1.2.0", "@1.9.1", "@3", "@latest"):
        assert "v1.10.0, 1.9.0" in error(driftcheck.lint(source + missing))
    assert "Did you mean 'widget'" in error(driftcheck.lint(source + "s"))
    assert "index.yaml" in error(driftcheck.lint(f"helm:{web.url}/elsewhere/widget"))


@pytest.mark.parametrize(
    "index",
    [
        b"entries:\n  other:\n  - {version: 9}\n  widget:\n  -\n  - version: 2.0.0\n  - version: 1.10\n"
        b"    appVersion: 1.10\n    odd: [1]\n    urls: [a%20b.tgz, second.tgz]\ngenerated: x\n",
        b'{"entries": {"other": [{"description": "\\ud83d\\ude00"}], "widget": [null, {"version": "1.10", '
        b'"urls": ["a%20b.tgz"]}]}}',
        b"\xef\xbb\xbfentries:\r\n    widget:\r\n        - version: '1.10'\r\n          urls:\r\n"
        b"            - /charts/a%20b.tgz\r\n",
    ],
)
def test_an_index_is_read_leniently_and_its_urls_keep_the_query(web, index):
    web.files |= {"/charts/index.yaml": index, "/charts/a b.tgz": packaged({"crds/c.yaml": GOOD})}
    result = lint(f"helm:{web.url}/charts/widget?key=s3cret")
    assert (result.candidate.version, [request.query for request in web.requests]) == ("1.10", [{"key": "s3cret"}] * 2)
    assert "s3cret" not in repr(result)


def test_a_chart_that_does_not_match_its_digest_is_an_error_whatever_is_cached(web):
    source = publish(web, [("1.0.0", "1", GOOD)])
    assert lint(source) == lint(source)
    assert web.requests[-1].headers["accept"] == "application/gzip,application/octet-stream"
    assert "if-none-match" in web.requests[-1].headers
    web.files["/charts/w-1.0.0.tgz"] = packaged({"crds/c.yaml": crd(BARE)})
    assert "digest" in error(driftcheck.lint(source))


@pytest.mark.parametrize("pass_credentials", [False, True])
def test_helms_stored_credentials_stay_with_their_host(web, monkeypatch, pass_credentials):
    mirror = Server({"/w.tgz": packaged({"crds/c.yaml": GOOD})})
    web.files["/index.yaml"] = as_yaml({"entries": {"widget": [{"version": "1.0.0", "urls": [f"{mirror.url}/w.tgz"]}]}})
    web.authorization = BASIC
    assert "helm repo add" in error(driftcheck.lint(f"helm:{web.url}/widget"))
    stored = {
        "name": "private",
        "url": web.url + "/",
        "username": "me",
        "password": "pa55word",
        "pass_credentials_all": pass_credentials,
    }
    monkeypatch.setenv("HELM_REPOSITORY_CONFIG", write("repositories.yaml", {"repositories": [stored]}))
    assert lint(f"helm:{web.url}/widget").crds_compared == lint("helm:private/widget").crds_compared == 1
    assert mirror.requests[0].headers.get("authorization") == (BASIC if pass_credentials else None)
    mirror.close()


def test_a_password_in_a_url_is_used_and_not_shown(web):
    web.authorization = BASIC
    source = publish(web, [("1.0.0", "1", GOOD)]).replace("://", "://me:pa55word@")
    assert "pa55word" not in repr(lint(source)) + error(driftcheck.lint(source + "@9.9.9"))


@pytest.mark.parametrize("trust", ["SSL_CERT_FILE", "caFile", "insecure_skip_tls_verify"])
def test_a_private_certificate_authority(monkeypatch, trust):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server = Server(tls=context)
    source, certificate = publish(server, [("1.0.0", "1", GOOD)]), write("ca.pem", authority.cert_pem.bytes())
    assert "SSL_CERT_FILE" in error(driftcheck.lint(source))
    if trust == "SSL_CERT_FILE":
        monkeypatch.setenv(trust, certificate)
    else:
        stored = {"name": "r", "url": f"{server.url}/charts", trust: certificate if trust == "caFile" else True}
        monkeypatch.setenv("HELM_REPOSITORY_CONFIG", write("repositories.yaml", {"repositories": [stored]}))
    assert lint(source).crds_compared == 1
    server.close()


def test_a_proxy_is_used_and_gets_no_credentials_over_plain_http(web, monkeypatch):
    publish(web, [("1.0.0", "1", crd(STRING))])
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", web.url)
    assert rules(driftcheck.lint("helm:http://me:pa55word@charts.invalid/charts/widget")) == []
    assert {(request.headers["host"], request.headers.get("authorization")) for request in web.requests} == {
        ("charts.invalid", None)
    }
