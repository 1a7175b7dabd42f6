"""What a seeded search has tried, and where driftcheck and the real programs disagreed."""

import json
import os
from collections import Counter
from random import Random


def seeds(variable, default):
    """A case's number and a generator for it alone, so that PROVE_SEED=N with a count of 1 repeats case N."""
    first = int(os.environ.get("PROVE_SEED", 1))
    return [(seed, Random(seed)) for seed in range(first, first + int(os.environ.get(variable, default)))]


class Tally:
    def __init__(self):
        self.counts = Counter()
        self._disagreements = []

    def disagree(self, kind, **case):
        """PROVE_LOG names a file that gets each case whole, as a line of JSON."""
        self.counts[f"DISAGREE: {kind}"] += 1
        self._disagreements.append(line := json.dumps({"kind": kind} | case))
        if path := os.environ.get("PROVE_LOG"):
            with open(path, "a") as log:
                print(line, file=log)

    def close(self):
        print(*(f"\n{number:7} {what}" for what, number in sorted(self.counts.items())))
        assert not self._disagreements, "\n".join(self._disagreements[:5])
