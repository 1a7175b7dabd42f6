"""The values that helm is given, as pairs of a dotted key and a text, and how to keep them out of its errors."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.runtime.files import Files, is_hidden
from driftcheck.runtime.programs import shorten
from driftcheck.runtime.secret_values import SecretValues

_NEXT_SETTING = re.compile(r"(?<!\\),(?=[\w.\[\]\\/-]+=[^=,])")
_SCHEMA_QUOTE = r"(at '[^']*': )'(?:[^'\\]|\\.)*(?:'|\\?$)"
# What follows "is not valid FORMAT" is a parser's reason, which quotes parts of the value again.
_SCHEMA_STRING = re.compile(_SCHEMA_QUOTE + r"(?:( is not valid [\w-]+).*?(?= - at '|$))?")
_SCHEMA_NUMBER = re.compile(r"((?:[mM]inimum|[mM]aximum|multipleOf): )got \S+, ")
_HELM_VOCABULARY = b"""
    a an and at be by calling can cannot chart charts converting could data did does error evaluate evaluating executing
    execution expected failed field following for found got has in interface invalid is json key line map mapping match
    meet missing must nil no not number object of on one parse pattern pointer property schema set specifications string
    template templates the to type value values want with wrong yaml float64 int64 v1alpha1 v1alpha2 v2alpha1
"""


def values_in_setting(setting: str) -> list[tuple[str, str]]:
    """Split the text of one `--set`. A comma that no key follows is taken as part of the value before it."""
    if "=" not in setting:
        return [("--set", setting)]  # It may be a line of a value, or a value whose key was forgotten.
    parts = (part.partition("=") for part in _NEXT_SETTING.split(setting))
    return [(key, re.sub(r"\\(.)", r"\1", value)) for key, _, value in parts]


def values_in_file(data: bytes) -> list[tuple[str, str]]:
    """List the scalars of a values file. If it is no mapping, all of its text counts as one value."""
    # A run that has no values file need not import the YAML parser.
    from driftcheck.helm.chart_yaml import read_as_text  # noqa: PLC0415

    try:
        mapping = read_as_text("values", data)
    except CheckError:
        mapping = {}
    if not mapping and data.strip() != b"{}":
        return [("a values file", data.decode(errors="replace"))]
    return list(_scalars("", mapping))


def values_in_secret(secret: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Give the entries of a Kubernetes Secret, decoded. Those that SOPS encrypted are left out."""
    for field in ("stringData", "data"):
        for key, text in _scalars("", secret.get(field)):
            if text.startswith("ENC["):
                continue
            yield key, text
            if field == "data":
                with contextlib.suppress(ValueError):
                    yield key, base64.b64decode(text).decode()


def _scalars(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield every scalar in a value as text, with its key as `--set` would spell it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _scalars(f"{key}.{name}" if key else str(name), item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _scalars(f"{key}[{index}]", item)
    elif value is not None:
        yield key, str(value)


def hide_values(error: str, chart: Files, settings: Iterable[str], files: Iterable[bytes]) -> str:
    """Rewrite an error of helm's so that it names keys, and quotes none of the values that helm was given.

    Where the values came from does not matter here: the key says enough about any of them.
    """
    error = _SCHEMA_NUMBER.sub(r"\1", _SCHEMA_STRING.sub(r"\1the value\2", error))
    secrets = SecretValues()
    for setting in settings:
        secrets.add(values_in_setting(setting))
    for data in files:
        secrets.add(values_in_file(data), file=data)
    secrets.add_public(lambda: [_HELM_VOCABULARY, *public_texts(chart)])
    return shorten(secrets.hide_in_program_output(error))


def public_texts(files: Files) -> Iterator[bytes]:
    """Give the names and contents of a source's files, apart from hidden ones such as `.env`."""
    for name, data in files.items():
        if not is_hidden(name):
            yield from (name.encode(errors="replace"), data)
