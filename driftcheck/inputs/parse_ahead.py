"""Parses a large set of CRDs on several cores, before the normalizer reads it."""

import contextlib
from itertools import islice

from driftcheck import limits
from driftcheck.normalizer.documents import DocumentReader, ParseCache, may_define_crds, split_documents
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.runtime.files import Files
from driftcheck.runtime.processes import count_processes, map_in_processes
from driftcheck.values import decode


def parse_ahead(files: Files, cache: ParseCache) -> None:
    """Put the files' documents and schemas in the cache, if they are many enough for several processes.

    A document that is broken or past a limit is left out, and the reader that comes to it reports that. A second side
    is left out too: most of its schemas are in the cache already, and a fork would send back copies of them.
    """
    processes = count_processes(sum(map(len, files.values())))
    if cache or processes == 1:
        return
    texts: list[str] = []
    for data in files.values():
        with contextlib.suppress(YamlError):
            texts += [chunk.text for chunk in split_documents(decode(data)) if may_define_crds(chunk.text)]
    texts.sort(key=len)  # The processes take turns, so this gives each as much text.
    # Each process counts in its own copy of the reader, so together they stay within the limit for one source.
    reader = DocumentReader(cache, limits.NODES // processes)

    def parse(text: str) -> ParseCache:
        """Parse a document, and return what that added to this process's cache."""
        known = len(cache)
        with contextlib.suppress(YamlError):
            reader.parse(text)
        return dict(islice(reversed(cache.items()), len(cache) - known))

    for entries in map_in_processes(parse, texts, processes):
        cache.update(entries)
