"""Recognize a config management plugin of Argo CD's that only runs `kustomize build`.

That is how Argo CD's manual switches on `helmCharts` for some Applications. Any other plugin is listed as not checked.
"""

from collections.abc import Iterator
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.values import Fields, field_at, map_at, text_at, texts_at

_KIND = "ConfigManagementPlugin"
_SHELLS = ("sh", "bash", "/bin/sh", "/bin/bash")
# These change nothing in what driftcheck builds.
_PLAIN_ARGUMENTS = frozenset(
    {".", "--enable-helm", "--load-restrictor", "LoadRestrictionsNone", "--load-restrictor=LoadRestrictionsNone"}
)


def is_plain_kustomize(applied: AppliedRepository, name: str) -> bool:
    """Tell whether the repository defines the plugin of this name, and only as a plain `kustomize build`."""

    def decide() -> bool:
        texts = (text for text in applied.texts.of_manifests() if name in text and "generate" in text)
        try:
            specs = [spec for text in texts for spec in _find_definitions(_parse(text), name)]
        except CheckError:
            return False  # The file that cannot be parsed may define it otherwise.
        return bool(specs) and all(map(_only_builds, specs))

    return bool(name) and applied.runtime.memo.once(("plugin", applied.tree, name), decide)


def _parse(text: str) -> list[Fields]:
    return [document.body for document in DocumentReader().file("a plugin", text.encode(errors="replace"))]


def _find_definitions(value: Any, name: str) -> Iterator[Fields]:
    """Yield the plugin's specs: in the values of Argo CD's chart, or as an object, which a ConfigMap holds as text."""
    if isinstance(value, str) and _KIND in value and name in value:
        yield from _find_definitions(_parse(value), name)
    elif text_at(value, "kind") == _KIND and text_at(value, "metadata", "name") == name:
        yield map_at(value, "spec")
    elif field_at(value, "cmp", "plugins", name) is not None:
        yield map_at(value, "cmp", "plugins", name)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_definitions(item, name)


def _only_builds(spec: Fields) -> bool:
    words = [*texts_at(spec, "generate", "command"), *texts_at(spec, "generate", "args")]
    if len(words) == 3 and words[0] in _SHELLS and words[1] == "-c":
        words = words[2].strip().split(" ")
    return not spec.get("init") and words[:2] == ["kustomize", "build"] and _PLAIN_ARGUMENTS.issuperset(words[2:])
