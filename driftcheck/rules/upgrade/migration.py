"""How a cluster's owner moves a CRD's objects to a version that the new CRD has."""

import json

from driftcheck.apiserver import nodes
from driftcheck.crd.definition import Crd
from driftcheck.model import ShellCommand


def migration(old: Crd, new: Crd, kubectl: ShellCommand) -> tuple[str, tuple[ShellCommand, ...]]:
    """The words that lead up to the commands, and those."""
    stored, served = nodes.storage_version(old.spec), nodes.served_versions(old.spec)
    choices = (stored, nodes.storage_version(new.spec), *served)
    target = next((name for name in choices if name in served and name in new.spec["versions"]), None)
    if target is None or old.name.startswith("-"):
        return "To migrate, first upgrade to a release that serves both that version and one of the new CRD's.", ()
    patch = (*kubectl, "patch", "crd", old.name)
    # Taking off an annotation that is not there writes each object again, and changes nothing in it.
    objects = f"{old.name.partition('.')[0]}.{target}.{old.group}"
    rewrite = (*kubectl, "annotate", objects, "--all", "--all-namespaces", "storage-migration-")
    forget = (*patch, "--subresource=status", "--type=merge", "-p", _json({"status": {"storedVersions": [target]}}))
    if target == stored:
        return f"To migrate them to {target}, first run:", (rewrite, forget)
    names = [version.get("name") for version in old.body["spec"]["versions"]]
    switch = [
        step
        for index, name in enumerate(names)
        if name in (stored, target)
        for step in (
            {"op": "test", "path": f"/spec/versions/{index}/name", "value": name},
            {"op": "add", "path": f"/spec/versions/{index}/storage", "value": name == target},
        )
    ]
    # Every API server must have seen the switch before the objects are written.
    commands = ((*patch, "--type=json", "-p", _json(switch)), ("sleep", "5"), rewrite, forget)
    return f"To migrate them to {target} (Helm 4's upgrade then needs --force-conflicts), first run:", commands


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
