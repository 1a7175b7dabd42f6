"""Random upgrades of CRDs on the real server: harm that `diff` passes, and errors that the server does not confirm."""

import json

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING, admit, find_lost_keys, read_back, to_storage, value_at, version_of
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.answers import simulate_attempt
from driftcheck.objects.attempts import Attempt
from driftcheck.prove.objects import ObjectReply
from driftcheck.prove.trials import Trial, TrialOutcome, run_trials
from driftcheck.prove.verdicts import find_pruned, judge_trial
from driftcheck.witness.replay import simulate_label
from tests.prove import random_upgrades
from tests.prove.tally import Tally, seeds
from tests.support import generate
from tests.support.build import as_yaml, parsed, write

KUBE = (1, 34)
AT_ONCE = 12
OBJECTS_MADE = 60


def test_diff_and_the_model_agree_with_the_server(cluster):
    tally, cases = Tally(), seeds("PROVE_PAIRS", 12)
    for start in range(0, len(cases), AT_ONCE):
        pairs = {
            seed: (random, valid_pair(cluster, tally, seed, random)) for seed, random in cases[start : start + AT_ONCE]
        }
        sides = [
            write(f"{start}-{side}.yaml", as_yaml(*(pair[side].body for _, pair in pairs.values()))) for side in (0, 1)
        ]
        findings = cluster.proved(*sides).active("error", "warning")
        trials = {seed: worth_sending(random, *pair) for seed, (random, pair) in pairs.items()}
        outcomes = iter(run_trials(cluster.client, [trial for each in trials.values() for trial in each]))
        for seed, (_, (old, new)) in pairs.items():
            runs = [(trial, next(outcomes)) for trial in trials[seed]]
            case = {"seed": seed, "old": old.body, "new": new.body}
            hold_model(tally, case, runs)
            hold_diff(tally, case, runs, [each for each in findings if each.crd == old.name])
    tally.close()
    assert tally.counts["pairs with harm"] and tally.counts["errors confirmed"]


def valid_pair(cluster, tally, seed, random):
    """The old one stores some object. Each CRD that is made on the way is a question for the linter."""
    while True:
        bodies = random_upgrades.upgrade(random, f"kind{seed}s")
        refusals = [cluster.refusal(body) for body in bodies]
        for body, words in zip(bodies, refusals, strict=True):
            tally.counts["CRDs refused" if words else "CRDs accepted"] += 1
            if generate.is_valid(body) == bool(words):
                tally.disagree("lint passes" if words else "lint refuses", seed=seed, new=body, server=words)
        old, new = map(parsed, bodies)
        if not any(refusals) and any("spec" in body for body in objects(random, old) if is_stored_whole(body, old)):
            return old, new


def objects(random, crd):
    served = nodes.served_versions(crd.spec)
    return [random_upgrades.resource(random, crd.body, random.choice(served)) for _ in range(OBJECTS_MADE) if served]


def worth_sending(random, old, new):
    """The model picks, from many requests, those that it takes to be harmed. The others are picked blindly."""
    picked = []
    for trials in requests(random, old, new):
        harmed = (trial for trial in trials if harm(trial, modelled_outcome(trial)))
        picked += [*filter(None, [next(harmed, None)]), *random.sample(trials, min(2, len(trials)))]
    return picked


def requests(random, old, new):
    """Creates, objects that are written back, updates, and labels that are added through a new preferred version."""
    served, made = nodes.served_versions(old.spec), objects(random, old)
    stored = [body for body in made if is_stored_whole(body, old)]
    edits = [(body, random_upgrades.blend(random, body, random.choice(made))) for body in stored * 2]
    preferred = nodes.served_versions(new.spec) and nodes.preferred_version(new.spec)
    labelled = [
        (body, sent)
        for body in (stored if preferred and preferred not in served else ())
        if survives_a_label(body, old) and (sent := read_back(to_storage(body, old.spec), new.spec, preferred).stored)
    ]
    return [
        [Trial(old, new, body, writes_status=False) for body in made],
        [Trial(old, new, body, body) for body in stored],
        [Trial(old, new, edit | {"apiVersion": body["apiVersion"]}, body) for body, edit in edits],
        [Trial(old, new, sent, body) for body, sent in labelled],
    ]


