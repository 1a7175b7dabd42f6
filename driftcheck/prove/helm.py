"""Run the real helm against the throw-away server, and against nothing else."""

import json
import os
from collections.abc import Collection

from driftcheck.helm.render import ChartPackage, RenderInputs, without_values
from driftcheck.prove.client import ApiClient
from driftcheck.prove.confine import confine_chart
from driftcheck.runtime.files import write_tree
from driftcheck.runtime.programs import ProgramError, Programs


class ConfinedHelm:
    """The real helm, which deploys only a chart's CRDs and custom resources to the throw-away server."""

    def __init__(self, programs: Programs, server: ApiClient, own_kinds: Collection[str]) -> None:
        self._programs, self._server, self._own_kinds = programs, server, own_kinds
        said = programs.run("helm", ["version", "--template={{.Version}}"]).decode(errors="replace")
        self.version = said.strip().removeprefix("v").partition("+")[0]

    @property
    def major(self) -> int:
        """Helm's major version."""
        return int(self.version.partition(".")[0])

    def deploy(self, verb: str, chart: ChartPackage, inputs: RenderInputs) -> str | None:
        """Run `helm install` or `helm upgrade`. Return helm's error message, or None if it succeeds."""
        directory = self._programs.workspace.scratch()
        files = confine_chart(chart.unpacked_files(), self._own_kinds)
        if chart.archive:
            files.pop(".helmignore", None)  # It does not apply to an archive.
        write_tree(directory, {f"chart/{name}": data for name, data in files.items()})
        kubeconfig = directory / "kubeconfig"
        kubeconfig.touch(0o600)
        kubeconfig.write_text(json.dumps(self._server.kubeconfig()))
        flags = [*inputs.write_values(directory), f"--kubeconfig={kubeconfig}", f"--namespace={inputs.namespace}"]
        # Helm 4's own way of waiting expects controllers to write each object's status.
        flags.append("--wait" if self.major == 3 else "--wait=legacy")
        # Else an upgrade that is given no values keeps those of the install.
        flags += ["--reset-values"] if verb == "upgrade" else []
        flags += ["--skip-crds"] if inputs.skips_crds else []
        flags += ["--skip-schema-validation"] if inputs.options.skips_schema_validation else []
        # The user's settings could name another cluster, or another store for the release.
        environment = {name: "" for name in os.environ if name.startswith("HELM_KUBE")}
        environment |= {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(directory / "cache"),
            "HELM_DRIVER": "secret",
        }
        arguments = [verb, *flags, "--", inputs.release_name, str(directory / "chart")]
        try:
            self._programs.run("helm", arguments, environment=environment, is_bounded=True)
        except ProgramError as error:
            words = error.whole_text.replace(f"{directory}/", "").replace("_driftcheck.", "")
            # Warnings come first.
            return without_values(words.partition("Error: ")[2] or words, chart, inputs)
        return None
