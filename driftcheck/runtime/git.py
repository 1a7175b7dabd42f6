"""git, on repositories of our own and, to read them, on the user's."""

import os
import re
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.runtime.files import KUSTOMIZATIONS
from driftcheck.runtime.programs import ProgramError, Programs

_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "LC_ALL": "C"}
_SETTINGS = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.autocrlf=false"]


class Repository:
    def __init__(self, programs: Programs, directory: str | Path) -> None:
        self.programs, self.directory = programs, Path(directory)

    def git(self, *arguments: str) -> str:
        try:
            output = self.programs.run(
                "git", [*_SETTINGS, *arguments], environment=_ENVIRONMENT, directory=self.directory
            )
        except ProgramError as error:
            raise ProgramError(f"git {arguments[0]} failed: {error}.") from None
        return os.fsdecode(output).removesuffix("\n")

    @property
    def url(self) -> str:
        return Path(self.git("rev-parse", "--absolute-git-dir")).as_uri()

    def top(self) -> Path | None:
        """None outside a checkout."""
        try:
            return Path(self.git("rev-parse", "--show-toplevel")).resolve()
        except ProgramError:
            return None

    def commit(self, ref: str) -> str | None:
        try:
            return self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        except ProgramError:
            return None

    def merge_base(self, ref: str) -> str:
        """The commit at which HEAD left the ref."""
        commit = self.commit(ref) or self.commit(f"origin/{ref}")
        if commit is None:
            raise CheckError(
                f"--base {ref} is not a commit in this checkout. Fetch it first; in a workflow, check out with "
                "fetch-depth: 0."
            )
        try:
            return self.git("merge-base", commit, "HEAD")
        except ProgramError:
            return commit  # A shallow clone cannot tell.

    def copy_at(self, commit: str, path: str | None = None) -> Path:
        """The files of a commit, in a temporary directory."""
        return checkout(self.programs, self.url, commit, path)


def checkout(programs: Programs, url: str, commit: str, path: str | None) -> Path:
    """The files under `path`, and the rest of the commit only if those can refer to it."""
    copy = Repository(programs, programs.workspace.scratch())
    copy.git("init", "--quiet", "--template=")
    copy.git("remote", "add", "--", "origin", url)
    copy.git("fetch", "--quiet", "--depth=1", "--filter=blob:none", "--no-tags", "--end-of-options", "origin", commit)
    stem = re.sub(r"/?[^/]*[*?\[].*", "", os.path.normpath(path or ".").strip("/"))
    if stem.startswith(".."):
        raise CheckError(f"#{path} leaves the repository.")
    entries = copy.git("ls-tree", "-r", "-z", commit, "--", stem or ".").split("\0")
    refers_outside = any(
        entry.startswith("120000") or entry.endswith(("Chart.yaml", *KUSTOMIZATIONS)) for entry in entries
    )
    if stem not in ("", ".") and any(entries) and not refers_outside:
        copy.git("sparse-checkout", "set", "--no-cone", "--", "/" + stem)
    copy.git("checkout", "--quiet", "--detach", commit)
    return copy.directory
