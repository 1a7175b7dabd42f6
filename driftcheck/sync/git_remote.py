"""Push and delete our own branches on a checkout's origin. The checkout is only read: commits are made in a copy."""

import difflib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from driftcheck.errors import CheckError, join_names
from driftcheck.runtime.access import Access, redact
from driftcheck.runtime.cache import digest
from driftcheck.runtime.changes import FileChange, FileChanges
from driftcheck.runtime.git import Repository
from driftcheck.runtime.github import ForbiddenError
from driftcheck.runtime.private_files import private_files
from driftcheck.runtime.programs import ProgramError
from driftcheck.sync.git_staging import CommandEdits, WorkFile, find_ignored, stage_edits

_PREFIX = "driftcheck/sync"
_TRAILER = "Driftcheck-Sync"
"""It and the prefix are stored in people's repositories: a later release must go on finding them."""

# A commit is made with the checkout's own settings of these, where it has any.
_DEFAULTS = {"user.name": "driftcheck", "user.email": "driftcheck@noreply.invalid"}
_REFUSED = re.compile(r"\b40[13]\b|denied|not granted|read.only|authentication failed|could not read username", re.I)


class BranchTip(NamedTuple):
    """A branch's last commit."""

    commit: str
    repair: str | None
    """The fingerprint of its changes, if the commit is ours and as we made it."""
    is_in_base: bool = False


class CommitDraft(NamedTuple):
    """All that goes into a sync's commit."""

    changes: FileChanges
    subject: str
    command_edits: CommandEdits
    """They were made on top of `changes`."""
    is_signed_off: bool = False
    settings: tuple[object, ...] = ()
    """The parts of the config that shaped it. A change in them makes it another repair."""


@contextmanager
def _credentials_hidden() -> Iterator[None]:
    """Remove credentials from git's errors, which can quote origin's URL."""
    try:
        yield
    except ProgramError as error:
        raise ProgramError(redact(str(error))) from None


@contextmanager
def _pushing() -> Iterator[None]:
    """Raise ForbiddenError for a push that origin refused for lack of permission."""
    try:
        with _credentials_hidden():
            yield
    except ProgramError as error:
        if _REFUSED.search(str(error)):
            raise ForbiddenError(f"{error} The token needs the permission contents: write.") from None
        raise


