"""The commands of a storage migration. Each fails unless it did its job, so that `&&` stops the ones after it."""

import base64
import hashlib
import json
from dataclasses import dataclass

from driftcheck.apiserver import nodes
from driftcheck.model import ShellCommand
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.migration_losses import Loss, finder_template

# Names reach these scripts as arguments, so the shell never reads one as code.
# mktemp makes a new file that only its owner can read.
_SAVE = 'file=$(mktemp "./$1.XXXXXX") && shift && "$@" > "$file" && echo "Saved the objects in $file"'
_STOP_IF_FOUND = 'found=$("$@") && [ -z "$found" ] || { echo "Stopped, or these would be lost: $found" >&2; exit 1; }'
_WAIT = (
    'hash=$1; shift; tries=0; until "$@" | grep -qF "$hash"; do [ $((tries += 1)) -lt 60 ] || '
    '{ echo "The storage version did not change." >&2; exit 1; }; sleep 1; done'
)


@dataclass(frozen=True)
class MigrationCommands:
    """Builds the commands for one installed CRD."""

    crd: Crd
    kubectl: ShellCommand

    def save(self, version: str) -> ShellCommand:
        """Write all objects, as that version shows them, to a new file in the working directory."""
        return ("sh", "-c", _SAVE, "save", f"{self._resource(version)}.backup", *self._get(version, "yaml"))

    def find(self, version: str, loss: Loss) -> ShellCommand:
        """Print each object and field that a rewrite would lose."""
        return self._get(version, f"go-template={finder_template(loss)}")

    def stop_if_found(self, version: str, loss: Loss) -> ShellCommand:
        """Fail if `find` prints anything, or cannot read the objects."""
        return ("sh", "-c", _STOP_IF_FOUND, "check", *self.find(version, loss))

    def rewrite(self, version: str, *flags: str) -> ShellCommand:
        """Write each object again. Taking off an annotation that is not there does so, and needs no copy of it."""
        objects = (self._resource(version), "--all", "--all-namespaces")
        return (*self.kubectl, "annotate", *objects, "storage-migration-", *flags)

    def switch_storage(self, target: str) -> ShellCommand:
        """Make `target` the storage version. The patch fails if the cluster has other versions in those places."""
        stored = nodes.storage_version(self.crd.spec)
        patch = [
            step
            for index, version in enumerate(self.crd.body["spec"]["versions"])
            if (name := version.get("name")) in (stored, target)
            for step in (
                {"op": "test", "path": f"/spec/versions/{index}/name", "value": name},
                {"op": "add", "path": f"/spec/versions/{index}/storage", "value": name == target},
            )
        ]
        return self._patch(patch, "--type=json")

    def wait_for_storage(self, target: str) -> ShellCommand:
        """Wait until the server's discovery shows `target` as the storage version, which it gives as a hash."""
        digest = hashlib.sha256(f"{self.crd.group}/{target}/{self.crd.kind}".encode()).digest()
        discovery = (*self.kubectl, "get", "--raw", f"/apis/{self.crd.group}/{target}")
        return ("sh", "-c", _WAIT, "wait", base64.b64encode(digest[:8]).decode(), *discovery)

    def forget_other_versions(self, target: str) -> ShellCommand:
        """Record that objects are stored in `target` alone. The server refuses unless it is the storage version."""
        return self._patch({"status": {"storedVersions": [target]}}, "--subresource=status", "--type=merge")

    def _resource(self, version: str) -> str:
        return f"{self.crd.name.partition('.')[0]}.{version}.{self.crd.group}"

    def _get(self, version: str, output: str) -> ShellCommand:
        return (*self.kubectl, "get", self._resource(version), "--all-namespaces", "-o", output)

    def _patch(self, patch: object, *flags: str) -> ShellCommand:
        return (*self.kubectl, "patch", "crd", self.crd.name, *flags, "-p", json.dumps(patch, separators=(",", ":")))
