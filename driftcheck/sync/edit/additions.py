"""Add a CRD that the chart lacks, modelled on a sibling: in the same place, under its conditions, with its metadata."""

import posixpath
import re

from driftcheck.apiserver.admit import value_at
from driftcheck.apiserver.nodes import has_one_version
from driftcheck.helm.included_files import subchart_prefix
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.outline import Span
from driftcheck.sync.edit import metadata
from driftcheck.sync.edit.crd_locations import ChartFiles, WrittenCrd, find_copies
from driftcheck.sync.edit.edits import EntryEditor, WantedEntry
from driftcheck.sync.edit.existing import UpstreamCrd, crd_as_written
from driftcheck.sync.edit.naming import Renamer
from driftcheck.sync.edit.release_text import YamlLayout, infer_layout
from driftcheck.sync.edit.siblings import Sibling, add_switch, conditions_of, rename_values
from driftcheck.sync.edit.text import ACTION_BODY, ChartText, Condition, LineEdit, UnsafeEditError
from driftcheck.sync.edit.wanted import has_webhook, merge_conversion
from driftcheck.values import json_equal

_ANY_CRDS = re.compile(r"crds|^crd\.|resource|definitions", re.I)


def add_crd(
    files: ChartFiles, sibling: Sibling, upstream: UpstreamCrd, siblings_own: UpstreamCrd | None, order: list[str]
) -> ChartFiles:
    """Add the release's CRD to the chart, and return the files that change.

    `siblings_own` is the release's copy of the sibling, and `order` is the order of the release's CRDs.
    """
    text, new = sibling.text, upstream.crd
    if _calls_a_service(new) and not has_webhook(sibling.crd):
        raise UnsafeEditError(
            f"its conversion webhook is a Service of the release's own install, and {text.name} shows no way to name "
            "the chart's. Add it by hand"
        )
    rename = Renamer(sibling.crd, new)
    changed = add_switch(files, sibling, new) if sibling.has_own_switch else {}
    spans = text.definitions.spans(sibling.crd.name)
    if not text.is_template and not any(span.is_block and span.column == 0 for span in spans):
        # JSON, or a List: nothing to model it on.
        name = posixpath.join(posixpath.dirname(text.name), f"{new.name}.yaml")
        return {_require_unused(files, name): "".join(line + "\n" for line in _copy_release_text(upstream)).encode()}
    holder = find_copies(text, sibling.crd)[0]
    document = _build_document(holder, sibling, upstream, siblings_own)
    if _belongs_in_same_file(holder, rename):
        return changed | {text.name: text.to_bytes(text.apply_edits([_insert_document(sibling, new, document, order)]))}
    name = _require_unused(files, _name_new_file(text.name, new, rename))
    frame = [
        rename(line) if not text.is_content(index) and _is_plain_comment(line) else line
        for index, line in _surrounding_lines(holder)
    ]
    frame = [rename_values(line, rename) for line in frame] if sibling.has_own_switch else frame
    lines = [*frame[: holder.span.line], *document, *frame[holder.span.line :]]
    return changed | {name: text.to_bytes(lines)} | _include_new_file(files, sibling, name)


def _calls_a_service(crd: Crd) -> bool:
    """Return whether the CRD needs a conversion webhook that is addressed as a Service."""
    service = value_at(crd.document.body, ("spec", "conversion", "webhook", "clientConfig", "service"))
    return has_webhook(crd) and not has_one_version(crd.spec) and isinstance(service, dict)


def _surrounding_lines(holder: WrittenCrd) -> list[tuple[int, str]]:
    """Return the lines of the file that are outside the CRD's document, each with its index."""
    text, span = holder
    return [(index, line) for index, line in enumerate(text.lines) if not span.line <= index < text.end_of(span)]


def _is_plain_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and "{{" not in line


