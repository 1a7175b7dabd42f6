"""The rule for a refusal that only a real API server reports."""

from driftcheck.rules.rule import Rule, Violation

SERVER_REFUSED = Rule.stopping_install(
    "server-refused",
    "Under `--prove`, a real API server refused the CRD for a reason that no other rule gave.",
    "Follow the server's message.",
)


def report_server_refusal(name: str, server_version: str, words: str) -> Violation:
    """Build the violation for a CRD that a real API server refused, with the server's words."""
    return Violation(SERVER_REFUSED, f"The CRD is refused by Kubernetes {server_version}: {words}", crd=name)
