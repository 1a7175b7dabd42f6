"""Which of a side's inputs are secret: every `--set`, and each values file that the repository does not hold."""

import os
import re
from functools import partial

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.source import Source
from driftcheck.helm.given_values import public_texts, values_in_file, values_in_setting
from driftcheck.helm.render import RenderInputs
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import Programs
from driftcheck.runtime.secret_values import SecretValues


def add_secret_values(runtime: Runtime, values: ChartValues, inputs: RenderInputs) -> None:
    """Tell the run which of the values for a render are secret. `inputs` has the contents of the files."""
    # A pin's values are written in the repository. Those that are not were added by the reader that found them.
    if not values.is_from_pin:
        for setting in values.set:
            runtime.secrets.add_setting(setting, values_in_setting(setting))
    committed = []
    for file, data in zip(values.files, inputs.values, strict=True):
        if not isinstance(file, str):
            continue
        if runtime.memo.once(("is committed", file), partial(_is_committed, runtime.programs, file)):
            committed.append(data)
        else:
            runtime.secrets.add(values_in_file(data), file=data)
    runtime.secrets.add_public(lambda: [*committed, f"{inputs.release_name} {inputs.namespace}".encode()])


def add_public_files(secrets: SecretValues, source: Source, content: FetchedContent) -> None:
    """Tell the run that a side's own files, name and version are no secret. A cluster's CRDs may hold one."""
    if not source.is_cluster:
        # Of its address only the plain words count, as a helmfile can put a token from the environment into one.
        names = " ".join([content.label or "", *re.findall(r"\b[a-z]{1,12}\b", str(source))])
        secrets.add_public(lambda: [names.encode(), *public_texts(content.unpacked_files())])


def _is_committed(programs: Programs, path: str) -> bool:
    """Say whether the working directory's repository tracks the file, and it was not edited since."""
    # Most runs need no git.
    from driftcheck.runtime.git import Repository  # noqa: PLC0415

    try:
        repository = Repository(programs, ".")
        listed = repository.git.ls_files("--", os.path.realpath(path), t=True, cached=True, modified=True)
        # A file that goes through a filter, as with git-crypt, is not what the repository's readers see.
        attribute = repository.git.check_attr("filter", "--", os.path.realpath(path))
    except CheckError:
        return False
    return [line[0] for line in listed.splitlines()] == ["H"] and attribute.endswith(": unspecified")
