"""Fill in Flux's `postBuild` variables, and mark the values that cannot be known here."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import yaml

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.manifests.fields import Fields, map_at
from driftcheck.normalizer import yaml_values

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


def substitute_variables(body: Fields, variables: Mapping[str, str], *, are_all_known: bool) -> Fields:
    """Fill in an object's `${...}` variables as Flux does.

    A variable that nothing defines is empty. If it may come from what could not be read, its value is marked unknown.
    """
    metadata = map_at(body, "metadata")
    if "disabled" in (map_at(metadata, key).get(_SWITCH) for key in ("labels", "annotations")):
        return body

    def substitute(text: str) -> Any:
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
        if not is_known or any(isinstance(variables.get(found[1]), UnknownValue) for found in _VARIABLE.finditer(text)):
            return UnknownValue(text)
        return text if filled == text else _reparse_scalar(text, filled)

    done: Fields = map_strings(body, substitute)
    return done


def _reparse_scalar(written: str, filled: str) -> Any:
    """Give a filled-in string the type that it has for Flux.

    Flux substitutes in YAML text, from which kustomize has taken the quotes that it does not need.
    """
    if "\n" in written or yaml.safe_dump(written, width=1 << 30, allow_unicode=True).startswith(("'", '"')):
        return filled
    try:
        return yaml_values.parse(filled).value
    except yaml_values.YamlError:
        return UnknownValue(written)


def mask_encrypted(body: Fields) -> Fields:
    """Return an object that SOPS encrypted as far as it can be read without a key, with the rest marked unknown."""
    if not isinstance(body.get("sops"), dict):
        return body
    plain = {key: value for key, value in body.items() if key != "sops"}
    done: Fields = map_strings(plain, lambda text: UnknownValue("ENC[...]") if text.startswith("ENC[") else text)
    return done


def find_unknown_keys(values: Fields, start: str = "") -> Iterator[str]:
    """Yield the keys of a chart's values that could be anything, and so could also switch its CRDs."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from find_unknown_keys(value, f"{start}{key}.")
        elif isinstance(value, UnknownValue) and (value.startswith("ENC[") or _VARIABLE.fullmatch(value)):
            yield f"{start}{key}"


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply `change` to each string in a value, and to each key that has a variable."""
    if isinstance(value, dict):
        keys = (key if "${" not in key else str(change(key)) for key in value)
        return dict(zip(keys, (map_strings(item, change) for item in value.values()), strict=True))
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if type(value) is str else value
