"""A chart's render as its CRDs, and what else in it bears on them."""

from functools import cache, partial

from driftcheck.crd.collect import bundle_of, crd_documents, crds_among, hidden_crds
from driftcheck.crd.definition import Bundle, Crd, is_crd
from driftcheck.crd.documents import Document, Reader
from driftcheck.crd.rendering import Rendering, UnusableFile
from driftcheck.helm import crds_directory, render
from driftcheck.helm.objects import RenderedObjects, placed
from driftcheck.helm.release_size import secret_bytes
from driftcheck.runtime.files import Files


def from_render(files: Files, output: bytes, reader: Reader, namespace: str) -> Bundle:
    pieces = list(render.pieces(output, files))
    crds: list[Crd] = []
    unusable: list[UnusableFile] = []
    beside_crds: list[tuple[Document, render.Piece, int]] = []
    others: list[tuple[int, render.Piece]] = []
    """The pieces that hold more than CRDs."""
    for index, piece in enumerate(pieces):
        if piece.directory == "crds":
            # helm installs a file of crds/ as it is, but trims it in print, which would garble UTF-16.
            data = files.get(piece.file, piece.data)
            documents, fault = crds_directory.read(reader, piece.file, data)
            found = crds_among(documents, data) + hidden_crds(reader, piece.file)
            unusable += [fault] if fault else []
            beside_crds += ((each, piece, index) for each in documents if not fault and not is_crd(each))
            has_others = len(documents) > len(found)
        else:
            found = crd_documents(reader, piece.file, piece.data)
            # helm prints each document of a template as a piece of its own, but a List is one document.
            has_others = not found or bool(found[0].within)
        crds += (Crd(document, *placed(document, piece, index)) for document in found)
        if has_others:
            others.append((index, piece))
    objects = RenderedObjects(files, others, reader, namespace)
    blind_jobs: list[str] = []
    if objects.of_kind("Job"):
        from driftcheck.helm.jobs import job_crds

        applied, blind_jobs = job_crds(objects, files, reader)
        crds += applied
    size = cache(partial(secret_bytes, files, pieces))
    beside = [objects.with_place(*each) for each in beside_crds]
    rendering = Rendering(objects.of_group, objects.services, size, unusable, beside, blind_jobs, objects.in_file)
    return bundle_of(crds, rendering)
