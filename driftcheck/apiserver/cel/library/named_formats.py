"""CEL's functions for named formats, such as `format.dns1123Label().validate(name)`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from driftcheck.apiserver import formats, metadata

_CHECKS: dict[str, Callable[[str], object]] = {
    "dns1123Label": metadata.is_dns_label,
    "dns1123Subdomain": metadata.is_dns_subdomain,
    "dns1035Label": metadata.is_dns_1035_label,
    "dns1123LabelPrefix": metadata.as_prefix(metadata.is_dns_label),
    "dns1123SubdomainPrefix": metadata.as_prefix(metadata.is_dns_subdomain),
    "dns1035LabelPrefix": metadata.as_prefix(metadata.is_dns_1035_label),
    "qualifiedName": metadata.is_qualified_name,
    "labelValue": metadata.is_label_value,
    **{name: formats.FORMATS[name].accepts for name in ("uri", "uuid", "byte", "date", "datetime")},
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"format.{name}": partial(str, name) for name in _CHECKS},
    "format.named": lambda name: [name] if name in _CHECKS else [],
    "validate": lambda name, text: [] if _CHECKS[name](text) else [[f"is not a valid {name}"]],
}
