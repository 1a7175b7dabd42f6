"""Find CRDs that are hooks for an event that Helm does not know, such as Helm 2's crd-install. No render shows them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.helm.render import ChartPackage
from driftcheck.helm.templates import may_be_rendered
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.rendering import HOOK, Timing
from driftcheck.runtime.files import Files

_DISARMED = "driftcheck/hook"
_ANNOTATION = re.compile(rb"""helm\.sh/hook(?=["']? *:(.*))""")
_KNOWN = re.compile(rb"""(?:[\s,"']*(?:(?:pre|post)-(?:install|upgrade|delete|rollback)|test(?:-success)?))+["'\s]*""")


def disable_unknown_hooks(chart: ChartPackage, files: Files) -> ChartPackage | None:
    """Return the chart with such hook annotations renamed, so that helm prints their CRDs.

    Return None if it has none.
    """

    def rename_hooks(data: bytes) -> bytes:
        return _ANNOTATION.sub(lambda key: key[0] if _KNOWN.fullmatch(key[1]) else _DISARMED.encode(), data)

    changed = {
        name: rename_hooks(data)
        for name, data in files.items()
        if may_be_rendered(name, data) and (b"CustomResourceDefinition" in data or b"crd-install" in data)
    }
    return None if changed.items() <= files.items() else ChartPackage(f"{chart.key} disarmed", lambda: files | changed)


def find_dropped_crds(shown: CrdSet, plain: CrdSet) -> Iterator[Crd]:
    """Yield the CRDs that Helm drops for their unknown hook. One that is also shipped in another way is left out.

    `shown` is the render after `disable_unknown_hooks`, and `plain` is the ordinary render.
    """
    for crd in shown.crds:
        if crd.name not in plain.placements and _DISARMED in crd.annotations:
            annotations = {HOOK if key == _DISARMED else key: value for key, value in crd.annotations.items()}
            body = crd.document.body | {"metadata": crd.document.body["metadata"] | {"annotations": annotations}}
            yield replace(crd, document=crd.document._replace(body=body), placement="hook", timing=Timing())
