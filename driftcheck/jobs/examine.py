"""From two sides' CRDs to findings."""

from collections.abc import Iterator
from typing import Any

from driftcheck.differ.crds import compare, conflicts
from driftcheck.differ.objects import crd_name_of, object_claims, object_name
from driftcheck.differ.site import Sides
from driftcheck.differ.upgrade import upgrade_claims
from driftcheck.errors import CheckError, listing
from driftcheck.fetch.files import Budget, Files
from driftcheck.fetch.load import no_crds, unpacked
from driftcheck.jobs.head_start import use_the_wait
from driftcheck.jobs.locate import Locator
from driftcheck.jobs.sides import Fetched
from driftcheck.linter.crds import lint
from driftcheck.linter.packaging import bundle_claims
from driftcheck.model import Claim, Finding, Location, Result, path_text
from driftcheck.net.session import Session
from driftcheck.normalize.crd import Bundle, Crd
from driftcheck.normalize.documents import Document, Reader
from driftcheck.rules import EFFECT_RANK, RULES
from driftcheck.schema import nodes
from driftcheck.schema.admit import version_of
from driftcheck.schema.witness import build_witness, meets_rules
from driftcheck.values import count
from driftcheck.versions import kube_minor

_NAMES = {
    "check": ("the release", "the chart"),
    "diff": ("the old version", "the new version"),
    "lint": ("", "the CRD"),
}


def examine(
    session: Session,
    command: str,
    references: list[Fetched],
    candidate: Fetched,
    manifests: Files,
    kube_version: str,
    *,
    is_proved: bool,
) -> Result:
    """A result with only its findings and counts filled in."""
    sides = Sides(*_NAMES[command], kube_minor(kube_version))
    # The references are parsed first, while helm is still rendering the candidate.
    expected = [crd for reference in references for crd in reference.bundle().crds]
    locator = Locator(candidate.content, manifests)
    if session.targets == 1:
        use_the_wait(candidate, expected, locator)
    old_bundles = [_within_groups(reference, [candidate]) for reference in references]
    new_bundle = _within_groups(candidate, references)
    old = _merged(references, old_bundles)
    new = {name: copies[0] for name, copies in new_bundle.by_name.items()}
    documents = _objects(manifests, [*old.values(), *new.values()])
    observed = [*_claims(command, old, old_bundles, new_bundle, sides), *_manifest_claims(documents, old, new, sides)]
    if manifests and not documents:
        observed.append(
            (Claim("manifests-unmatched", "No object in --manifests belongs to these CRDs, so none was tried."), None)
        )
    trials = []
    for claim, origin in observed:
        crd = origin if isinstance(origin, Crd) else new.get(claim.crd)
        location = locator.in_manifest(origin, claim) if isinstance(origin, Document) else locator.in_crd(crd, claim)
        trials.append(_finding(claim, location, old.get(claim.crd), crd))
    if is_proved:
        from driftcheck.jobs.proof import proved

        findings = proved(session, trials, old, new, documents, locator, sides)
    else:
        findings = [finding for finding, _ in trials]
    return Result(
        "",
        "pass",
        crds_compared=len(old.keys() & new.keys() if references else new),
        findings=_in_order(findings),
        crds=tuple(sorted(old.keys() | new.keys())),
        uncompared=tuple(sorted(new.keys() - old.keys())) if references else (),
        notes=tuple(_notes(old, new, documents, sides)),
    )


def _notes(
    old: dict[str, Crd], new: dict[str, Crd], documents: list[tuple[str, Document]], sides: Sides
) -> Iterator[str]:
    for name, crd in old.items():
        is_compared = name in new and not crd.has_spec_of(new[name])
        if is_compared and (keys := [str(keys[-1]) for keys, _, _ in crd.decoded.mistyped if keys[0] == "spec"]):
            yield (
                f"{name}: {listing(keys)} has the wrong type in {sides.old}, and was taken as not set. See driftcheck "
                "lint."
            )
    if documents:
        yield f"Tried {count(len(documents), 'object')} from --manifests."


def _in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    """Copies of a CRD make the same finding, which is kept once. Objects of one name are told apart by their place."""
    unique: dict[object, Finding] = {}
    for finding in sorted(findings, key=_order):
        unique.setdefault((_order(finding), finding.location if finding.object else None), finding)
    return tuple(unique.values())


def _order(finding: Finding) -> tuple[Any, ...]:
    return (
        finding.crd,
        finding.version or "",
        finding.severity != "error",
        EFFECT_RANK[finding.effect],
        finding.path,
        finding.rule,
        finding.message,
    )


