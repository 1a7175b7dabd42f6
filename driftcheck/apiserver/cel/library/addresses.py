"""CEL's functions for IP addresses and CIDR prefixes."""

from collections.abc import Callable
from ipaddress import ip_network
from typing import Any

from driftcheck.apiserver.go import as_predicate, net


def _parse_ip(text: str) -> net.Address:
    address = net.parse_address(text)
    if getattr(address, "ipv4_mapped", None) is not None:
        raise ValueError(f"the IPv4-mapped address {text!r} is not allowed")
    return address


def _normalize_cidr(text: str) -> str:
    address, bits = net.parse_prefix(text)
    return f"{_parse_ip(str(address))}/{bits}"


def _is_in_network(text: str, *networks: str) -> bool:
    return any(_parse_ip(text) in ip_network(network, strict=False) for network in networks)


def _contains_cidr(outer: str, inner: str) -> bool:
    address, bits = net.parse_prefix(_normalize_cidr(inner))
    return _is_in_network(str(address), outer) and net.parse_prefix(outer)[1] <= bits


def _is_global_unicast(text: str) -> bool:
    ip = _parse_ip(text)
    return not (ip.is_unspecified or ip.is_loopback or ip.is_multicast or ip.is_link_local or text == "255.255.255.255")


def _is_link_local_multicast(text: str) -> bool:
    ip = _parse_ip(text)
    return _is_in_network(text, "224.0.0.0/24") if ip.version == 4 else int(ip) >> 112 & 0xFF0F == 0xFF02


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ip": lambda text: str(_parse_ip(text)),
    "isIP": as_predicate(_parse_ip),
    "ip.isCanonical": lambda text: str(_parse_ip(text)) == text,
    "family": lambda ip: _parse_ip(ip).version,
    "isUnspecified": lambda ip: _parse_ip(ip).is_unspecified,
    "isLoopback": lambda ip: _parse_ip(ip).is_loopback,
    "isLinkLocalUnicast": lambda ip: _parse_ip(ip).is_link_local,
    "isLinkLocalMulticast": _is_link_local_multicast,
    "isGlobalUnicast": _is_global_unicast,
    "cidr": _normalize_cidr,
    "isCIDR": as_predicate(_normalize_cidr),
    "@addressOf": lambda cidr: cidr.partition("/")[0],
    "masked": lambda cidr: str(ip_network(cidr, strict=False)),
    "prefixLength": lambda cidr: net.parse_prefix(cidr)[1],
    "containsIP": lambda cidr, ip: _is_in_network(ip, cidr),
    "containsCIDR": _contains_cidr,
}
