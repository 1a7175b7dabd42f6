"""Parses large sets of CRDs on several cores, before the normalizer reads them."""

import contextlib
from itertools import islice

from driftcheck import limits
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.normalizer.documents import DocumentReader, ParseCache, may_define_crds, split_documents
from driftcheck.normalizer.outline import find_plurals
from driftcheck.normalizer.yaml_values import YamlError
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
    texts: list[str] = []
    for data in contents:
        with contextlib.suppress(YamlError):
            texts += [chunk.text for chunk in split_documents(decode(data)) if may_define_crds(chunk.text)]
    # Neighbours go to one process, so the schemas that a CRD has on both sides are parsed once.
    texts.sort(key=lambda text: min(find_plurals(text), default=""))
    # Each process counts in its own copy of the reader, so together they stay within the sources' limits.
    reader = DocumentReader(cache, limits.NODES * len(sides) // processes)

    def parse(text: str) -> ParseCache:
        """Parse a document, and return what that added to this process's cache."""
        known = len(cache)
        with contextlib.suppress(YamlError):
            reader.parse(text)
        return dict(islice(reversed(cache.items()), len(cache) - known))

    for entries in map_in_processes(parse, texts, processes):
        cache.update(entries)