class Remote:
    """A checkout's origin, on which `sync --pr` keeps its branches."""

    def __init__(self, checkout: Repository, access: Access) -> None:
        """Read origin's branches. `checkout` must be at its top.

        `access` is used if origin is on its host. Elsewhere git uses its own credentials.
        """
        head = checkout.commit("HEAD")
        if head is None or not checkout.origin():
            raise CheckError("--pr needs a checkout with a commit, and a remote named origin.")
        self._checkout, self._head, self._copy = checkout, head, checkout.scratch_clone(head)
        url = checkout.git.remote("get-url", "--push", "origin")
        self.url = url if re.match(r"\w+://|[^/]{2,}:", url) else str(checkout.directory / url)
        settings = [(key, checkout.setting(key) or value) for key, value in _DEFAULTS.items()]
        self._copy.authorize(self.url, access)
        self._copy.configure([*settings, ("remote.driftcheck.url", self.url), ("core.filemode", "false")])
        with _credentials_hidden():
            listed = str(self._copy.git.ls_remote("driftcheck", "HEAD", "refs/heads/*", symref=True))
        self._tips = {name: commit for commit, name in re.findall(r"^(\w+)\trefs/heads/(.+)", listed, re.M)}
        self._default = next(iter(re.findall(r"^ref: refs/heads/(.+)\tHEAD", listed, re.M)), None)
        self.base = self._find_base()

    def is_other_than(self, site: str, repository: str) -> bool:
        """Return whether origin is on this site, but is not this repository."""
        found = re.search(rf"[/@]{re.escape(urlsplit(site).netloc)}[/:]([\w.-]+/[\w.-]+?)(\.git)?/?$", self.url)
        return found is not None and found[1].lower() != repository.lower()

    def branch_for(self, target: str) -> str:
        """Return the name of a target's sync branch. It includes the base, unless that is the default branch."""
        place = "" if self._default in (self.base, None) else f"-{_slug(self.base)}"
        return f"{_PREFIX}{place}/{_slug(target)}"

    def require_committed(self, paths: list[Path]) -> None:
        """Raise CheckError if these paths have uncommitted changes.

        The pull request must start from what was checked.
        """
        top = self._checkout.directory
        inside = [f":(literal){path}" for path in map(Path.resolve, paths) if path.is_relative_to(top)]
        if not inside:
            return
        git = self._checkout.git(no_optional_locks=True)
        entries = git.status("--", inside, porcelain=True, no_renames=True, z=True, untracked_files="all").split("\0")
        # helm dependency build leaves these.
        names = [each[3:] for each in entries if each and not re.fullmatch(r"\?\? .*(\.tgz|\.lock)", each)]
        if names:
            raise CheckError(
                f"--pr starts from the last commit, and {join_names(names, 3)} changed since. Commit first."
            )

    def require_tracked(self, changes: FileChanges) -> None:
        """Refuse files that git ignores or was told not to look at. They often hold someone's own secrets."""
        for name, change in self._by_repository_path(changes):
            if change.before is None:
                is_hidden = bool(find_ignored(self._checkout, [name]))
            else:
                is_hidden = not self._checkout.git.ls_files("--", f":(literal){name}", v=True).startswith("H ")
            if is_hidden:
                raise CheckError(
                    f"Nothing was pushed: {name} must change, but git ignores it, or it is marked skip-worktree or "
                    "assume-unchanged. Use --write."
                )

    def fingerprint(self, commit: CommitDraft) -> str:
        """Identify a repair. This is published, so it holds no hash by which to test guesses at a private file.

        Of what `after_sync` changed it holds only the names, since a command may write the time of day.
        """
        changes = commit.changes
        private = private_files(changes, self._checkout.programs)
        sides = [
            (name, None, _added_lines(change))
            if self._checkout.directory / name in private
            else (name, change.before and digest(change.before), digest(change.after))
            for name, change in self._by_repository_path(changes)
        ]
        return _short_hash(repr([*sides, *commit.command_edits, *commit.settings]))

    def tip(self, branch: str) -> BranchTip | None:
        """Return a branch's last commit, with whether it is ours, or None if origin has no such branch."""
        if (commit := self._tips.get(branch)) is None:
            return None
        if self._is_ancestor(commit, self._head):
            return BranchTip(commit, None, is_in_base=True)
        with _credentials_hidden():
            self._copy.git.fetch("driftcheck", commit, quiet=True, depth=1, no_tags=True, no_auto_gc=True)
        header, _, message = self._copy.git.cat_file("commit", commit).partition("\n\n")
        fields = re.findall(r"^(?:tree|parent|committer) ([^>\n]*)", header, re.M)
        found = re.search(rf"^{_TRAILER}: (\w+) {_short_hash(' '.join(fields))}$", message, re.M)
        return BranchTip(commit, found and found[1])

    @_credentials_hidden()
    def push(self, branch: str, commit: CommitDraft) -> None:
        """Push one commit on the base. It replaces the tip that was seen, and no other."""
        by_path = self._by_repository_path(commit.changes)
        edits: CommandEdits = {name: WorkFile(change.after) for name, change in by_path}
        self._copy.git.read_tree(self._head)
        if lfs_objects := stage_edits(self._checkout, self._copy, edits | commit.command_edits):
            with _pushing():
                self._copy.git.lfs("push", "--object-id", "driftcheck", lfs_objects)
        tree = self._copy.git.write_tree(missing_ok=True)
        committer = self._copy.git.var("GIT_COMMITTER_IDENT").partition(">")[0]
        # Amending or rebasing the commit breaks this seal, which is how others' work is told from ours.
        seal = _short_hash(" ".join((tree, self._head, committer)))
        signoff = f"Signed-off-by: {committer}>\n" if commit.is_signed_off else ""
        message = f"{commit.subject}\n\n{signoff}{_TRAILER}: {self.fingerprint(commit)} {seal}"
        self._push_with_lease(branch, self._copy.git.commit_tree(tree, p=self._head, m=message))

    def delete(self, branch: str) -> None:
        """Delete a branch on origin, unless someone has pushed to it since it was seen."""
        self._push_with_lease(branch, "")

    def _push_with_lease(self, branch: str, commit: str) -> None:
        """Point a branch at a commit, or delete it given none, if it is still at the tip that was seen."""
        ref = f"refs/heads/{branch}"
        lease = f"{ref}:{self._tips.get(branch, '')}"
        try:
            with _pushing():
                self._copy.git.push(
                    "driftcheck", f"{commit}:{ref}", quiet=True, no_follow_tags=True, force_with_lease=lease
                )
        except ProgramError as error:
            if "stale info" in str(error):
                raise CheckError(f"Someone pushed to {branch} just now, so it is left alone. Run sync again.") from None
            raise

    def _by_repository_path(self, changes: FileChanges) -> list[tuple[str, FileChange]]:
        """Return the changes with their paths from the top of the checkout, or raise CheckError for one outside it."""
        top = self._checkout.directory
        if outside := [str(path) for path in changes if not path.is_relative_to(top)]:
            raise CheckError(f"{join_names(outside, 3)} must change too, and is outside this checkout. Use --write.")
        return sorted((path.relative_to(top).as_posix(), change) for path, change in changes.items())

    def _find_base(self) -> str:
        """Return the branch of origin that the checkout is at. Commits that origin lacks are not ours to publish."""
        current = self._checkout.git.branch(show_current=True)
        at_head = [name for name, commit in self._tips.items() if commit == self._head]
        names = [current] if current else [os.environ.get("GITHUB_REF_NAME"), self._default, *at_head]
        for name in (name for name in names if name and name in self._tips and not name.startswith(_PREFIX)):
            if name in at_head or self._is_ancestor(self._head, self._checkout.commit(f"refs/remotes/origin/{name}")):
                return name
        raise CheckError(
            "--pr needs a checkout of the branch to merge into, and origin has no such branch with the last commit of "
            f"{current or 'HEAD'}. Push it, or check out another."
        )

    def _is_ancestor(self, commit: str, of: str | None) -> bool:
        # merge-base would make a partial clone fetch a commit that it lacks.
        return of is not None and commit in self._checkout.git.rev_list(of).split()


def _added_lines(change: FileChange) -> str:
    """Describe a change by the lines that it writes and their places, without any that the file had."""
    before, after = (change.before or b"").splitlines(), change.after.splitlines()
    edits = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return repr([(start, end, after[first:last]) for kind, start, end, first, last in edits if kind != "equal"])


def _slug(name: str) -> str:
    """Make a name fit for a branch. Different names give different results."""
    is_fit = re.fullmatch(r"[\w-]+(\.[\w-]+)*", name, re.A) and len(name) <= 100 and not name.endswith(".lock")
    return name if is_fit else f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:80].strip('-')}-{_short_hash(name)[:8]}"


def _short_hash(text: str) -> str:
    return digest(os.fsencode(text)).removeprefix("sha256:")[:16]
