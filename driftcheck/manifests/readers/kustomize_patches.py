"""Give a pin the patches, labels and annotations of the kustomizations that list it.

Its CRDs are not part of the unit's own build, so these are applied to them when the pin is fetched.
"""

import json
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.fetcher.staging import Settings, StagedKustomization
from driftcheck.fetcher.tree import parse_yaml
from driftcheck.helm.post_render import build_post_renderers, may_reach
from driftcheck.manifests.field_tables import UncheckedField, name_unchecked
from driftcheck.manifests.units import Pin
from driftcheck.model import Deployer
from driftcheck.values import Fields, decode, list_at, map_at, maps_at, text_at, texts_at

_HARMLESS_TRANSFORMERS = ("ImageTagTransformer", "NamespaceTransformer", "PrefixSuffixTransformer")


def add_kustomize_patches(pin: Pin, staged: StagedKustomization, folder: str, *, is_chart: bool) -> Pin:
    """Return a pin that the staged kustomization `folder` lists, with all that is done to it on the way to the top."""
    release, values = pin.release, pin.release.values
    post_renderers, unchecked = values.options.post_renderers, release.unchecked_fields
    for layer in _find_layers(staged, "k0", folder, set()) or ():
        settings = staged.settings[layer]
        inline = settings | {"patches": list(_inline_patches(staged, layer))}
        post_renderers += build_post_renderers(inline, reaches_crds_directory=True, only_crds=not is_chart)
        unchecked += tuple(_find_unapplied(staged, layer))
    release = replace(
        release,
        values=replace(values, options=values.options._replace(post_renderers=post_renderers)),
        options=release.options._replace(leaves_crds=pin.unit.deployer in (Deployer.ARGOCD, Deployer.ARGOCD_SSA)),
        unchecked_fields=(*pin.unit.release.unchecked_fields, *unchecked),
    )
    return replace(pin, release=release)


def _find_layers(staged: StagedKustomization, folder: str, wanted: str, seen: set[str]) -> list[str] | None:
    """Return the kustomizations, from `wanted` up to `folder`, that transform what `wanted` lists, in their order."""
    if folder in seen:
        return None
    seen.add(folder)
    components = _list_parts(staged.settings[folder], "components")
    if folder == wanted:
        return [*_with_inner_components(staged, components, set()), folder]
    for part in (*_list_parts(staged.settings[folder], "resources"), *components):
        if below := _find_layers(staged, part, wanted, seen):
            later = components[components.index(part) + 1 :] if part in components else components
            return [*below, *_with_inner_components(staged, later, set()), folder]
    return None


def _with_inner_components(staged: StagedKustomization, components: list[str], seen: set[str]) -> Iterator[str]:
    for folder in components:
        if folder not in seen:
            seen.add(folder)
            yield from _with_inner_components(staged, _list_parts(staged.settings[folder], "components"), seen)
            yield folder


def _list_parts(settings: Settings, key: str) -> list[str]:
    """Return the staged directories among a kustomization's `resources` or `components`."""
    return [entry.removeprefix("../") for entry in texts_at(settings, key) if entry.startswith("../")]


def _inline_patches(staged: StagedKustomization, folder: str) -> Iterator[Fields]:
    """Yield a kustomization's patches in the order in which they are applied, each with its text."""
    settings = staged.settings[folder]
    merges = [{"patch" if "\n" in item else "path": item} for item in texts_at(settings, "patchesStrategicMerge")]
    transformers = [each for each in _list_transformers(settings) if each.get("kind") == "PatchTransformer"]
    for patch in (*merges, *maps_at(settings, "patches"), *maps_at(settings, "patchesJson6902"), *transformers):
        yield patch | {"patch": _read_staged(staged, folder, patch) or text_at(patch, "patch")}


def _find_unapplied(staged: StagedKustomization, folder: str) -> Iterator[UncheckedField]:
    """Yield the transformers and replacements that may change a CRD. They are not applied to one."""
    settings = staged.settings[folder]
    for transformer in _list_transformers(settings):
        if (kind := text_at(transformer, "kind")) not in ("PatchTransformer", *_HARMLESS_TRANSFORMERS):
            yield name_unchecked(f"kustomization transformers ({kind})", transformer)
    for entry in maps_at(settings, "replacements"):
        name = staged.copies.get(f"{folder}/{entry.get('path')}")
        written = parse_yaml(name, staged.tree.read(name)) if name else entry
        for replacement in written if isinstance(written, list) else [written]:
            if any(may_reach(map_at(each, "select"), only_crds=True) for each in list_at(replacement, "targets")):
                yield name_unchecked("kustomization replacements", replacement)


def _list_transformers(settings: Settings) -> list[Fields]:
    return [json.loads(text) for text in texts_at(settings, "transformers")]


def _read_staged(staged: StagedKustomization, folder: str, entry: Fields) -> str:
    name = staged.copies.get(f"{folder}/{entry.get('path')}")
    return decode(staged.tree.read(name)) if name else ""
