"""`sync --app-version`: chooses the release, and writes it into Chart.yaml."""

import re

from driftcheck import versions
from driftcheck.config.target import Target
from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.edit.chart_versions import set_version

LATEST = "latest"


def choose_app_version(runtime: Runtime, target: Target, draft: ChartDraft, asked: str) -> Files:
    """Return Chart.yaml with the asked appVersion, or no file if the chart has that one."""
    if not re.fullmatch(r"\w[\w.+-]*", asked, re.A):
        raise CheckError(f"--app-version {asked!r} is not a version. Write it as 1.2.3, or as {LATEST}.")
    current = draft.content.chart.app_version if draft.content.chart else None
    version = _find_latest(runtime, target, current) if asked == LATEST else asked
    pinned = [tag for source in target.release if (tag := source.fixed_version)]
    if len(pinned) == len(target.release) and not any(tag.endswith(version.removeprefix("v")) for tag in pinned):
        raise CheckError(
            f"--app-version {version} cannot choose a release: {target.release[0]} names its own. Take that off."
        )
    return {} if version == current else {"Chart.yaml": set_version(draft.files["Chart.yaml"], "appVersion", version)}


def _find_latest(runtime: Runtime, target: Target, current: str | None) -> str:
    """Return the newest stable release, spelled as the chart spells its own, and never older than the chart's."""
    following = [
        source
        for source in target.release
        if source.has_versions and (source.version is None or re.search(r"\{(app_)?version\}", source.version))
    ]
    if not following:
        raise CheckError(
            f"--app-version {LATEST} needs a release that follows the chart's appVersion and lists its versions, such "
            f"as github:OWNER/REPO, and {target.release[0]} is none. Write the version out."
        )
    newest = next(iter(versions.newest_first(following[0].tags(runtime))), None)
    if newest is None:
        raise CheckError(f"{following[0]} has no stable version. Write the version out.")
    if current is None:
        return newest
    own, published = versions.parse(current), versions.parse(newest)
    if own is not None and published is not None and own >= published:
        return current
    return ("v" if current.startswith("v") else "") + newest.removeprefix("v")
