"""The charts of one CRD that the tests of `gitops` bump, and an object that the bump to 2.0.0 harms."""

from tests.support import gitops
from tests.support.build import STRING, as_yaml, crd, obj, widget

WIDE, NARROW = crd(obj(a=STRING, b=STRING, m={"type": "integer"})), crd(obj(b=STRING, m={"type": "integer"}))
SWITCHED = (
    b"{{ if not .Values.noCrds }}\n" + as_yaml(WIDE) + b"{{ end }}\n{{ with .Values.refuse }}{{ fail . }}{{ end }}"
)
CHARTS = {
    "widget": {
        "1.0.0": {"templates/c.yaml": SWITCHED},
        "1.1.0": {"templates/c.yaml": WIDE},
        "2.0.0": {"templates/c.yaml": NARROW},
    },
    "folder": {"1.0.0": {"crds/c.yaml": crd(obj(a=STRING))}, "2.0.0": {"crds/c.yaml": WIDE}},
    "plain": {"1.0.0": {"templates/extra.yaml": gitops.EXTRA_OBJECTS}, "2.0.0": {}},
}
USES_A = {"objects/w.yaml": widget({"a": "a"})}
PRUNED = ("object-pruned", "Widget w", "objects/w.yaml:7")
REFUSED = ("object-rejected", *PRUNED[1:])
