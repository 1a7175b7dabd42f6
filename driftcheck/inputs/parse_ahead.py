"""Parses a large set of CRDs on several cores, before the normalizer reads it."""

import contextlib

from driftcheck import limits
from driftcheck.normalizer.documents import DocumentReader, ParseCache, cache_key, may_define_crds, split_documents
from driftcheck.normalizer.yaml_values import ParsedYaml, YamlError
from driftcheck.runtime.files import Files
from driftcheck.runtime.processes import count_processes, map_in_processes
from driftcheck.values import decode


def parse_ahead(files: Files, cache: ParseCache) -> None:
    """Put the files' documents in the cache, if they are many enough for several processes.

    A document that is broken or past a limit is left out, and the reader that comes to it reports that.
    """
    if count_processes(sum(map(len, files.values()))) == 1:
        return
    texts: dict[bytes, str] = {}
    for data in files.values():
        with contextlib.suppress(YamlError):
            chunks = (chunk for chunk in split_documents(decode(data)) if may_define_crds(chunk.text))
            texts |= {key: chunk.text for chunk in chunks if (key := cache_key(chunk.text)) not in cache}
    processes = count_processes(sum(map(len, texts.values())))
    # Each process counts in its own copy of the reader, so together they stay within the limit for one source.
    reader = DocumentReader(cache, limits.NODES // processes)

    def parse(text: str) -> list[ParsedYaml]:
        try:
            return reader.parse(text)
        except YamlError:
            return []

    for key, values in zip(texts, map_in_processes(parse, list(texts.values()), processes), strict=True):
        if len(values) == 1:
            cache[key] = values[0]
