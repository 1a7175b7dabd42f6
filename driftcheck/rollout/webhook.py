"""Check whether the chart creates the Service at which a CRD's conversion webhook is called."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.linter.packaging import client_config
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.rendering import Rendering
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.attempts import Attempt
from driftcheck.rollout.objects import CHART_OBJECT_UNSERVED
from driftcheck.rollout.rollout import LocatedViolation, Phase, Rollout
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value

WEBHOOK_SERVICE_MISSING = Rule(
    "webhook-service-missing",
    "hazard",
    "The conversion webhook's Service is not one that the chart creates in that namespace.",
    "Template the Service's name and namespace into the CRD.",
)
OBJECT_NEEDS_MISSING_WEBHOOK = Rule(
    "object-needs-missing-webhook",
    "rejected",
    "One of your objects has to be converted, by a webhook whose Service the chart does not create. It is a warning "
    "where something else may: the chart runs no operator, the old chart lacked the Service too, or the release's "
    "namespace is not known.",
    "Install the chart in the namespace that the CRD names, or switch its webhook on.",
)


def check_webhook_service(crd: Crd, rendering: Rendering | None) -> Iterator[Violation]:
    """Report a conversion webhook whose Service the chart does not create."""
    if address := _find_missing_service(crd, rendering):
        message = (
            f"Conversion fails unless something else creates the Service {quote_value(address)}: the chart does not. "
            + ("Move the CRD from crds/ to the templates, and template" if crd.placement == "crds" else "Template")
            + " the webhook's service name and namespace."
        )
        keys = ("spec", "conversion", "webhook", "clientConfig", "service")
        yield Violation(WEBHOOK_SERVICE_MISSING, message, None, None, address, keys=keys)


def check_conversion(
    attempt: Attempt, old: Crd | None, new: Crd, old_chart: CrdSet | None, install: Rollout
) -> Iterator[Violation]:
    """Report an object that comes to need a conversion webhook whose Service the chart does not create."""
    rendering, version = install.chart.rendering, version_of(attempt.subject.body)
    address = _find_missing_service(new, rendering)
    held_as = {nodes.storage_version(old.spec)} if old and attempt.stored else set()
    if not (address and rendering) or len({version, nodes.storage_version(new.spec), *held_as}) == 1:
        return
    # A cluster's own CRD has no chart to look in, and is taken to work.
    was_missing = old is not None and address == service_address(old)
    if old and old_chart and old_chart.rendering:
        was_missing = address == _find_missing_service(old, old_chart.rendering)
    if old and was_missing and version != nodes.storage_version(old.spec):
        return
    elsewhere = [f"{namespace}/{name}" for namespace, name in rendering.services() if address.endswith(f"/{name}")]
    cause = f"the chart creates it as {elsewhere[0]}" if elsewhere else "the chart does not create it"
    is_certain = not was_missing and bool(install.install.namespace if elsewhere else rendering.objects("apps"))
    condition = "without" if is_certain else "unless something else creates"
    message = f"cannot be written {condition} the Service {quote_value(address)}, which converts it: {cause}."
    violation = Violation(OBJECT_NEEDS_MISSING_WEBHOOK, message, crd=new.name, version=version, keys=("apiVersion",))
    yield violation if is_certain else violation.as_hazard()


def check_webhook_comes_late(rollout: Rollout, old: CrdSet) -> Iterator[LocatedViolation]:
    """Report a CRD that is applied ahead of its new webhook, through which Helm must read the chart's own object."""
    rendering = rollout.chart.rendering
    if not (rollout.ways.uses_helm and rendering and old.rendering):
        return
    for name, ((at, crd), *_) in rollout.sent.items():
        installed = rollout.present.get(name)
        if at.phase is not Phase.CRDS or installed is None or _find_missing_service(crd, rendering):
            continue
        if (address := _find_missing_service(crd, old.rendering)) is None:
            continue
        stored = {rollout.identity(each) for each in old.rendering.objects(crd.group)}
        for found in rendering.objects(crd.group):
            resource = Resource(found.document)
            is_converted = version_of(resource.body) != nodes.storage_version(installed.spec)
            if resource.kind == crd.kind and is_converted and rollout.identity(found) in stored:
                message = (
                    f"{rollout.name} fails: it applies crds/ first, and Helm then reads {resource.label} through a "
                    f"webhook whose Service {quote_value(address)} only this upgrade creates. First upgrade with "
                    "spec.upgrade.crds: Skip, and with the object left in its old version."
                )
                yield Violation(CHART_OBJECT_UNSERVED, message, None, None, resource.label, crd=name), found.location


def service_address(crd: Crd) -> str | None:
    """Return the conversion webhook's Service as NAMESPACE/NAME, if it has one."""
    service = client_config(crd).get("service")
    return f"{service.get('namespace')}/{service.get('name')}" if service else None


def _find_missing_service(crd: Crd, rendering: Rendering | None) -> str | None:
    """Return the address of the conversion webhook's Service, if the chart does not create it."""
    address = service_address(crd)
    return address if address and rendering and address not in map("/".join, rendering.services()) else None
