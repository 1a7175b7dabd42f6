"""history: every published chart version against its release."""

import contextlib
from dataclasses import replace

from driftcheck import versions
from driftcheck.config import Target
from driftcheck.errors import CheckError, listing
from driftcheck.fetch import sources
from driftcheck.fetch.source import PLACEHOLDER
from driftcheck.jobs.run import run
from driftcheck.jobs.settings import Settings
from driftcheck.model import Report
from driftcheck.net.session import Session


def history(session: Session, target: Target, constraint: str | None, settings: Settings) -> Report:
    known = [item.version for item in sources.published(session, target.chart)]
    chosen = versions.in_range(known, constraint or target.chart.version or "*")
    if not chosen:
        raise CheckError(
            f"{target.chart} has no stable version in that range. Its newest are: "
            f"{listing(versions.newest_first(known))}."
        )
    for release in target.release:
        if release.kind == "github" and not PLACEHOLDER.search(release.location):
            # One listing then answers for every tag. If it fails, each version says why.
            with contextlib.suppress(CheckError):
                sources.published(session, release)
    targets = [
        replace(target, name=target.name or target.chart.name, chart=target.chart._replace(version=version))
        for version in reversed(chosen)
    ]
    return run(session, targets, "history", settings)
