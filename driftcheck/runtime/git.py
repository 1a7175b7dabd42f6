"""Run git: on temporary repositories of our own and, only to read them, on the user's."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from driftcheck.errors import CheckError
from driftcheck.runtime.access import Access, without_user
from driftcheck.runtime.files import KUSTOMIZATIONS, read_file
from driftcheck.runtime.log import debug
from driftcheck.runtime.programs import ProgramError, Programs

if TYPE_CHECKING:
    from driftcheck.runtime.git_command import GitCommand

LFS = "lfs"
"""The name of Git LFS's filter."""

_PATHS_AT_ONCE = 500
_SETTINGS = [f"core.hooksPath={os.devnull}", "core.fsmonitor=false"]
# The remotes, also of a partial clone's missing files, and the credentials that a workflow's checkout left for them.
_REMOTE_SETTINGS = (
    r"^(remote\..*\.(url|promisor|partialclonefilter)|(http|credential)\..*|url\..*\.insteadof|core\.sshcommand"
    r"|(lfs\.|remote\..*\.lfs)(push)?url|lfs\..*\.access)$"
)


class Repository:
    """A git repository on disk, addressed by any directory in it."""

    def __init__(self, programs: Programs, directory: str | Path, *, offline: bool = False) -> None:
        """Open the repository at a directory. `offline` keeps a partial clone from fetching what it lacks."""
        self.programs, self.directory, self.offline = programs, Path(directory), offline
        self._variables = {"GIT_ALLOW_PROTOCOL": "file" if offline else "file:git:http:https:ssh", "LC_ALL": "C"}

    @property
    def git(self) -> "GitCommand":
        """GitPython's command for this repository. Each use gets a new one, as threads cannot share it."""
        from driftcheck.runtime.git_command import GitCommand  # Most runs need no git, and GitPython is slow to import.  # noqa: PLC0415

        command = GitCommand(self.programs, self.directory)
        command.set_persistent_git_options(c=_SETTINGS + self._trust_settings)
        command.update_environment(**self._variables)
        return command

    def read_file_at(self, commit: str, name: str) -> bytes:
        """Read a file of a commit as a checkout would write it, after any smudge filter."""
        return cast(bytes, self.git.cat_file(f"{commit}:{name}", filters=True, stdout_as_string=False))

    def with_objects_of(self, copy: "Repository") -> "Repository":
        """Return this checkout with its objects read from, and written to, a copy that `scratch_clone` made."""
        view = Repository(self.programs, self.directory, offline=self.offline)
        view._variables["GIT_OBJECT_DIRECTORY"] = str(copy.directory / ".git/objects")
        return view

    def attribute(self, key: str, names: list[str]) -> dict[str, str]:
        """Return each file's value of a git attribute, or else set, unset or unspecified."""
        values: dict[str, str] = {}
        for start in range(0, len(names), _PATHS_AT_ONCE):
            fields = self.git.check_attr(key, "--", names[start : start + _PATHS_AT_ONCE], z=True).split("\0")
            values.update(zip(fields[::3], fields[2::3], strict=False))
        return values

    def filters(self, names: list[str]) -> dict[str, str]:
        """Return the name of the filter, such as git-crypt, for each of these files that has one."""
        found = self.attribute("filter", names)
        return {name: driver for name, driver in found.items() if driver not in ("set", "unset", "unspecified")}

    @cached_property
    def _trust_settings(self) -> list[str]:
        """The settings that make git accept another user's checkout, which is what a job in a container has.

        It is trusted where it belongs to the owner of the directory that we were pointed at. A stranger's repository
        further up, as in /tmp, stays refused.
        """
        here = self.directory.resolve()
        top = next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), None)
        with contextlib.suppress(OSError):
            if top and (top / ".git").stat().st_uid == here.stat().st_uid:
                return [f"safe.directory={top.as_posix()}"]
        return []

    def top(self) -> Path | None:
        """Return the top of the checkout, or None outside one."""
        try:
            return Path(self.git.rev_parse(show_toplevel=True)).resolve()
        except ProgramError as error:
            if "safe.directory" in str(error):
                raise
            return None

    def tags(self, *, merged: str | None = None, points_at: str | None = None) -> list[str]:
        """List all tags, or those in the history of the commit `merged`, or those on the commit `points_at`."""
        names = self.git.for_each_ref("refs/tags", format="%(refname:lstrip=2)", merged=merged, points_at=points_at)
        return names.splitlines()

    def origin(self) -> str:
        """Return the address of the remote `origin` as it was written, or an empty string."""
        return self.setting("remote.origin.url")

    def setting(self, key: str) -> str:
        """Return a value from git's config, or an empty string."""
        return self.git.config(key, default="", get=True)

    def is_shallow(self) -> bool:
        """Return whether this is a shallow clone."""
        return self.git.rev_parse(is_shallow_repository=True) == "true"

    def has_changes(self) -> bool:
        """Return whether anything in this directory has changed since the last commit."""
        return bool(self.git(no_optional_locks=True).status("--", ".", porcelain=True))

    def commit(self, ref: str) -> str | None:
        """Return the commit that a ref names, or None.

        `origin/REF` is tried too: a CI checkout has most branches only so.
        """
        for name in (ref, f"origin/{ref.removeprefix('refs/heads/')}"):
            with contextlib.suppress(ProgramError):
                return self.git.rev_parse("--end-of-options", f"{name}^{{commit}}", verify=True, quiet=True)
        return None

    def scratch_clone(self, commit: str) -> "Repository":
        """Make an empty checkout of our own with this one's objects, tags and remotes.

        Nothing done there shows here.
        """
        copy = _init_scratch(self.programs, commit, offline=self.offline)
        (copy.directory / ".git/objects/info/alternates").write_bytes(os.fsencode(self._objects) + b"\n")
        tags = self.git.for_each_ref("refs/tags", format="%(objectname) %(refname)")
        (copy.directory / ".git/packed-refs").write_bytes(os.fsencode(tags and tags + "\n"))
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(self._objects.with_name("shallow"), copy.directory / ".git")
        with contextlib.suppress(ProgramError):
            found = self.git.config(_REMOTE_SETTINGS, local=True, includes=True, null=True, get_regexp=True)
            entries = (entry.partition("\n") for entry in found.split("\0") if entry)
            # A key with no value means true, and an empty value would mean false.
            copy.configure((key, value if has_value else "true") for key, has_value, value in entries)
        return copy

    def configure(self, settings: Iterable[tuple[str, str]]) -> None:
        """Add settings to a repository of our own. They go in its file, to keep credentials off the command line."""
        from driftcheck.runtime.git_command import add_setting  # noqa: PLC0415

        for key, value in settings:
            if re.search(r"[\r\n\ud800-\udfff]", key + value):
                debug(f"the git setting {key} is left out: GitPython writes only single lines of UTF-8")
            else:
                add_setting(self.directory / ".git/config", key, value)

    def authorize(self, url: str, access: Access) -> None:
        """Have a repository of our own send the credentials to `url`, if they are for its host."""
        if url.startswith("http") and (authorization := access.authorization_for(url)):
            # An empty value drops the header that a workflow's checkout left.
            key = f"http.{without_user(url)}.extraheader"
            self.configure([(key, ""), (key, f"Authorization: {authorization}")])

    def copy_at(self, commit: str, path: str | None = None) -> Path:
        """Check out a commit's files into a temporary directory, and return it."""
        copy = self.scratch_clone(commit)
        try:
            _sparse_checkout(copy, commit, path)
        except CheckError as error:  # When its fetch is refused, git can also die of a broken pipe.
            if not any(self._objects.glob("pack/*.promisor")):
                raise
            why = "--offline forbids fetching them." if self.offline else f"they cannot be fetched: {error}"
            raise CheckError(
                f"This partial clone lacks files of the commit {commit[:12]}, and {why} Clone in full; in a workflow, "
                "check out without filter and sparse-checkout."
            ) from None
        self._smudge(copy, commit)
        self._add_submodules(copy)
        return copy.directory

    def _add_submodules(self, copy: "Repository") -> None:
        """Fill in the submodules that are checked out here, each at the commit that the copy records."""
        for name, commit in _submodules(copy).items():
            if not (self._top / name / ".git").exists():
                continue
            submodule = Repository(self.programs, self._top / name, offline=self.offline)
            if submodule.commit(commit):
                submodule.copy_at(commit).replace(copy.directory / name)
            elif _is_part_of_chart(copy.directory, name):
                raise CheckError(
                    f"The submodule {name} lacks its earlier commit {commit[:12]}. Run git fetch origin {commit} in "
                    "it; in a workflow, check out with fetch-depth: 0."
                )

    @cached_property
    def _top(self) -> Path:
        return self.top() or self.directory

    def _smudge(self, copy: "Repository", commit: str) -> None:
        """Rewrite the copy's files that this checkout's own filters would have changed, as git-crypt decrypts them."""
        if not (self._top / ".git").exists():
            return  # A bare repository checks nothing out.
        keys = self.git.config(local=True, includes=True, name_only=True, list=True).splitlines()
        drivers = {found[1] for key in keys if (found := re.fullmatch(r"filter\.([\w-]+)\.(smudge|process)", key))}
        if patterns := [f":(attr:filter={driver})" for driver in drivers - {LFS}]:
            for name in copy.git.ls_files("--", patterns, z=True).split("\0"):
                if (file := copy.directory / name).is_file() and not file.is_symlink():
                    file.write_bytes(self.with_objects_of(copy).read_file_at(commit, name))

    @cached_property
    def _objects(self) -> Path:
        return (self.directory / self.git.rev_parse("--git-path", "objects")).resolve()


