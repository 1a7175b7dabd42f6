"""Small charts, and what a report says that each Helm does with them."""

import driftcheck
from tests.support.build import NAME, as_bytes, chart, crd, version, widget

TEMPLATE, SECOND, CRDS, OBJECT = "templates/c.yaml", "templates/d.yaml", "crds/c.yaml", "templates/o.yaml"
KEPT = crd(annotations={"helm.sh/resource-policy": "keep"})
GADGETS = crd(plural="gadgets")
GROWN = crd(versions=[version(additionalPrinterColumns=[{"name": "X", "type": "string", "jsonPath": ".spec.x"}])])
STRICT = crd({"type": "string", "minLength": 3})
TWO_VERSIONS = crd(versions=[version(), version(name="v2", storage=False)])
IN_V2 = widget("a") | {"apiVersion": "example.test/v2"}
LOOKUP = f'lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "{NAME}"'
SUBCHART = {"charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n"}
SETTINGS = {"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n"}
_OUTCOMES = {"crd-never-installed": "never-installed", "crd-never-served": "never-served"}


def with_metadata(body, **fields):
    return body | {"metadata": body["metadata"] | fields}


def hook(events, body=None, weight=None):
    annotations = {"helm.sh/hook": events} | ({"helm.sh/hook-weight": str(weight)} if weight else {})
    return with_metadata(body or crd(), annotations=annotations)


def guarded(condition, body=None, before=""):
    return f"{before}{{{{- if {condition} }}}}\n{as_bytes(crd() if body is None else body).decode()}{{{{- end }}}}\n"


def named(body, **names):
    return body | {"spec": body["spec"] | {"names": body["spec"]["names"] | names}}


def examined(old, new, **options):
    """`lint` where there is no old chart, and else `diff`."""
    if old is None:
        return driftcheck.lint(chart("new", SETTINGS | new), **options)
    return driftcheck.diff(chart("old", SETTINGS | old), chart("new", SETTINGS | new), **options)


def said(report):
    """The rules above info. A warning's has a ? after it."""
    (result,) = report.results
    assert result.error is None
    return sorted(
        {each.rule + ("?" if each.severity == "warning" else "") for each in result.active("error", "warning")}
    )


def predicted(report, major):
    """In the words of cases/helm.jsonl."""
    (result,) = report.results
    assert result.error is None
    findings = [each for each in result.findings if each.candidate != f"Helm {7 - major}"]
    failure = "upgrade-fails" if result.command == "diff" else "install-fails"
    outcomes = {_OUTCOMES.get(each.rule, failure) for each in findings if each.effect == "invalid"}
    outcomes |= {"deleted" for each in findings if each.effect == "deleted"}
    outcomes |= {"stale" for each in findings if each.rule == "crds-not-upgraded"}
    worst_first = (failure, "deleted", "never-installed", "never-served", "stale")
    return next((each for each in worst_first if each in outcomes), "fine")
