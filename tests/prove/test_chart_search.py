"""Random charts: what `lint`, `diff` and `diff kube:` say, and what the real Helm 3 and 4 then do."""

import os
from typing import NamedTuple

import driftcheck
from tests.prove import random_charts
from tests.prove.tally import Tally, seeds
from tests.support.build import chart, crd, parsed

NOT_STOPPING = ("crd-never-installed", "crd-never-served")
BY_THE_SERVER = ("stored-version-dropped", "immutable-field-changed")


class Fate(NamedTuple):
    """Of one install or upgrade. Where it fails, nothing else counts."""

    fails: bool = False
    deleted: frozenset = frozenset()
    has_unserved: bool = False
    behind: frozenset = frozenset()
    """The CRDs that the chart ships once and always, and that the cluster lacks or has in another form."""

    def __str__(self):
        return " and ".join(name for name, value in self._asdict().items() if value) or "fine"


def test_our_answer_is_helms(cluster):
    tally = Tally()
    for seed, random in seeds("PROVE_CHARTS", 6):
        Case(cluster, tally, seed, random, 3 + seed % 2).play()
        cluster.clear()
    tally.close()
    assert any(what.startswith("diff kube:") for what in tally.counts)


def test_the_rehearsal_refutes_nothing_and_finds_nothing_new(cluster):
    tally = Tally()
    for seed, random in seeds("PROVE_REHEARSALS", 1):
        case = Case(cluster, tally, seed, random, 4)
        if driftcheck.diff(*case.charts).exit_code == 2:
            tally.counts["no CRDs to look at"] += 1
            continue
        found = cluster.proved(*case.charts)
        tally.counts["not rehearsed in full" if found.unchecked else "rehearsed"] += 1
        for finding in found.findings:
            tally.counts[f"{finding.severity}s {finding.proof}"] += 1
            if finding.proof == "refuted" or finding.rule in ("helm-refused", "helm-lost-crd", "server-refused"):
                case.disagree(f"{finding.rule} is {finding.proof}", found, helm=finding.proof_detail)
    tally.close()


class Case:
    def __init__(self, cluster, tally, seed, random, major):
        self.cluster, self.tally, self.seed, self.random = cluster, tally, seed, random
        self.major = major
        self.release = {"release_name": f"r{seed}", "namespace": random.choice(("default", "operators"))}
        parts = [first := random_charts.chart_parts(random), random_charts.next_parts(random, first)]
        self.parts = [random_charts.without_races(each, major) for each in parts]
        self.files = [random_charts.chart_files(random, each) for each in self.parts]
        self.charts = [
            chart(os.path.abspath(f"{seed}/{number}"), files, version=f"{number}.0.0")
            for number, files in enumerate(self.files, 1)
        ]
        self.neighbour = None

    def play(self):
        old, new = self.charts
        installed, words = self.helm("install", old, self.parts[0])
        self.compare("lint", driftcheck.lint(old, **self.release), installed, words, self.parts[0])
        if installed.fails:
            return
        self.add_neighbour()
        answers = {"diff kube:": driftcheck.diff("kube:", new)}
        (live,) = answers["diff kube:"].results
        if "--release-name" in f"{live.error} {live.unchecked}":
            self.tally.counts["diff kube: asks for --release-name"] += 1
            answers["diff kube:"] = driftcheck.diff("kube:", new, **self.release)
        if self.neighbour in (None, "gizmos"):
            answers["diff"] = driftcheck.diff(old, new, **self.release)
        upgraded, words = self.helm("upgrade", new, self.parts[1])
        for command, report in answers.items():
            self.compare(command, report, upgraded, words, self.parts[1])

    def add_neighbour(self):
        """Another release with a CRD in the same group, which may be one that the new chart has too."""
        plural = self.random.choice((None, None, None, "gizmos", "gadgets"))
        if plural and f"{plural}.example.test" not in self.cluster.crds():
            other = chart(f"{self.seed}/other", {"templates/c.yaml": crd(plural=plural)}, name="other")
            assert self.cluster.helm("install", "other", other, major=self.major).returncode == 0
            self.cluster.settle()
            self.neighbour = plural

    def helm(self, verb, directory, parts):
        before = self.cluster.crds()
        name, namespace = self.release.values()
        done = self.cluster.helm(verb, name, directory, "--namespace", namespace, major=self.major)
        if done.returncode:
            return Fate(fails=True), done.stderr
        served, after = self.cluster.settle(), self.cluster.crds()
        uids = {name: body["metadata"]["uid"] for name, body in after.items()}
        deleted = {name for name, body in before.items() if uids.get(name) != body["metadata"]["uid"]}
        behind = {
            name
            for name, body in self.always_shipped(parts).items()
            if name not in deleted and (name not in after or parsed(after[name]).spec != parsed(body).spec)
        }
        return Fate(False, frozenset(deleted), len(served) < len(after), frozenset(behind)), done.stderr

    def always_shipped(self, parts):
        return {
            name: body
            for name, body in random_charts.always_shipped(parts).items()
            if name.partition(".")[0] != self.neighbour
        }

    def compare(self, command, report, fate, words, parts):
        (found,) = report.results
        if found.error and " no CRDs" in found.error:
            self.tally.counts[f"{command} has no CRDs to look at"] += 1
        elif found.error:
            self.disagree(f"{command} gives no answer", found, helm=f"{fate} {words}")
        elif fate.fails and any(
            " can fail at " in each.message or " unless another chart " in each.message for each in found.findings
        ):
            self.tally.counts[f"{command} warns of a failure"] += 1
        else:
            ours = foreseen(found, self.major, self.always_shipped(parts))
            self.tally.counts[f"{command} {fate}"] += 1
            if ours != fate:
                self.disagree(f"{command} says {ours}, helm {fate}", found, helm=words)

    def disagree(self, kind, found, **details):
        said = found.error or [
            f"{each.severity} {each.rule} {each.crd}: {each.message}" for each in found.active("error", "warning")
        ]
        parts = [[part._asdict() for part in each] for each in self.parts]
        setting = {"major": self.major, "neighbour": self.neighbour, "parts": parts}
        self.tally.disagree(kind, seed=self.seed, **setting, old=self.files[0], new=self.files[1], ours=said, **details)


def foreseen(found, major, always_shipped):
    findings = [each for each in found.findings if each.candidate != f"Helm {7 - major}"]
    errors = [each for each in findings if each.severity == "error"]
    stale = {each.crd for each in findings if each.rule == "crds-not-upgraded"}
    # The server would refuse a CRD that Helm does not send.
    sent = [each for each in errors if not (each.rule in BY_THE_SERVER and each.crd in stale)]
    if any(each.effect == "invalid" and each.rule not in NOT_STOPPING for each in sent):
        return Fate(fails=True)
    return Fate(
        False,
        frozenset(each.crd for each in errors if each.effect == "deleted"),
        any(each.rule == "crd-never-served" for each in errors),
        frozenset(stale | {each.crd for each in errors if each.rule == "crd-never-installed"}) & set(always_shipped),
    )
