"""Lists the copies of a chart's CRDs that no target of the config renders."""

from dataclasses import replace

from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import join_names
from driftcheck.model import Unchecked

COPY_GAP = "copy"


def list_copies(check_run: CheckRun) -> list[str]:
    """Return the places of the copies that a check's render left out."""
    return [gap.path for gap in check_run.unchecked if gap.what == COPY_GAP]


def report_copy(place: str) -> Unchecked:
    """Make the gap for one copy that a render left out."""
    return Unchecked(COPY_GAP, "", _describe_copies([place]), path=place)


def drop_covered_copies(check_run: CheckRun, siblings: list[CheckRun]) -> CheckRun:
    """Remove the gaps for the copies that another check of the same chart rendered, and make one gap of the rest."""
    left_out = [list_copies(each) for each in siblings if not each.error]
    places = [place for place in list_copies(check_run) if all(place in others for others in left_out)]
    gaps = [gap for gap in check_run.unchecked if gap.what != COPY_GAP]
    if places:
        gaps.append(Unchecked(COPY_GAP, "", _describe_copies(places)))
    return replace(check_run, unchecked=tuple(gaps))


def _describe_copies(places: list[str]) -> str:
    return (
        f"The chart has another copy of its CRDs in {join_names(places, 3)}, which no target renders. Add a target "
        "whose set or values switch it on."
    )
