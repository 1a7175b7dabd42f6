"""Run the real helmfile on untrusted templates, with nothing in its reach but the files that it is handed.

helmfile's own switch for insecure features stops `exec`, but not `ref+exec://` values or a look at any path.
"""

import base64
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.normalizer.outline import ACTION
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files, write_tree
from driftcheck.runtime.programs import ProgramError
from driftcheck.values import Fields, text_at, to_json_bytes

ALLOWED_VARIABLES = "DRIFTCHECK_HELMFILE_ENV"

# helmfile's own switch stops those that run a program or read a file. These are put out of reach here.
_STAND_INS = {
    "fetchSecretValue": "toString",
    "expandSecretRefs": "deepCopy",
    "getHostByName": "fail",
    "readFile": 'include "@read"',
    "isFile": 'include "@exists"',
    "isDir": "fail",
}
_NAMES = re.compile(rf"(?<![\w.$])({'|'.join(_STAND_INS)}|tpl)\b")
_REFUSED = re.compile(r"(?<![\w.$])(exec|envExec|readDir|readDirEntries|getHostByName|isDir)\b")
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)+'|/\*.*?\*/""", re.S)
_ASKED = re.compile(r"@asks<([\w+/=]*)>")
_READS_VARIABLE = re.compile(r"""(?<![\w.$"`])(?:env|requiredEnv|expandenv)\b(?: +["`](\w+)["`])?""")
_PLAINLY_READ = re.compile(r'readFile "((?:\./)?\w[\w/.-]*)"')
_READ_FOR_RELEASE = re.compile(r'readFile \(printf "([^"\\]*)"((?: \.Release\.(?:Namespace|Name))+)\)')
_MOST_ROUNDS = 30
# A file that is not among those known so far ends the run, and is there for the next one.
# What tpl is given is known only as it runs, so it is vetted there.
_PRELUDE = """\
{{- define "@file" }}{{ $known := b64dec "KNOWN" | fromYaml }}
  {{- if hasKey $known . }}{{ index $known . }}{{ else }}{{ fail (print "@asks<" (b64enc .) ">") }}{{ end }}
{{- end }}
{{- define "@read" }}{{ $text := include "@file" . }}
  {{- if $text }}{{ trimPrefix "+" $text | b64dec }}{{ else }}{{ fail "@missing" }}{{ end }}
{{- end }}
{{- define "@exists" }}{{ if include "@file" . }}true{{ end }}{{ end }}
{{- define "@tpl" }}{{ $text := index . 0 }}
  {{- if regexMatch `(?s)\\{\\{.*(fetchSecretValue|expandSecretRefs|getHostByName|isFile|isDir|\\btpl\\b)` $text }}
    {{- fail "@refused" }}
  {{- end }}
  {{- tpl (replace "readFile" `include "@read"` $text) (index . 1) }}
{{- end }}"""
_CAUSES = {
    r'map has no entry for key "[\w.-]+"': "{}",
    r"required env var `\w+` is not set": f"{{}}. Set it, and name it in {ALLOWED_VARIABLES}",
    r"calling fail: @missing": "it reads a file that is not in the checkout",
    r"calling fail: @refused|is disabled|DISABLE_INSECURE": "it calls what is not run for a change under review",
    r'no resolved dependency found for "[\w./-]+"': "its lock file has {}. Run helmfile deps",
    r'inexistent release template "[\w.-]+"': "a release inherits the {}",
    r'duplicate release "[\w.-]+"': "it has a {}",
}


class TemplateFiles(NamedTuple):
    """The files of the checkout that a template can use."""

    read: Callable[[str], bytes | None]
    """Returns the file that a template names, or None if the checkout has none."""
    helpers: Sequence[str] = ()
    """The texts of the `_*.tpl` files, which define what it can include."""
    releases: Sequence[Fields] = ()
    """The `Name` and `Namespace` of each release that it is run for."""


def render_template(runtime: Runtime, template: str, context: Fields, reach: TemplateFiles) -> str:
    """Render an untrusted helmfile template with this context."""
    packed_template, packed_context = _to_base64(_make_safe(template).encode()), _to_base64(to_json_bytes(context))
    action = f"{{{{ tpl (b64dec `{packed_template}`) (b64dec `{packed_context}` | fromYaml) | b64enc }}}}"
    files = {"helmfile.yaml.gotmpl": f"releases:\n- name: r\n  chart: r/r\n  version: v{action}\n".encode()}
    arguments = ["list", "--skip-charts", "--output=json"]
    listed = run_helmfile(runtime, files, arguments, reach, template)
    return _from_base64(json.loads(listed)[0]["version"][1:])


def seal_template(text: str) -> str:
    """Return a text as one vetted action that gives the same output, for a field that helmfile renders.

    helmfile renders some fields as YAML, whose quoting would otherwise change what the vetted code means.
    """
    return f"{{{{ tpl (b64dec `{_to_base64(_make_safe(text).encode())}`) . }}}}" if "{{" in text else text


def find_hidden_variables(template: str) -> set[str]:
    """Return the environment variables that a template reads and is not allowed to see, each as `$NAME`."""
    names = set()
    for action in ACTION.findall(template):
        code = _blank_strings(action)
        calls = (call for call in _READS_VARIABLE.finditer(action) if code[call.start()] != "\0")
        names |= {call[1] or "VARIABLE" for call in calls}
    return {f"${name}" for name in names - _read_allowed_variables().keys()}


