"""Fill in Flux's `postBuild` variables, and mark the values that cannot be known here."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import yaml

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.manifests.envsubst import Expansion
from driftcheck.normalizer import yaml_values
from driftcheck.values import Fields, map_at, omit_keys

_ONLY_A_PLACEHOLDER = re.compile(r"\$\{.*\}|\{\{.*\}\}|ENC\[.*", re.S)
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
    if _is_exempt(body):
        return body

    def substitute(text: str) -> Any:
        if "$" not in text:
            return text
        expansion = Expansion(variables)
        filled = expansion.expand(text)
        needs_unknown = any(isinstance(variables[name], UnknownValue) for name in expansion.used)
        if needs_unknown or not expansion.is_complete or (expansion.undefined and not are_all_known):
            return UnknownValue(text)
        return text if filled == text else _reparse_scalar(text, filled)

    done: Fields = map_strings(body, substitute)
    return done


def try_substitution(body: Fields, variables: Mapping[str, str]) -> Expansion:
    """Go through an object's variables, and return the record of those that are undefined or malformed."""
    expansion = Expansion(variables)
    if not _is_exempt(body):
        map_strings(body, expansion.expand)
    return expansion


def _is_exempt(body: Fields) -> bool:
    return any(map_at(body, "metadata", key).get(_SWITCH) == "disabled" for key in ("labels", "annotations"))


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
    plain = omit_keys(body, "sops")
    done: Fields = map_strings(plain, lambda text: UnknownValue("ENC[...]") if text.startswith("ENC[") else text)
    return done


def find_unknown_keys(values: Fields, start: str = "") -> Iterator[str]:
    """Yield the keys of a chart's values that could be anything, and so could also switch its CRDs."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from find_unknown_keys(value, f"{start}{key}.")
        elif isinstance(value, UnknownValue) and _ONLY_A_PLACEHOLDER.fullmatch(value):
            yield f"{start}{key}"


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply `change` to each string in a value, and to each key that has a variable."""
    if isinstance(value, dict):
        keys = (key if "${" not in key else str(change(key)) for key in value)
        return dict(zip(keys, (map_strings(item, change) for item in value.values()), strict=True))
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if type(value) is str else value
