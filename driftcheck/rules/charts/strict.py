"""Keys that the server would drop from a CRD, and that server-side apply refuses."""

from collections.abc import Iterator

from driftcheck.rules.charts.rollout import Rollout, Said, as_error
from driftcheck.rules.lint.hazards import KEY_DROPPED
from driftcheck.rules.rule import Claim
from driftcheck.values import show


def undeclared_keys(rollout: Rollout) -> Iterator[Said]:
    for name, sent in rollout.sent.items():
        for crd in (crd for _, crd in sent if crd.placement != "job" and not crd.is_legacy):
            for keys in crd.decoded.unknown:
                version, steps, rest = crd.place_of(keys)
                message = f": a CRD cannot have the key {show(keys[-1])}. Remove it, or correct its spelling."
                claim = Claim(KEY_DROPPED, message, steps, keys[-1], crd=name, version=version, keys=rest)
                yield rollout.under_helm(4, as_error(claim)), crd
