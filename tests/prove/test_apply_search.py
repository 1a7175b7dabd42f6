"""Random server-side applies on the real server, by two writers and across a change of CRD.

A deployer applies an object and another writer adds to it. The deployer then applies it again, edited or not, as a dry
run under the old CRD and under the new. The model must give each answer, and the findings must match the harm.
"""

import json
from dataclasses import replace

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING, admit, find_lost_keys, value_at, version_of
from driftcheck.apiserver.apply.applier import FLUX, HELM, ServerSideApplier
from driftcheck.apiserver.apply.ownership import locate_field, read_managers
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.objects.answers import simulate_attempt
from driftcheck.objects.attempts import Attempt
from driftcheck.objects.manifests import check_object
from driftcheck.prove import definitions
from driftcheck.prove.client import run_concurrently
from driftcheck.prove.objects import ObjectClient
from driftcheck.rules.rule import DiffContext
from tests.prove import random_upgrades
from tests.prove.tally import Tally, seeds
from tests.support import generate
from tests.support.build import parsed

KUBE = (1, 34)
AT_ONCE = 50
OTHER_WRITER = ServerSideApplier("operator", forces=True)


def test_server_side_applies_get_the_answer_of_the_server(cluster):
    tally, cases = Tally(), seeds("PROVE_APPLIES", 12)
    for start in range(0, len(cases), AT_ONCE):
        pairs = [Pair(cluster.client, seed, random) for seed, random in cases[start : start + AT_ONCE]]
        cluster.apply(*(pair.old.body for pair in pairs))
        run_concurrently(Pair.store_and_try, [(pair,) for pair in pairs])
        answers = cluster.apply(*(pair.new.body for pair in pairs))
        upgraded = [pair for pair, answer in zip(pairs, answers, strict=True) if answer.code < 300]
        run_concurrently(Pair.try_again, [(pair,) for pair in upgraded])
        for pair in upgraded:
            pair.judge(tally)
        definitions.remove(cluster.client, [pair.old.name for pair in pairs])
    tally.close()
    assert tally.counts["applies with harm"] and tally.counts["applies without harm"]


class Pair:
    """Two CRDs, and the applies that are tried on both."""

    def __init__(self, client, seed, random):
        self.client, self.seed, self.random = client, seed, random
        self.valid = []
        while not self.valid:
            bodies = random_upgrades.upgrade_of_merging(random, f"kind{seed}s")
            self.old, self.new = map(parsed, bodies)
            if all(map(generate.is_valid, bodies)) and (served := nodes.served_versions(self.old.spec)):
                self.made = [random_upgrades.resource(random, bodies[0], random.choice(served)) for _ in range(12)]
                self.valid = [body for body in self.made if is_accepted(body, self.old)]
        self.applies = []
        self.parts = random_upgrades.comparable_parts(self.old)

    def store_and_try(self):
        random = self.random
        for number in range(3):
            slot = ObjectClient(self.client, self.old, self.old.group, f"n{number}")
            applier = random.choice((FLUX, FLUX, HELM))
            first = random.choice(self.valid if number else self.made)
            stored = slot.apply(first, applier).stored if number else None
            if stored and random.random() < 0.8:
                theirs = random_upgrades.part_of(random, random.choice(self.valid))
                written = slot.patch(theirs) if random.random() < 0.3 else slot.apply(theirs, OTHER_WRITER)
                stored = written.stored or stored
            if stored and version_of(stored) != (storage := nodes.storage_version(self.old.spec)):
                stored = slot.read(storage).stored or stored
            for manifest in [first, self.edit(first)] if stored else [first]:
                before = slot.apply(manifest, applier, is_kept=False)
                self.applies.append([slot, applier, stored, manifest, before])

    def edit(self, manifest):
        """Edit a manifest with parts of one that is written for either CRD, and at times in that one's version."""
        crd = self.random.choice([crd for crd in (self.old, self.new) if nodes.served_versions(crd.spec)])
        other = random_upgrades.resource(self.random, crd.body, self.random.choice(nodes.served_versions(crd.spec)))
        edited = random_upgrades.blend(self.random, manifest, other)
        return random_upgrades.with_slip(self.random, edited) if self.random.random() < 0.3 else edited

    def try_again(self):
        for each in self.applies:
            slot, applier, _, manifest, _ = each
            each.append(slot.apply(manifest, applier, is_kept=False))

    def judge(self, tally):
        tally.counts["pairs"] += 1
        for _, applier, stored, manifest, before, after in self.applies:
            attempt = Attempt("", replace(resource(manifest), applier=applier), stored and resource(stored))
            case = {"seed": self.seed, "old": self.old.body, "new": self.new.body, "applier": applier}
            case |= {"stored": stored, "sent": manifest}
            for side, crd, reply in (("old", self.old, before), ("new", self.new, after)):
                tally.counts[f"answers with HTTP {reply.code}"] += 1
                ours = simulate_attempt(attempt, crd.spec, self.old.spec, KUBE).admission
                if ours.unchecked:
                    tally.counts["answers with a rule that the model did not run"] += 1
                elif content(ours.stored, self.parts) != content(reply.stored, self.parts):
                    answers = {"ours": content(ours.stored) or str(ours.refusals), "server": content(reply.stored)}
                    tally.disagree("the model differs", **case, side=side, **answers, words=reply.words)
            # What the model did not run under the new CRD is listed as not checked, and so is no pass.
            if before.stored and not ours.unchecked:
                self.judge_findings(tally, case, attempt, before, after)

    def judge_findings(self, tally, case, attempt, before, after):
        found = check_object(attempt.manifest, self.old, self.new, DiffContext(kube=KUBE), attempt.stored)
        errors = [each.message for each in found if each.effect != "hazard"]
        is_harmed = after.stored is None or loses_written_value(attempt, before.stored, after.stored)
        tally.counts["applies with harm" if is_harmed else "applies without harm"] += 1
        answers = {"before": content(before.stored), "server": content(after.stored) or after.words}
        if is_harmed and not errors:
            tally.disagree("harm passes", **case, **answers)
        if errors and not is_harmed:
            tally.disagree("fails without harm", **case, **answers, ours=errors)


def is_accepted(body, crd):
    return isinstance(body.get("spec"), dict) and admit(body, crd.spec).stored


def resource(body):
    return Resource(DocumentReader().file("object.json", json.dumps(body).encode())[0], Origin.CLUSTER)


def content(body, parts=("spec", "status")):
    return body and {key: body.get(key) for key in parts}


def holds_data(value):
    inner = value.values() if isinstance(value, dict) else value
    return any(map(holds_data, inner)) if isinstance(value, dict | list) else True


def loses_written_value(attempt, before, after):
    """Tell whether the old CRD keeps something that a writer sent, and the new one does not.

    Defaults, a manifest's status, and lists and maps with nothing in them do not count.
    """
    lost = [keys for keys in find_lost_keys(content(before), content(after)) if holds_data(value_at(before, keys))]
    theirs = [each for each in read_managers(attempt.held or {}) if each.name != attempt.applier.manager]
    erased = [locate_field(before, path) for each in theirs for path in each.fields if not locate_field(after, path)]
    sent = {"spec": attempt.manifest.body.get("spec")}
    return any(value_at(sent, keys) is not MISSING for keys in lost) or any(
        keys and holds_data(value_at(before, keys)) for keys in erased
    )
