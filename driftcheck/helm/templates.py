"""What a chart's templates ask about the cluster, read from their text. It tells whether another render can differ."""

import re
from collections.abc import Collection
from functools import cached_property

from driftcheck.runtime.files import Files

STRING = rb'"(?:\\.|[^"\\\n])*+"|`[^`]*+`'
ACTION = re.compile(rb"\{\{(?:/\*.*?\*/|%b|[^}]|\}(?!\}))*+\}\}" % STRING, re.S)
_DEFINE = re.compile(rb'\{\{-?\s*define\s+"([^"]+)"')
_CALL = re.compile(rb'\b(?:include|template)\s+"([^"]+)"')
_LOOKUP = re.compile(rb'(?<![\w.$"-])lookup\s+(?:"([^"/]*)[^"]*"\s+"(\w+)")?')
_CAPABILITY = re.compile(rb'\.APIVersions\b(?:\.Has\s+"([^"/]*)[^"%]*")?')
_HISTORY = re.compile(rb"\.(IsInstall|IsUpgrade|Revision)\b")
_CRD = b"CustomResourceDefinition"


class Templates:
    """The text that can decide about the CRDs and the objects of some API groups."""

    def __init__(self, files: Files, groups: Collection[str], sources: Collection[str]) -> None:
        """`sources` are the files that CRDs are known to come from."""
        self._files, self._sources = files, sources
        self._groups = {group.encode() for group in groups}
        self._templates = {name: data for name, data in files.items() if is_template(name)}

    def ask_for_crds(self) -> bool:
        """Whether they can tell which of those groups' CRDs the cluster has."""
        if not self._mention(b"lookup", b".APIVersions"):
            return False
        asked = [match[1] for pattern in (_LOOKUP, _CAPABILITY) for match in pattern.finditer(self._reached)]
        return any(group is None or group in self._groups or group == b"apiextensions.k8s.io" for group in asked)

    def ask_for_release(self) -> bool:
        """Whether they can tell an upgrade from an install in any other way."""
        if not self._mention(b"lookup", b".IsInstall", b".IsUpgrade", b".Revision"):
            return False
        return bool(_HISTORY.search(self._reached) or _LOOKUP.search(_actions(b"\n".join(self._deciding))))

    def ask_for_version(self) -> bool:
        return b".KubeVersion" in self._reached or b".APIVersions" in self._reached

    def looked_up(self) -> set[tuple[str, str]]:
        """The groups and kinds that any template looks up by name."""
        found = (match for data in self._templates.values() for match in _LOOKUP.finditer(data) if match[2])
        return {("" if match[1] == b"v1" else match[1].decode(errors="replace"), match[2].decode()) for match in found}

    def _mention(self, *words: bytes) -> bool:
        return any(word in data for data in self._files.values() for word in words)

    @cached_property
    def _deciding(self) -> list[bytes]:
        """The templates that make, or could make, a CRD or one of the objects."""
        own = re.compile(rb"""apiVersion["']?: *["']?(?:%b)/""" % b"|".join(map(re.escape, self._groups)))
        return [
            data
            for name, data in self._templates.items()
            if name in self._sources or _CRD in data or b".Files" in data or own.search(data)
        ]

    @cached_property
    def _reached(self) -> bytes:
        """Their actions, with those of every helper that they call and every file that they could give to `tpl`."""
        helpers = self._helpers()
        texts = [_actions(data) for data in self._deciding]
        if any(b"tpl" in text for text in texts):
            texts += (_actions(data) for name, data in self._files.items() if is_for_tpl(name, data))
        for text in texts:
            texts += (_actions(helpers.pop(name)) for name in _CALL.findall(text) if name in helpers)
        return b"\n".join(texts)

    def _helpers(self) -> dict[bytes, bytes]:
        """Each is taken to last until the next. Subcharts may define a name again, and all of those count."""
        bodies: dict[bytes, bytes] = {}
        for data in self._templates.values():
            parts = _DEFINE.split(data) if b"define" in data else []
            for name, body in zip(parts[1::2], parts[2::2], strict=True):
                bodies[name] = bodies.get(name, b"") + body
        return bodies


def is_template(name: str) -> bool:
    return bool(re.match(r"(charts/[^/]+/)*templates/", name))


def is_for_tpl(name: str, data: bytes) -> bool:
    return not re.match(r"(charts/[^/]+/)*(crds|templates)/", name) and _CRD in data and b"{{" in data


def _actions(text: bytes) -> bytes:
    return b"\n".join(action for action in ACTION.findall(text) if not re.match(rb"\{\{-?\s*/\*", action))
