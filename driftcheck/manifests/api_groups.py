"""Tell Kubernetes' own API groups from those that a CRD can define."""

_BUILT_IN = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization"),
        *("certificates", "coordination", "discovery", "events", "flowcontrol.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage"),
    )
)


def is_custom_group(group: str) -> bool:
    """Return whether a CRD can define an API group. Such a group has a dot, and is not one for configuration files."""
    return "." in group and group not in _BUILT_IN and not group.endswith(".config.k8s.io")