def _within_groups(side: Fetched, others: list[Fetched]) -> Bundle:
    """A cluster counts only for the API groups of the other side."""
    bundle = side.bundle()
    if side.content.source.kind != "kube" or not others:
        return bundle
    groups = {crd.group for other in others for crd in other.bundle().crds}
    if crds := [crd for crd in bundle.crds if crd.group in groups]:
        return Bundle(crds)
    raise no_crds(side.content)


def _merged(references: list[Fetched], bundles: list[Bundle]) -> dict[str, Crd]:
    """A reference must say one thing about each CRD, or there is nothing to hold the candidate to."""
    source = " + ".join(str(reference.content.source) for reference in references)
    merged = {}
    for name, copies in Bundle([crd for bundle in bundles for crd in bundle.crds]).by_name.items():
        if conflicts(copies):
            places = listing(f"{crd.document.file}:{crd.document.line + 1}" for crd in copies)
            raise CheckError(
                f"{source}: {name} is defined in different ways, in {places}. Select one of them with #NAME."
            )
        spec = copies[0].document.body.get("spec")
        if not (isinstance(spec, dict) and (spec.get("versions") or spec.get("version"))):
            raise CheckError(
                f"{source}: {name} in {copies[0].document.file} has no versions. Is it a patch, or cut short?"
            )
        merged[name] = copies[0]
    run_together = (
        crd.document for crd in merged.values() if any(keys == ("kind",) for keys, _ in crd.document.duplicate_keys)
    )
    for document in (*run_together, *(document for bundle in bundles for document in bundle.swallowed)):
        raise CheckError(
            f"{source}: {document.file}:{document.line + 1} has a CRD and another object with no --- between them. "
            "Add one."
        )
    return merged


def _claims(
    command: str, old: dict[str, Crd], old_bundles: list[Bundle], bundle: Bundle, sides: Sides
) -> Iterator[tuple[Claim, Crd | None]]:
    old_rendering = old_bundles[0].rendering if old_bundles else None
    for name in sorted(old.keys() | bundle.by_name.keys()):
        before, copies = old.get(name), bundle.by_name.get(name, [])
        if conflicts(copies):
            places = listing(crd.document.file for crd in copies)
            message = (
                f"The CRD is defined in {len(copies)} different ways, in {places}, and the order of installation "
                "decides which counts."
            )
            yield Claim("crd-conflict", message, crd=name), copies[-1]
        for after in [*copies] or (None,):
            claims = [] if command == "lint" else compare(before, after, sides)
            if command == "diff":
                upgrade = upgrade_claims(before, after, between_charts=bool(old_rendering and bundle.rendering))
                is_deleted = any(claim.rule == "crd-deleted-on-upgrade" for claim in upgrade)
                claims = [claim for claim in claims if not (is_deleted and claim.rule == "crd-missing")] + upgrade
            if after:
                claims += lint(after, sides.kube, bundle.rendering, known=before, known_rendering=old_rendering)
            yield from ((claim, after) for claim in claims)
    yield from ((claim, None) for claim in bundle_claims(bundle))


def _objects(manifests: Files, crds: list[Crd]) -> list[tuple[str, Document]]:
    """The manifests' objects that belong to these CRDs, each with its CRD's name."""
    reader = Reader()
    documents = [document for name, data in unpacked(manifests, Budget()) for document in reader.file(name, data)]
    if manifests and not any("kind" in document.body for document in documents):
        raise CheckError(f"--manifests {listing(manifests)} holds no Kubernetes objects. Check the path.")
    return [(name, document) for document in documents if (name := crd_name_of(document.body, crds))]


def _manifest_claims(
    documents: list[tuple[str, Document]], old: dict[str, Crd], new: dict[str, Crd], sides: Sides
) -> Iterator[tuple[Claim, Document]]:
    for name, document in documents:
        yield from ((claim, document) for claim in object_claims(document.body, old.get(name), new.get(name), sides))


def _finding(claim: Claim, location: Location | None, old: Crd | None, new: Crd | None) -> tuple[Finding, Any]:
    """The finding, and the object that a real server could be asked about."""
    rule, witness, trial = RULES[claim.rule], None, claim.manifest
    if old and trial is None and rule.effect in ("pruned", "rejected"):
        trial = build_witness(claim, rule.effect, old.spec, new.spec if new else None)
        if trial and not meets_rules(trial, nodes.root_schema(old.spec, version_of(trial))):
            witness = trial
    finding = Finding(
        rule.id,
        rule.severity,
        rule.effect,
        claim.crd,
        claim.version,
        path_text(claim.steps),
        claim.message,
        claim.reference,
        claim.candidate,
        location,
        witness=witness,
        object=object_name(claim.manifest) if claim.manifest else None,
    )
    return finding, trial
