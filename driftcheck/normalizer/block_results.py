"""Remember what was made of a `properties` block, so that a schema which is written twice is worked on once."""

from typing import Generic, TypeVar

from driftcheck.model import Schema

Result = TypeVar("Result")

_MOST_BLOCKS = 5000


class BlockResults(Generic[Result]):
    """The results for the latest blocks, by identity: the parser gives equal blocks as one object.

    Neither a block nor its result may be changed afterwards.
    """

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[Schema, Result]] = {}

    def get(self, block: Schema) -> Result | None:
        """Return the result for this very object, or None."""
        entry = self._by_id.get(id(block))
        return entry[1] if entry else None

    def add(self, block: Schema, result: Result) -> None:
        """Keep a block's result. The block is kept too, so that no other object gets its id."""
        if len(self._by_id) >= _MOST_BLOCKS:
            self._by_id.clear()
        self._by_id[id(block)] = block, result
