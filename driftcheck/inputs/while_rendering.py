"""Spends the wait for helm on what the later steps of a check will need. No result depends on it."""

import contextlib
import importlib
import threading
from collections.abc import Callable, Iterator
from functools import partial

from driftcheck.errors import CheckError
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.request import CheckRequest, DriftRequest
from driftcheck.linter.crds import find_refusals
from driftcheck.normalizer.collect import read_crd_documents
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader, ParseCache
from driftcheck.normalizer.outline import mask_actions
from driftcheck.values import decode
from driftcheck.versions import parse_kube_version


def work_while_rendering(request: CheckRequest, chart: FetchedSide, references: list[Crd], cache: ParseCache) -> None:
    """Do one job after another until helm has finished. Among several targets there is better work to do."""
    if chart.output and references and threading.current_thread() is threading.main_thread():
        for job in _list_jobs(request, chart, references, cache):
            if not chart.output.is_under_way:
                break
            job()


def _list_jobs(
    request: CheckRequest, chart: FetchedSide, references: list[Crd], cache: ParseCache
) -> Iterator[Callable[[], object]]:
    """Yield the jobs, first those whose work is surest to be needed."""
    # Most charts give their CRDs labels of their own, and have a range of Kubernetes versions.
    yield from (partial(importlib.import_module, name) for name in ("deepdiff", "semver"))
    reader = DocumentReader(cache)
    for name, data in chart.content.unpacked_files().items():
        if name.startswith("templates/") and b"openAPIV3Schema" in data:
            yield partial(_parse_template, reader, name, data)
    if isinstance(request, DriftRequest):
        yield from (partial(find_refusals, crd, parse_kube_version(request.kube_version)) for crd in references)


def _parse_template(reader: DocumentReader, name: str, data: bytes) -> None:
    """Put a template's schemas in the reader's cache. Those that hold no action are rendered as they are written."""
    with contextlib.suppress(CheckError):  # A template need not be YAML before it is rendered.
        read_crd_documents(reader, name, mask_actions(decode(data)).encode())
