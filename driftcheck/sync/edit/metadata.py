"""Decide which of the release's labels and annotations a chart's CRD gets. The chart's own always stay."""

import re
from typing import Any

from driftcheck import versions
from driftcheck.normalizer.definition import Crd
from driftcheck.sync.edit.crd_locations import WrittenCrd

APPROVAL = "api-approved.kubernetes.io"
"""The server refuses a CRD in one of Kubernetes' own groups without it."""

_SECTIONS = ("labels", "annotations")
_NAMES_A_VERSION = re.compile(r"(^|[/._-])version$", re.I)
_IS_AN_ADDRESS = re.compile(r"inject-(ca|apiserver-ca)|^meta\.helm\.sh/")


def refresh_metadata(holder: WrittenCrd, current: Crd, release: Crd, *, brings_versions: bool) -> dict[str, Any]:
    """Return the CRD's metadata with the release's API approval and, with `brings_versions`, its version labels.

    Metadata that a template shapes gets no new version labels.
    """
    span = holder.span.children["metadata"]
    is_plain = holder.text.first_action(span.line, holder.text.end_of(span)) is None
    is_spec_same = current.spec.get("versions") == release.spec.get("versions")
    changes: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for section in _SECTIONS:
        own = current.written_metadata(section)
        for key, value in release.written_metadata(section).items():
            is_version = _NAMES_A_VERSION.search(key) and not _is_charts_own(own.get(key), value, is_spec_same)
            is_wanted = brings_versions and (key == APPROVAL or is_version)
            if (is_wanted and (key in own or is_plain)) or (key == APPROVAL and key not in own):
                changes[section][key] = value
    return _apply_changes(holder, current, changes)


def _is_charts_own(own: Any, theirs: Any, is_spec_same: bool) -> bool:
    """Tell whether a version label is the project's own work, which the release's must not replace.

    It is where the release has only a placeholder, such as (devel), or an earlier version for the same schemas.
    """
    if _is_placeholder_version(theirs):
        return True
    ours, released = versions.parse(str(own)), versions.parse(str(theirs))
    return is_spec_same and ours is not None and released is not None and ours > released


def _is_placeholder_version(version: Any) -> bool:
    return not re.search(r"\d", str(version)) or versions.is_placeholder(str(version))


def adapt_like_sibling(holder: WrittenCrd, sibling: Crd, siblings_release: Crd | None, release: Crd) -> dict[str, Any]:
    """Return metadata for a new CRD: the release's, with what the chart added to or left out of the sibling's."""
    changes: dict[str, dict[str, Any]] = {}
    for section in _SECTIONS:
        own, theirs = sibling.written_metadata(section), release.written_metadata(section)
        its = siblings_release.written_metadata(section) if siblings_release else {}
        copied = [
            key
            for key in own
            if own[key] == its.get(key)
            or (_NAMES_A_VERSION.search(key) and not _is_placeholder_version((its | theirs).get(key)))
        ]
        added = [key for key in theirs if key not in own and (key not in its or key == APPROVAL)]
        changes[section] = {key: theirs.get(key) for key in (*copied, *added) if not _IS_AN_ADDRESS.search(key)}
    metadata = _apply_changes(holder, sibling, changes)
    if "creationTimestamp" not in release.document.body.get("metadata", {}):
        metadata.pop("creationTimestamp", None)
    return metadata


def _apply_changes(holder: WrittenCrd, crd: Crd, changes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the CRD's metadata with these changes. None removes a key. What an action writes is not changed."""
    metadata = dict(crd.document.body["metadata"])
    for section, changed in changes.items():
        own = crd.written_metadata(section)
        allowed = {key: value for key, value in changed.items() if _is_editable(holder, section, key, own)}
        entries = {key: value for key, value in (own | allowed).items() if key not in allowed or value is not None}
        if entries != own:
            metadata[section] = dict(sorted(entries.items())) if list(own) == sorted(own) else entries
            if not entries and holder.text.first_action(*_line_range(holder, section)) is None:
                del metadata[section]
    return dict(sorted(metadata.items()))


def _line_range(holder: WrittenCrd, *keys: str) -> tuple[int, int]:
    """Return the start and stop lines of a metadata entry, or of the nearest parent that is written."""
    span = holder.span.nearest(("metadata", *keys))
    return span.line, holder.text.end_of(span)


def _is_editable(holder: WrittenCrd, section: str, key: str, rendered: dict[str, Any]) -> bool:
    """Return whether a label or annotation can be set without touching a template action or a condition."""
    text, parent = holder.text, holder.span.find(("metadata", section))
    if parent is None:
        return not rendered and text.first_action(*_line_range(holder)) is None
    if not parent.is_block:
        return text.first_action(*_line_range(holder, section)) is None
    span = parent.children.get(key)
    if span is None:
        is_conditional = text.conditions(parent.line) != text.conditions(holder.span.line)
        return key not in rendered and not is_conditional
    return key in rendered and not span.repeats and text.first_action(*_line_range(holder, section, key)) is None
