"""Which of the release's labels and annotations a chart's CRD gets. The chart's own always stay."""

import re
from typing import Any

from driftcheck.crd.definition import Crd
from driftcheck.mend.holders import Holder

APPROVAL = "api-approved.kubernetes.io"
"""The server refuses a CRD in one of Kubernetes' own groups without it."""

_SECTIONS = ("labels", "annotations")
_NAMES_A_VERSION = re.compile(r"(^|[/._-])version$", re.I)
_IS_AN_ADDRESS = re.compile(r"inject-(ca|apiserver-ca)|^meta\.helm\.sh/")


def refreshed(holder: Holder, current: Crd, release: Crd, *, brings_versions: bool) -> dict[str, Any]:
    """With the release's version labels. Metadata that a template shapes gets no new ones."""
    span = holder.span.children["metadata"]
    is_plain = holder.text.first_action(span.line, holder.text.stop(span)) is None
    changes: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for section in _SECTIONS:
        own = current.written_metadata(section)
        for key, value in release.written_metadata(section).items():
            is_wanted = brings_versions and (key == APPROVAL or _NAMES_A_VERSION.search(key))
            if (is_wanted and (key in own or is_plain)) or (key == APPROVAL and key not in own):
                changes[section][key] = value
    return _changed(holder, current, changes)


def like_sibling(holder: Holder, sibling: Crd, siblings_release: Crd | None, release: Crd) -> dict[str, Any]:
    """The release's metadata with what the chart did to the sibling's: the same added, the same left out."""
    changes: dict[str, dict[str, Any]] = {}
    for section in _SECTIONS:
        own, theirs = sibling.written_metadata(section), release.written_metadata(section)
        its = siblings_release.written_metadata(section) if siblings_release else {}
        copied = [
            key for key in own if own[key] == its.get(key) or (key in its | theirs and _NAMES_A_VERSION.search(key))
        ]
        added = [key for key in theirs if key not in own and (key not in its or key == APPROVAL)]
        changes[section] = {key: theirs.get(key) for key in (*copied, *added) if not _IS_AN_ADDRESS.search(key)}
    metadata = _changed(holder, sibling, changes)
    if "creationTimestamp" not in release.document.body.get("metadata", {}):
        metadata.pop("creationTimestamp", None)
    return metadata


def _changed(holder: Holder, crd: Crd, changes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """A change to None removes. What an action writes is not changed."""
    metadata = dict(crd.document.body["metadata"])
    for section, changed in changes.items():
        own = crd.written_metadata(section)
        allowed = {key: value for key, value in changed.items() if _is_editable(holder, section, key, own)}
        entries = {key: value for key, value in (own | allowed).items() if key not in allowed or value is not None}
        if entries != own:
            metadata[section] = dict(sorted(entries.items())) if list(own) == sorted(own) else entries
            if not entries and holder.text.first_action(*_extent(holder, section)) is None:
                del metadata[section]
    return dict(sorted(metadata.items()))


def _extent(holder: Holder, *keys: str) -> tuple[int, int]:
    span = holder.span.nearest(("metadata", *keys))
    return span.line, holder.text.stop(span)


def _is_editable(holder: Holder, section: str, key: str, rendered: dict[str, Any]) -> bool:
    text, parent = holder.text, holder.span.find(("metadata", section))
    if parent is None:
        return not rendered and text.first_action(*_extent(holder)) is None
    if not parent.is_block:
        return text.first_action(*_extent(holder, section)) is None
    span = parent.children.get(key)
    if span is None:
        is_conditional = text.conditions(parent.line) != text.conditions(holder.span.line)
        return key not in rendered and not is_conditional
    return key in rendered and not span.repeats and text.first_action(*_extent(holder, section, key)) is None
