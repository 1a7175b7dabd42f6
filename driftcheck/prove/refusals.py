"""Ask the server whether it accepts a CRD: as a new one, and in place of another."""

import json
from urllib.parse import quote, urlencode

from driftcheck.limits import MIB
from driftcheck.model import Deployer
from driftcheck.normalizer import legacy
from driftcheck.normalizer.definition import Crd
from driftcheck.prove import definitions
from driftcheck.prove.client import APPLY, ApiClient
from driftcheck.prove.definitions import CRDS
from driftcheck.prove.objects import strip_cluster_fields
from driftcheck.rollout.strict import is_applied_server_side


def try_create(server: ApiClient, crd: Crd, deployer: Deployer) -> str | None:
    """Try to create a CRD exactly as written, as the deployer sends it. Return the server's refusal, or None."""
    path = CRDS.replace(legacy.V1, legacy.V1BETA1) if crd.is_legacy else CRDS
    body = strip_cluster_fields(crd.document.body)
    # A dry run does not reach etcd, which has a limit of its own.
    is_large = len(json.dumps(body)) > MIB
    query = {} if is_large else {"dryRun": "All"}
    if is_applied_server_side(crd, deployer) and crd.name:
        query["fieldManager"] = "driftcheck"
        answer = server.call(APPLY, f"{path}/{quote(crd.name, safe='')}?{urlencode(query)}", body)
    else:
        answer = server.call("POST", f"{path}?{urlencode(query)}", body)
    if is_large and answer.code < 300:
        definitions.remove(server, [crd.name])
    return None if answer.code < 300 else answer.message


def try_replacements(server: ApiClient, pairs: list[tuple[Crd, Crd]]) -> dict[str, str | None]:
    """Try to replace the first CRD of each pair with the second. Return the server's refusal or None, by name.

    A pair is left out if the server refuses its first CRD.
    """
    installed = []
    for old, new in pairs:
        group = definitions.new_group()
        answer = server.call("POST", CRDS, definitions.build_crd(group, old.body.get("spec", {})))
        if answer.code < 300:
            installed.append((answer.body["metadata"]["name"], group, old, new))
    names = [name for name, *_ in installed]
    definitions.wait_until_served(server, names)
    refusals = {}
    for name, group, old, new in installed:
        recorded = old.body.get("status", {}).get("storedVersions", [])
        if stored := [version for version in recorded if version in old.spec["versions"]]:
            server.call("PATCH", f"{CRDS}/{name}/status", {"status": {"storedVersions": stored}})
        body = definitions.build_crd(group, new.body.get("spec", {})) | {"metadata": {"name": name}}
        answer = definitions.apply(server, body, is_dry_run=True)
        refusals[new.name] = None if answer.code < 300 else answer.message.replace(group, new.group)
    definitions.remove(server, names)
    return refusals
