"""Work done while helm renders, on the guess that it will be needed. No result depends on it."""

import contextlib
from collections import deque
from collections.abc import Iterator

from driftcheck.errors import CheckError
from driftcheck.jobs.locate import Locator
from driftcheck.jobs.sides import Fetched
from driftcheck.normalize.crd import Crd
from driftcheck.normalize.documents import Reader
from driftcheck.normalize.places import Place

_COSTLY_PLACES = 200


def use_the_wait(candidate: Fetched, expected: list[Crd], locator: Locator) -> None:
    steps = _steps(candidate, expected, locator)
    with contextlib.suppress(CheckError, StopIteration):  # A fault that matters is met again.
        while candidate.is_rendering:
            next(steps)


def _steps(candidate: Fetched, expected: list[Crd], locator: Locator) -> Iterator[object]:
    templates = [name for name, data in locator.files.items() if "templates/" in name and b"openAPIV3Schema" in data]
    # A template's spec is mostly free of actions, and is then rendered as it is written.
    for name in templates:
        yield from (
            Reader(candidate.specs).chunk(name, chunk) for chunk in locator.text_of(name, is_template=True).chunks
        )
    yield from (crd.spec for crd in expected)
    # Finding a line costs most at the top of a file, where each entry spans nearly all of it.
    for name in templates:
        places: deque[Place] = deque(
            place for crd in expected for place in locator.text_of(name, is_template=True).places(crd.name)
        )
        for _ in range(_COSTLY_PLACES):
            if places:
                places += places.popleft().children.values()
                yield None
