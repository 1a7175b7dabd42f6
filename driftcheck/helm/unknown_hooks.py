"""CRDs that are hooks for an event that Helm does not know, such as Helm 2's crd-install. No render shows them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.crd.definition import Bundle, Crd
from driftcheck.crd.rendering import HOOK, Timing
from driftcheck.helm.render import Package
from driftcheck.helm.templates import may_be_rendered
from driftcheck.runtime.files import Files

_DISARMED = "driftcheck/hook"
_ANNOTATION = re.compile(rb"""helm\.sh/hook(?=["']? *:(.*))""")
_KNOWN = re.compile(rb"""(?:[\s,"']*(?:(?:pre|post)-(?:install|upgrade|delete|rollback)|test(?:-success)?))+["'\s]*""")


def disarmed(chart: Package, files: Files) -> Package | None:
    """The chart with no such hooks, so that helm prints them. None where its text has none."""

    def rewritten(data: bytes) -> bytes:
        return _ANNOTATION.sub(lambda key: key[0] if _KNOWN.fullmatch(key[1]) else _DISARMED.encode(), data)

    changed = {
        name: rewritten(data)
        for name, data in files.items()
        if may_be_rendered(name, data) and (b"CustomResourceDefinition" in data or b"crd-install" in data)
    }
    return None if changed.items() <= files.items() else Package(f"{chart.key} disarmed", lambda: files | changed)


def dropped(shown: Bundle, plain: Bundle) -> Iterator[Crd]:
    """`shown` is the render of the disarmed chart. A CRD that is also shipped in another way is left out."""
    for crd in shown.crds:
        if crd.name not in plain.placements and _DISARMED in crd.annotations:
            annotations = {HOOK if key == _DISARMED else key: value for key, value in crd.annotations.items()}
            body = crd.document.body | {"metadata": crd.document.body["metadata"] | {"annotations": annotations}}
            yield replace(crd, document=crd.document._replace(body=body), placement="hook", timing=Timing())
