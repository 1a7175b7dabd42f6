"""Flux's `postBuild` variables, and the marking of values that cannot be known here."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import yaml

from driftcheck.apiserver.unknown import Unknown
from driftcheck.crd import yaml_values
from driftcheck.targets.pins.fields import Fields, map_at

_VARIABLE = re.compile(r"\$\$(?=\{)|\$\{([A-Za-z_]\w*)(?:(:?[=-])((?:[^{}]|\{[^{}]*\})*)|([^{}]*))\}")
_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_FLUX_API = re.compile(r"""apiVersion["']?: *["']?(\w+)\.toolkit\.fluxcd\.io/""")


def flux_may_substitute(texts: Iterable[str]) -> bool:
    """Tell whether Flux may fill in `${NAME}` in a repository with these manifests. Otherwise it is plain text.

    It may where a Kustomization has `postBuild`, or where Flux is used and its Kustomizations are kept elsewhere.
    """
    groups: set[str] = set()
    for text in texts:
        if "postBuild" in text and "Kustomization" in text:
            return True
        groups.update(_FLUX_API.findall(text))
    return bool(groups) and "kustomize" not in groups


def substituted(body: Fields, variables: Mapping[str, str], *, are_all_known: bool) -> Fields:
    """A variable that nothing defines is empty, unless it may come from what could not be read."""
    metadata = map_at(body, "metadata")
    if "disabled" in (map_at(metadata, key).get(_SWITCH) for key in ("labels", "annotations")):
        return body

    def replaced(text: str) -> Any:
        is_known = True

        def value_of(found: re.Match[str]) -> str:
            nonlocal is_known
            name, sign, default, function = found.groups()
            if name is None:
                return "$"
            if sign and not variables.get(name):
                return _VARIABLE.sub(value_of, default)
            if function or not (name in variables or are_all_known):
                is_known = False
                return found[0]
            return variables.get(name, "")

        filled = _VARIABLE.sub(value_of, text) if "${" in text else text
        if not is_known or any(isinstance(variables.get(found[1]), Unknown) for found in _VARIABLE.finditer(text)):
            return Unknown(text)
        return text if filled == text else _retyped(text, filled)

    done: Fields = each_text(body, replaced)
    return done


def _retyped(written: str, filled: str) -> Any:
    """Flux substitutes in YAML text, from which kustomize has taken the quotes that it does not need."""
    if "\n" in written or yaml.safe_dump(written, width=1 << 30, allow_unicode=True).startswith(("'", '"')):
        return filled
    try:
        return yaml_values.parse(filled).value
    except yaml_values.YamlError:
        return Unknown(written)


def without_encryption(body: Fields) -> Fields:
    """An object that SOPS encrypted, as far as it can be read without a key."""
    if not isinstance(body.get("sops"), dict):
        return body
    plain = {key: value for key, value in body.items() if key != "sops"}
    done: Fields = each_text(plain, lambda text: Unknown("ENC[...]") if text.startswith("ENC[") else text)
    return done


def wholly_unknown(values: Fields, start: str = "") -> Iterator[str]:
    """The keys of a chart's values that could be anything, and so also a switch for its CRDs."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from wholly_unknown(value, f"{start}{key}.")
        elif isinstance(value, Unknown) and (value.startswith("ENC[") or _VARIABLE.fullmatch(value)):
            yield f"{start}{key}"


def each_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        keys = (key if "${" not in key else str(change(key)) for key in value)
        return dict(zip(keys, (each_text(item, change) for item in value.values()), strict=True))
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return change(value) if type(value) is str else value