def fetch_commit(programs: Programs, url: str, commit: str) -> Repository:
    """Fetch a remote's commit into an empty checkout of our own. Each file is fetched when it is checked out."""
    copy = _init_scratch(programs, commit)
    copy.git.remote("add", "--", "origin", url)
    copy.git.fetch("--end-of-options", "origin", commit, quiet=True, depth=1, filter="blob:none", no_tags=True)
    return copy


def checkout(programs: Programs, url: str, commit: str, path: str | None) -> Path:
    """Fetch a remote's commit, check its files out into a temporary directory, and return that."""
    copy = fetch_commit(programs, url, commit)
    top = _sparse_checkout(copy, commit, path)
    wanted = top / (path or "").strip("/")
    for name in _submodules(copy):
        if (top / name).is_relative_to(wanted) and (wanted / "Chart.yaml").exists() and _is_part_of_chart(top, name):
            raise CheckError(f"{name} is a submodule, which is not fetched. Clone it all, and give the chart's path.")
    return top


def _is_part_of_chart(top: Path, name: str) -> bool:
    """Tell whether a directory is one in which a chart keeps CRDs. Helm renders the chart even if it is empty."""
    return any(
        folder.name in ("crds", "templates", "charts", "files") and (top / folder.parent / "Chart.yaml").exists()
        for folder in (Path(name), *Path(name).parents)
    )