def _belongs_in_same_file(holder: WrittenCrd, rename: Renamer) -> bool:
    """Return whether the new CRD goes in the sibling's file.

    It does if the file has other objects too, holds the sibling in a `define`, or is named for all CRDs.
    """
    text, span = holder
    around = _surrounding_lines(holder)
    has_others = any(text.is_content(index) and not line.startswith("---") for index, line in around)
    is_defined = any("define" in condition.action for condition in text.conditions(span.line))
    base = posixpath.basename(text.name)
    return has_others or is_defined or (bool(_ANY_CRDS.search(base)) and not rename.mentions_old(base))


def _name_new_file(siblings: str, new: Crd, rename: Renamer) -> str:
    """Name the new CRD's file after the pattern of the sibling's, in the same directory."""
    directory, base = posixpath.split(siblings)
    named = rename(base) if rename.mentions_old(base) else new.name + posixpath.splitext(base)[1]
    return posixpath.join(directory, named)


def _require_unused(files: ChartFiles, name: str) -> str:
    """Return the file name, or raise UnsafeEditError if the chart already has such a file."""
    if name in files:
        raise UnsafeEditError(f"{name} is there already, with something else in it")
    return name


def _include_new_file(files: ChartFiles, sibling: Sibling, name: str) -> ChartFiles:
    """Edit the template that includes the sibling's file, so that it includes the new file after it."""
    own = sibling.crd.document.file
    old_path, new_path = (each.removeprefix(subchart_prefix(own)) for each in (sibling.text.name, name))
    if own == sibling.text.name or own not in files:
        return {}
    template = ChartText(own, files[own], is_template=True)
    edits = [
        LineEdit(index + 1, index + 1, [*template.with_endings(["---"]), line.replace(old_path, new_path)])
        for index, line in enumerate(template.lines)
        if f'"{old_path}"' in line
    ]
    return {own: template.to_bytes(template.apply_edits(edits))}


def _copy_release_text(upstream: UpstreamCrd) -> list[str]:
    """Return the release's text of the CRD, without its status."""
    layout, original = YamlLayout({}, joins_lines=False), upstream.original
    keys = (key for key in original.value if key != "status")
    return [line for key in keys for line in layout.format_entry(key, original.value[key], original.child(key), 0)]


def _build_document(
    holder: WrittenCrd, sibling: Sibling, upstream: UpstreamCrd, siblings_own: UpstreamCrd | None
) -> list[str]:
    """Build the new CRD's lines from the sibling's document, with the release's spec and adapted metadata."""
    text, top = holder
    model, new = crd_as_written(holder, sibling.crd), upstream.crd
    if model.is_legacy != new.is_legacy or "metadata" not in top.children:
        raise UnsafeEditError(f"its apiVersion or layout is not that of the chart's CRD at {text.file_line(top.line)}")
    layout = infer_layout(text.lines, top, (siblings_own or upstream).original)
    wanted = metadata.adapt_like_sibling(holder, model, siblings_own and siblings_own.crd, new)
    head = top.children["metadata"]
    entry = WantedEntry("metadata", wanted, upstream.original.child("metadata"))
    lines = [
        line.replace(model.name, new.name)
        for line in EntryEditor(text, layout).rewrite(head, model.document.body["metadata"], entry)
        if has_webhook(new) or not has_webhook(model) or "inject-ca-from" not in line
    ]
    if (name := head.children.get("name")) and model.name not in text.lines[name.line]:
        # An action writes the sibling's name.
        own = text.with_endings([f"{' ' * name.column}name: {new.name}"])[0]
        lines = [own if line == text.lines[name.line] else line for line in lines]
    if sibling.has_own_switch:
        lines = [rename_values(line, Renamer(model, new)) for line in lines]
    spec = top.children["spec"]
    spec_lines = _build_spec(holder, model, upstream, layout)
    edits = [LineEdit(head.line, text.end_of(head), lines), LineEdit(spec.line, text.end_of(spec), spec_lines)]
    is_status_alike = json_equal(model.document.body.get("status"), new.document.body.get("status"))
    if (status := top.children.get("status")) and not is_status_alike:
        edits.append(LineEdit(status.line, text.end_of(status), []))
    return text.apply_edits(edits, top.line, text.end_of(top))


