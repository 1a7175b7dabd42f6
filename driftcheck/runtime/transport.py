"""Connections: requests, set up to trust what helm trusts."""

import socket
import ssl
import warnings
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning

from driftcheck.runtime.access import Access


class _SystemTrust(HTTPAdapter):
    """Adds the system's certificates and SSL_CERT_FILE, which helm reads, to those that requests loads."""

    def __init__(self) -> None:
        self._context = ssl.create_default_context()
        super().__init__()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, options = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**options, "ssl_context": self._context}


class _Client(requests.Session):
    def resolve_redirects(self, *arguments: Any, **options: Any) -> Any:
        """requests would read a redirect's whole body, however long, to prepare a hop that `http` makes itself."""
        return iter(())


def client(scheme: str, access: Access) -> requests.Session:
    connection = _Client()
    connection.cert = access.client_certificate
    if access.is_unverified:
        warnings.simplefilter("ignore", InsecureRequestWarning)
    elif scheme == "https":
        connection.mount("https://", _SystemTrust())
    return connection


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing listens on just now."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports
