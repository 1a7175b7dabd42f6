"""Check whether the chart creates the Service at which a CRD's conversion webhook is called."""

from collections.abc import Iterator

from driftcheck.linter.packaging import client_config
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.rendering import Rendering
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value

WEBHOOK_SERVICE_MISSING = Rule(
    "webhook-service-missing",
    "hazard",
    "The conversion webhook's Service is not one that the chart creates in that namespace.",
    "Template the Service's name and namespace into the CRD.",
)


def check_webhook_service(crd: Crd, rendering: Rendering | None) -> Iterator[Violation]:
    """Report a conversion webhook whose Service the chart does not create."""
    service = client_config(crd).get("service")
    if rendering and service and (service.get("namespace"), service.get("name")) not in rendering.services():
        address = f"{service.get('namespace')}/{service.get('name')}"
        message = (
            f"Conversion fails unless something else creates the Service {quote_value(address)}: the chart does not. "
            + ("Move the CRD from crds/ to the templates, and template" if crd.placement == "crds" else "Template")
            + " the webhook's service name and namespace."
        )
        keys = ("spec", "conversion", "webhook", "clientConfig", "service")
        yield Violation(WEBHOOK_SERVICE_MISSING, message, None, None, address, keys=keys)
