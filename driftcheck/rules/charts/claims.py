"""All that is said about a side as a chart."""

from collections.abc import Iterator

from driftcheck.crd.definition import Bundle, Crd
from driftcheck.rules.charts.size import release_size
from driftcheck.rules.charts.webhook import webhook_service
from driftcheck.rules.rule import Claim, without_known


def chart_claims(bundle: Bundle, known: Bundle | None) -> Iterator[tuple[Claim, Crd | None]]:
    """Each claim with the copy of a CRD that it is about. A trap that the `known` side has too is left out."""
    for name, copies in bundle.by_name.items():
        before = known.first(name) if known else None
        shared = list(webhook_service(before, known.rendering)) if known and before else []
        for crd in copies:
            for claim in without_known(list(webhook_service(crd, bundle.rendering)), shared):
                yield claim._replace(crd=name), crd
    yield from ((claim, None) for claim in release_size(bundle))
