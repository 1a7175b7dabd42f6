"""A CRD that the chart lacks, made as its sibling is: in the same place, under its conditions, with its metadata."""

import posixpath
import re

from driftcheck.apiserver.admit import value_at
from driftcheck.apiserver.nodes import has_one_version
from driftcheck.crd.definition import Crd
from driftcheck.crd.outline import Span
from driftcheck.mend import metadata
from driftcheck.mend.edits import Editor, Entry
from driftcheck.mend.existing import Upstream, as_written
from driftcheck.mend.holders import ChartFiles, Holder, holders_in, owner_of
from driftcheck.mend.naming import Renamer
from driftcheck.mend.original import Layout, layout_of
from driftcheck.mend.siblings import Sibling, conditions_of, renamed_values, with_switch
from driftcheck.mend.text import Condition, Edit, Text, UnsafeError
from driftcheck.mend.wanted import has_webhook, own_conversion
from driftcheck.values import same

_ANY_CRDS = re.compile(r"crds|^crd\.|resource|definitions", re.I)


def added(
    files: ChartFiles, sibling: Sibling, upstream: Upstream, siblings_own: Upstream | None, order: list[str]
) -> ChartFiles:
    """The files that change. `siblings_own` is the release's copy of the sibling, and `order` that of its CRDs."""
    text, new = sibling.text, upstream.crd
    if _calls_a_service(new) and not has_webhook(sibling.crd):
        raise UnsafeError(
            f"its conversion webhook is a Service of the release's own install, and {text.name} shows no way to name "
            "the chart's. Add it by hand"
        )
    rename = Renamer(sibling.crd, new)
    changed = with_switch(files, sibling, new) if sibling.has_own_switch else {}
    spans = text.definitions.spans(sibling.crd.name)
    if not text.is_template and not any(span.is_block and span.column == 0 for span in spans):
        # JSON, or a List: nothing to model it on.
        name = posixpath.join(posixpath.dirname(text.name), f"{new.name}.yaml")
        return {_unused(files, name): "".join(line + "\n" for line in _verbatim(upstream)).encode()}
    holder = holders_in(text, sibling.crd)[0]
    document = _document(holder, sibling, upstream, siblings_own)
    if _keeps_one_file(holder, rename):
        return changed | {text.name: text.data(text.edited([_insertion(sibling, new, document, order)]))}
    name = _unused(files, _file_name(text.name, new, rename))
    frame = [rename(line) if not text.is_content(index) and _is_prose(line) else line for index, line in _frame(holder)]
    frame = [renamed_values(line, rename) for line in frame] if sibling.has_own_switch else frame
    lines = [*frame[: holder.span.line], *document, *frame[holder.span.line :]]
    return changed | {name: text.data(lines)} | _pulled_in_too(files, sibling, name)


def _calls_a_service(crd: Crd) -> bool:
    service = value_at(crd.document.body, ("spec", "conversion", "webhook", "clientConfig", "service"))
    return has_webhook(crd) and not has_one_version(crd.spec) and isinstance(service, dict)


def _frame(holder: Holder) -> list[tuple[int, str]]:
    """The lines around the document."""
    text, span = holder
    return [(index, line) for index, line in enumerate(text.lines) if not span.line <= index < text.stop(span)]


def _is_prose(line: str) -> bool:
    return line.lstrip().startswith("#") and "{{" not in line


def _keeps_one_file(holder: Holder, rename: Renamer) -> bool:
    """The file has other objects too, or is named for all CRDs."""
    text, span = holder
    has_others = any(text.is_content(index) and not line.startswith("---") for index, line in _frame(holder))
    is_defined = any("define" in condition.action for condition in text.conditions(span.line))
    base = posixpath.basename(text.name)
    return has_others or is_defined or (bool(_ANY_CRDS.search(base)) and not rename.is_in(base))


def _file_name(siblings: str, new: Crd, rename: Renamer) -> str:
    directory, base = posixpath.split(siblings)
    named = rename(base) if rename.is_in(base) else new.name + posixpath.splitext(base)[1]
    return posixpath.join(directory, named)


def _unused(files: ChartFiles, name: str) -> str:
    if name in files:
        raise UnsafeError(f"{name} is there already, with something else in it")
    return name


def _pulled_in_too(files: ChartFiles, sibling: Sibling, name: str) -> ChartFiles:
    """Wherever a template names the sibling's file, it names the new one after it."""
    own = sibling.crd.document.file
    old_path, new_path = (each.removeprefix(owner_of(own)) for each in (sibling.text.name, name))
    if own == sibling.text.name or own not in files:
        return {}
    template = Text(own, files[own], is_template=True)
    edits = [
        Edit(index + 1, index + 1, [*template.ended(["---"]), line.replace(old_path, new_path)])
        for index, line in enumerate(template.lines)
        if f'"{old_path}"' in line
    ]
    return {own: template.data(template.edited(edits))}