def survives_a_label(body, crd):
    """What a label through the reference's own preferred version erases is no harm of the candidate's."""
    labelled = simulate_label(to_storage(body, crd.spec), crd.spec).answer.stored
    return labelled and not any(find_lost_keys(content(body), content(labelled)))


def is_stored_whole(body, crd):
    created, whole = admit(body, crd.spec), admit(body, crd.spec, with_status=True)
    return created.stored and whole.stored and not any(find_lost_keys(body, whole.stored))


def admission(trial, crd):
    sent = None if trial.sent is trial.stored else trial.sent
    if sent and trial.stored and version_of(sent) != version_of(trial.stored) and crd is trial.old:
        sent = None
    attempt = Attempt(crd.name, *(body and resource(body) for body in (sent, trial.stored)))
    return simulate_attempt(attempt, crd.spec, trial.old.spec, KUBE).admission


def modelled(trial, crd):
    """What the object is after the request, or None if that is refused."""
    after = admission(trial, crd).stored
    if after and trial.stored:
        return read_back(to_storage(after, crd.spec), crd.spec, version_of(trial.stored)).stored or after
    return after


def modelled_outcome(trial):
    answers = (modelled(trial, crd) for crd in (trial.old, trial.new))
    return TrialOutcome(*(ObjectReply(200 if stored else 422, stored, "") for stored in answers))


def resource(body):
    return Resource(DocumentReader().file("object.json", json.dumps(body).encode())[0])


def content(body, parts=("spec", "status")):
    return body and {key: body.get(key) for key in parts}


def harm(trial, outcome):
    """The server's words, if the reference takes the request whole and the candidate does not."""
    kept = outcome.before.stored
    if kept is None or any(find_lost_keys(content(trial.sent), content(kept))):
        return None
    is_lost = outcome.after.stored and not all(is_default(trial, keys, outcome) for keys in find_pruned(trial, outcome))
    verdicts = (judge_trial(effect, trial, outcome) for effect in ("rejected", "pruned")[: 1 + bool(is_lost)])
    return next((words or "refused" for proof, words in verdicts if proof == "confirmed"), None)


def is_default(trial, keys, outcome):
    """A null that takes its default, and a status that was only a default, are changed defaults and not lost data."""
    if value_at(outcome.before.stored, keys) is None:
        return value_at(outcome.after.stored, keys) is not MISSING
    return keys[0] not in (*random_upgrades.comparable_parts(trial.old), "metadata") and not trial.writes_status


def hold_model(tally, case, runs):
    for trial, outcome in runs:
        parts = random_upgrades.comparable_parts(trial.old)
        for side, reply in zip(("old", "new"), outcome, strict=True):
            if reply.code:
                tally.counts["updates" if trial.stored else "creates"] += 1
                ours = content(modelled(trial, getattr(trial, side)))
                if admission(trial, getattr(trial, side)).unchecked:
                    tally.counts["requests with a rule that the model did not run"] += 1
                elif content(ours, parts) != content(reply.stored, parts):
                    theirs = content(reply.stored) or reply.words
                    request = {"stored": trial.stored, "sent": trial.sent, "side": side}
                    tally.disagree("the model differs", **case, **request, ours=ours, server=theirs)


def hold_diff(tally, case, runs, findings):
    errors = [each for each in findings if each.severity == "error"]
    harmed = [(trial, words) for trial, outcome in runs if (words := harm(trial, outcome))]
    is_harmful = bool(harmed) or any(each.proof == "confirmed" for each in errors)
    tally.counts["pairs with harm" if is_harmful else "pairs without harm"] += 1
    case = case | {"rules": [f"{each.rule} {each.path} {each.proof}" for each in findings]}
    if harmed and not errors:
        trial, words = harmed[0]
        tally.disagree("harm passes", **case, stored=trial.stored, sent=trial.sent, server=words)
    for error in errors:
        tally.counts[f"errors {error.proof}" + (f": {error.rule}" if error.proof != "confirmed" else "")] += 1
        if error.proof == "refuted" or error.rule == "server-refused":
            witness = {"stored": error.stored_witness, "sent": error.witness}
            tally.disagree(
                f"{error.rule} is {error.proof}", **case, **witness, server=error.proof_detail or error.message
            )
    if not is_harmful and any(each.effect != "altered" for each in errors):
        tally.disagree("fails without harm", **case, server=[each.proof_detail or each.message for each in errors])
