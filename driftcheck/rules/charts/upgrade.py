"""What `helm upgrade` does with each CRD."""

import re
from collections.abc import Iterator

from driftcheck.crd.definition import KEEP, Bundle, Placement
from driftcheck.rules.charts.deployers import Install
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.values import same


def upgrade_claims(old: Bundle, new: Bundle, install: Install) -> Iterator[Claim]:
    if old.rendering and new.rendering:
        for name in sorted(old.by_name.keys() | new.by_name.keys()):
            yield from (claim._replace(crd=name) for claim in _moved(old, new, name, install))


CRD_DELETED_ON_UPGRADE = Rule(
    "crd-deleted-on-upgrade",
    "deleted",
    "A CRD left the chart's templates, even if only for `crds/`. Helm deletes it, and Kubernetes then deletes "
    "all its objects.",
    "Ship `helm.sh/resource-policy: keep` on it in an earlier chart.",
    line=Line.UPGRADE,
)
CRD_NEEDS_ADOPTION = Rule(
    "crd-needs-adoption",
    "invalid",
    "A CRD moved into the templates. Helm refuses to take over an object that lacks its ownership marks.",
    "Put the message's command in the upgrade notes.",
    line=Line.UPGRADE,
)
CRDS_NOT_UPGRADED = Rule(
    "crds-not-upgraded",
    "hazard",
    "A CRD in `crds/` is new or changed, and `helm upgrade` never reads that directory.",
    "Put the message's command in the upgrade notes.",
    line=Line.UPGRADE,
)


def _moved(old: Bundle, new: Bundle, name: str, install: Install) -> Iterator[Claim]:
    ways = install.ways
    before, after = _placement(old, name), _placement(new, name)
    if before == "templates" and after != "templates" and ways.keeps_record and not _is_kept(old, name):
        where = {None: "is gone", "crds": "moved to crds/", "hook": "became a hook"}[after]
        message = (
            f"helm upgrade deletes this CRD and all its objects: it was a template and {where}. Publish a chart that "
            f"annotates it {KEEP}: keep first, or run:"
        )
        keep = ("kubectl", "annotate", "crd", _argument(name), f"{KEEP}=keep")
        yield Claim(CRD_DELETED_ON_UPGRADE, message, None, before, after, commands=(keep,))
    elif before in ("crds", "hook") and after == "templates" and not ways.adopts:
        message = "helm upgrade stops at this CRD, which moved into the templates but is not owned by the release. Run:"
        label = ("kubectl", "label", "crd", _argument(name), "app.kubernetes.io/managed-by=Helm", "--overwrite")
        owner = (
            f"meta.helm.sh/release-name={install.release_name or 'RELEASE'}",
            f"meta.helm.sh/release-namespace={install.namespace or 'NAMESPACE'}",
        )
        annotate = ("kubectl", "annotate", "crd", _argument(name), *owner, "--overwrite")
        yield Claim(CRD_NEEDS_ADOPTION, message, None, before, after, commands=(label, annotate))
    elif after == "crds" and not (ways.updates_crds if before else ways.creates_crds):
        installed, shipped = old.first(name), new.by_name[name][0]
        if not (installed and (installed.has_spec_of(shipped) or same(installed.spec, shipped.spec))):
            message = (
                f"helm upgrade never {'updates' if installed else 'creates'} this CRD, because it is in crds/. Unpack "
                "the new chart and run:"
            )
            apply = ("kubectl", "apply", "--server-side", "--force-conflicts", "-f", _argument(shipped.document.file))
            yield Claim(CRDS_NOT_UPGRADED, message, None, before, after, commands=(apply,))


def _placement(bundle: Bundle, name: str) -> Placement | None:
    """Of several, the one that decides: Helm owns whatever is among its templates."""
    places = {crd.placement for crd in bundle.placements.get(name, ())}
    order: tuple[Placement, ...] = ("templates", "hook", "crds")
    return next((place for place in order if place in places), None)


def _is_kept(bundle: Bundle, name: str) -> bool:
    return any(crd.annotations.get(KEEP) == "keep" for crd in bundle.placements[name])


def _argument(text: str) -> str:
    """A name that no program takes for an option."""
    return re.sub(r"^-", "./-", text)
