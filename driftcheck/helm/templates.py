"""Read from a chart's templates what they ask about the cluster, to tell whether another render can differ."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from driftcheck.runtime.files import Files

STRING = rb'"(?>\\.|[^"\\\n])*+"|`[^`]*+`'
ACTION = re.compile(rb"\{\{(?>/\*.*?\*/|%b|[^}]|\}(?!\}))*+\}\}" % STRING, re.S)
_LOOKUP = re.compile(rb'(?<![\w.$"-])lookup\s+(?:"([^"/]*)[^"]*"\s+"(\w+)")?')
_CAPABILITY = re.compile(rb'APIVersions\b(?:\.Has\s+"([^"/]*)[^"%]*")?')
_HISTORY = re.compile(rb"\b(IsInstall|IsUpgrade|Revision)\b")
# All but a condition on a plain value.
_OPEN_CONDITION = re.compile(rb"Capabilities|\blookup\b|\b(if|with)\b.*(\b(include|tpl)\b|\$\w)")


class Templates:
    """The actions in a chart's templates, searched as text.

    Any template can decide about a CRD, through a helper or by changing a value. So all of them are read.
    """

    def __init__(self, files: Files, values: Iterable[bytes] = ()) -> None:
        self._files, self._values = files, values

    def can_see_crds(self, groups: Collection[str]) -> bool:
        """Return whether the templates can tell which CRDs of these groups the cluster has."""
        asked = {match[1] for pattern in (_LOOKUP, _CAPABILITY) for match in pattern.finditer(self._actions)}
        return bool(asked & {None, b"apiextensions.k8s.io", *(group.encode() for group in groups)})

    def can_see_upgrade(self) -> bool:
        """Return whether the templates can tell an upgrade from an install, by `.Release` or by `lookup`."""
        return bool(_HISTORY.search(self._actions) or _LOOKUP.search(self._actions))

    def can_see_version(self) -> bool:
        """Return whether the templates read the cluster's Kubernetes version or API versions."""
        return b"KubeVersion" in self._actions or b"APIVersions" in self._actions

    def lookup_kinds(self) -> set[tuple[str, str]]:
        """Return the groups and kinds that `lookup` calls name literally."""
        found = (match for match in _LOOKUP.finditer(self._actions) if match[2])
        return {("" if match[1] == b"v1" else match[1].decode(errors="replace"), match[2].decode()) for match in found}

    def is_conditional(self, name: str) -> bool:
        """Return whether one template has a condition that may depend on the cluster."""
        text = self._files.get(name, b"{{lookup}}")
        return is_template(name) and bool(_OPEN_CONDITION.search(_extract_actions(text)))

    @cached_property
    def _actions(self) -> bytes:
        texts = (data for name, data in self._files.items() if may_be_rendered(name, data))
        return b"\n".join(map(_extract_actions, (*texts, *self._values)))


def is_template(name: str) -> bool:
    """Return whether a path is in the `templates/` of the chart or of a subchart."""
    return bool(re.match(r"(charts/[^/]+/)*templates/", name))


def may_be_rendered(name: str, data: bytes) -> bool:
    """Return whether a file is a template, or text that one could give to `tpl`: values, or a file with a CRD in it."""
    if re.match(r"(charts/[^/]+/)*crds/", name):
        return False
    return is_template(name) or name.endswith("values.yaml") or b"CustomResourceDefinition" in data


def _extract_actions(text: bytes) -> bytes:
    """Return the template actions in a text, one to a line, without comments."""
    return b"\n".join(action for action in ACTION.findall(text) if not re.match(rb"\{\{-?\s*/\*", action))
