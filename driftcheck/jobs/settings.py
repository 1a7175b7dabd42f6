"""The options that hold for a whole run."""

from typing import NamedTuple

from driftcheck.config import Config
from driftcheck.fetch.source import Source
from driftcheck.model import FailOn


class Settings(NamedTuple):
    fail_on: FailOn = "error"
    config: Config = Config()
    base: str | None = None
    prove: bool = False
    why: bool = False
    suspects: tuple[Source, ...] = ()
