"""The parts that the targets of one run share. A function that needs only one or two takes those instead."""

from typing import Self

from driftcheck.runtime.cache import Cache
from driftcheck.runtime.conda import Installer
from driftcheck.runtime.http import Http
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.programs import Programs
from driftcheck.runtime.progress import Progress
from driftcheck.runtime.workspace import Workspace


class Runtime:
    def __init__(self, *, offline: bool = False, progress: Progress | None = None) -> None:
        self.offline = offline
        self.progress = progress or Progress()
        self.cache, self.memo, self.workspace = Cache(), Memo(), Workspace()
        self.http = Http(self.cache, self.progress, offline=offline)
        installer = Installer(self.cache.directory / "tools", self.workspace, self.progress, offline=offline)
        self.programs = Programs(self.workspace, installer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.workspace.close()
        self.progress.end()
        self.cache.trim()
