"""What only a real API server can say about a CRD."""

from driftcheck.rules.rule import Claim, Line, Rule

SERVER_REFUSED = Rule(
    "server-refused",
    "invalid",
    "Under `--prove`, a real API server refused the CRD for a reason that no other rule gave.",
    "Follow the server's message.",
    line=Line.INSTALL,
)


def refused_by_server(name: str, server_version: str, words: str) -> Claim:
    return Claim(SERVER_REFUSED, f"The CRD is refused by Kubernetes {server_version}: {words}", crd=name)
