"""Guess which of a chart's values switch its CRDs on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.helm.included_files import subchart_prefix
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.runtime.files import Files

# As in installCRDs, crds.gateway or crds.gateway.enabled, but not crds.securityContext.privileged.
_NAMES_A_SWITCH = re.compile(r"crd[^.]*(\.[^.]*)?$|crd.*\.(enabled?|install|create)$", re.I)
_CONDITION = re.compile(rb"\{\{-?\s*if\b[^}]*\}\}")


def find_crd_switches(files: Files) -> list[str]:
    """Return `KEY=true` for each value that may switch CRDs on, likeliest first.

    Such a value is false by default, and guards a CRD's template or has crd in its name.
    """
    guards: list[str] = []
    off: list[str] = []
    for name, data in files.items():
        owner = subchart_prefix(name)
        prefix = owner.replace("charts/", "").replace("/", ".")
        if name == owner + "values.yaml":
            with suppress(CheckError):
                for document in DocumentReader().file(name, data):
                    off += (prefix + path for path in _false_values(document.body))
        elif (start := data.find(b"CustomResourceDefinition")) >= 0 and name.startswith(owner + "templates/"):
            conditions = b" ".join(_CONDITION.findall(data[:start])).decode(errors="replace")
            guards += (prefix + path for path in re.findall(r"\.Values\.([\w.]+)", conditions))
    likely = [path for path in guards if path in off] + [path for path in off if _NAMES_A_SWITCH.search(path)]
    return [f"{path}=true" for path in dict.fromkeys(likely)]


def _false_values(values: dict[str, Any]) -> Iterator[str]:
    """Yield the dotted key of each value that is false."""
    for key, value in values.items():
        if value is False:
            yield key
        elif isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _false_values(value))


def no_crds_hint(files: Files) -> str:
    """Return advice for a chart that rendered no CRDs."""
    if switches := find_crd_switches(files)[:3]:
        return f"Try {' or '.join(f'--set {switch}' for switch in switches)}."
    if any(re.search(rb"helm\.sh/hook.*crd-install", data) for data in files.values()):
        return "Helm 3 and 4 drop CRDs that have Helm 2's crd-install hook."
    return "Switch them on with --set or --values. CRDs that a Job or the operator installs cannot be seen."