def _build_spec(holder: WrittenCrd, model: Crd, upstream: UpstreamCrd, layout: YamlLayout) -> list[str]:
    """Build the lines of the new CRD's spec. It is the release's, except for a webhook's address."""
    text, span, new = holder.text, holder.span.children["spec"], upstream.crd
    original, column = upstream.original.child("spec"), next(iter(span.children.values())).column
    lines = text.with_endings([" " * span.column + "spec:"])
    for key, value in new.document.body["spec"].items():
        is_webhook = key == "conversion" and has_webhook(new)
        if is_webhook and has_webhook(model) and key in span.children:
            lines += _copy_conversion(text, span, model, upstream, layout)
        elif not (is_webhook and has_one_version(new.spec)):
            lines += text.as_literal(layout.format_entry(key, value, original and original.child(key), column))
    return lines


def _copy_conversion(text: ChartText, spec: Span, model: Crd, upstream: UpstreamCrd, layout: YamlLayout) -> list[str]:
    """Copy the sibling's `conversion` block, with the template conditions around it."""
    span = spec.children["conversion"]
    own = model.document.body["spec"]["conversion"]
    conversion = WantedEntry("conversion", merge_conversion(model, upstream.crd), None)
    lines = EntryEditor(text, layout).rewrite(span, own, conversion)
    conditions = [each.action for each in text.conditions(span.line)[len(text.conditions(spec.line)) :]]
    return _wrap_in_conditions(text, conditions, lines)


def _wrap_in_conditions(text: ChartText, conditions: list[str], lines: list[str]) -> list[str]:
    openers = [ACTION_BODY.sub(r"{{- \1 }}", condition) for condition in conditions]
    return text.with_endings(openers) + lines + text.with_endings(["{{- end }}"] * len(conditions))


def _insert_document(sibling: Sibling, new: Crd, document: list[str], order: list[str]) -> LineEdit:
    """Return the edit that puts the new document into the sibling's file.

    It goes after the CRD that it follows in the release, if the file keeps that order. Otherwise it goes last.
    """
    text = sibling.text
    separator = text.with_endings(["---"])
    starts = {name: place.line for name in (sibling.crd.name, *order) for place in text.definitions.places(name)}
    shared = text.conditions(starts[sibling.crd.name])
    if sibling.has_own_switch:
        pairs = zip(conditions_of(text, sibling.crd), sibling.conditions, strict=True)
        shared = shared[: next(index for index, (old, renamed) in enumerate(pairs) if old != renamed)]
    beside = {name: line for name, line in starts.items() if _is_under(text, line, shared, sibling.has_own_switch)}
    in_order = [beside[name] for name in order if name in beside]
    earlier = [beside[name] for name in order[: order.index(new.name)] if name in beside]
    keeps_order = len(in_order) > 1 and in_order == sorted(in_order)
    if keeps_order and not earlier and not sibling.has_own_switch and not text.is_comment(in_order[0] - 1):
        return LineEdit(in_order[0], in_order[0], document + separator)
    at = _end_of_document(text, earlier[-1] if keeps_order and earlier else max(beside.values()), len(shared))
    return LineEdit(at, at, _wrap_in_conditions(text, list(sibling.conditions[len(shared) :]), separator + document))


def _is_under(text: ChartText, line: int, conditions: tuple[Condition, ...], may_have_more: bool) -> bool:
    """Return whether a line is under exactly these conditions or, with `may_have_more`, under at least these."""
    found = [each.action for each in text.conditions(line)]
    return (found[: len(conditions)] if may_have_more else found) == [each.action for each in conditions]


def _end_of_document(text: ChartText, start: int, depth: int) -> int:
    """Return the line after the document at `start`, and after the conditions that are deeper than `depth`."""
    following = (index for index in range(start, len(text.lines)) if text.lines[index].startswith("---"))
    last = next(index for index in range(next(following, len(text.lines)) - 1, -1, -1) if text.is_content(index))
    stop = text.end_of(Span(start, 0, last))
    while len(text.conditions(stop)) > depth:
        stop += 1
    return stop
