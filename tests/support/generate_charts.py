"""Seeded random charts, laid out as people lay them out, and releases that they have drifted from."""

import copy
import re
from typing import NamedTuple

import yaml

from tests.support import generate
from tests.support.build import crd, version, webhook

PLURALS = ("gadgets", "sprockets", "widgets")
WORDS = (
    "Plain.",
    "A long text that a generator wraps, since it goes on for more than the width that it was given to write in.",
    "Two\nlines\n",
    "Kept\n\n",
    "  indented\nfirst",
    "Use {{ .name }} or {{- end }}: here # and 'there'",
    "---\nkind: Not\n...",
    "Gr\u00fc\u00dfe\u2028und\u0085mehr",
    "no",
)
_LABELS = (
    "",
    "  labels:\n    release: {{ .Release.Name }}\n",
    '  labels:\n    {{- dict "team" "a" | toYaml | nindent 4 }}\n',
    "  {{- with .Values.labels }}\n  labels:\n    {{- toYaml . | nindent 4 }}\n  {{- end }}\n",
)
_GUARDS = (
    ("", ""),
    ("{{- if .Values.install }}\n", "{{- end }}\n"),
    ("# Generated.\n{{ if .Values.install -}}\n", "{{ end -}}\n"),
    ("{{- if .Values.install }}\n{{- if not .Values.skip }}\n---\n", "{{- end }}\n{{- end }}\n"),
    ("{{- if and .Values.install .Values.PLURAL.enabled }}\n", "{{- end }}\n"),
)
_LOADER = '{{- range $path, $_ := .Files.Glob "files/*.yaml" }}\n---\n{{ $.Files.Get $path }}\n{{- end }}\n'


class Case(NamedTuple):
    files: dict
    release: bytes
    crds: list
    """The release's."""


def case(random):
    pairs = [_drifted(random, plural) for plural in PLURALS[: random.randint(1, 3)]]
    shipped = random.sample([old for old, _ in pairs], len(pairs) - (len(pairs) > 1 and random.random() < 0.5))
    crds, dump = [new for _, new in pairs], _style(random)
    return Case(_files(random, shipped), "---\n".join(map(dump, crds)).encode(), crds)


def _drifted(random, plural):
    schemas = generate.pair(random)
    for node in (node for schema in schemas for node in generate.nodes_of(schema) if random.random() < 0.3):
        node["description"] = random.choice(WORDS)
    names = random.choice([("v1", "v1")] * 4 + [("v1", "v1 v2"), ("v1", "v2 v1"), ("v1 v2", "v1"), ("v2 v1", "v1")])
    columns = [{"name": name, "type": "string", "jsonPath": ".spec.x"} for name in "ABC"]
    extra = {"conversion": webhook(url="https://example.test/convert")} if random.random() < 0.15 else {}

    def side(schema, listed):
        more = {"additionalPrinterColumns": random.sample(columns, random.randint(1, 3))}
        made = [
            version(copy.deepcopy(schema), name, storage=not index, **(more if random.random() < 0.3 else {}))
            for index, name in enumerate(listed.split())
        ]
        return crd(plural=plural, versions=random.sample(made, len(made)), **extra)

    return tuple(map(side, schemas, names))


def _style(random):
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data):
            return True

        def increase_indent(self, flow=False, indentless=False):
            return super().increase_indent(flow, indentless and is_flush)

    def text(dumper, value):
        style = "|" if "\n" in value and has_blocks else '"' if "{{" in value else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)

    is_flush, has_blocks = random.random() < 0.5, random.random() < 0.7
    Dumper.add_representer(str, text)
    options = {
        "indent": random.choice((2, 2, 4)),
        "width": random.choice((60, 1000)),
        "sort_keys": random.random() < 0.5,
        "default_flow_style": random.choice((False, False, None)),
    }
    return lambda body: yaml.dump(body, Dumper=Dumper, **options)


def _files(random, shipped):
    place, dump = random.choice(("crds", "files", "templates", "templates", "templates")), _style(random)
    is_template, labels = place == "templates", random.choice(_LABELS)
    opening, closing = random.choice(_GUARDS) if is_template else ("", "")

    def document(body):
        rest = dump({"spec": body["spec"]})
        if is_template:
            rest = _with_actions(random, rest.replace("{{", "{{ `{{` }}"))
        head = (
            f"apiVersion: {body['apiVersion']}\nkind: {body['kind']}\nmetadata:\n  name: {body['metadata']['name']}\n"
        )
        text = head + (labels if is_template else "") + _with_comments(random, rest)
        return (opening + text + closing).replace("PLURAL", body["spec"]["names"]["plural"])

    if random.random() < 0.4:
        files = {f"{place}/crds.yaml": "---\n".join(map(document, shipped))}
    else:
        files = {f"{place}/{body['spec']['names']['plural']}.yaml": document(body) for body in shipped}
    switches = "".join(f"{body['spec']['names']['plural']}:\n  enabled: true\n" for body in shipped)
    files["values.yaml"] = "install: true\nskip: false\n" + switches
    if place == "files":
        files["templates/load.yaml"] = _LOADER
    if random.random() < 0.15:
        files = {f"charts/sub/{name}": text for name, text in files.items()}
        files["charts/sub/Chart.yaml"] = "apiVersion: v2\nname: sub\nversion: 1.0.0\n"
    ending = random.choice(("\n", "\n", "\r\n"))
    return {name: text.replace("\n", ending) for name, text in files.items()}


def _with_comments(random, text):
    """Only on entries that stay, whatever the drift."""
    marks = ("\\1# ours\n\\g<0>", "\\g<0> # ours", "\n\\g<0>", "\\g<0>")
    return re.sub(r"^( +)(group|scope): .*", lambda found: found.expand(random.choice(marks)), text, flags=re.M)


def _with_actions(random, text):
    def templated(found):
        guarded = "{{- if .Values.install }}\n\\g<0>\n{{- end }}", "{{- if .Values.skip }}\n\\g<0>\n{{- end }}"
        return found.expand(random.choice((*guarded, "\\1{{ `\\2` }}"))) if random.random() < 0.15 else found[0]

    return re.sub(r"^( +(?:minimum|maximum|maxLength|nullable|format|minItems): )(\w+)$", templated, text, flags=re.M)