def _submodules(copy: Repository) -> dict[str, str]:
    """Return the commit of each submodule that has its empty directory in the copy."""
    entries = re.findall(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)", copy.git.ls_files(stage=True, z=True))
    return {name: commit for commit, name in entries if (copy.directory / name).is_dir()}


def _init_scratch(programs: Programs, commit: str, *, offline: bool = False) -> Repository:
    """Create an empty repository of our own that can hold the commit."""
    empty = Repository(programs, programs.workspace.scratch(), offline=offline)
    empty.git.init(quiet=True, template="", object_format="sha256" if len(commit) == 64 else "sha1")
    empty.configure([("core.autocrlf", "false")])
    return empty


def _sparse_checkout(copy: Repository, commit: str, path: str | None) -> Path:
    """Check out the files under `path`, and the rest of the commit only if those can refer to it."""
    stem = re.sub(r"/?[^/]*[*?\[].*", "", os.path.normpath(path or ".").strip("/"))
    if stem.startswith(".."):
        raise CheckError(f"#{path} leaves the repository.")
    is_partial = stem not in ("", ".")
    if is_partial:
        copy.git.sparse_checkout("set", "--no-cone", "--", "/" + stem)
    copy.git.checkout(commit, quiet=True, detach=True)
    if is_partial and _needs_the_rest(copy, commit, stem):
        copy.git.sparse_checkout("disable")
    # Where a file's content is missing, checkout can leave it out and still succeed.
    if missing := copy.git.ls_files(deleted=True):
        raise ProgramError(f"git could not check out {missing.splitlines()[0]}.")
    return copy.directory


def _needs_the_rest(copy: Repository, commit: str, stem: str) -> bool:
    """Return whether the files under `stem` can refer to others: by a link, a kustomization or a file:// dependency."""
    if not os.path.lexists(copy.directory / stem):
        parents = [parent.as_posix() for parent in Path(stem).parents[:-1]]
        return any(copy.git.ls_tree(commit, "--", parent).startswith("120000") for parent in parents)
    return any(
        path.is_symlink()
        or path.name in KUSTOMIZATIONS
        or (path.name in ("Chart.yaml", "requirements.yaml") and path.is_file() and b"file://" in read_file(path))
        for path in itertools.chain([copy.directory / stem], (copy.directory / stem).rglob("*"))
    )
