"""Set up sessions of requests that trust the certificates that helm trusts, and find free ports."""

import socket
import ssl
import warnings
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning

from driftcheck.runtime.access import Access


class _SystemTrust(HTTPAdapter):
    """An adapter that adds the system's certificates and SSL_CERT_FILE, which helm reads, to those that
    requests loads.
    """

    def __init__(self) -> None:
        self._context = ssl.create_default_context()
        super().__init__()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, options = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**options, "ssl_context": self._context}


class _NoRedirectSession(requests.Session):
    """A session that leaves redirects to its caller."""

    def resolve_redirects(self, *arguments: Any, **options: Any) -> Any:
        """Prepare no redirect. requests would read its whole body, however long, for a hop that `http` makes itself."""
        return iter(())


def new_session(scheme: str, access: Access) -> requests.Session:
    """Create a session with the client certificate and TLS settings of `access`."""
    connection = _NoRedirectSession()
    connection.cert = access.client_certificate
    if access.is_unverified:
        warnings.simplefilter("ignore", InsecureRequestWarning)
    elif scheme == "https":
        connection.mount("https://", _SystemTrust())
    return connection


def free_ports(count: int) -> list[int]:
    """Return distinct loopback ports that nothing listens on just now."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports
