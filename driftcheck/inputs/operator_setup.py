"""Reads the roles and admission webhooks of a release and of a chart."""

import re
from collections.abc import Iterator

from driftcheck.errors import CheckError
from driftcheck.helm import render
from driftcheck.helm.objects import RenderedObjects
from driftcheck.inputs.fetch import FetchedSide, FetchedSides
from driftcheck.model import Unchecked
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.rollout.operator_setup import BINDINGS, ROLES, WEBHOOKS, OperatorSetup, SetupObject
from driftcheck.values import decode

_KINDS = (*ROLES, *BINDINGS, *WEBHOOKS)
_GROUPS = ("rbac.authorization.k8s.io", "admissionregistration.k8s.io")
_WORKLOADS = "Deployment|StatefulSet|DaemonSet"
# Both groups end so. This only spares parsing the CRDs again: the parsed object decides.
_MAY_HOLD_SETUP = re.compile(r"ation\.k8s\.io\\?/v1")


def read_operator_setup(sides: FetchedSides) -> tuple[OperatorSetup, tuple[Unchecked, ...]]:
    """Read both sides' roles and webhooks. There is nothing to compare unless the chart runs an operator."""
    chart = sides.candidate
    try:
        release = tuple(each for side in sides.references for each in read_setup_objects(side))
        if not release or not chart.output:
            return OperatorSetup(), ()
        own = tuple(read_setup_objects(chart))
        if all(each.is_hook for each in own) and not _open_render(chart).of_kind(_WORKLOADS):
            return OperatorSetup(), ()
    except CheckError as error:
        return OperatorSetup(), (Unchecked("roles", "", f"Roles and webhooks were not compared: {error}"),)
    templates = "\n".join(decode(data) for name, data in chart.content.unpacked_files().items() if "templates/" in name)
    absent = set(_KINDS) - {each.kind for each in own}
    switched_off = frozenset(kind for kind in absent if re.search(rf"\bkind:.*\b{kind}\b", templates))
    return OperatorSetup(release, own, switched_off), ()


def read_setup_objects(side: FetchedSide) -> Iterator[SetupObject]:
    """Yield the roles, bindings and webhook configurations among a side's files, or in its render."""
    if side.output:
        for found in _open_render(side).of_kind("|".join(_KINDS)):
            if _is_setup(found.document.body):
                yield SetupObject(found.document.body, found.location, found.placement == "hook")
        return
    reader = DocumentReader()
    for name, data in side.content.unpacked_files().items():
        if _MAY_HOLD_SETUP.search(decode(data)):
            documents = reader.file(name, data, lambda text: bool(_MAY_HOLD_SETUP.search(text)))
            yield from (SetupObject(each.body) for each in documents if _is_setup(each.body))


def _is_setup(body: dict[str, object]) -> bool:
    return body.get("kind") in _KINDS and str(body.get("apiVersion")).partition("/")[0] in _GROUPS


def _open_render(side: FetchedSide) -> RenderedObjects:
    assert side.output and side.inputs
    files = side.content.unpacked_files()
    pieces = list(enumerate(render.split_render(side.output(), files)))
    return RenderedObjects(files, pieces, DocumentReader(), side.inputs.namespace)
