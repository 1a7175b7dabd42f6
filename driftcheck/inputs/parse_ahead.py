"""Parses large sets of CRDs on several cores, before the normalizer reads them."""

import contextlib
from itertools import islice

from driftcheck import limits
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.normalizer.blocks import Blocks
from driftcheck.normalizer.documents import DocumentReader, ParseCache, may_define_crds, split_documents
from driftcheck.normalizer.outline import find_first_plural
from driftcheck.normalizer.yaml_values import ParsedYaml, YamlError
from driftcheck.runtime.processes import count_processes, map_in_processes
from driftcheck.values import decode


def parse_ahead(sides: list[FetchedSide], cache: ParseCache) -> None:
    """Put the documents and schemas of these sides' files in the cache, if they are many enough for several processes.

    A document that is broken or past a limit is left out, and the reader that comes to it reports that.
    """
    contents: list[bytes] = []
    for side in sides:
        with side.source.named_in_errors():
            contents += side.content.unpacked_files().values()
    processes = count_processes(sum(map(len, contents)))
    if processes == 1:
        return
    for data in contents:
        with contextlib.suppress(YamlError):
            cache.chunks[data] = list(split_documents(decode(data)))
    written = dict.fromkeys(chunk.text for chunks in cache.chunks.values() for chunk in chunks)
    # Neighbours go to one process, so the schemas that a CRD has on both sides are parsed once.
    texts = sorted(filter(may_define_crds, written), key=find_first_plural)
    # Each process counts in its own copy of the reader, so together they stay within the sources' limits.
    reader = DocumentReader(cache, limits.NODES * len(sides) // processes)

    def parse(text: str) -> tuple[ParsedYaml | None, Blocks]:
        """Parse a document, and return it with the schemas that it added to this process's cache."""
        known = len(cache.schemas)
        with contextlib.suppress(YamlError):
            reader.parse(text)
        return cache.documents.get(text), dict(islice(reversed(cache.schemas.items()), len(cache.schemas) - known))

    for text, (document, schemas) in zip(texts, map_in_processes(parse, texts, processes), strict=True):
        cache.schemas.update(schemas)
        if document:
            cache.documents[text] = document
