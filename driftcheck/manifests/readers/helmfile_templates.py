"""Render helmfile's templates safely. The real helmfile runs them, and is given nothing else.

Its own commands would run the `prepare` hooks, a `helmBinary` and `ref+exec://` values, and read any path.
"""

import base64
import json
import os
import re
from collections.abc import Callable

from driftcheck.errors import CheckError
from driftcheck.manifests.fields import Fields, to_json_bytes
from driftcheck.normalizer.outline import ACTION
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import write_tree
from driftcheck.runtime.programs import ProgramError

ReadFile = Callable[[str], bytes | None]
"""The file that a template names, or None if the checkout has none."""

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
_ALLOWED = "DRIFTCHECK_HELMFILE_ENV"
_PLAINLY_READ = re.compile(r'readFile "((?:\./)?\w[\w/.-]*)"')
_MOST_FILES = 30
# A file that is not among those known so far ends the run, and is there for the next one.
_PRELUDE = """\
{{- define "@file" }}{{ $known := b64dec "KNOWN" | fromYaml }}
  {{- if hasKey $known . }}{{ index $known . }}{{ else }}{{ fail (print "@asks<" (b64enc .) ">") }}{{ end }}
{{- end }}
{{- define "@read" }}{{ $text := include "@file" . }}
  {{- if $text }}{{ trimPrefix "+" $text | b64dec }}{{ else }}{{ fail "@missing" }}{{ end }}
{{- end }}
{{- define "@exists" }}{{ if include "@file" . }}true{{ end }}{{ end }}"""
# What tpl is given is known only as it runs, so it is vetted there.
_TPL = """\
{{- define "@tpl" }}{{ $text := index . 0 }}
  {{- if regexMatch `(?s)\\{\\{.*(fetchSecretValue|expandSecretRefs|getHostByName|isFile|isDir|\\btpl\\b)` $text }}
    {{- fail "@refused" }}
  {{- end }}{{ $text = print (b64dec "PRELUDE") (replace "readFile" `include "@read"` $text) }}
  {{- tpl $text (index . 1) }}
{{- end }}"""
_CAUSES = {
    r'map has no entry for key "[\w.-]+"': "{}",
    r"required env var `\w+` is not set": f"{{}}. Set it, and name it in {_ALLOWED}",
    r"calling fail: @missing": "it reads a file that is not in the checkout",
    r"calling fail: @refused|is disabled|DISABLE_INSECURE": "it calls what is not run for a change under review",
}


def render_template(runtime: Runtime, template: str, context: Fields, read: ReadFile) -> str:
    """Render an untrusted helmfile template with this context. It gets files only through `read`."""
    harmless = _make_safe(template)
    known: dict[str, str] = {}

    def load_file(name: str) -> None:
        data = read(name)
        known[name] = "" if data is None else f"+{_to_base64(data)}"

    for name in _PLAINLY_READ.findall(template):
        load_file(name)
    while len(known) <= _MOST_FILES:
        prelude = _PRELUDE.replace("KNOWN", _to_base64(to_json_bytes(known)))
        answer = _run_helmfile(
            runtime, prelude + _TPL.replace("PRELUDE", _to_base64(prelude.encode())) + harmless, context
        )
        if "output" in answer:
            return answer["output"]
        if "asks" not in answer:
            raise CheckError(answer["cause"])
        load_file(answer["asks"])
    raise CheckError(f"it reads more than {_MOST_FILES} files.")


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
    code = _STRING.sub(lambda found: "\0" * len(found[0]), action)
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


def _run_helmfile(runtime: Runtime, template: str, context: Fields) -> dict[str, str]:
    """Have helmfile run a template. Return its `output`, the file that it `asks` for, or the `cause` of its failure."""
    packed_template, packed_context = _to_base64(template.encode()), _to_base64(to_json_bytes(context))
    data = f'{{{{ $t := b64dec "{packed_template}" }}}}{{{{ $c := b64dec "{packed_context}" }}}}'
    state = data + '\nreleases:\n- name: r\n  chart: r/r\n  version: "v{{ tpl $t (fromYaml $c) | b64enc }}"\n'

    # A template could put a token from the environment into a chart's address, so it sees only what it is allowed.
    given = {name: os.environ.get(name, "") for name in re.findall(r"\w+", os.environ.get(_ALLOWED, ""))}
    runtime.secrets.add((f"${name}", value) for name, value in given.items())

    def answer() -> dict[str, str]:
        write_tree(directory := runtime.workspace.scratch(), {"helmfile.yaml.gotmpl": state.encode()})
        blank = (
            dict.fromkeys(os.environ, "")
            | given
            | {"HOME": str(directory), "HELMFILE_DISABLE_INSECURE_FEATURES": "true"}
        )
        arguments = ["list", "--skip-charts", "--output=json", f"--helm-binary={runtime.programs.find('helm')}"]
        try:
            listed = runtime.programs.run(
                "helmfile", arguments, environment=blank, directory=directory, is_bounded=True
            )
        except ProgramError as error:
            asked = _ASKED.search(str(error))
            return {"asks": _from_base64(asked[1])} if asked else {"cause": _safe_cause(str(error))}
        return {"output": _from_base64(json.loads(listed)[0]["version"][1:])}

    key = ["helmfile", runtime.programs.version_key("helmfile"), state, given]
    return runtime.memo.once(state, lambda: dict(runtime.cache.get_or_compute(key, answer)))


def _safe_cause(words: str) -> str:
    """Reduce helmfile's error to what names a key or a variable. The rest can quote values."""
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, words):
            return f"{cause.format(found[0])}."
    return "one of its templates fails. Try helmfile build on it."


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _from_base64(text: str) -> str:
    return base64.b64decode(text + "===").decode(errors="replace")
