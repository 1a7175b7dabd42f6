"""A git repository at a ref: a shallow, sparse fetch into a directory of our own."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from driftcheck import versions
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.runtime.access import is_loopback, without_user
from driftcheck.runtime.cache import Cache, Key
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Budget
from driftcheck.runtime.git import Repository, checkout
from driftcheck.runtime.http import OfflineError
from driftcheck.sources.content import Content, from_files
from driftcheck.sources.directory import from_path
from driftcheck.sources.source import Published, Source, stem

_MOST_TAGS_TRIED = 50


class GitRepository(Source):
    prefix = "git:"
    form = "git:URL[@REF][#PATH]"
    location_pattern = r"(?!-|\w+::|\w+://-).+"
    has_versions = True
    follows_release = False

    @property
    def name(self) -> str:
        if self.selector:
            return stem(self.selector)
        return super().name if self.is_remote else stem(os.path.abspath(self.location))

    @property
    def is_remote(self) -> bool:
        return re.match(r"\w+://|[^/]{2,}:", self.location) is not None

    def moved(self, relocate: Callable[[str], str]) -> Self:
        return self if self.is_remote else replace(self, location=relocate(self.location))

    def before(self, runtime: Runtime, current: Content) -> Self | None:
        """Its newest tag with an earlier chart. Tags often count the operator's versions, so the chart is asked."""
        if self.version:
            return self
        tags = versions.newest_first(item.version for item in self.published(runtime))
        for tag in tags[:_MOST_TAGS_TRIED]:
            try:
                tagged = self.at(tag).fetch(runtime)
            except NotFoundError:
                continue
            then, now = versions.parse(tagged.label or ""), versions.parse(current.label or "")
            is_ours = tagged.digest == current.digest or (then == now and versions.parse(tag) == now)
            if not is_ours and not (then and now and then > now):
                return self.at(tag)
        return None

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        ref, commit = self._resolve(runtime, self.version or app_version)
        key = ["git", without_user(self.location), commit, self.selector]
        content = runtime.memo.once(json.dumps(key), lambda: self._read(runtime, commit, key))
        return replace(
            content, version=None if content.chart else ref, root=None, hint="Name the CRDs' directory with #PATH."
        )

    def _published(self, runtime: Runtime) -> list[Published]:
        if self.is_remote:
            tags = [ref.removeprefix("refs/tags/") for ref in self._refs(runtime) if ref.startswith("refs/tags/")]
        else:
            tags = self._local(runtime).tags()
        return list(map(Published, versions.without_builds(tags)))

    def _read(self, runtime: Runtime, commit: str, key: Key) -> Content:
        from driftcheck.runtime.archives import pack

        if not self.is_remote:
            top = self._local(runtime).copy_at(commit, self.selector)
            return from_path(runtime, top, self.selector, top)
        if runtime.offline:
            return self._saved(runtime.cache, key)
        top = checkout(runtime.programs, self._url, commit, self.selector)
        content = from_path(runtime, top, self.selector, top)
        runtime.cache.put(key, bytes([content.is_traceable]) + pack(content.files()))
        return content

    def _saved(self, cache: Cache, key: Key) -> Content:
        from driftcheck.runtime.archives import unpack

        data = cache.get(key)
        if data is None:
            raise OfflineError(self.text)
        files = unpack(self.name, data[1:], Budget())
        return from_files(cache, files if isinstance(files, dict) else {}, is_traceable=bool(data[0]))

    def _local(self, runtime: Runtime) -> Repository:
        if not os.path.isdir(self.location):
            raise NotFoundError(f"{self.location} does not exist. Check the path.")
        return Repository(runtime.programs, self.location, offline=runtime.offline)

    @property
    def _url(self) -> str:
        if re.match(r"http://[^/]*@", self.location) and not is_loopback(self.location):
            raise CheckError("credentials are not sent over plain http. Use https.")
        return self.location

    def _refs(self, runtime: Runtime) -> dict[str, str]:
        key = ("git refs", without_user(self.location))

        def read() -> dict[str, str]:
            if runtime.offline:
                if (saved := runtime.cache.get_json(key)) is None:
                    raise OfflineError(self.location)
                return dict(saved)
            nowhere = Repository(runtime.programs, runtime.workspace.scratch())
            lines = nowhere.git("ls-remote", "--", self._url, "HEAD", "refs/heads/*", "refs/tags/*").splitlines()
            # An annotated tag is followed by the commit that it points to.
            refs = {name.removesuffix("^{}"): commit for commit, _, name in (line.partition("\t") for line in lines)}
            runtime.cache.put_json(key, refs)
            return refs

        return runtime.memo.once(key, read)

    def _resolve(self, runtime: Runtime, wanted: str | None) -> tuple[str, str]:
        """The ref as it is spelt, and its commit."""
        tried = versions.spellings(wanted) if wanted else ("HEAD",)
        for ref in tried:
            if not self.is_remote:
                commit = self._local(runtime).commit(ref)
            elif re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
                commit = ref
            else:
                refs = self._refs(runtime)
                commit = refs.get(f"refs/tags/{ref}") or refs.get(f"refs/heads/{ref}") or refs.get(ref)
            if commit:
                return ref, commit
        tags = versions.newest_first(item.version for item in self._published(runtime))
        raise NotFoundError(
            f"it has no tag or branch {' or '.join(tried)}. Name one, or a full commit id, with @REF. Its newest tags "
            f"are: {listing(tags)}."
        )
