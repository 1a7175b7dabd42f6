"""Reads the project's own custom objects, such as its samples and tests."""

import contextlib
from collections.abc import Iterator

from driftcheck.errors import CheckError
from driftcheck.fetcher.git import GitRepository
from driftcheck.inputs.example_tree import ExampleTree
from driftcheck.normalizer.documents import DocumentReader, split_documents
from driftcheck.normalizer.resource import Resource
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.runtime.context import Runtime
from driftcheck.values import decode


def read_examples(runtime: Runtime, tree: ExampleTree, kinds: list[str]) -> Iterator[Resource]:
    """Yield the objects in the tree's files that name one of these kinds. A malformed document is skipped.

    Raise CheckError if the files cannot be had.
    """
    reader = DocumentReader()
    for name, data in GitRepository(tree.location, None, None).fetch_examples(runtime, tree.commit, kinds).items():
        with contextlib.suppress(YamlError):
            for chunk in split_documents(decode(data)):
                with contextlib.suppress(CheckError):
                    yield from map(Resource, reader.chunk(name, chunk))
