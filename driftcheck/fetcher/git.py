"""Fetch from a git repository at a ref, with a shallow, sparse checkout into a directory of our own."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from driftcheck import versions
from driftcheck.errors import CheckError, NotFoundError, join_names
from driftcheck.fetcher.content import FetchedContent, content_from_files
from driftcheck.fetcher.directory import content_from_path
from driftcheck.fetcher.examples import read_example_files
from driftcheck.fetcher.previous import PublishedChart, choose_previous
from driftcheck.fetcher.source import PublishedVersion, Source, base_name
from driftcheck.fetcher.tags import TagPosition, TagSeries, with_tag_versions
from driftcheck.runtime.access import is_loopback, without_user
from driftcheck.runtime.cache import Cache, Key
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import KUSTOMIZATIONS, Files, SizeBudget, boundary_of, require_inside
from driftcheck.runtime.git import Repository, checkout, fetch_commit
from driftcheck.runtime.http import OfflineError

_MOST_TAGS_TRIED = 50


class GitRepository(Source):
    """The source `git:URL[@REF][#PATH]`: a path in a local or remote git repository."""

    prefix = "git:"
    form = "git:URL[@REF][#PATH]"
    location_pattern = r"(?!-|[\w+.-]*::|ext://|\w+://-).+"
    has_versions = True
    follows_release = False

    @property
    def name(self) -> str:
        """The last part of the selected path, or else of the repository."""
        if self.selector:
            return base_name(self.selector)
        return super().name if self.is_remote else base_name(os.path.abspath(self.location))

    @property
    def is_remote(self) -> bool:
        """Whether the location is a URL or an ssh address, and not a path."""
        return re.match(r"\w+://|[^/]{2,}:", self.location) is not None

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        return self if self.is_remote else replace(self, location=relocate(self.location))

    def chart_name(self, runtime: Runtime) -> str:
        """Return the name in Chart.yaml, which its tags use. The directory's name can differ from it."""
        with suppress(CheckError):
            if chart := self.at(None).fetch(runtime).chart:
                return chart.name
        return self.name

    def is_about_to_be_tagged(self, runtime: Runtime) -> bool:
        """Tell whether this is a local repository's next release: no tag yet, and later than those that HEAD has."""
        if self.is_remote or not self.version:
            return False
        local, (prefix, number) = self._open_local(runtime), versions.split_tag(self.version)
        wanted = versions.parse(number)
        if wanted is None or any(map(local.commit, versions.spellings(self.version))) or local.is_shallow():
            return False
        tags = map(versions.split_tag, local.tags(merged="HEAD"))
        earlier = [version for start, text in tags if start == prefix and (version := versions.parse(text))]
        return bool(earlier) and wanted > max(earlier)

    def previous_to(self, runtime: Runtime, current: FetchedContent) -> Self | None:
        """Choose the tag that users upgrade from. Tags often count the operator's versions, so the chart is asked."""
        if self.fixed_version:
            return self
        every = self._tag_series(runtime, current.chart.name if current.chart else None)
        now, has_branched = current.label or "", partial(self._has_branched, runtime)
        choices = (
            choose_previous(runtime, current, now, self._tagged_charts(runtime, series, now), has_branched)
            for series in every
        )
        found = [choice for choice in choices if choice]
        if not found and not self.is_remote and self._open_local(runtime).is_shallow():
            raise CheckError(
                f"{self}: this shallow clone has no tag with an earlier chart. Fetch the tags; in a workflow, check "
                "out with fetch-depth: 0."
            )
        newest = next(iter(versions.newest_first((chart.version for chart in found), prereleases=True)), None)
        return next((chart.source for chart in found if newest in (None, chart.version)), None)

    def _tagged_charts(self, runtime: Runtime, series: TagSeries, now: str) -> Iterator[PublishedChart[Self]]:
        """Yield the chart at each tag that has one, newest first."""
        ordered, ours = versions.newest_first(series), versions.parse(now)
        tried = 0
        while ordered and (tried := tried + 1) <= _MOST_TAGS_TRIED:
            version = ordered.pop(0)
            tagged = self.at(series[version])
            try:
                label = tagged.fetch(runtime).label or ""
            except NotFoundError:
                continue
            yield PublishedChart(tagged, label)
            if ours and versions.parse(label) == versions.parse(version):
                # These tags count the chart's versions, so the other later ones need not be fetched.
                ordered = [each for each in ordered if ours >= (versions.parse(each) or ours)]

    def _has_branched(self, runtime: Runtime, earlier: Self, newest: Self) -> bool:
        """Tell whether HEAD comes from the earlier tag and not from the newest, as a maintenance branch does."""
        reached = [] if self.is_remote else self._open_local(runtime).tags(merged="HEAD")
        return earlier.version in reached and newest.version not in reached

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        ref, commit = self._resolve_ref(runtime, self.version or app_version)
        key = ["git", without_user(self.location), commit, self.selector]
        content = runtime.memo.once(json.dumps(key), lambda: self._read_commit(runtime, commit, key))
        content = with_tag_versions(content, lambda: self._tag_position(runtime, ref, commit))
        hint = "Name the CRDs' directory with #PATH."
        return replace(content, version=None if content.chart else ref, root=None, hint=hint, commit=commit)

    def _tag_position(self, runtime: Runtime, ref: str, commit: str) -> TagPosition:
        """Return where a commit stands among the repository's tags."""
        every = [item.version for item in self._list_versions(runtime)]
        if ref in every:
            return TagPosition(every, [ref], [ref])
        if self.is_remote:
            at_commit = [tag for tag in every if self._remote_refs(runtime)[f"refs/tags/{tag}"] == commit]
            return TagPosition(every, [], at_commit)
        local = self._open_local(runtime)
        return TagPosition(every, local.tags(merged=commit), local.tags(points_at=commit))

    def _list_versions(self, runtime: Runtime) -> list[PublishedVersion]:
        if self.is_remote:
            refs = self._remote_refs(runtime)
            tags = [ref.removeprefix("refs/tags/") for ref in refs if ref.startswith("refs/tags/")]
        else:
            tags = self._open_local(runtime).tags()
        return list(map(PublishedVersion, versions.drop_build_ids(tags)))

    def _read_commit(self, runtime: Runtime, commit: str, key: Key) -> FetchedContent:
        """Read the selected files at a commit. A remote's are cached for --offline."""
        from driftcheck.runtime.archives import pack  # noqa: PLC0415

        if self.is_remote and runtime.offline:
            return self._read_cached(runtime.cache, key)
        with self._check_out(runtime, commit) as top:
            _rename_chart_template(top, self.selector)
            content = content_from_path(runtime, top, self.selector, top)
        if self.is_remote:
            runtime.cache.put(key, bytes([content.is_traceable]) + pack(content.files()))
        return content

    def fetch_examples(self, runtime: Runtime, commit: str, kinds: list[str]) -> Files:
        """Return the files of a commit that may hold objects of these kinds. A remote's are cached."""
        from driftcheck.runtime.archives import pack  # noqa: PLC0415

        if not self.is_remote:
            return read_example_files(self._open_local(runtime).scratch_clone(commit), commit, kinds)
        key = ["git examples", without_user(self.location), commit, kinds]
        if runtime.offline or runtime.cache.has(key):
            return self._read_cached(runtime.cache, key).files()
        files = read_example_files(fetch_commit(runtime.programs, self._url, commit), commit, kinds)
        runtime.cache.put(key, bytes([True]) + pack(files))
        return files

    def temporary_checkout(self, runtime: Runtime) -> AbstractContextManager[Path]:
        """Return a context manager that checks the files out into a directory, and removes it afterwards."""
        with self.named_in_errors():
            if self.is_remote and runtime.offline:
                raise OfflineError(self.text)
            return self._check_out(runtime, self._resolve_ref(runtime, self.version)[1])

    @contextmanager
    def _check_out(self, runtime: Runtime, commit: str) -> Iterator[Path]:
        if self.is_remote:
            top = checkout(runtime.programs, self._url, commit, self.selector)
        else:
            top = self._open_local(runtime).copy_at(commit, self.selector)
        try:
            yield top
        finally:
            shutil.rmtree(top, ignore_errors=True)  # A history would otherwise fill the disk.

    def _read_cached(self, cache: Cache, key: Key) -> FetchedContent:
        from driftcheck.runtime.archives import unpack  # noqa: PLC0415

        data = cache.get(key)
        if data is None:
            raise OfflineError(self.text)
        files = unpack(self.name, data[1:], SizeBudget())
        return content_from_files(cache, files if isinstance(files, dict) else {}, is_traceable=bool(data[0]))

    def _open_local(self, runtime: Runtime) -> Repository:
        if not os.path.isdir(self.location):
            raise NotFoundError(f"{self.location} does not exist. Check the path.")
        return Repository(runtime.programs, self.location, offline=runtime.offline)

    @property
    def _url(self) -> str:
        """The location, once it is known not to send credentials over plain http."""
        if re.match(r"http://[^/]*@", self.location) and not is_loopback(self.location):
            raise CheckError("credentials are not sent over plain http. Use https.")
        return self.location

    def _remote_refs(self, runtime: Runtime) -> dict[str, str]:
        """Return the commit of each of the remote's tags and branches, by ref."""
        key = ("git refs", without_user(self.location))

        def read() -> dict[str, str]:
            if runtime.offline:
                if (saved := runtime.cache.get_json(key)) is None:
                    raise OfflineError(self.location)
                return dict(saved)
            nowhere = Repository(runtime.programs, runtime.workspace.scratch())
            patterns = ("HEAD", "refs/heads/*", "refs/tags/*")
            lines = str(nowhere.git.ls_remote("--", self._url, patterns)).splitlines()
            # An annotated tag is followed by the commit that it points to.
            refs = {name.removesuffix("^{}"): commit for commit, _, name in (line.partition("\t") for line in lines)}
            runtime.cache.put_json(key, refs)
            return refs

        return runtime.memo.once(key, read)

    def _resolve_ref(self, runtime: Runtime, wanted: str | None) -> tuple[str, str]:
        """Find a ref, with or without a leading `v`. Return it as the repository spells it, and its commit."""
        tried = versions.spellings(wanted) if wanted else ("HEAD",)
        for ref in tried:
            if not self.is_remote:
                commit = self._open_local(runtime).commit(ref)
            elif re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
                commit = ref
            else:
                refs = self._remote_refs(runtime)
                commit = refs.get(f"refs/tags/{ref}") or refs.get(f"refs/heads/{ref}") or refs.get(ref)
            if commit:
                return ref, commit
        every = self._tag_series(runtime, self.name)
        tags = (series[version] for series in every for version in versions.newest_first(series))
        raise NotFoundError(
            f"it has no tag or branch {' or '.join(tried)}. Name one, or a full commit id, with @REF. Its newest tags "
            f"are: {join_names(tags)}."
        )


def _rename_chart_template(top: Path, selector: str | None) -> None:
    """Rename Chart.template.yaml to Chart.yaml in our copy.

    Some projects commit only that, for their build to fill in.
    """
    directory = top / (selector or "").strip("/")
    if os.path.isfile(directory / "Chart.template.yaml") and not os.path.lexists(directory / "Chart.yaml"):
        require_inside(directory, top)
        (directory / "Chart.template.yaml").rename(directory / "Chart.yaml")


def as_git_source(local: Source) -> GitRepository:
    """Return the git source for a path in the working tree, so that it can be read at other refs."""
    path = Path(local.location).resolve()
    top = boundary_of(path)
    if not (top / ".git").exists():
        raise CheckError(f"{local} is in no git checkout, so it has no earlier versions.")
    inner = path.parent if path.name in ("Chart.yaml", *KUSTOMIZATIONS) else path
    selector = (inner.relative_to(top) / (local.selector or "")).as_posix()
    return GitRepository(os.path.relpath(top), None, None if selector == "." else selector)
