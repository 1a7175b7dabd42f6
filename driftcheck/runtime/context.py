"""The parts that the targets of one run share. A function that needs only one or two takes those instead."""

import os
import sys
from typing import Self

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.runtime.cache import Cache
from driftcheck.runtime.conda import Installer
from driftcheck.runtime.http import Http
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.mirrors import Mirror
from driftcheck.runtime.programs import Programs
from driftcheck.runtime.progress import Progress
from driftcheck.runtime.secret_values import SecretValues
from driftcheck.runtime.workspace import Workspace

# A home directory, and so a cache, can be shared by machines of several kinds.
_PLATFORM = f"{sys.platform}-{os.uname().machine if hasattr(os, 'uname') else os.environ.get('PROCESSOR_ARCHITECTURE')}"


class Runtime:
    """What one run shares: the cache, HTTP, programs, temporary files and progress. Leaving its `with` cleans up."""

    def __init__(self, *, offline: bool = False, progress: Progress | None = None) -> None:
        limits.size_factor()
        self.offline = offline
        self.progress = progress or Progress()
        self.cache, self.memo, self.workspace = Cache(), Memo(), Workspace()
        self.secrets = SecretValues()
        self.mirrors: tuple[Mirror, ...] = ()
        """Those of the config, once it is read."""
        self.http = Http(self.cache, self.progress, offline=offline)
        tools = self.cache.directory / "tools" / _PLATFORM
        installer = Installer(tools, self.workspace, self.progress, offline=offline)
        self.programs = Programs(self.workspace, installer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, CheckError):
            error.args = (self.secrets.hide(str(error)),)
        try:
            self.workspace.close()
        except KeyboardInterrupt:
            self.workspace.close()
            raise
        self.progress.end()
        self.cache.trim()
