"""IP addresses and prefixes."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

Address = IPv4Address | IPv6Address


def address(text: str) -> Address:
    """netip.ParseAddr, without zones."""
    if "%" in text:
        raise ValueError(f"the IP address {text!r} has a zone")
    return ip_address(text)


def prefix(text: str) -> tuple[Address, int]:
    """netip.ParsePrefix."""
    host, _, bits = text.rpartition("/")
    parsed = address(host)
    if not re.fullmatch(r"0|[1-9][0-9]{0,2}", bits) or int(bits) > parsed.max_prefixlen:
        raise ValueError(f"{text!r} has no valid prefix length")
    return parsed, int(bits)


def without_leading_zeros(text: str) -> str:
    """Kubernetes keeps a copy of Go 1.16's parser, which allows them in every number."""
    return re.sub(r"(?<![0-9a-fA-F])0+(?=[0-9a-fA-F])", "", text)