def run_helmfile(runtime: Runtime, files: Files, arguments: list[str], reach: TemplateFiles, template: str = "") -> str:
    """Run helmfile in a directory of these files, whose templates must be vetted. Return its output.

    Each file that a template asks for costs another run, so those that `template` plainly names are given at once.
    """
    helpers = {f"_{index}.tpl": _make_safe(text).encode() for index, text in enumerate(reach.helpers)}
    known: dict[str, str] = {}

    def load_file(name: str) -> str:
        data = reach.read(name)
        known[name] = "" if data is None else f"+{_to_base64(data)}"
        return (data or b"").decode(errors="replace")

    for name in _PLAINLY_READ.findall(template):
        load_file(name)
    for _ in range(_MOST_ROUNDS):
        for name in _list_release_files(template, reach.releases):
            with suppress(CheckError):  # It is an error only if the template does come to ask for it.
                load_file(name)
        prelude = _PRELUDE.replace("KNOWN", _to_base64(to_json_bytes(known))).encode()
        answer = _run_once(runtime, files | helpers | {"_prelude.tpl": prelude}, arguments)
        if "output" in answer:
            return answer["output"]
        if "asks" not in answer:
            raise CheckError(answer["cause"])
        template = load_file(answer["asks"])
    raise CheckError(f"it reads more than {_MOST_ROUNDS} files.")


def _list_release_files(template: str, releases: Sequence[Fields]) -> Iterator[str]:
    """Yield the files whose paths a template makes of each release's name and namespace."""
    for pattern, arguments in _READ_FOR_RELEASE.findall(template):
        keys = arguments.split(" .Release.")[1:]
        if pattern.count("%") == pattern.count("%s") == len(keys):
            yield from (pattern % tuple(text_at(release, key) for key in keys) for release in releases)


def _make_safe(template: str) -> str:
    """Return the template with each unsafe function replaced, or raise CheckError if one has no replacement."""
    parts: list[str] = []
    end = 0
    for action in ACTION.finditer(template):
        parts += (_require_no_action(template[end : action.start()]), _replace_unsafe_calls(action[0]))
        end = action.end()
    return "".join([*parts, _require_no_action(template[end:])])


def _require_no_action(text: str) -> str:
    """Return the text, or raise CheckError if an action opens in it. Such an action would not be vetted."""
    if "{{" in text:
        raise CheckError("one of its actions is not closed.")
    return text


def _replace_unsafe_calls(action: str) -> str:
    """Rewrite one action so that its calls that read files, secrets or templates go to our safe versions."""
    code = _blank_strings(action)
    _require_no_action(code[2:-2].replace("}}", "{{"))
    if refused := _REFUSED.search(code):
        raise CheckError(f"it calls {refused[1]}, which is not run for a change under review.")
    edits = []
    for call in _NAMES.finditer(code):
        edits.append((call.start(), call.end(), _STAND_INS.get(call[1], 'include "@tpl" (list')))
        if call[1] == "tpl":
            edits.append((end := _end_of_call(code, call.end()), end, ")"))
    for start, stop, text in sorted(edits, reverse=True):
        action = action[:start] + text + action[stop:]
    return action


def _end_of_call(code: str, start: int) -> int:
    """Return the position at which the arguments of a function call end."""
    depth = 0
    for sign in re.compile(r"[()|]| -\}\}|\}\}").finditer(code, start):
        if depth == 0 and sign[0] != "(":
            return sign.start()
        depth += {"(": 1, ")": -1}.get(sign[0], 0)
    return len(code)


def _blank_strings(action: str) -> str:
    """Return an action with its strings and comments blanked, and all else in its place."""
    return _STRING.sub(lambda found: "\0" * len(found[0]), action)


def _read_allowed_variables() -> dict[str, str]:
    return {name: os.environ.get(name, "") for name in re.findall(r"\w+", os.environ.get(ALLOWED_VARIABLES, ""))}


def _run_once(runtime: Runtime, files: Files, arguments: list[str]) -> dict[str, str]:
    """Run helmfile. Return its `output`, the file that a template `asks` for, or the `cause` of its failure."""
    # A template could put a token from the environment into a chart's address, so it sees only what it is allowed.
    given = _read_allowed_variables()
    runtime.secrets.add((f"${name}", value) for name, value in given.items())

    def answer() -> dict[str, str]:
        write_tree(directory := runtime.workspace.scratch(), files)
        own = {"HOME": str(directory), "HELMFILE_DISABLE_INSECURE_FEATURES": "true"}
        try:
            output = runtime.programs.run(
                "helmfile",
                [*arguments, f"--helm-binary={runtime.programs.find('helm')}"],
                environment=dict.fromkeys(os.environ, "") | given | own,
                directory=directory,
                is_bounded=True,
            )
        except ProgramError as error:
            asked = _ASKED.search(error.whole_text)
            return {"asks": _from_base64(asked[1])} if asked else {"cause": _safe_cause(error.whole_text)}
        return {"output": output.decode(errors="replace")}

    contents = {name: digest(data) for name, data in files.items()}
    key = ["helmfile", runtime.programs.version_key("helmfile"), arguments, contents, given]
    return runtime.memo.once(repr(key), lambda: dict(runtime.cache.get_or_compute(key, answer)))


def _safe_cause(words: str) -> str:
    """Reduce helmfile's error to what names a key or a variable. The rest can quote values."""
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, words):
            return f"{cause.format(found[0])}."
    return "helmfile refuses it. Try helmfile build on it."


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _from_base64(text: str) -> str:
    return base64.b64decode(text + "===").decode(errors="replace")
