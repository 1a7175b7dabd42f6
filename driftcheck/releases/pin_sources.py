"""Work out what to fetch for a pin, and the values that its deployer renders it with."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from driftcheck import versions
from driftcheck.apiserver import patterns
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetcher.git import GitRepository
from driftcheck.fetcher.source import Source
from driftcheck.helm.post_render import build_post_renderers
from driftcheck.manifests.charts import add_chart_values
from driftcheck.manifests.units import InstallSettings, Pin
from driftcheck.runtime.context import Runtime

_RANGE = re.compile(r"[*^~<>=|]|\.[xX]\b")
_DELETION = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "$patch": "delete"}


def resolve_tag(runtime: Runtime, source: Source, tag_filter: str) -> Source:
    """Replace a range of git tags, or of filtered tags, by the newest tag in it, as Flux and Argo CD do."""
    if not (tag_filter or (isinstance(source, GitRepository) and _RANGE.search(source.version or ""))):
        return source
    if error := tag_filter and patterns.find_error(tag_filter):
        raise CheckError(f"{source}: its semverFilter is not valid: {error}.")
    listed = (item.version for item in source.list_versions(runtime))
    # A registry's tags have an underscore for the plus sign.
    chosen = (tag for tag in listed if not tag_filter or patterns.matches(tag_filter, tag.replace("+", "_")))
    tags = versions.in_range(chosen, source.version or "")
    if not tags:
        raise NotFoundError(f"{source}: no tag is in that range.")
    return source.at(tags[0])


def resolve_values(runtime: Runtime, source: Source, release: InstallSettings) -> ChartValues:
    """Return a release's values, with the files that it names inside its chart."""
    if not release.chart_values:
        return release.values
    return add_chart_values(release, list(_read_chart_values(source, source.fetch(runtime).files(), release)))


def _read_chart_values(source: Source, files: dict[str, bytes], release: InstallSettings) -> Iterator[bytes]:
    """Yield the values files that a pin names inside its chart.

    Flux names them from the top of a git repository, and Argo CD from the chart.
    """
    for name in release.chart_values:
        path = name.removeprefix("./").removeprefix(f"{source.selector or source.name}/")
        if path in files:
            yield files[path]
        elif not release.may_lack_chart_values:
            raise NotFoundError(f"{source}: the chart has no values file {name}. Check the pin.")


def with_schema_validation(pin: Pin, *, is_upgrade: bool) -> Pin:
    """Return the pin as it is rendered for an install or for an upgrade, where its deployer has a switch for each."""
    options, values = pin.release.options, pin.release.values
    validates = options.validates_on_upgrade if is_upgrade else options.validates_on_install
    if validates is None:
        return pin
    return pin.with_values(replace(values, options=values.options._replace(skips_schema_validation=not validates)))


def with_crds_directory(pin: Pin, *, but: Collection[str] = ()) -> Pin:
    """Return a pin that leaves `crds/` out as one that has it, `but` for the CRDs of these names."""
    values = pin.release.values
    patches = [{"patch": json.dumps(_DELETION | {"metadata": {"name": name}})} for name in sorted(but)]
    removal = build_post_renderers({"patches": patches}, reaches_crds_directory=True)
    options = values.options._replace(post_renderers=(*values.options.post_renderers, *removal))
    return pin.with_values(replace(values, skips_crds=False, options=options))
