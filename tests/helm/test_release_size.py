"""The shortcuts in estimating a release's Secret agree with compressing all of it."""

import random

from driftcheck.helm import release_size
from driftcheck.helm.render import RenderedPiece
from driftcheck.rollout.size import SECRET_BYTES


def estimate(data):
    return release_size.estimate_secret_bytes({"templates/a": data}, [RenderedPiece("templates/a", "templates", data)])


def test_a_huge_release_is_measured_by_its_start(monkeypatch):
    data = random.Random(1).randbytes(1_000_000).hex().encode()
    whole = estimate(data)
    monkeypatch.setattr(release_size, "_MOST_COMPRESSED", 3_000_000)
    assert estimate(data) != whole and abs(estimate(data) - whole) < whole / 50


def test_a_huge_release_that_compresses_well_is_not_too_big(monkeypatch):
    data = random.Random(1).randbytes(150).hex().encode() * 10_000
    monkeypatch.setattr(release_size, "_MOST_COMPRESSED", 3_000_000)
    assert estimate(data) < SECRET_BYTES