def _verbatim(upstream: Upstream) -> list[str]:
    layout, original = Layout({}, joins_lines=False), upstream.original
    keys = (key for key in original.value if key != "status")
    return [line for key in keys for line in layout.lines(key, original.value[key], original.child(key), 0)]


def _document(holder: Holder, sibling: Sibling, upstream: Upstream, siblings_own: Upstream | None) -> list[str]:
    text, top = holder
    model, new = as_written(holder, sibling.crd), upstream.crd
    if model.is_legacy != new.is_legacy or "metadata" not in top.children:
        raise UnsafeError(f"its apiVersion or layout is not that of the chart's CRD at {text.at(top.line)}")
    layout = layout_of(text.lines, top, (siblings_own or upstream).original)
    wanted = metadata.like_sibling(holder, model, siblings_own and siblings_own.crd, new)
    head = top.children["metadata"]
    entry = Entry("metadata", wanted, upstream.original.child("metadata"))
    lines = [
        line.replace(model.name, new.name)
        for line in Editor(text, layout).entry(head, model.document.body["metadata"], entry)
        if has_webhook(new) or not has_webhook(model) or "inject-ca-from" not in line
    ]
    if (name := head.children.get("name")) and model.name not in text.lines[name.line]:
        # An action writes the sibling's name.
        own = text.ended([f"{' ' * name.column}name: {new.name}"])[0]
        lines = [own if line == text.lines[name.line] else line for line in lines]
    if sibling.has_own_switch:
        lines = [renamed_values(line, Renamer(model, new)) for line in lines]
    spec = top.children["spec"]
    edits = [
        Edit(head.line, text.stop(head), lines),
        Edit(spec.line, text.stop(spec), _spec(holder, model, upstream, layout)),
    ]
    is_status_alike = same(model.document.body.get("status"), new.document.body.get("status"))
    if (status := top.children.get("status")) and not is_status_alike:
        edits.append(Edit(status.line, text.stop(status), []))
    return text.edited(edits, top.line, text.stop(top))


def _spec(holder: Holder, model: Crd, upstream: Upstream, layout: Layout) -> list[str]:
    """The release's, but for a webhook's address."""
    text, span, new = holder.text, holder.span.children["spec"], upstream.crd
    original, column = upstream.original.child("spec"), next(iter(span.children.values())).column
    lines = text.ended([" " * span.column + "spec:"])
    for key, value in new.document.body["spec"].items():
        is_webhook = key == "conversion" and has_webhook(new)
        if is_webhook and has_webhook(model) and key in span.children:
            lines += _conversion(text, span, model, upstream, layout)
        elif not (is_webhook and has_one_version(new.spec)):
            lines += text.copied(layout.lines(key, value, original and original.child(key), column))
    return lines


def _conversion(text: Text, spec: Span, model: Crd, upstream: Upstream, layout: Layout) -> list[str]:
    """The sibling's, with the conditions around it."""
    span = spec.children["conversion"]
    own = model.document.body["spec"]["conversion"]
    lines = Editor(text, layout).entry(span, own, Entry("conversion", own_conversion(model, upstream.crd), None))
    conditions = [each.action for each in text.conditions(span.line)[len(text.conditions(spec.line)) :]]
    return _under(text, conditions, lines)


def _under(text: Text, conditions: list[str], lines: list[str]) -> list[str]:
    openers = [re.sub(r"\{\{-?\s*(.*?)\s*-?\}\}", r"{{- \1 }}", condition) for condition in conditions]
    return text.ended(openers) + lines + text.ended(["{{- end }}"] * len(conditions))


def _insertion(sibling: Sibling, new: Crd, document: list[str], order: list[str]) -> Edit:
    """After the CRD that it follows in the release, if the file keeps the release's order. Else after the last."""
    text = sibling.text
    separator = text.ended(["---"])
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
        return Edit(in_order[0], in_order[0], document + separator)
    at = _end_of_document(text, earlier[-1] if keeps_order and earlier else max(beside.values()), len(shared))
    return Edit(at, at, _under(text, list(sibling.conditions[len(shared) :]), separator + document))


def _is_under(text: Text, line: int, conditions: tuple[Condition, ...], may_have_more: bool) -> bool:
    found = [each.action for each in text.conditions(line)]
    return (found[: len(conditions)] if may_have_more else found) == [each.action for each in conditions]


def _end_of_document(text: Text, start: int, depth: int) -> int:
    """The line after the document that starts here, and after the conditions that are deeper than `depth`."""
    following = (index for index in range(start, len(text.lines)) if text.lines[index].startswith("---"))
    last = next(index for index in range(next(following, len(text.lines)) - 1, -1, -1) if text.is_content(index))
    stop = text.stop(Span(start, 0, last))
    while len(text.conditions(stop)) > depth:
        stop += 1
    return stop
