"""Let a kubeconfig's login plugin prompt on the terminal, once for a whole run.

kubectl would start the plugin in each of its many calls, none of which has a terminal.
"""

import base64
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.runtime.programs import Programs
from driftcheck.runtime.progress import Progress
from driftcheck.values import omit_keys

_PLUGIN_SETTINGS = "client.authentication.k8s.io/exec"


def log_in(programs: Programs, progress: Progress, flags: list[str]) -> Path | None:
    """Run the context's login plugin, and return a temporary kubeconfig that holds its answer.

    Return None where there is no terminal or no plugin that could use one. kubectl then logs in by itself.
    """
    if not (sys.stdin and sys.stdin.isatty()):
        return None
    config = json.loads(programs.run("kubectl", [*flags, "config", "view", "--minify", "--flatten", "--output=json"]))
    user = config["users"][0]["user"] if config.get("users") else {}
    plugin = user.pop("exec", None)
    if not plugin or plugin.get("interactiveMode") == "Never" or not shutil.which(plugin["command"]):
        return None
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    variables["KUBERNETES_EXEC_INFO"] = json.dumps(_build_request(plugin, config["clusters"][0]["cluster"]))
    with progress.pause():
        answer = programs.workspace.run_on_terminal([plugin["command"], *(plugin.get("args") or ())], variables)
    user.update(_read_credentials(answer))
    path = programs.workspace.scratch() / "kubeconfig"
    path.touch(0o600)
    path.write_text(json.dumps(config))
    return path


def _build_request(plugin: dict[str, Any], cluster: dict[str, Any]) -> dict[str, Any]:
    """Build the ExecCredential that kubectl would give the plugin."""
    spec: dict[str, Any] = {"interactive": True}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
        spec["cluster"] = omit_keys(cluster, "extensions")
        spec["cluster"]["config"] = extensions.get(_PLUGIN_SETTINGS)
    return {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}


def _read_credentials(answer: bytes) -> dict[str, str]:
    """Turn the plugin's answer into the fields of a kubeconfig's user."""
    try:
        status = json.loads(answer)["status"]
        credentials = {"token": status.get("token", "")}
        for field, key in (("client-certificate-data", "clientCertificateData"), ("client-key-data", "clientKeyData")):
            credentials[field] = base64.b64encode(status.get(key, "").encode()).decode()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CheckError("the login plugin did not answer with credentials. Try kubectl version.") from None
    return {field: value for field, value in credentials.items() if value}
