"""The commands that only a chain of upgrades needs. Names reach each script as arguments, never as code."""

import json

from driftcheck.model import ShellCommand
from driftcheck.rollout.deployers import DeploySettings, safe_argument

_STOP_IF_STORED = (
    'found=$("$@") && [ -z "$found" ] || '
    '{ echo "Stopped: objects may also be stored as$found. Run driftcheck plan with kube: as OLD." >&2; exit 1; }'
)
_DISOWN = (
    'crd=$1 template=$2; shift 2; patch=$("$@" get crd "$crd" --show-managed-fields -o "go-template=$template") && '
    '"$@" patch crd "$crd" --type=json -p "$patch"'
)
# This prints a JSON patch that empties each entry of managedFields, but Helm's, which owns .spec.versions.
_DISOWNING_PATCH = (
    '[{"op":"test","path":"/kind","value":"CustomResourceDefinition"}'
    '{{range $i, $entry := .metadata.managedFields}}{{range $key, $_ := index $entry.fieldsV1 "f:spec"}}'
    '{{if and (eq $key "f:versions") (ne $entry.manager "helm")}}'
    ',{"op":"test","path":"/metadata/managedFields/{{$i}}/manager","value":{{printf "%q" $entry.manager}}}'
    ',{"op":"replace","path":"/metadata/managedFields/{{$i}}/fieldsV1","value":{}}'
    "{{end}}{{end}}{{end}}]"
)


def stop_if_stored_otherwise(install: DeploySettings, crd: str, expected: list[str]) -> ShellCommand:
    """Fail if the cluster's `storedVersions` has a version beside the expected ones."""
    is_expected = " ".join(("eq .", *map(json.dumps, expected)))
    template = "{{range .status.storedVersions}}{{if not (" + is_expected + ")}} {{.}}{{end}}{{end}}"
    get = install.kubectl("get", "crd", safe_argument(crd), "-o", f"go-template={template}")
    return ("sh", "-c", _STOP_IF_STORED, "check", *get)


def disown_versions(install: DeploySettings, crd: str) -> ShellCommand:
    """Give up kubectl's ownership of a CRD's versions, so that Helm 4 can change them. The spec stays as it is."""
    return ("sh", "-c", _DISOWN, "disown", safe_argument(crd), _DISOWNING_PATCH, *install.kubectl())
