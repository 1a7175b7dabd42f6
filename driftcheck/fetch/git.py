"""A git repository at a ref: a shallow, sparse fetch into a directory of our own."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from pathlib import Path

from driftcheck import limits, versions
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.fetch import archives, local
from driftcheck.fetch.content import Content, from_files
from driftcheck.fetch.files import KUSTOMIZATIONS, Budget
from driftcheck.fetch.source import Source
from driftcheck.fetch.sources import Published
from driftcheck.net.access import is_loopback, without_user
from driftcheck.net.http import OfflineError
from driftcheck.net.session import Session

# Set by git for a hook, where they would point our commands at the user's own repository and index.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "LC_ALL": "C",
}


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    ref, commit = _resolve(session, source, source.version or app_version)
    key = ["git", without_user(source.location), commit, source.selector]

    def read() -> Content:
        if not source.is_on_disk and session.offline:
            return _saved(session, source, key)
        top = checkout(session, _url(source), commit, source.selector)
        content = local.from_path(session, source, top, top)
        if not source.is_on_disk:
            session.cache.put(key, bytes([content.is_traceable]) + archives.pack(content.files()))
        return content

    content = session.once(json.dumps(key), read)
    return replace(
        content,
        source=source,
        version=None if content.chart else ref,
        root=None,
        hint="Name the CRDs' directory with #PATH.",
    )


def published(session: Session, source: Source) -> list[Published]:
    return [Published(ref.removeprefix("refs/tags/")) for ref in _refs(session, source) if ref.startswith("refs/tags/")]


def git(directory: str | Path, *arguments: str) -> str:
    try:
        import git as gitpython
    except ImportError:
        raise CheckError("git is not on PATH. Install it.") from None
    # GitPython can add to the environment, but not take from it.
    unset = [word for name in _REPOSITORY_VARIABLES if name in os.environ for word in ("-u", name)]
    command = [
        *(["env", *unset] if unset else []),
        "git",
        "-c",
        "core.hooksPath=" + os.devnull,
        "-c",
        "core.autocrlf=false",
    ]
    status, output, errors = gitpython.Git(directory).execute(
        [*command, *arguments],
        with_extended_output=True,
        with_exceptions=False,
        env=_ENVIRONMENT,
        kill_after_timeout=None if os.name == "nt" else limits.seconds(),
    )
    if status:
        raise CheckError(f"git {arguments[0]} failed: {' '.join(errors.split()).rstrip('.') or 'no such ref'}.")
    return str(output)


def local_commit(repository: str | Path, ref: str) -> str | None:
    try:
        return git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    except CheckError:
        return None


def checkout(session: Session, url: str, commit: str, path: str | None) -> Path:
    """The files under `path`, and the rest of the commit only if those can refer to it."""
    top = session.scratch()
    git(top, "init", "--quiet", "--template=")
    git(top, "remote", "add", "--", "origin", url)
    git(top, "fetch", "--quiet", "--depth=1", "--filter=blob:none", "--no-tags", "--end-of-options", "origin", commit)
    stem = re.sub(r"/?[^/]*[*?\[].*", "", os.path.normpath(path or ".").strip("/"))
    if stem.startswith(".."):
        raise CheckError(f"#{path} leaves the repository.")
    entries = git(top, "ls-tree", "-r", "-z", commit, "--", stem or ".").split("\0")
    refers_outside = any(
        entry.startswith("120000") or entry.endswith(("Chart.yaml", *KUSTOMIZATIONS)) for entry in entries
    )
    is_sparse = stem not in ("", ".") and any(entries) and not refers_outside
    if is_sparse:
        git(top, "sparse-checkout", "set", "--no-cone", "--", "/" + stem)
    git(top, "checkout", "--quiet", "--detach", commit)
    return top


def _url(source: Source) -> str:
    if source.is_on_disk:
        if not os.path.isdir(source.location):
            raise NotFoundError(f"{source.location} does not exist. Check the path.")
        return Path(git(source.location, "rev-parse", "--absolute-git-dir")).as_uri()
    if re.match(r"http://[^/]*@", source.location) and not is_loopback(source.location):
        raise CheckError("credentials are not sent over plain http. Use https.")
    return source.location


def _refs(session: Session, source: Source) -> dict[str, str]:
    key = ("git refs", without_user(source.location))

    def read() -> dict[str, str]:
        if session.offline and not source.is_on_disk:
            if (saved := session.cache.get_json(key)) is None:
                raise OfflineError(source.location)
            return dict(saved)
        lines = git(
            session.scratch(), "ls-remote", "--", _url(source), "HEAD", "refs/heads/*", "refs/tags/*"
        ).splitlines()
        # An annotated tag is followed by the commit that it points to.
        refs = {name.removesuffix("^{}"): commit for commit, _, name in (line.partition("\t") for line in lines)}
        session.cache.put_json(key, refs)
        return refs

    return session.once(key, read)


def _resolve(session: Session, source: Source, wanted: str | None) -> tuple[str, str]:
    tried = versions.spellings(wanted) if wanted else ("HEAD",)
    _url(source)
    for ref in tried:
        if source.is_on_disk:
            commit = local_commit(source.location, ref)
        elif re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
            commit = ref
        else:
            refs = _refs(session, source)
            commit = refs.get(f"refs/tags/{ref}") or refs.get(f"refs/heads/{ref}") or refs.get(ref)
        if commit:
            return ref, commit
    tags = versions.newest_first(item.version for item in published(session, source))
    raise NotFoundError(
        f"it has no tag or branch {' or '.join(tried)}. Name one, or a full commit id, with @REF. Its newest tags "
        f"are: {listing(tags)}."
    )


def _saved(session: Session, source: Source, key: list[str | None]) -> Content:
    data = session.cache.get(key)
    if data is None:
        raise OfflineError(source.text)
    files = archives.unpack(source.name, data[1:], Budget())
    return from_files(session, source, files if isinstance(files, dict) else {}, is_traceable=bool(data[0]))
