"""A helmfile's state. The real helmfile runs its templates, and is given nothing else.

Its own commands would run the `prepare` hooks, a `helmBinary` and `ref+exec://` values, and read any path.
"""

import base64
import json
import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from driftcheck.crd.outline import ACTION
from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import write_tree
from driftcheck.runtime.programs import ProgramError
from driftcheck.sources.tree import Tree, mapping_in
from driftcheck.targets.pins.fields import Fields, as_file, at, list_at, map_at, merged, texts_at
from driftcheck.values import decode

# With these two, a secret's reference stays as it is written.
_STAND_INS = {"fetchSecretValue": "toString", "expandSecretRefs": "deepCopy"}
_REFUSED = re.compile(r"(?<![\w.$])(exec|envExec|readFile|readDir|readDirEntries|tpl|getHostByName|isFile|isDir)\b")
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|`[^`]*`|/\*.*?\*/""", re.S)
_LISTS = ("releases", "repositories", "helmfiles")
_DEEPEST = 8


class State:
    """One file with its bases, for one environment. `values` grow as its parts are read."""

    def __init__(self, runtime: Runtime, tree: Tree, file: str, environment: str, overrides: Fields) -> None:
        self._runtime, self._tree, self._overrides = runtime, tree, overrides
        self.file, self.directory, self.environment = file, posixpath.dirname(file), environment
        self.fields: Fields = {}
        self._defaults: Fields = {}
        self._values: Fields = {}

    @property
    def values(self) -> Fields:
        return merged(merged(self._defaults, self._values), self._overrides)

    def load(self, file: str, depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise CheckError(f"{file} is its own base.")
        for part in re.split(r"^--- *$", decode(self._tree.read(file)), flags=re.M):
            fields = mapping_in(file, self.filled(file, part).encode())
            for base in texts_at(fields, "bases"):
                self.load(self._tree.joined(self.directory, base), depth + 1)
            for layer in self.layers(list_at(fields, "values")):
                self._defaults = merged(self._defaults, layer)
            environment = map_at(fields, "environments", self.environment)
            for layer in self.layers([*list_at(environment, "defaults"), *list_at(environment, "values")]):
                self._values = merged(self._values, layer)
            lists = {key: list_at(self.fields, key) + list_at(fields, key) for key in _LISTS}
            self.fields = merged(self.fields, fields) | lists

    def layers(self, entries: list[Any], release: Fields | None = None) -> Iterator[Fields]:
        """Lists of values hold mappings, files and templates. A file that is missing gives none."""
        for entry in entries:
            if isinstance(entry, dict):
                yield entry
            for name in self.files(entry) if isinstance(entry, str) else ():
                text = decode(self._tree.read(name))
                yield mapping_in(
                    name, (self.filled(name, text, release) if name.endswith(".gotmpl") else text).encode()
                )

    def files(self, reference: str) -> list[str]:
        name = self._tree.joined(self.directory, reference)
        return self._tree.matching(name) if "*" in name else [name] * self._tree.is_file(name)

    def filled(self, file: str, template: str, release: Fields | None = None) -> str:
        if "{{" not in template:
            return template
        context = {"Values": self.values, "StateValues": self.values, "Namespace": ""}
        context["Environment"] = {"Name": self.environment, "Values": self.values}
        if release is not None:
            context["Release"] = {key.title(): at(release, key) or "" for key in ("name", "namespace", "chart")}
            context["Release"] |= {"Labels": map_at(release, "labels"), "KubeContext": ""}  # type: ignore[operator]
        try:
            return _rendered(self._runtime, _harmless(template), context)
        except CheckError as error:
            raise CheckError(f"{file} cannot be rendered: {error}") from None


def _harmless(template: str) -> str:
    code = " ".join(_STRING.sub("", action) for action in ACTION.findall(template))
    # helmfile's own switch stops those that run or read something. With tpl, any name could be pieced together.
    if refused := _REFUSED.search(code):
        raise CheckError(f"it calls {refused[1]}, which is not run for a change under review.")
    for name, stand_in in _STAND_INS.items():
        template = template.replace(name, stand_in)
    return re.sub(r"(?<![\w.$/-])(tpl|getHostByName)\b", r"\1_", template)


def _rendered(runtime: Runtime, template: str, context: Fields) -> str:
    text, values = (base64.b64encode(data).decode() for data in (template.encode(), as_file(context)))
    action = f'tpl (b64dec "{text}") (b64dec "{values}" | fromYaml) | b64enc'
    state = f'releases:\n- name: r\n  chart: r/r\n  version: "v{{{{ {action} }}}}"\n'

    def output() -> str:
        write_tree(directory := runtime.workspace.scratch(), {"helmfile.yaml.gotmpl": state.encode()})
        # A template can read the environment, and put a token from it into a chart's address.
        blank = dict.fromkeys(os.environ, "") | {"HOME": str(directory), "HELMFILE_DISABLE_INSECURE_FEATURES": "true"}
        arguments = ["list", "--skip-charts", "--output=json", f"--helm-binary={runtime.programs.find('helm')}"]
        try:
            listed = runtime.programs.run(
                "helmfile", arguments, environment=blank, directory=directory, is_bounded=True
            )
        except ProgramError as error:
            raise CheckError(_cause(str(error))) from None
        return base64.b64decode(json.loads(listed)[0]["version"][1:]).decode(errors="replace")

    key = ["helmfile", runtime.programs.identity("helmfile"), state]
    return runtime.memo.once(state, lambda: str(runtime.cache.derived(key, output)))


def _cause(words: str) -> str:
    """Only what names a key or a variable. The rest can quote values."""
    missing = re.search(r'map has no entry for key "[\w.-]+"|required env var `\w+` is not set', words)
    return f"{missing[0]}." if missing else "one of its templates fails. Try helmfile build on it."
