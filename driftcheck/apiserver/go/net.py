"""Parse IP addresses and prefixes as Go does."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

Address = IPv4Address | IPv6Address


def parse_address(text: str) -> Address:
    """Parse an IP address as netip.ParseAddr does, but refuse zones."""
    if "%" in text:
        raise ValueError(f"the IP address {text!r} has a zone")
    return ip_address(text)


def parse_prefix(text: str) -> tuple[Address, int]:
    """Parse a CIDR prefix into its address and length, as netip.ParsePrefix does."""
    host, _, bits = text.rpartition("/")
    parsed = parse_address(host)
    if not re.fullmatch(r"0|[1-9][0-9]{0,2}", bits) or int(bits) > parsed.max_prefixlen:
        raise ValueError(f"{text!r} has no valid prefix length")
    return parsed, int(bits)


def without_leading_zeros(text: str) -> str:
    """Strip the leading zeros of every number. Kubernetes keeps a copy of Go 1.16's parser, which allows them."""
    return re.sub(r"(?<![0-9a-fA-F])0+(?=[0-9a-fA-F])", "", text)
