"""Collect the CRDs in a chart's render, with the other objects that bear on them."""

from functools import cache, partial

from driftcheck.helm import crds_directory, render
from driftcheck.helm.objects import RenderedObjects, find_placement
from driftcheck.helm.release_size import estimate_secret_bytes
from driftcheck.normalizer.collect import build_crd_set, hidden_crds, read_crd_documents, select_crds
from driftcheck.normalizer.definition import Crd, CrdSet, is_crd
from driftcheck.normalizer.documents import Document, DocumentReader
from driftcheck.normalizer.rendering import Rendering, UnusableFile
from driftcheck.runtime.files import Files


def crds_from_render(files: Files, output: bytes, reader: DocumentReader, namespace: str) -> CrdSet:
    """Collect the CRDs in helm's output: from `crds/`, from templates and hooks, and from what Jobs mount."""
    pieces = list(render.split_render(output, files))
    crds: list[Crd] = []
    unusable: list[UnusableFile] = []
    beside_crds: list[tuple[Document, render.RenderedPiece, int]] = []
    others: list[tuple[int, render.RenderedPiece]] = []
    """The pieces that hold more than CRDs."""
    for index, piece in enumerate(pieces):
        if piece.directory == "crds":
            # helm installs a file of crds/ as it is, but trims it in print, which would garble UTF-16.
            data = piece.data if piece.is_patched else files.get(piece.file, piece.data)
            documents, fault = crds_directory.read_crds_file(reader, piece.file, data)
            found = select_crds(documents, data) + hidden_crds(reader, piece.file)
            unusable += [fault] if fault else []
            beside_crds += ((each, piece, index) for each in documents if not fault and not is_crd(each))
            has_others = len(documents) > len(found)
        else:
            found = read_crd_documents(reader, piece.file, piece.data)
            # helm prints each document of a template as a piece of its own, but a List is one document.
            has_others = not found or bool(found[0].within)
        crds += (Crd(document, *find_placement(document, piece, index)) for document in found)
        if has_others:
            others.append((index, piece))
    objects = RenderedObjects(files, others, reader, namespace)
    blind_jobs: list[str] = []
    if objects.of_kind("Job"):
        from driftcheck.helm.jobs import find_job_crds  # noqa: PLC0415

        applied, blind_jobs = find_job_crds(objects, files, reader)
        crds += applied
    size = cache(partial(estimate_secret_bytes, files, pieces))
    beside = [objects.to_chart_object(*each) for each in beside_crds]
    rendering = Rendering(objects.of_group, objects.services, size, unusable, beside, blind_jobs, objects.in_file)
    return build_crd_set(crds, rendering)
